/* A proof partitions all inputs into regions, by architecture and syscall number, and decides one
 * at a time. So one syscall's conditions never enlarge another's diagrams, and most regions need no
 * new node. */
#pragma once

#include "compiler/lower/proof/diagram.h"

/* Both ends are included. */
struct range {
	uint32_t low, high;
};

/* Any arguments and any instruction pointer. */
struct region {
	struct range arch, number;
};

/*
 * The regions cover every input once. Each target has one for each number below
 * SYSCALL_NUMBER_LIMIT, one for the rest of its own and one for its foreign numbers, if any. Other
 * architecture values come last. False when `index` is past the end.
 */
bool region_get(size_t index, struct region *ret_region);
BDD region_build_set(const struct proof_context *context, const struct region *region);
/* Returns true if any of `calls` is in `region`, and stores the first with its verdicts under the
 * decisions `left` and `right`. */
bool region_find_witness(const struct proof_context *context, const struct region *region,
			 BDD calls, BDD left, BDD right, struct witness *ret_witness);
