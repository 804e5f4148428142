#!/bin/bash
cat >box.avpol <<'END'
avpol 1
use "std/call"
deployment laptop { sandbox box { image "unused"; tool bash runs "/bin/bash", "-c" as sealed_call } }
END
avpc compile box.avpol -o out
openssl rand -hex 32 >token
curl() { await_port 8710 && command curl "$@"; }
