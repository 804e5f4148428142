/* Attaches the eBPF programs to a deployment's cgroup, and reads back what is attached. Failures
 * are negative errnos, described in `error`. */
#pragma once

#include "runtime/helpers/netguard/entries.h"

/* Replaces each hook's program atomically, with its maps already filled. The programs stay attached
 * after this process exits. */
int programs_attach(const struct entries *entries, const struct cgroups *cgroups,
		    struct avp_error *error);

enum attachment {
	ATTACHED_PARTIALLY,
	ATTACHED_OTHER_RULES,
	ATTACHED_THESE_RULES
};

/* Returns an enum attachment. */
int programs_compare(const struct entries *entries, const struct cgroups *cgroups,
		     struct avp_error *error);
