/* Tests of avp-run that are best told as a shell session. */
#pragma once

#include "tests/support/confined.h"

/*
 * Bash runs `script` as the test user, in a new directory that holds an empty `ws`. There:
 *
 *   confined COMMAND...   runs under sealed_call plus `rules`, with `ws` as the workspace
 *   control COMMAND...    runs in `ws`, unconfined
 *   launch WORD...        is avp-run with the bundle and the profile, and nothing more
 *   $run, $bundle, $probe are avp-run, the bundle and avp-probe
 *   $avpc, $policy        are avpc and the bundle's source
 *   $scripts              is a copy of tests/scripts, which confined commands cannot read
 *   wait_until CONDITION  waits up to ten seconds for a shell condition
 *   start_greeter FILE    starts greeter.py, which ends with the shell, and writes its port to FILE
 *
 * Its stdout and stderr together must be `expected`. "@" stands for the directory in `rules` and in
 * `expected`. A first line of `rules` such as "extends dev_tools" names its parents, in place
 * of sealed_call.
 */
struct session {
	const char *name, *rules, *script, *expected;
};

/* Every later session runs the file `name` in tests/scripts before its own script. */
void set_session_library(const char *name);
/* A test for ROW_TESTS. */
void check_session(void **state);
/* The same, but skipped on a host without user namespaces. */
void check_session_in_namespaces(void **state);
/* With `confine` false, `confined` only enters the workspace: the control. */
void expect_session(const struct session *session, bool confine);
