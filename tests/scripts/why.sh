#!/bin/bash
# The session library of why_test. `launch` uses p.avpol, a copy of the policy that can be edited.
cp "$policy" p.avpol
launch() { "$avpc" run p.avpol test --set workspace=ws "$@"; }

# Runs the command with --why, and prints only the report.
print_report() { launch --why -- "$@" 2>&1 | sed -n '/^avpc: exit/,$p' | grep -v '^$\|^Also'; }

# Prints the rules that the report suggests, adds them to the profile, and reruns the command.
fix_and_rerun() {
	rules=$(print_report "$@" | sed -n 's/^    fix:  allow/allow/p')
	echo "$rules"
	sed -i '$d' p.avpol
	printf '%s\n}\n' "$rules" >>p.avpol
	launch -- "$@"
}
