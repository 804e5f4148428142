/* Each query builds the set of counterexample calls, and holds if that set is empty. */
#include "compiler/lower/proof/proof.h"

#include "compiler/lower/proof/program.h"
#include "compiler/lower/proof/rules.h"

struct match_query {
	const struct syscall_rules *rules;
	const struct filter *filter;
	struct witness *witness;
};

static enum proof_result decide_match(struct proof_context *context, void *argument)
{
	const struct match_query *query = argument;
	const struct rule_index *rules =
		rule_index_new(context, query->rules, 0, SYSCALL_NUMBER_LIMIT);
	struct program *program = program_begin(context, query->filter);

	for (struct region region; region_get(context->completed_parts, &region);
	     context->completed_parts++) {
		BDD expected = rules_build_decision(rules, &region);
		BDD actual = program_build_decision(program, &region);
		if (expected != actual &&
		    region_find_witness(context, &region, bdd_xor(expected, actual), expected,
					actual, query->witness))
			return PROOF_REFUTED;
	}
	return PROOF_HOLDS;
}

enum proof_result prove_filter_matches(const struct syscall_rules *rules,
				       const struct filter *filter, struct witness *ret_witness)
{
	if (!program_is_valid(filter))
		return PROOF_MALFORMED;
	return engine_decide(decide_match, &(struct match_query){ rules, filter, ret_witness });
}

static struct region get_syscall_region(enum arch arch, uint32_t number)
{
	uint32_t value = get_arch_info(arch)->audit_value;
	return (struct region){ { value, value }, { number, number } };
}

static BDD build_syscall_decision(struct proof_context *context, const struct syscall_rules *rules,
				  const struct region *syscall)
{
	return rules_build_decision(rule_index_new(context, rules, syscall->number.low, 1),
				    syscall);
}

struct agreement_query {
	const struct syscall_rules *left, *right;
	uint32_t number;
	struct witness *witness;
};

static enum proof_result decide_agreement(struct proof_context *context, void *argument)
{
	const struct agreement_query *query = argument;
	struct region region = get_syscall_region(query->left->arch, query->number);
	BDD left = build_syscall_decision(context, query->left, &region);
	BDD right = build_syscall_decision(context, query->right, &region);
	return region_find_witness(context, &region, bdd_xor(left, right), left, right,
				   query->witness)
		       ? PROOF_REFUTED
		       : PROOF_HOLDS;
}

enum proof_result prove_rules_agree(const struct syscall_rules *left,
				    const struct syscall_rules *right, uint32_t number,
				    struct witness *ret_witness)
{
	return engine_decide(decide_agreement,
			     &(struct agreement_query){ left, right, number, ret_witness });
}

struct disjoint_query {
	const struct condition *first, *second;
	struct witness *witness;
};

static enum proof_result decide_disjoint(struct proof_context *context, void *argument)
{
	const struct disjoint_query *query = argument;
	BDD first = condition_build_set(context, query->first);
	BDD both = bdd_and(first, condition_build_set(context, query->second));
	if (both == bddfalse)
		return PROOF_HOLDS;
	*query->witness = (struct witness){ .call = set_get_first_call(context, both) };
	return PROOF_REFUTED;
}

enum proof_result prove_disjoint(const struct condition *first, const struct condition *second,
				 struct witness *ret_witness)
{
	return engine_decide(decide_disjoint,
			     &(struct disjoint_query){ first, second, ret_witness });
}

bool conditions_may_overlap(const struct condition *first, const struct condition *second)
{
	return prove_disjoint(first, second, &(struct witness){ 0 }) != PROOF_HOLDS;
}

const struct condition *build_exact_condition(struct arena *arena, const struct seccomp_data *call)
{
	const struct condition **parts =
		NEW_ARRAY(arena, const struct condition *, SYSCALL_ARGUMENTS);
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		parts[i] =
			NEW(arena, struct condition, CONDITION_IN, (uint8_t)i, .mask = UINT64_MAX,
			    .count = 1, .values = NEW(arena, uint64_t, call->args[i]));
	return NEW(arena, struct condition, CONDITION_AND, .count = SYSCALL_ARGUMENTS,
		   .parts = parts);
}

/* Queries `rules` if it is set, else `filter`. */
struct never_query {
	const struct syscall_rules *rules;
	const struct filter *filter;
	enum arch arch;
	uint32_t number;
	const struct condition *when;
	enum verdict_kind kind;
	struct witness *witness;
};

