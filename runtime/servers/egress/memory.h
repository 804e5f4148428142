/* Allocation that aborts on failure. The caller frees the result. */
#pragma once

#include <stdlib.h>

/* Returns `memory`, or aborts if it is nullptr. The configured limits bound all allocations, so a
 * server that runs out is best restarted. */
[[gnu::returns_nonnull]] static inline void *check_allocation(void *memory)
{
	if (!memory)
		abort();
	return memory;
}

#define ALLOCATE(type, count) \
	((type *)check_allocation(calloc((count) ? (count) : 1, sizeof(type))))
