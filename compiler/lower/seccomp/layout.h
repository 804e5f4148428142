/* A graph of two-way tests, laid out as instructions. */
#pragma once

#include "compiler/lower/seccomp/decision.h"
#include "compiler/model/syscalls.h"

/* Where a test can be entered, by what the accumulator holds. */
enum entry_point {
	ENTER_AT_JUMP,
	ENTER_AT_MASK,
	ENTER_AT_LOAD,
	ENTRY_POINT_COUNT
};

/* The index of an entry point, and of the most recently emitted instruction equivalent to it. */
struct entry {
	size_t index, nearest;
};

struct test {
	/* Scratch data of filter_lay_out(); must be zero before it. */
	bool is_reached;
	enum entry_point earliest;
	struct entry entries[ENTRY_POINT_COUNT];

	/* The remaining members are the hash-consing key. */
	struct operand operand;
	uint32_t code; /* BPF_JEQ, BPF_JGE or BPF_JSET; BPF_RET has no operand and no successors */
	uint32_t k;
	struct test *yes, *no;
};

/* `root` must not be a return. The result may exceed BPF_MAXINSNS. */
struct filter filter_lay_out(struct arena *arena, struct test *root);
