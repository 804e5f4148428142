/* Compiles syscall rules to classic BPF. */
#pragma once

#include "base/arena.h"
#include "compiler/model/syscalls.h"

struct filter_overflow {
	/* How many instructions the filter needs at least. */
	size_t instructions;
	/* The syscall whose conditions need the most instructions. */
	uint32_t largest_number;
};

/* Returns false if the filter would exceed BPF_MAXINSNS. Only the result is allocated in
 * `arena`. */
bool seccomp_generate(struct arena *arena, const struct syscall_rules *rules,
		      struct filter *ret_filter, struct filter_overflow *ret_overflow);
