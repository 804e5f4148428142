#!/bin/bash
source "$source/tests/manual/docker/example.bash"
export YOUR_KEY=sk-example-model-key
./make-images
docker commit "$(docker create example/tools:1 sleep 600)" example/app:1

afterwards() {
	docker exec assistant-app-1 wget -q -O - http://vessel:8700/agents | grep analyst
}
