#include "compiler/lower/seccomp/decision.h"

bool round_up_to_mask(uint64_t value, uint64_t mask, uint64_t *ret_value)
{
	uint64_t outside_bits = value & ~mask;
	if (!outside_bits) {
		*ret_value = value;
		return true;
	}
	/* Set all bits up to the highest one outside `mask`, and carry into the mask's next clear
	 * bit. */
	uint64_t filled = value | ~mask | (UINT64_MAX >> __builtin_clzll(outside_bits));
	*ret_value = (filled + 1) & mask;
	return filled != UINT64_MAX;
}

uint32_t decision_get_branch_end(const struct decision *node, size_t branch)
{
	uint32_t mask = node->operand.mask;
	return branch + 1 < node->count ? ((uint32_t)node->branches[branch + 1].first - 1) & mask
					: mask;
}

/* One comparison for each boundary, but one for both sides of a lone value. */
static uint32_t estimate_cost(const struct decision *node)
{
	const struct branch *branches = node->branches;
	uint32_t mask = node->operand.mask, cost = (uint32_t)node->count - 1;
	for (size_t i = 1; i + 1 < node->count; i++) {
		if (branches[i - 1].then == branches[i + 1].then &&
		    branches[i].first == decision_get_branch_end(node, i)) {
			cost--;
			i++;
		}
	}
	bool is_bit_test = node->count == 2 && __builtin_popcountll(branches[1].first) == 1;
	return cost + (mask != UINT32_MAX && !is_bit_test);
}

static void **get_intern_slot(struct decision_graph *graph, const struct decision *node)
{
	size_t key_size = offsetof(struct decision, branches) - offsetof(struct decision, outcome) +
			  node->count * sizeof(struct branch);
	return map_get_slot(graph->arena, &graph->nodes, &node->outcome, key_size);
}

struct decision *decision_leaf(struct decision_graph *graph, uint64_t outcome)
{
	void **slot = get_intern_slot(graph, &(struct decision){ .outcome = outcome });
	if (!*slot)
		*slot = NEW(graph->arena, struct decision, .outcome = outcome);
	return *slot;
}

struct decision *decision_start(struct decision_graph *graph, struct operand operand,
				size_t capacity)
{
	struct decision *builder = arena_allocate(
		graph->arena, 1, sizeof(*builder) + capacity * sizeof(struct branch));
	builder->operand = operand;
	return builder;
}

void decision_add(struct decision *builder, uint32_t first, struct decision *then)
{
	if (builder->count && builder->branches[builder->count - 1].first == first)
		builder->count--;
	if (!builder->count || builder->branches[builder->count - 1].then != then)
		builder->branches[builder->count++] = (struct branch){ first, then };
}

struct decision *decision_finish(struct decision_graph *graph, struct decision *builder)
{
	if (builder->count == 1)
		return builder->branches[0].then;
	void **slot = get_intern_slot(graph, builder);
	if (!*slot) {
		builder->cost = estimate_cost(builder);
		*slot = builder;
	}
	return *slot;
}

/* The state of one traversal that replaces `leaf` with `rest`. */
struct replacement {
	struct decision_graph *graph;
	struct decision *leaf, *rest;
	struct map merged;
	size_t budget;
};

static struct decision *replace_leaf(const struct replacement *walk, struct decision *node)
{
	if (!node->count)
		return node == walk->leaf ? walk->rest : node;
	if (node->visit != walk->graph->visits) {
		struct decision *builder = decision_start(walk->graph, node->operand, node->count);
		for (size_t i = 0; i < node->count; i++)
			decision_add(builder, (uint32_t)node->branches[i].first,
				     replace_leaf(walk, node->branches[i].then));
		node->visit = walk->graph->visits;
		node->result = decision_finish(walk->graph, builder);
	}
	return node->result;
}

struct decision *decision_chain(struct decision_graph *graph, struct decision *first,
				struct decision *leaf, struct decision *rest)
{
	graph->visits++;
	return replace_leaf(&(struct replacement){ .graph = graph, .leaf = leaf, .rest = rest },
			    first);
}

uint64_t decision_get_rank(const struct decision *node)
{
	if (!node->count)
		return UINT64_MAX;
	return (uint64_t)(node->operand.offset ^ sizeof(uint32_t)) << 32 | ~node->operand.mask;
}

/* A node's branches on one operand: its own, or a single one if it looks at a later operand. */
struct cursor {
	struct decision *then;
	const struct branch *next, *end;
};

static struct cursor create_cursor(struct decision *node, uint64_t rank)
{
	size_t count = decision_get_rank(node) == rank ? node->count : 0;
	return (struct cursor){ node, node->branches, node->branches + count };
}

/* Moves to the branch that holds `value`, and returns where the next one begins. */
static uint64_t cursor_seek(struct cursor *cursor, uint64_t value)
{
	if (cursor->next < cursor->end && cursor->next->first == value)
		cursor->then = cursor->next++->then;
	return cursor->next < cursor->end ? cursor->next->first : UINT64_MAX;
}

static struct decision *merge_nodes(struct replacement *walk, struct decision *first,
				    struct decision *rest)
{
	if (!first->count)
		return first == walk->leaf ? rest : first;
	if (rest == walk->leaf)
		return first;
	const struct decision *pair[] = { first, rest };
	struct decision *cached = map_find(&walk->merged, pair, sizeof(pair));
	if (cached)
		return cached;

	struct decision *top = decision_get_rank(first) <= decision_get_rank(rest) ? first : rest;
	struct cursor left = create_cursor(first, decision_get_rank(top));
	struct cursor right = create_cursor(rest, decision_get_rank(top));
	size_t capacity = (size_t)((left.end - left.next) + (right.end - right.next));
	if (capacity > walk->budget)
		return nullptr;
	walk->budget -= capacity;

	struct decision *builder = decision_start(walk->graph, top->operand, capacity);
	for (uint64_t value = 0; value != UINT64_MAX;) {
		uint64_t left_end = cursor_seek(&left, value),
			 right_end = cursor_seek(&right, value);
		struct decision *then = merge_nodes(walk, left.then, right.then);
		if (!then)
			return nullptr;
		decision_add(builder, (uint32_t)value, then);
		value = left_end < right_end ? left_end : right_end;
	}
	struct decision *merged = decision_finish(walk->graph, builder);
	*map_get_slot(walk->graph->arena, &walk->merged, pair, sizeof(pair)) = merged;
	return merged;
}

struct decision *decision_merge(struct decision_graph *graph, struct decision *first,
				struct decision *leaf, struct decision *rest, size_t budget)
{
	return merge_nodes(&(struct replacement){ .graph = graph, .leaf = leaf, .budget = budget },
			   first, rest);
}

static void measure_node(uint32_t visit, struct decision *node, struct operand loaded,
			 struct decision_size *size)
{
	if (!node->count)
		return;
	if (node->visit != visit) {
		node->visit = visit;
		node->is_loaded = false;
		size->nodes++;
		size->instructions += node->cost;
		for (size_t i = 0; i < node->count; i++)
			measure_node(visit, node->branches[i].then, node->operand, size);
	}
	if (!node->is_loaded && !operand_covers(loaded, node->operand)) {
		node->is_loaded = true;
		size->instructions++;
	}
}

struct decision_size decision_measure(struct decision_graph *graph, struct decision *root)
{
	struct decision_size size = { 0 };
	measure_node(++graph->visits, root, (struct operand){ 0 }, &size);
	return size;
}
