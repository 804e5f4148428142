#!/bin/bash
# The session library of opt_ins_test.

# Prints the errno name of one avp-probe command: first confined, then unconfined.
probe_both() {
	echo "$(confined "$probe" "$@" | cut -d' ' -f1) $(control "$probe" "$@" | cut -d' ' -f1)"
}

# Starts peer_process.py unconfined. Sets `peer` to its PID and `peer_address` to its output.
start_peer() {
	/usr/bin/python3 -u "$scripts/peer_process.py" "$@" >peer_address &
	peer=$!
	disown
	trap 'kill $peer' EXIT
	wait_until 'test -s peer_address'
	peer_address=$(<peer_address)
}

# Makes `launch` see Landlock ABI 6.
simulate_abi_6() {
	launch() {
		strace -o /dev/null -e inject=landlock_create_ruleset:retval=6:when=1 \
			"$run" "$bundle" test "$@"
	}
}

# Starts a call that ends once ws/go exists, and sets `call` to the PID of avp-run. Its child, in a
# new session, holds ws/lock until it exits.
start_orphan() {
	"$run" "$bundle" test --set workspace=ws -- \
		sh -c 'setsid flock lock sh -c ": >up; sleep 50" & until test -e go; do sleep 0.01; done' &
	call=$!
	disown
	wait_until 'test -e ws/up'
	flock -n ws/lock true || echo alive
}

wait_for_orphan_exit() {
	wait_until 'flock -n ws/lock true'
	echo gone
}
