#include "tests/support/random_rules.h"

#include <errno.h>
#include <linux/audit.h>

uint64_t generate_random_value(struct random *random)
{
	static const uint64_t boundaries[] = { 0, 1 << 16, 1ULL << 31, 1ULL << 32, 1ULL << 63 };
	switch (random_below(random, 8)) {
	case 0:
		return random_bits(random);
	case 1:
		return (uint32_t)random_bits(random);
	case 2:
		return 1ULL << random_below(random, 64);
	case 3:
	case 4: {
		uint64_t boundary = RANDOM_ITEM(random, boundaries);
		return boundary + random_below(random, 5) - 2;
	}
	default:
		return random_below(random, 24);
	}
}

uint32_t generate_random_syscall_number(struct random *random, enum arch arch)
{
	for (;;) {
		uint32_t number = (uint32_t)random_below(random, SYSCALL_NUMBER_LIMIT);
		if (find_syscall_by_number(arch, number))
			return number;
	}
}

static void fill_comparison(struct arena *arena, struct random *random, struct condition *test)
{
	static const uint64_t widths[] = { UINT16_MAX, UINT32_MAX, UINT32_MAX, UINT64_MAX };
	uint64_t width = RANDOM_ITEM(random, widths);
	test->argument = (uint8_t)random_below(random, random_one_in(random, 3) ? 6 : 2);
	test->mask = random_one_in(random, 4) ? width & generate_random_value(random) : width;
	test->is_signed = test->mask == width && width != UINT16_MAX && random_one_in(random, 2);
	test->count = 1;
	if (test->kind == CONDITION_IN && random_one_in(random, 2))
		test->count += random_below(random, 8);

	uint64_t *values = NEW_ARRAY(arena, uint64_t, test->count);
	for (size_t i = 0; i < test->count; i++) {
		uint64_t kept = random_one_in(random, 10) ? width : test->mask;
		values[i] = generate_random_value(random) & kept;
	}
	test->values = values;
}

const struct condition *generate_random_condition(struct arena *arena, struct random *random,
						  unsigned depth)
{
	static const enum condition_kind comparisons[] = { CONDITION_IN, CONDITION_IN,
							   CONDITION_LESS, CONDITION_GREATER };
	static const enum condition_kind operators[] = { CONDITION_NOT, CONDITION_AND,
							 CONDITION_OR };
	struct condition *when = NEW(arena, struct condition, 0);
	if (depth == 0 || random_one_in(random, 2)) {
		when->kind = RANDOM_ITEM(random, comparisons);
		fill_comparison(arena, random, when);
		return when;
	}

	when->kind = RANDOM_ITEM(random, operators);
	when->count = when->kind == CONDITION_NOT ? 1 : 1 + random_below(random, 3);
	const struct condition **parts = NEW_ARRAY(arena, const struct condition *, when->count);
	for (size_t i = 0; i < when->count; i++)
		parts[i] = generate_random_condition(arena, random, depth - 1);
	when->parts = parts;
	return when;
}

static uint32_t generate_denial_action(struct random *random)
{
	static const uint32_t actions[] = {
		SECCOMP_RET_ERRNO | EPERM,  SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ERRNO | EACCES,
		SECCOMP_RET_ERRNO | ENOSYS, SECCOMP_RET_TRAP,	       SECCOMP_RET_KILL_PROCESS,
	};
	return RANDOM_ITEM(random, actions);
}

static struct syscall_rule generate_rule(struct arena *arena, struct random *random,
					 uint32_t number)
{
	struct syscall_rule rule = { SYSCALL_ALLOW, number, SECCOMP_RET_ALLOW, .when = nullptr };
	if (random_one_in(random, 3)) {
		rule.effect = random_one_in(random, 3) ? SYSCALL_GUARD : SYSCALL_DENY;
		bool notifies = rule.effect == SYSCALL_GUARD && random_one_in(random, 2);
		rule.action = notifies ? SECCOMP_RET_USER_NOTIF : generate_denial_action(random);
	}
	if (!random_one_in(random, 4))
		rule.when = generate_random_condition(arena, random, 2);
	return rule;
}

struct syscall_rules generate_random_rules(struct arena *arena, struct random *random,
					   enum arch arch, size_t count)
{
	struct syscall_rule *items = NEW_ARRAY(arena, struct syscall_rule, count);
	for (size_t i = 0; i < count;) {
		bool revisits = i > 0 && random_one_in(random, 2);
		uint32_t number =
			revisits ? items[i - 1 - random_below(random, i < 4 ? i : 4)].number
				 : generate_random_syscall_number(random, arch);
		if (!random_one_in(random, 4)) {
			items[i++] = generate_rule(arena, random, number);
			continue;
		}
		uint32_t end = number + 1 + (uint32_t)random_below(random, 8);
		for (; number < end && i < count && find_syscall_by_number(arch, number); number++)
			items[i++] = (struct syscall_rule){ SYSCALL_ALLOW, number,
							    SECCOMP_RET_ALLOW, .when = nullptr };
	}
	return (struct syscall_rules){ arch, generate_denial_action(random), items, count };
}

void set_boundary_arguments(struct random *random, const struct condition *when,
			    struct seccomp_data *call)
{
	if (!when)
		return;
	if (when->kind == CONDITION_NOT || when->kind == CONDITION_AND ||
	    when->kind == CONDITION_OR) {
		size_t first = random_below(random, when->count);
		for (size_t i = 0; i < when->count; i++)
			set_boundary_arguments(random, when->parts[(first + i) % when->count],
					       call);
		return;
	}

	static const int64_t steps[] = { 0, 0, 0, 0, 1, -1, 1LL << 32, -(1LL << 32) };
	uint64_t value = when->values[random_below(random, when->count)];
	value += (uint64_t)RANDOM_ITEM(random, steps);
	if (random_one_in(random, 8))
		value ^= 1ULL << random_below(random, 64);
	call->args[when->argument] =
		(call->args[when->argument] & ~when->mask) | (value & when->mask);
}

struct seccomp_data generate_random_call(struct random *random, const struct syscall_rules *rules)
{
	static const uint32_t arches[] = { AUDIT_ARCH_X86_64, AUDIT_ARCH_AARCH64, AUDIT_ARCH_I386,
					   AUDIT_ARCH_ARM, 0 };
	static const uint32_t out_of_range_numbers[] = { 0x3fffffff, 0x40000000, 0x40000001,
							 0x80000000, UINT32_MAX };
	struct seccomp_data call = { .arch = get_arch_info(rules->arch)->audit_value };
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		call.args[i] = generate_random_value(random);

	if (rules->count > 0 && !random_one_in(random, 4)) {
		const struct syscall_rule *rule = &rules->items[random_below(random, rules->count)];
		call.nr = (int)rule->number;
		set_boundary_arguments(random, rule->when, &call);
	} else if (random_one_in(random, 8)) {
		call.nr = (int)RANDOM_ITEM(random, out_of_range_numbers);
	} else {
		call.nr = (int)random_below(random, SYSCALL_NUMBER_LIMIT + 8);
	}
	if (random_one_in(random, 32))
		call.arch = RANDOM_ITEM(random, arches);
	return call;
}
