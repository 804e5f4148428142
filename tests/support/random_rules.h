/* Generates seeded syscall rules, and calls at their boundary values. */
#pragma once

#include "base/arena.h"
#include "compiler/model/syscalls.h"
#include "tests/support/random.h"

/* Mostly small, or next to the limit of a width or a sign. */
uint64_t generate_random_value(struct random *random);
/* Any syscall that the architecture has. */
uint32_t generate_random_syscall_number(struct random *random, enum arch arch);
/* Uses every kind, width and sign, with NOT, AND and OR nested up to `depth`. */
const struct condition *generate_random_condition(struct arena *arena, struct random *random,
						  unsigned depth);
/* Exactly `count` rules of every effect: runs of plain ones, and several on the same syscall. */
struct syscall_rules generate_random_rules(struct arena *arena, struct random *random,
					   enum arch arch, size_t count);

/* Moves the arguments that `when` reads onto or next to the values that it names. */
void set_boundary_arguments(struct random *random, const struct condition *when,
			    struct seccomp_data *call);
/* Usually returns a call that targets one of `rules`; sometimes any number or a foreign
 * architecture. */
struct seccomp_data generate_random_call(struct random *random, const struct syscall_rules *rules);
