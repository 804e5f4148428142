#include "compiler/lower/seccomp/prune.h"

/* Each has two bounds, and a set of bounds is one 64-bit word. */
constexpr int FACT_LIMIT = 32;
constexpr int WORK_LIMIT = 1 << 18;

/* On the path to this node, the masked word is known to be in [first, last]. */
struct fact {
	uint32_t mask, first, last;
};

struct pruner {
	struct decision_graph *graph;
	size_t work;
};

/*
 * A word is chosen from its top bit down. A bound is "tight" while the bits so far equal its own;
 * once they differ in the right direction it can no longer fail. Bit 2i of `tight` stands for
 * facts[i].first, and bit 2i + 1 for facts[i].last.
 */
static bool can_finish_word(struct pruner *pruner, const struct fact *facts, size_t count,
			    uint32_t bit, uint64_t tight)
{
	if (!tight || !bit || pruner->work > WORK_LIMIT)
		return true;
	pruner->work += count;

	uint64_t needs_one = 0, needs_zero = 0;
	for (size_t i = 0; i < count; i++) {
		if (facts[i].mask & bit) {
			*(facts[i].first & bit ? &needs_one : &needs_zero) |= tight & 1ULL << 2 * i;
			*(facts[i].last & bit ? &needs_one : &needs_zero) |= tight & 2ULL << 2 * i;
		}
	}
	const uint64_t lower_bounds = 0x5555555555555555;
	bool zero_fits = !(needs_one & lower_bounds), one_fits = !(needs_zero & ~lower_bounds);
	/* A choice that frees no bound is no better than the other. */
	if (zero_fits && one_fits && !needs_zero)
		one_fits = false;
	else if (zero_fits && one_fits && !needs_one)
		zero_fits = false;
	return (zero_fits && can_finish_word(pruner, facts, count, bit >> 1, tight & ~needs_one)) ||
	       (one_fits && can_finish_word(pruner, facts, count, bit >> 1, tight & ~needs_zero));
}

/* Returns true if the work limit is exceeded. */
static bool is_satisfiable(struct pruner *pruner, const struct fact *facts, size_t count)
{
	uint64_t all_bounds = UINT64_MAX >> (64 - 2 * count);
	return count == 1 || can_finish_word(pruner, facts, count, 1U << 31, all_bounds);
}

static struct decision *prune_word(struct pruner *pruner, struct decision *node);

/* `facts` holds `count` facts about this node's word, and has capacity FACT_LIMIT. */
static struct decision *prune_with_facts(struct pruner *pruner, struct decision *node,
					 struct fact *facts, size_t count)
{
	if (count == FACT_LIMIT || pruner->work > WORK_LIMIT)
		return node;
	struct decision *builder = decision_start(pruner->graph, node->operand, node->count);
	for (size_t i = 0; i < node->count; i++) {
		uint32_t first = (uint32_t)node->branches[i].first;
		facts[count] = (struct fact){ node->operand.mask, first,
					      decision_get_branch_end(node, i) };
		if (!is_satisfiable(pruner, facts, count + 1))
			continue;
		struct decision *then = node->branches[i].then;
		if (then->count && then->operand.offset == node->operand.offset)
			then = prune_with_facts(pruner, then, facts, count + 1);
		else
			then = prune_word(pruner, then);
		decision_add(builder, builder->count ? first : 0, then);
	}
	return decision_finish(pruner->graph, builder);
}

/* `node` is the first on its path to test its word. */
static struct decision *prune_word(struct pruner *pruner, struct decision *node)
{
	if (!node->count)
		return node;
	if (node->visit != pruner->graph->visits) {
		struct fact facts[FACT_LIMIT];
		node->result = prune_with_facts(pruner, node, facts, 0);
		node->visit = pruner->graph->visits;
	}
	return node->result;
}

struct decision *decision_prune(struct decision_graph *graph, struct decision *ordered)
{
	graph->visits++;
	return prune_word(&(struct pruner){ .graph = graph }, ordered);
}
