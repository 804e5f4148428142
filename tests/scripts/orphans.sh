#!/bin/bash
# The session library of orphans_test.

# Prints the outcome, the exit status and the orphan count from the file `status`.
print_outcome() {
	sed -E 's/.*outcome":"(\w+).*status":([0-9]+).*orphans_killed":([0-9]+).*/\1 \2 \3/' status
}

get_duration_ms() { sed -E 's/.*duration_ns":([0-9]+)[0-9]{6},.*/\1/' status; }

# Runs the bash script $1 confined, then prints its outcome.
run_call() {
	launch --set workspace=ws --status-fd 3 -- bash -c "$1" 3>status
	print_outcome
}

# Runs the bash script $1, which must have no single quote, confined and on a pseudo-terminal.
run_on_terminal() {
	mkfifo keys
	export -f confined launch
	SHELL=/bin/bash script -qec "confined bash -c '$1'" /dev/null <>keys
}
