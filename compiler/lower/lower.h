/* Lowers a resolved profile to its confinement: the Landlock ruleset, the proved seccomp filters
 * and the minimum Landlock ABI. The diagnostics' arena owns the results. */
#pragma once

#include "compiler/lower/proof_budget.h"

/* Initialize with { diagnostics, policy }. */
struct lowering {
	struct diagnostics *diagnostics;
	const struct policy *policy;
	bool skip_exported; /* leave filters.exported empty */
	struct map filters; /* cache, keyed by the rules that they were generated from */
	struct proof_budget budget;
};

/* Returns nullptr after reporting an error. */
const struct confinement *lower_profile(struct lowering *lowering, const struct profile *profile);

/* Sets `required_claims` from the ruleset and the filters. */
void find_required_claims(struct confinement *confinement);

/* Returns the rules that the enforced filter was proved against, each with its source span. */
struct syscall_rules get_enforced_rules(struct arena *arena, const struct confinement *confinement,
					enum arch arch);
