#!/bin/bash
git init -q project
cd project || exit
echo KEY=secret >.env

afterwards() {
	cmp ~/agent.avpol /usr/local/share/doc/avpol/examples/coding-agent/agent.avpol
}
