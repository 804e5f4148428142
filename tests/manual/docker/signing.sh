#!/bin/bash
source "$source/tests/manual/docker/example.bash"
./make-images
