/*
 * A good search tree finds a segment with a share p of the weight in about log2(1/p) steps. So each
 * segment's cost is known without the tree, and the cheapest cut is a shortest path.
 */
#include "compiler/lower/seccomp/segments.h"

struct partitioner {
	const struct decision *node;
	const uint32_t *weights;
	struct tradeoff tradeoff;
	uint64_t total_weight, total_log2;
	/* For each count of leading branches: their least cost, and the last segment of that. */
	uint64_t *costs;
	struct segment *last_segments;
};

/* log2 in PATH_UNITs, to within 0.01. Integers keep the output the same on every host. */
static uint64_t compute_log2(uint64_t value)
{
	uint64_t whole = 63 - (uint64_t)__builtin_clzll(value);
	uint64_t fraction = (value * PATH_UNIT >> whole) - PATH_UNIT;
	return whole * PATH_UNIT + fraction + fraction * (PATH_UNIT - fraction) / PATH_UNIT / 3;
}

/* `steps` is the weighted number of the segment's own tests that run. */
static void consider_segment(struct partitioner *partitioner, struct segment segment, size_t tests,
			     uint64_t steps)
{
	uint64_t search = segment.weight * (partitioner->total_log2 - compute_log2(segment.weight));
	uint64_t size =
		(tests + 1) * partitioner->tradeoff.instruction_cost * partitioner->total_weight;
	uint64_t cost = partitioner->costs[segment.start] + search + steps * PATH_UNIT + size;
	/* A comparison is easier to read, so it wins a tie unless the bit test saves the mask. */
	if (segment.bits && partitioner->node->operand.mask != UINT32_MAX &&
	    segment.weight == partitioner->total_weight)
		cost -= size / 2;
	else if (segment.bits)
		cost++;
	if (!partitioner->last_segments[segment.end].end ||
	    cost < partitioner->costs[segment.end]) {
		partitioner->costs[segment.end] = cost;
		partitioner->last_segments[segment.end] = segment;
	}
}

/* A list starts and ends with its default target: a single value at its edge costs the same outside
 * it. */
static void consider_lists(struct partitioner *partitioner, size_t start, size_t limit)
{
	const struct branch *branches = partitioner->node->branches;
	struct segment list = { .start = start, .default_branch = start };
	uint64_t steps = 0, default_weight = 0;
	size_t tests = 0;
	for (size_t i = start; i < limit; i++) {
		list.end = i + 1;
		list.weight += partitioner->weights[i];
		if (branches[i].then == branches[start].then) {
			default_weight += partitioner->weights[i];
			consider_segment(partitioner, list, tests, steps + default_weight * tests);
		} else if (branches[i].first == decision_get_branch_end(partitioner->node, i)) {
			steps += ++tests * partitioner->weights[i];
		} else {
			break;
		}
	}
}

/* Every bit that some value of a branch has. */
static uint32_t get_branch_bits(const struct decision *node, size_t branch)
{
	uint32_t first = (uint32_t)node->branches[branch].first,
		 last = decision_get_branch_end(node, branch);
	uint32_t varying = first == last ? 0 : UINT32_MAX >> __builtin_clz(first ^ last);
	return (last | varying) & node->operand.mask;
}

static bool has_value_within(const struct decision *node, size_t branch, uint32_t bits)
{
	uint64_t value;
	return round_up_to_mask(node->branches[branch].first, bits, &value) &&
	       value <= decision_get_branch_end(node, branch);
}

/* Branches that alternate between two targets, where `default_branch` is `start` or the one after
 * it. */
static void consider_bit_tests(struct partitioner *partitioner, size_t start, size_t default_branch,
			       size_t limit)
{
	const struct decision *node = partitioner->node;
	struct segment run = { .start = start,
			       .default_branch = default_branch,
			       .weight = partitioner->weights[start] };
	uint32_t default_bits = get_branch_bits(node, default_branch),
		 all_bits = get_branch_bits(node, start);
	size_t checked = default_branch == start ? start + 1 : start, other = checked;
	for (size_t i = start + 1; i < limit; i++) {
		if (i > start + 1 && node->branches[i].then != node->branches[i - 2].then)
			return;
		if ((i - default_branch) % 2 == 0 && get_branch_bits(node, i) & ~default_bits) {
			default_bits |= get_branch_bits(node, i);
			checked = other;
		}
		for (; checked <= i; checked += 2)
			if (has_value_within(node, checked, default_bits))
				return;
		run.end = i + 1;
		run.weight += partitioner->weights[i];
		all_bits |= get_branch_bits(node, i);
		run.bits = all_bits & ~default_bits;
		consider_segment(partitioner, run, 1, run.weight);
	}
}

static struct segment *collect_segments(const struct partitioner *partitioner, size_t *ret_count)
{
	/* The chosen segments are moved to the end of `last_segments`, over entries already passed.
	 */
	struct segment *end = partitioner->last_segments + partitioner->node->count + 1,
		       *first = end;
	for (size_t covered = partitioner->node->count; covered; covered = first->start)
		*--first = partitioner->last_segments[covered];
	*ret_count = (size_t)(end - first);
	return first;
}

struct segment *segments_choose(struct arena *arena, const struct decision *node,
				const uint32_t *weights, struct tradeoff tradeoff,
				size_t *ret_count)
{
	struct partitioner partitioner = {
		.node = node,
		.weights = weights,
		.tradeoff = tradeoff,
		.costs = NEW_ARRAY(arena, uint64_t, node->count + 1),
		.last_segments = NEW_ARRAY(arena, struct segment, node->count + 1),
	};
	for (size_t i = 0; i < node->count; i++)
		partitioner.total_weight += weights[i];
	partitioner.total_log2 = compute_log2(partitioner.total_weight);

	for (size_t start = 0; start < node->count; start++) {
		size_t limit = start + tradeoff.longest_segment;
		if (limit > node->count)
			limit = node->count;
		if (start + 1 < limit) {
			consider_bit_tests(&partitioner, start, start, limit);
			consider_bit_tests(&partitioner, start, start + 1, limit);
		}
		consider_lists(&partitioner, start, limit);
	}
	return collect_segments(&partitioner, ret_count);
}
