/* Decides how long the processes that outlive the command may run before they are killed. */
#pragma once

#include <stdint.h>

struct avp_supervisor;

/* Zero-initialized before the first check. */
struct avp_orphans {
	uint64_t last_check_ns, next_check_ns;
	uint64_t charged_ns; /* of the current grace period */
	uint64_t cpu_ns, pid_sum; /* at the last check */
	bool was_active, sigterm_sent;
	/* The idle processes that were signaled before the readers of internal pipes. */
	unsigned early_count;
	bool early_sigkill_sent;
	/* Those, plus the others that got SIGTERM or, before that, were alive at the last check. */
	unsigned count;
	/* Whether they were active then, or any was a reader. */
	bool interrupted;
};

/* Samples the supervisor's descendants, and sends them SIGTERM when they are idle or their grace
 * period is over. Returns false when SIGKILL is due; otherwise call it again at `next_check_ns`. */
bool avp_check_orphans(struct avp_supervisor *supervisor);
