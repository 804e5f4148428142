#include "compiler/lower/proof_budget.h"

#include "compiler/lower/proof/proof.h"

/* The standard profiles take under 100, and a set that fills a filter about 550. */
constexpr int ALLOWED_STEPS_PER_INSTRUCTION = 1000;
constexpr int EXCESS_STEP_LIMIT = 3 * 1000 * 1000;

bool proof_budget_begin(struct proof_budget *budget, struct diagnostics *diagnostics,
			struct span at)
{
	budget->steps_at_start = proof_get_step_count();
	if (budget->excess_steps <= EXCESS_STEP_LIMIT)
		return true;
	diagnostic_set_help(report_error(diagnostics, "too-large", at,
					 "there are too many complex conditions to prove"),
			    "simplify the conditions that test many masks on one syscall");
	diagnostics->has_reached_limit = true;
	return false;
}

void proof_budget_end(struct proof_budget *budget, const struct filters *filters)
{
	size_t steps = proof_get_step_count() - budget->steps_at_start, allowance = 0;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		allowance += filters->enforced[arch].count * ALLOWED_STEPS_PER_INSTRUCTION;
	budget->excess_steps += steps > allowance ? steps - allowance : 0;
}
