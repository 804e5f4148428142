#!/bin/bash
# The session library of mediation_test.

# Runs one function of mediation.py. The call cannot read that file, so it gets the source.
run_case() { confined /usr/bin/python3 -c "$(<"$scripts/mediation.py")" "$@"; }
