/* A sandbox's real core, whose calls start no process. */
#pragma once

#include "runtime/servers/sandbox/sandbox.h"
#include "tests/fuzz/fuzz.h"

/* For a sandbox in the working directory. */
struct sandbox_options mock_sandbox_get_options(void);
struct sandbox_core *mock_sandbox_open(const struct sandbox_options *options);
/* Since it was opened. */
unsigned mock_sandbox_count_calls(void);

/* Calls of each kind of tool. */
extern const struct sample_call {
	const char *tool, *input;
} sample_calls[];
