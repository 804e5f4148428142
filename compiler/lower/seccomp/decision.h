/* Decision graphs: each node tests one masked 32-bit word of the call and branches on the range
 * that contains it. Nodes are hash-consed, so equal nodes have equal pointers. The graph's arena
 * owns them. */
#pragma once

#include <stdint.h>

#include "base/map.h"

/* The word at `offset` in struct seccomp_data, and-ed with `mask`. */
struct operand {
	uint32_t offset, mask;
};

/* Returns true if `needed` can be computed from `loaded` without reloading the word. */
static inline bool operand_covers(struct operand loaded, struct operand needed)
{
	return loaded.offset == needed.offset && !(needed.mask & ~loaded.mask);
}

struct branch {
	/* The range's first value, with no bit outside the mask. It ends where the next begins. */
	uint64_t first;
	struct decision *then;
};

/* A leaf has no branches. Any other node has at least two, and adjacent branches have different
 * targets. */
struct decision {
	/* Scratch data of the traversal numbered `visit`. */
	uint32_t visit;
	union {
		struct decision *result;
		struct test *test;
		bool is_loaded;
	};
	uint32_t cost; /* estimated instructions, excluding the load */

	/* The remaining members are the hash-consing key. */
	uint64_t outcome; /* of a leaf: a SECCOMP_RET_ value, or DECISION_OPEN */
	struct operand operand;
	size_t count;
	struct branch branches[];
};

/* The outcome where no rule has matched yet. It exceeds 32 bits, so it equals no action. */
#define DECISION_OPEN UINT64_MAX

/* Initialize with { .arena = arena }. */
struct decision_graph {
	struct arena *arena;
	struct map nodes;
	uint32_t visits;
	size_t drops; /* merges that were discarded as too large */
};

struct decision *decision_leaf(struct decision_graph *graph, uint64_t outcome);

/* To build a node: start one with capacity for `capacity` branches, add them in ascending order
 * from 0, and use the result of decision_finish(). A branch replaces one with the same `first`. */
struct decision *decision_start(struct decision_graph *graph, struct operand operand,
				size_t capacity);
void decision_add(struct decision *builder, uint32_t first, struct decision *then);
struct decision *decision_finish(struct decision_graph *graph, struct decision *builder);

/* The last value of a branch's range. */
uint32_t decision_get_branch_end(const struct decision *node, size_t branch);

/* Returns `first` with `leaf` replaced by `rest`. Its size is the sum of theirs. */
struct decision *decision_chain(struct decision_graph *graph, struct decision *first,
				struct decision *leaf, struct decision *rest);
/* Equivalent to decision_chain(), but if both inputs are ordered, so is the result: every path
 * tests operands in decision_get_rank() order, each at most once. That can take exponential space,
 * so it returns nullptr if it needs more than `budget` branches. */
struct decision *decision_merge(struct decision_graph *graph, struct decision *first,
				struct decision *leaf, struct decision *rest, size_t budget);
/* By argument, the high word first, then by mask. Leaves come last. */
uint64_t decision_get_rank(const struct decision *node);

struct decision_size {
	size_t nodes; /* without leaves */
	size_t instructions; /* an estimate of the fewest, without returns */
};

struct decision_size decision_measure(struct decision_graph *graph, struct decision *root);

/* Finds the least value >= `value` with no bit outside `mask`. Returns false if there is none. */
bool round_up_to_mask(uint64_t value, uint64_t mask, uint64_t *ret_value);
