/*
 * A filter tests the architecture, then the number, and only then arguments. So the kernel can tell
 * from the number alone which calls are always allowed, and skips the filter for those.
 */
#include "compiler/lower/seccomp/generate.h"

#include <errno.h>

#include "compiler/lower/seccomp/dispatch.h"
#include "compiler/lower/seccomp/verdict.h"

/* Branch weights for the search on the syscall number: per range, per syscall in it, and
 * extra for conditions. The kernel never caches calls with conditions and their tests still
 * have to run, so they get shorter paths. */
constexpr int WEIGHT_OF_RANGE = 1;
constexpr int WEIGHT_OF_CALL = 2;
constexpr int WEIGHT_OF_CONDITIONS = 4;
/* Loading and testing the architecture, loading the number, and three returns. */
constexpr int FRAME_INSTRUCTIONS = 6;

/* From the shortest paths to the smallest filter. */
static const struct tradeoff tradeoffs[] = {
	{ PATH_UNIT / 8, 32 },	{ PATH_UNIT / 2, 32 },	   { PATH_UNIT * 2, 64 },
	{ PATH_UNIT * 8, 128 }, { PATH_UNIT * 1024, 500 },
};

struct generator {
	struct decision_graph graph;
	const struct syscall_rules *rules;
	/* A number that is not in the table has no decision. */
	struct decision *decisions[SYSCALL_NUMBER_LIMIT];
	size_t condition_instructions;
	struct filter_overflow largest;
};

/* The rules of number n end at ends[n], and start where those of n - 1 end. */
static const struct syscall_rule **group_by_number(struct arena *arena,
						   const struct syscall_rules *rules, size_t *ends)
{
	FOR_EACH(rule, rules)
		ends[rule->number]++;
	for (size_t number = 0, start = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		size_t count = ends[number];
		ends[number] = start;
		start += count;
	}
	const struct syscall_rule **grouped =
		NEW_ARRAY(arena, const struct syscall_rule *, rules->count + 1);
	FOR_EACH(rule, rules)
		grouped[ends[rule->number]++] = rule;
	return grouped;
}

static bool are_all_unconditional_allows(const struct syscall_rule *const *rules, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (rules[i]->effect != SYSCALL_ALLOW || rules[i]->when)
			return false;
	return true;
}

/* Returns false if the conditions of one syscall alone exceed the filter size limit. */
static bool decide_calls(struct generator *generator)
{
	const struct syscall_rules *rules = generator->rules;
	struct decision_graph *graph = &generator->graph;
	struct decision *allow = decision_leaf(graph, SECCOMP_RET_ALLOW);
	struct decision *default_leaf = decision_leaf(graph, rules->default_action);
	size_t ends[SYSCALL_NUMBER_LIMIT] = { 0 };
	const struct syscall_rule **grouped = group_by_number(graph->arena, rules, ends);

	for (uint32_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		size_t start = number ? ends[number - 1] : 0, count = ends[number] - start;
		if (are_all_unconditional_allows(grouped + start, count)) {
			if (count || find_syscall_by_number(rules->arch, number))
				generator->decisions[number] = count ? allow : default_leaf;
			continue;
		}
		struct verdict verdict =
			verdict_decide(graph, grouped + start, count, rules->default_action);
		generator->decisions[number] = verdict.decision;
		generator->condition_instructions += verdict.instructions;
		if (verdict.instructions > generator->largest.instructions)
			generator->largest =
				(struct filter_overflow){ verdict.instructions, number };
		if (!verdict.decision)
			return false;
	}
	return true;
}

static struct decision *decide_number(struct generator *generator)
{
	struct decision_graph *graph = &generator->graph;
	struct decision *unknown = decision_leaf(graph, SECCOMP_RET_ERRNO | ENOSYS);
	struct operand operand = { offsetof(struct seccomp_data, nr), UINT32_MAX };
	struct decision *builder = decision_start(graph, operand, SYSCALL_NUMBER_LIMIT + 2);
	for (uint32_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++)
		decision_add(builder, number, generator->decisions[number] ?: unknown);
	decision_add(builder, SYSCALL_NUMBER_LIMIT, unknown);
	uint32_t foreign = get_arch_info(generator->rules->arch)->first_foreign_number;
	if (foreign)
		decision_add(builder, foreign, decision_leaf(graph, SECCOMP_RET_KILL_PROCESS));
	return decision_finish(graph, builder);
}

