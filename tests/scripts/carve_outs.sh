#!/bin/bash
# The session library of carve_outs_test.

# For `sh -c`: runs the program $0 once per argument, and prints the errno names on one line.
# shellcheck disable=SC2016
probe_loop='for arguments; do $0 $arguments | cut -d" " -f1; done | xargs'

# Each argument is an avp-probe command. The control runs on a copy of the workspace.
probe_confined() { confined sh -c "$probe_loop" "$probe" "$@"; }
probe_control() { (cd copy && sh -c "$probe_loop" "$probe" "$@"); }
probe_both() {
	rm -rf copy
	cp -a ws copy
	probe_confined "$@"
	probe_control "$@"
}

# start_call NAME SCRIPT: starts a call that blocks until `finish_call NAME`, then runs SCRIPT.
# The variable NAME receives the PID of avp-run.
start_call() {
	"$run" "$bundle" test --set workspace=ws -- \
		sh -c ": >$1.up; until test -e $1.go; do sleep 0.01; done; $2" &
	printf -v "$1" %s $!
	wait_until "test -e ws/$1.up"
}

finish_call() {
	: >"ws/$1.go"
	wait "${!1}"
	rm "ws/$1.up" "ws/$1.go"
}
