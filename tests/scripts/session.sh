#!/bin/bash
# Runs before the script of every session. tests/support/scripts.h documents the functions.
exec 2>&1
mkdir ws

launch() { "$run" "$bundle" test "$@"; }
control() { (cd ws && "$@"); }

wait_until() {
	for _ in {1..1000}; do
		eval "$1" && return
		sleep 0.01
	done
	echo "timed out: $1"
}

start_greeter() {
	setpriv --pdeathsig KILL python3 "$scripts/greeter.py" >"$1" 2>&- &
	wait_until "[ -s $1 ]"
}
