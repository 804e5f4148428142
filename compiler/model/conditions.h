/* Constructors for compound syscall conditions. Results are allocated in `arena`. */
#pragma once

#include "base/arena.h"
#include "compiler/model/syscalls.h"

/* Matches the calls that `included` matches and `excluded` does not. A null `included` matches
 * every call. `excluded` must not be null. */
static inline const struct condition *build_condition_difference(struct arena *arena,
								 const struct condition *included,
								 const struct condition *excluded)
{
	const struct condition *negation =
		NEW(arena, struct condition, CONDITION_NOT, .count = 1,
		    .parts = arena_copy(arena, &excluded, sizeof(void *)));
	if (!included)
		return negation;
	const struct condition *parts[] = { included, negation };
	return NEW(arena, struct condition, CONDITION_AND, .count = ARRAY_LEN(parts),
		   .parts = arena_copy(arena, parts, sizeof(parts)));
}
