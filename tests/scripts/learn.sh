#!/bin/bash
# The session library of learn_test. It leaves a minimal environment and an empty home directory.
mkdir home
# shellcheck disable=SC2046
unset $(compgen -e | grep -vx 'PATH\|PWD\|avpc')
export HOME=$PWD/home

# Learns a profile from the command, with the flags in the array `options`, and prints its body.
learn_profile() {
	"$avpc" learn --workspace ws "${options[@]}" -- "$@" >p.avpol 2>log || cat log
	"$avpc" fmt --check p.avpol
	sed '1,4d; /^$/d' p.avpol
}

run_learned() { "$avpc" run p.avpol learned --set workspace=ws -- "$@"; }

learn_and_run() {
	learn_profile "$@"
	run_learned "$@"
}
