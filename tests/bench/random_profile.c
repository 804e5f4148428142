#include <errno.h>

#include "tests/bench/peer_filters.h"
#include "tests/support/random_rules.h"

static const struct condition *join_conditions(struct arena *arena, enum condition_kind kind,
					       const struct condition *const *parts, size_t count)
{
	return NEW(arena, struct condition, .kind = kind, .count = count,
		   .parts = arena_copy(arena, parts, count * sizeof(const struct condition *)));
}

static const struct condition *generate_comparison(struct arena *arena, struct random *random,
						   uint8_t position, unsigned bits)
{
	static const enum condition_kind kinds[] = { CONDITION_IN, CONDITION_IN, CONDITION_IN,
						     CONDITION_LESS, CONDITION_GREATER };
	struct condition *test = NEW(arena, struct condition, RANDOM_ITEM(random, kinds), position,
				     .mask = UINT64_MAX >> (64 - bits), .count = 1);
	bool is_equality = test->kind == CONDITION_IN, is_negated = false;
	if (is_equality && random_one_in(random, 4))
		test->mask &= generate_random_value(random) | 1ULL << random_below(random, bits);
	else if (is_equality && random_one_in(random, 2))
		test->count += random_below(random, 8);
	else
		is_negated = random_one_in(random, 3);

	uint64_t *values = NEW_ARRAY(arena, uint64_t, test->count);
	for (size_t i = 0; i < test->count; i++)
		values[i] = generate_random_value(random) & test->mask;
	test->values = values;
	const struct condition *result = test;
	return is_negated ? join_conditions(arena, CONDITION_NOT, &result, 1) : result;
}

static const struct condition *generate_condition(struct arena *arena, struct random *random,
						  const struct syscall *call, enum arch arch)
{
	const struct condition *parts[2];
	size_t count = call->argument_count > 1 && random_one_in(random, 3) ? 2 : 1;
	uint64_t first = random_below(random, call->argument_count);
	for (size_t i = 0; i < count; i++) {
		uint8_t position = (uint8_t)((first + i) % call->argument_count);
		parts[i] = generate_comparison(arena, random, position,
					       get_syscall_argument(call, arch, position)->bits);
	}
	return count == 1 ? parts[0] : join_conditions(arena, CONDITION_AND, parts, count);
}

/* The same for all calls of a group. */
static uint64_t get_group_seed(const struct syscall *call, uint64_t seed)
{
	for (const char *letter = call->group; *letter; letter++)
		seed = seed * 31 + (uint8_t)*letter;
	return seed;
}

struct syscall_rules generate_random_profile(struct arena *arena, struct random *random,
					     enum arch arch)
{
	static const unsigned listed_percents[] = { 2, 5, 10, 20, 35, 50, 65, 80, 95 };
	static const unsigned conditional_percents[] = { 0, 2, 5, 20 };
	unsigned listed = RANDOM_ITEM(random, listed_percents);
	unsigned conditional = RANDOM_ITEM(random, conditional_percents);
	bool denies = random_one_in(random, 3), by_group = random_one_in(random, 3);
	uint64_t seed = random_bits(random);

	const uint32_t refusal = SECCOMP_RET_ERRNO | EPERM;
	LIST(struct syscall_rule) rules = { 0 };
	for (uint32_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		const struct syscall *call = find_syscall_by_number(arch, number);
		if (!call)
			continue;
		struct syscall_rule rule = { SYSCALL_ALLOW, number, SECCOMP_RET_ALLOW,
					     .when = nullptr };
		if (denies) {
			PUSH(arena, &rules, rule);
			rule.effect = SYSCALL_DENY;
			rule.action = refusal;
		}
		struct random group = { get_group_seed(call, seed) };
		if (random_below(by_group ? &group : random, 100) >= listed)
			continue;
		bool has_conditions =
			call->argument_count && random_below(random, 100) < conditional;
		for (uint64_t left = has_conditions ? 1 + random_below(random, 3) : 1; left;
		     left--) {
			if (has_conditions)
				rule.when = generate_condition(arena, random, call, arch);
			PUSH(arena, &rules, rule);
		}
	}
	return (struct syscall_rules){ arch, refusal, rules.items, rules.count };
}

bool is_deny_list(const struct syscall_rules *rules)
{
	bool allowed[SYSCALL_NUMBER_LIMIT] = { false };
	FOR_EACH(rule, rules)
		allowed[rule->number] |= rule->effect == SYSCALL_ALLOW && !rule->when;
	for (uint32_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++)
		if (!allowed[number] && find_syscall_by_number(rules->arch, number))
			return false;
	return true;
}
