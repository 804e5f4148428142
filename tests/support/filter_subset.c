#include "tests/support/filter_subset.h"

#include "compiler/lower/proof/program.h"

struct subset_query {
	const struct filter *inner, *outer;
	struct witness *witness;
};

static enum proof_result decide_subset(struct proof_context *context, void *argument)
{
	const struct subset_query *query = argument;
	struct program *inner = program_begin(context, query->inner);
	struct program *outer = program_begin(context, query->outer);

	for (struct region region; region_get(context->completed_parts, &region);
	     context->completed_parts++) {
		BDD left = program_build_decision(inner, &region);
		BDD permitted = decision_select_calls(context, left, VERDICT_PERMITS);
		if (permitted == bddfalse)
			continue;
		BDD right = program_build_decision(outer, &region);
		if (left == right)
			continue;
		BDD denied =
			bdd_and(permitted, decision_select_calls(context, right, VERDICT_DENIES));
		if (region_find_witness(context, &region, denied, left, right, query->witness))
			return PROOF_REFUTED;
	}
	return PROOF_HOLDS;
}

enum proof_result prove_filter_subset(const struct filter *inner, const struct filter *outer,
				      struct witness *ret_witness)
{
	if (!program_is_valid(inner) || !program_is_valid(outer))
		return PROOF_MALFORMED;
	return engine_decide(decide_subset, &(struct subset_query){ inner, outer, ret_witness });
}
