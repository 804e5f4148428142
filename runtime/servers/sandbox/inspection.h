/* Measures a workspace and collects its outbox. An inspection does not refer to the core, so it can
 * run on any thread. It owns its arena and `outbox` until inspection_release(), and borrows
 * `interrupted_names`. */
#pragma once

#include "runtime/launch/api/avp.h"
#include "runtime/servers/sandbox/outbox.h"
#include "runtime/servers/sandbox/usage.h"

struct inspection {
	const char *workspace;
	uint64_t disk_limit;
	bool collects_outbox;
	struct outbox_quota quota;
	/* If set, the outbox files of `interrupted_range` are removed and their names appended. */
	json_t *interrupted_names;
	struct time_range interrupted_range;
	LIST(pid_t) supervisors;
	struct arena arena;

	struct usage usage;
	struct outbox_contents outbox;
};

/* Includes the processes of the running `call` in the measurement. */
void inspection_add_call(struct inspection *inspection, const struct avp_call *call);
void inspection_run(struct inspection *inspection);
/* Runs the inspection and returns true if that is cheaper than starting a thread. */
bool inspection_try_inline(struct inspection *inspection);
void inspection_release(struct inspection *inspection);
