#!/bin/bash
cat >gate.avpol <<'END'
avpol 1
deployment laptop {
    container vessel { image "unused"; command "unused" }
    egress gate { allow public on 443 }
    allow vessel -> gate.proxy
}
END
avpc compile gate.avpol -o out
start_site web_site.py example.org 93.184.216.34
curl() { await_port 3128 && command curl --fail "$@"; }
