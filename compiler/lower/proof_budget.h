/* Limits the total proof work of a compilation. Each proof is bounded, but a policy may need
 * thousands. Only steps beyond an allowance per filter instruction count, so any number of ordinary
 * filters fits. */
#pragma once

#include "base/diagnostics.h"
#include "compiler/model/confinement.h"

/* Zero-initialize before the first task. */
struct proof_budget {
	size_t excess_steps;
	size_t steps_at_start; /* of the current task */
};

/* Returns false and reports an error at `at` if earlier tasks have exhausted the budget. */
bool proof_budget_begin(struct proof_budget *budget, struct diagnostics *diagnostics,
			struct span at);
/* `filters` are those that the task generated or queried. */
void proof_budget_end(struct proof_budget *budget, const struct filters *filters);
