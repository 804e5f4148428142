/* The syscall rules of one profile for one architecture, and the filter made from them. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "base/span.h"
#include "compiler/model/tables/tables.h"

enum condition_kind {
	CONDITION_IN, /* the operand equals one of `values` */
	CONDITION_LESS, /* the operand is below values[0] */
	CONDITION_GREATER, /* the operand is above values[0] */
	CONDITION_NOT, /* of parts[0] */
	CONDITION_AND,
	CONDITION_OR,
};

/*
 * A comparison's operand is `args[argument] & mask`. The mask never has more bits than the kernel
 * reads, and values are bit patterns of that width: -1 for an int is 0xffffffff. When `is_signed`
 * is set, the mask is 0xffffffff or all 64 bits, and LESS and GREATER read both sides as two's
 * complement of that width. Values come in any order, may repeat, and may have bits outside the
 * mask. Nesting is at most CONDITION_DEPTH_LIMIT.
 */
struct condition {
	enum condition_kind kind;
	uint8_t argument;
	bool is_signed;
	uint64_t mask;
	size_t count; /* of values or parts; at least 1 */
	const uint64_t *values;
	const struct condition *const *parts;
};

enum {
	CONDITION_DEPTH_LIMIT = 256
};

enum syscall_effect {
	SYSCALL_ALLOW,
	SYSCALL_DENY,
	/* Made by the compiler: takes over a call that would otherwise be allowed, to close a way
	 * round Landlock or to hand the call to the supervisor. */
	SYSCALL_GUARD,
};

struct syscall_rule {
	enum syscall_effect effect;
	uint32_t number; /* always in the table for this architecture */
	uint32_t action; /* the SECCOMP_RET_ value, with its data */
	const struct condition *when; /* NULL: always */
	struct span at;
	const char *reason; /* why the compiler made this rule; NULL if it was written out */
};

/*
 * The verdict for a call is the first of these that applies:
 *   1. another architecture, or a number from `first_foreign_number` up: kill the process;
 *   2. a number that is not in the table: ENOSYS;
 *   3. a DENY rule matches: the strongest action (kill, trap, errno), and the first among equals;
 *   4. no ALLOW rule matches: `otherwise`;
 *   5. a GUARD rule matches: the action of the first;
 *   6. allow.
 */
struct syscall_rules {
	enum arch arch;
	uint32_t default_action;
	const struct syscall_rule *items; /* not sorted by number */
	size_t count;
};

struct filter {
	const struct sock_filter *items;
	size_t count;
};