static struct decision *decide_arch(struct generator *generator, struct decision *native)
{
	struct decision_graph *graph = &generator->graph;
	struct decision *kill = decision_leaf(graph, SECCOMP_RET_KILL_PROCESS);
	uint32_t value = get_arch_info(generator->rules->arch)->audit_value;
	struct operand operand = { offsetof(struct seccomp_data, arch), UINT32_MAX };
	struct decision *builder = decision_start(graph, operand, 3);
	decision_add(builder, 0, kill);
	decision_add(builder, value, native);
	decision_add(builder, value + 1, kill);
	return decision_finish(graph, builder);
}

static const uint32_t *compute_number_weights(const struct generator *generator,
					      const struct decision *node)
{
	uint32_t *weights = NEW_ARRAY(generator->graph.arena, uint32_t, node->count);
	for (size_t i = 0; i < node->count; i++) {
		weights[i] = WEIGHT_OF_RANGE +
			     (node->branches[i].then->count ? WEIGHT_OF_CONDITIONS : 0);
		uint32_t last = decision_get_branch_end(node, i);
		for (uint64_t n = node->branches[i].first; n <= last && n < SYSCALL_NUMBER_LIMIT;
		     n++)
			weights[i] += generator->decisions[n] ? WEIGHT_OF_CALL : 0;
	}
	return weights;
}

/* Returns the size of a linear filter with one test per syscall that lacks the majority verdict.
 * Shorter paths may use only the instructions saved relative to that. */
static size_t get_linear_filter_size(struct generator *generator)
{
	struct decision *allow = decision_leaf(&generator->graph, SECCOMP_RET_ALLOW);
	struct decision *default_leaf =
		decision_leaf(&generator->graph, generator->rules->default_action);
	size_t not_allowed = 0, not_refused = 0;
	for (size_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		const struct decision *decision = generator->decisions[number];
		not_allowed += decision && decision != allow;
		not_refused += decision && decision != default_leaf;
	}
	return FRAME_INSTRUCTIONS + (not_allowed < not_refused ? not_allowed : not_refused) +
	       generator->condition_instructions;
}

/* A filter that is far too large is not laid out: it has a count but no items. */
static struct filter generate_filter(struct generator *generator)
{
	if (!decide_calls(generator))
		return (struct filter){ .count = generator->largest.instructions +
						 FRAME_INSTRUCTIONS };
	struct decision_graph *graph = &generator->graph;
	struct decision *by_number = decide_number(generator);
	struct decision *root = decide_arch(generator, by_number);
	size_t estimate = decision_measure(graph, root).instructions;
	if (estimate > 2 * (size_t)BPF_MAXINSNS)
		return (struct filter){ .count = estimate };

	const uint32_t *weights = compute_number_weights(generator, by_number);
	size_t size_budget = get_linear_filter_size(generator);
	if (size_budget > BPF_MAXINSNS)
		size_budget = BPF_MAXINSNS;
	struct filter best = { .count = SIZE_MAX };
	for (size_t i = 0; i < ARRAY_LEN(tradeoffs) && best.count > size_budget; i++) {
		struct filter filter = filter_lay_out(
			graph->arena, build_dispatch_tree(graph, root, weights, tradeoffs[i]));
		if (filter.count < best.count)
			best = filter;
	}
	return best;
}

bool seccomp_generate(struct arena *arena, const struct syscall_rules *rules,
		      struct filter *ret_filter, struct filter_overflow *ret_overflow)
{
	struct arena scratch = { 0 };
	struct generator generator = { .graph = { .arena = &scratch }, .rules = rules };
	struct filter filter = generate_filter(&generator);
	bool fits = filter.items && filter.count <= BPF_MAXINSNS;
	if (fits) {
		filter.items =
			arena_copy(arena, filter.items, filter.count * sizeof(*filter.items));
		*ret_filter = filter;
	} else {
		*ret_overflow = generator.largest;
		ret_overflow->instructions =
			filter.count > BPF_MAXINSNS ? filter.count : BPF_MAXINSNS + 1;
	}
	arena_free(&scratch);
	return fits;
}
