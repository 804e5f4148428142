#!/bin/bash
# The session library of limit_hints_test.

# Runs the bash script $1 confined, and prints only the exit status and the message of avp-run.
run_call() {
	confined bash -c "$1" >out 2>err
	echo $?
	grep -a ^avp-run: err
}
