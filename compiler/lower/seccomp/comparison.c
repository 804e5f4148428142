#include "compiler/lower/seccomp/comparison.h"

#include <stdlib.h>

/* The target for each value of a masked 64-bit argument, as branches in ascending order. */
struct ranges {
	struct arena *arena;
	uint64_t mask;
	LIST(struct branch) list;
};

/* Values from `first` up lead to `then`, until a later range starts. */
static void start_range_at(struct ranges *ranges, uint64_t first, struct decision *then)
{
	if (round_up_to_mask(first, ranges->mask, &first))
		PUSH(ranges->arena, &ranges->list, { first, then });
}

static void start_range_after(struct ranges *ranges, uint64_t last, struct decision *then)
{
	if (last != UINT64_MAX)
		start_range_at(ranges, last + 1, then);
}

static void add_set(struct ranges *ranges, const struct condition *set, struct decision *yes,
		    struct decision *no)
{
	uint64_t *values = arena_copy(ranges->arena, set->values, set->count * sizeof(*values));
	qsort(values, set->count, sizeof(*values), compare_uint64);
	start_range_at(ranges, 0, no);
	for (size_t i = 0; i < set->count; i++) {
		if (values[i] & ~set->mask || (i && values[i] == values[i - 1]))
			continue;
		start_range_at(ranges, values[i], yes);
		start_range_after(ranges, values[i], no);
	}
}

/* As bit patterns, negative numbers are above the others, so a signed bound has two boundaries. */
static void add_bound(struct ranges *ranges, const struct condition *bound, struct decision *yes,
		      struct decision *no)
{
	bool is_less = bound->kind == CONDITION_LESS;
	struct decision *below = is_less ? yes : no, *above = is_less ? no : yes;
	uint64_t sign = bound->is_signed ? bound->mask ^ bound->mask >> 1 : 0;
	uint64_t value = bound->is_signed ? bound->values[0] & bound->mask : bound->values[0];

	start_range_at(ranges, 0, value & sign ? above : below);
	if (value & sign)
		start_range_at(ranges, sign, below);
	if (is_less)
		start_range_at(ranges, value, above);
	else
		start_range_after(ranges, value, above);
	if (sign && !(value & sign))
		start_range_at(ranges, sign, below);
}

/* Each high word at which a range begins gets a decision on the low word. */
static struct decision *split_into_words(struct decision_graph *graph, const struct ranges *ranges,
					 uint32_t offset)
{
	struct operand low_word = { offset, (uint32_t)ranges->mask };
	struct operand high_word = { offset + sizeof(uint32_t), (uint32_t)(ranges->mask >> 32) };
	const struct branch *items = ranges->list.items;
	size_t count = ranges->list.count;

	struct decision *high = decision_start(graph, high_word, high_word.mask ? 2 * count : 1);
	struct decision *current = nullptr;
	for (size_t i = 0, end = 0; i < count;) {
		uint64_t word = items[i].first >> 32, next_word;
		while (end < count && items[end].first >> 32 == word)
			end++;
		struct decision *low = decision_start(graph, low_word, end - i + 1);
		decision_add(low, 0, current);
		for (; i < end; i++) {
			current = items[i].then;
			decision_add(low, (uint32_t)items[i].first, current);
		}
		decision_add(high, (uint32_t)word, decision_finish(graph, low));
		if (round_up_to_mask(word + 1, high_word.mask, &next_word))
			decision_add(high, (uint32_t)next_word, current);
	}
	return decision_finish(graph, high);
}

struct decision *comparison_decide(struct decision_graph *graph, const struct condition *comparison,
				   struct decision *yes, struct decision *no)
{
	struct ranges ranges = { .arena = graph->arena, .mask = comparison->mask };
	if (comparison->kind == CONDITION_IN)
		add_set(&ranges, comparison, yes, no);
	else
		add_bound(&ranges, comparison, yes, no);
	size_t offset =
		offsetof(struct seccomp_data, args) + comparison->argument * sizeof(uint64_t);
	return split_into_words(graph, &ranges, (uint32_t)offset);
}
