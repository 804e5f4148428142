/* Seeded syscall rules as .avpol source, with a reference evaluator that follows
 * docs/reference/language.md and uses only the compiler's tables. */
#pragma once

#include <linux/seccomp.h>

#include "base/arena.h"
#include "compiler/model/tables/tables.h"
#include "tests/support/random.h"

/* Wide enough for every value of every argument, signed or not. */
typedef __int128 integer;

enum form {
	FORM_EQUAL,
	FORM_NOT_EQUAL,
	FORM_LESS,
	FORM_AT_MOST,
	FORM_GREATER,
	FORM_AT_LEAST,
	FORM_IN,
	FORM_HAS,
	FORM_NOT,
	FORM_AND,
	FORM_OR,
};

constexpr int MAX_PARTS = 4;

struct written_value {
	const char *text;
	integer on[ARCH_COUNT];
};

struct written_condition {
	enum form form;
	size_t count; /* of values or parts */
	const struct written_condition *parts[MAX_PARTS];
	struct written_value values[MAX_PARTS];
	struct written_value mask; /* no text: not masked */
	const char *argument;
	unsigned position[ARCH_COUNT];
};

struct written_rule {
	const struct syscall *call;
	int only_arch; /* or -1 */
	uint32_t action;
	const struct written_condition *when; /* or nullptr */
};

struct written_policy {
	const char *text;
	uint32_t default_action;
	const char *allowed_group; /* with its "@", or nullptr */
	LIST(struct written_rule) rules;
};

/* It always allows exit_group. */
struct written_policy generate_random_policy(struct arena *arena, struct random *random);
/* Mostly on or next to the values of one rule, with anything in the bits that are not read. */
struct seccomp_data generate_call_for_policy(struct random *random,
					     const struct written_policy *policy, enum arch arch);

bool is_in_allowed_group(const struct written_policy *policy, const struct syscall *call);
bool written_rule_applies(const struct written_rule *rule, const struct syscall *call,
			  enum arch arch);
uint32_t evaluate_written_policy(const struct written_policy *policy, enum arch arch,
				 const struct seccomp_data *call);