static enum proof_result decide_never(struct proof_context *context, void *argument)
{
	const struct never_query *query = argument;
	struct region region = get_syscall_region(query->arch, query->number);

	BDD decision = query->rules ? build_syscall_decision(context, query->rules, &region)
				    : program_build_decision(program_begin(context, query->filter),
							     &region);
	BDD calls = decision_select_calls(context, decision, query->kind);
	if (calls != bddfalse)
		calls = bdd_and(calls, condition_build_set(context, query->when));
	if (calls == bddfalse)
		return PROOF_HOLDS;

	struct seccomp_data call = set_get_first_call(context, calls);
	call.arch = region.arch.low;
	call.nr = (int)query->number;
	*query->witness =
		(struct witness){ call, decision_get_verdict(context, decision, &call), 0 };
	return PROOF_REFUTED;
}

enum proof_result prove_never(const struct syscall_rules *rules, uint32_t number,
			      const struct condition *when, enum verdict_kind kind,
			      struct witness *ret_witness)
{
	return engine_decide(decide_never,
			     &(struct never_query){ rules, nullptr, rules->arch, number, when, kind,
						    ret_witness });
}

enum proof_result prove_filter_never(const struct filter *filter, enum arch arch, uint32_t number,
				     const struct condition *when, enum verdict_kind kind,
				     struct witness *ret_witness)
{
	return engine_decide(decide_never, &(struct never_query){ nullptr, filter, arch, number,
								  when, kind, ret_witness });
}

struct filters_query {
	struct arena *arena;
	const struct filter *left, *right;
	struct disagreements *found;
	size_t completed_count;
};

static bool is_one_syscall(const struct region *region)
{
	return region->arch.low == region->arch.high && region->number.low == region->number.high;
}

static void add_disagreement(struct proof_context *context, const struct filters_query *query,
			     const struct region *region, BDD calls, struct disagreement found,
			     const BDD decisions[2])
{
	struct seccomp_data *call = &found.witness.call;
	*call = set_get_first_call(context, calls);
	if (is_one_syscall(region)) {
		call->arch = region->arch.low;
		call->nr = (int)region->number.low;
	}
	found.witness.left = decision_get_verdict(context, decisions[0], call);
	found.witness.right = decision_get_verdict(context, decisions[1], call);
	found.is_unconditional = calls == bddtrue;
	found.calls = arena_format(query->arena, "%x %x %s", region->arch.low, region->number.low,
				   set_format(context, calls));
	PUSH(query->arena, query->found, found);
}

static void add_disagreements(struct proof_context *context, const struct filters_query *query,
			      const struct region *region, const BDD decisions[2])
{
	BDD differing = decisions_differ(context, decisions[0], decisions[1]);
	/* Within one syscall, a decision depends on the arguments alone. */
	if (!is_one_syscall(region))
		differing = bdd_and(differing, region_build_set(context, region));
	for (int left = 0; left < OUTCOME_COUNT; left++) {
		BDD with_left_outcome =
			bdd_and(differing, decision_select_outcome(context, decisions[0], left));
		for (int right = 0; with_left_outcome != bddfalse && right < OUTCOME_COUNT;
		     right++) {
			BDD calls = bdd_and(with_left_outcome,
					    decision_select_outcome(context, decisions[1], right));
			if (calls != bddfalse)
				add_disagreement(
					context, query, region, calls,
					(struct disagreement){ .left = left, .right = right },
					decisions);
		}
	}
}

static enum proof_result decide_filters_agree(struct proof_context *context, void *argument)
{
	struct filters_query *query = argument;
	struct program *left = program_begin(context, query->left);
	struct program *right = program_begin(context, query->right);

	query->found->count = query->completed_count;
	for (struct region region; region_get(context->completed_parts, &region);
	     context->completed_parts++) {
		BDD before = program_build_decision(left, &region);
		BDD after = program_build_decision(right, &region);
		if (before != after)
			add_disagreements(context, query, &region, (BDD[]){ before, after });
		query->completed_count = query->found->count;
	}
	return query->found->count ? PROOF_REFUTED : PROOF_HOLDS;
}

enum proof_result prove_filters_agree(struct arena *arena, const struct filter *left,
				      const struct filter *right,
				      struct disagreements *ret_disagreements)
{
	return engine_decide(
		decide_filters_agree,
		&(struct filters_query){ arena, left, right, .found = ret_disagreements });
}
