#!/bin/bash
source "$source/tests/manual/docker/example.bash"
export YOUR_KEY=sk-example-model-key

afterwards() {
	grep '<svg' outbox/sales.svg
	[ -z "$(docker ps --all --quiet)" ]
}
