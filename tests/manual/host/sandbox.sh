#!/bin/bash
curl() { await_port 8710 && command curl --fail "$@"; }

# The OpenAPI file has an example too.
afterwards() {
	call=$(sed -n 's/^ *example: //p' /usr/local/share/doc/avpol/docs/reference/sandbox.openapi.yaml |
		/usr/bin/python3 -c 'import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin)))')
	ask POST calls "$call" | grep -F '"stdout":"hello\n"'
}
