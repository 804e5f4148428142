/* Partitions a node's branches into segments that each need no binary search. */
#pragma once

#include "compiler/lower/seccomp/decision.h"

/* Path lengths and costs are fixed-point numbers, with this many units per instruction. */
constexpr int PATH_UNIT = 256;

/* How to trade the size of a filter against the length of its paths. */
struct tradeoff {
	/* One more instruction must shorten the mean path by this much. */
	uint32_t instruction_cost;
	/* The most branches in a segment, which keeps the work linear. */
	uint32_t longest_segment;
};

/* Branches [start, end). If `bits` is nonzero they have two targets, and values with none of `bits`
 * go to that of `default_branch`. Otherwise each branch with another target holds one value, and a
 * list of equality tests selects it. */
struct segment {
	size_t start, end, default_branch;
	uint32_t bits;
	uint64_t weight;
};

/* `weights` says how likely each branch is, and none is 0. */
struct segment *segments_choose(struct arena *arena, const struct decision *node,
				const uint32_t *weights, struct tradeoff tradeoff,
				size_t *ret_count);
