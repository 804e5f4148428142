#!/bin/bash
source "$source/tests/manual/docker/example.bash"
./make-images
env MODEL_KEY=sk-example-model-key avpc up deployment.avpol --no-check

# Before the page's last command, a container is started by hand with a change.
avpc() {
	if [[ $* == *"--only files" ]]; then
		cat >writable.yml <<-END
			services: { analyst: { volumes: ["$PWD/data:/data:rw"] } }
		END
		docker compose -f .compiled/assistant/compose.yml -f writable.yml up --wait analyst &>/dev/null
	fi
	command avpc "$@"
}
