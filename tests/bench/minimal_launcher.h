/* The least that any launcher must do to run /bin/true with the same paths and the same filter
 * under a supervisor process: the kernel's calls, and nothing else. */
#pragma once

#include "runtime/launch/api/avp.h"

struct minimal_launcher {
	const struct avp_bundle *bundle; /* with one profile */
	const char *workspace;
};

/* A benchmark case's `run`, whose context is a struct minimal_launcher. */
void run_minimal_launcher(void *floor);
