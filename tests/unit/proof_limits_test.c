/* The proof on large rules, on rules that need each variable order, and past its limits. */
#include <errno.h>
#include <sys/resource.h>

#include "compiler/lower/proof/proof.h"
#include "compiler/lower/seccomp/evaluate.h"
#include "compiler/lower/seccomp/generate.h"
#include "tests/support/evaluate.h"
#include "tests/support/filter_subset.h"
#include "tests/support/random_rules.h"
#include "tests/support/test.h"

enum {
	MMAP = 9,
	FUTEX = 202,
};

struct builder {
	struct random random;
	LIST(struct syscall_rule) rules;
};

static const struct condition *build_comparison(enum condition_kind kind, uint8_t argument,
						uint64_t mask, uint64_t value)
{
	return NEW(get_test_arena(), struct condition, kind, argument, .mask = mask, .count = 1,
		   .values = NEW(get_test_arena(), uint64_t, value));
}

static const struct condition *build_flag_test(uint8_t argument, uint64_t bits)
{
	return build_comparison(CONDITION_IN, argument, bits, bits);
}

static const struct condition *build_conjunction(const struct condition *first,
						 const struct condition *second)
{
	const struct condition *parts[] = { first, second };
	return NEW(get_test_arena(), struct condition, CONDITION_AND, .count = 2,
		   .parts = arena_copy(get_test_arena(), parts, sizeof(parts)));
}

static const struct condition *generate_set(struct builder *builder, uint8_t argument,
					    uint64_t mask, size_t count)
{
	uint64_t *values = NEW_ARRAY(get_test_arena(), uint64_t, count);
	for (size_t i = 0; i < count; i++)
		values[i] = random_bits(&builder->random) & mask;
	return NEW(get_test_arena(), struct condition, CONDITION_IN, argument, .mask = mask,
		   .count = count, .values = values);
}

static const struct condition *generate_range(struct builder *builder, uint8_t argument)
{
	uint64_t low = random_below(&builder->random, 60000);
	uint64_t high = low + 2 + random_below(&builder->random, 9000);
	return build_conjunction(build_comparison(CONDITION_GREATER, argument, UINT64_MAX, low),
				 build_comparison(CONDITION_LESS, argument, UINT64_MAX, high));
}

static void add_allow_rule(struct builder *builder, uint32_t number, const struct condition *when)
{
	PUSH(get_test_arena(), &builder->rules,
	     { SYSCALL_ALLOW, number, SECCOMP_RET_ALLOW, .when = when });
}

static void one_large_set(struct builder *builder)
{
	add_allow_rule(builder, MMAP, generate_set(builder, 1, UINT32_MAX, 3900));
}

static void sets_on_three_arguments(struct builder *builder)
{
	const struct condition *when = generate_set(builder, 0, UINT64_MAX, 300);
	for (uint8_t argument = 1; argument < 3; argument++)
		when = build_conjunction(when, generate_set(builder, argument, UINT32_MAX, 600));
	add_allow_rule(builder, MMAP, when);
}

static void hundreds_of_pairs(struct builder *builder)
{
	for (size_t i = 0; i < 900; i++) {
		const struct condition *level = generate_set(builder, 1, UINT32_MAX, 1);
		add_allow_rule(builder, MMAP,
			       build_conjunction(level, generate_set(builder, 2, UINT32_MAX, 1)));
	}
}

static void ranges_on_three_arguments(struct builder *builder)
{
	for (size_t i = 0; i < 50; i++) {
		const struct condition *when = generate_range(builder, 0);
		for (uint8_t argument = 1; argument < 3; argument++)
			when = build_conjunction(when, generate_range(builder, argument));
		add_allow_rule(builder, MMAP, when);
	}
}

static void a_thousand_errnos(struct builder *builder)
{
	add_allow_rule(builder, MMAP, nullptr);
	for (uint32_t error = 1; error <= 1000; error++)
		PUSH(get_test_arena(), &builder->rules,
		     { SYSCALL_DENY, MMAP, SECCOMP_RET_ERRNO | error,
		       .when = generate_set(builder, 0, UINT32_MAX, 1) });
}

static void conditions_on_every_call(struct builder *builder)
{
	for (uint32_t number = 0; number < 330; number++) {
		const struct condition *set = generate_set(builder, 0, UINT32_MAX, 3);
		add_allow_rule(builder, number, build_conjunction(set, generate_range(builder, 1)));
	}
}

static void flags_that_go_together(struct builder *builder)
{
	for (unsigned bit = 0; bit < 32; bit++)
		add_allow_rule(builder, FUTEX,
			       build_conjunction(build_flag_test(2, 1ULL << bit),
						 build_flag_test(3, 1ULL << bit)));
}

static void flags_chosen_by_a_later_argument(struct builder *builder)
{
	for (uint64_t command = 0; command < 100; command++) {
		uint64_t flags = 1ULL << command % 32 | 1ULL << random_below(&builder->random, 32);
		add_allow_rule(
			builder, FUTEX + 1,
			build_conjunction(build_comparison(CONDITION_IN, 1, UINT32_MAX, command),
					  build_flag_test(0, flags)));
	}
}

static void a_call_for_each_order(struct builder *builder)
{
	sets_on_three_arguments(builder);
	flags_that_go_together(builder);
	flags_chosen_by_a_later_argument(builder);
}

static const struct row {
	const char *name;
	void (*write)(struct builder *builder);
} rows[] = {
	{ "one large set", one_large_set },
	{ "hundreds of pairs", hundreds_of_pairs },
	{ "ranges on three arguments", ranges_on_three_arguments },
	{ "a thousand errnos", a_thousand_errnos },
	{ "conditions on every call", conditions_on_every_call },
	{ "sets on three arguments", sets_on_three_arguments },
	{ "flags that go together", flags_that_go_together },
	{ "flags chosen by a later argument", flags_chosen_by_a_later_argument },
	{ "a call for each order", a_call_for_each_order },
};

static struct syscall_rules get_rules(const struct builder *builder)
{
	return (struct syscall_rules){ ARCH_X86_64, SECCOMP_RET_ERRNO | EPERM, builder->rules.items,
				       builder->rules.count };
}

static struct filter generate_filter(const struct syscall_rules *rules)
{
	struct filter filter;
	struct filter_overflow overflow;
	assert_true(seccomp_generate(get_test_arena(), rules, &filter, &overflow));
	return filter;
}

/* The filter is proved; without its last rule it is refuted, on a call that shows it. */
static void expect_proved_and_refuted(const struct builder *builder)
{
	struct syscall_rules rules = get_rules(builder), fewer = rules;
	fewer.count--;
	struct filter filter = generate_filter(&rules);
	struct witness witness;
	assert_int_equal(prove_filter_matches(&rules, &filter, &witness), PROOF_HOLDS);

	assert_int_equal(prove_filter_matches(&fewer, &filter, &witness), PROOF_REFUTED);
	assert_int_equal(evaluate_rules(&fewer, &witness.call), witness.left);
	assert_int_equal(filter_evaluate(&filter, &witness.call, nullptr), witness.right);
	assert_int_not_equal(witness.left, witness.right);
}

static void is_proved(void **state)
{
	struct builder builder = { .random = { 1 } };
	((const struct row *)*state)->write(&builder);
	expect_proved_and_refuted(&builder);
}

/* Pairs of bits 32 apart: no order holds this in fewer than 2^32 nodes. */
static struct builder build_intractable_rules(void)
{
	struct builder builder = { 0 };
	for (unsigned bit = 0; bit < 32; bit++)
		add_allow_rule(&builder, MMAP, build_flag_test(0, 0x100000001ULL << bit));
	return builder;
}

static void gives_up_and_recovers(void **)
{
	struct builder hard = build_intractable_rules(), easy = { 0 };
	struct syscall_rules rules = get_rules(&hard);
	struct filter filter = generate_filter(&rules);
	struct witness witness;
	assert_int_equal(prove_filter_matches(&rules, &filter, &witness), PROOF_TOO_LARGE);

	flags_that_go_together(&easy);
	expect_proved_and_refuted(&easy);
#ifndef __SANITIZE_ADDRESS__
	struct rusage usage;
	assert_int_equal(getrusage(RUSAGE_SELF, &usage), 0);
	assert_in_range(usage.ru_maxrss, 1, 160 * 1024);
#endif
}

/* The accumulator has 2^32 possible masks at the end, and no diagram grows. */
static void gives_up_on_endless_paths(void **)
{
	LIST(struct sock_filter) code = { 0 };
	PUSH(get_test_arena(), &code, BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16));
	for (unsigned bit = 0; bit < 32; bit++) {
		PUSH(get_test_arena(), &code,
		     BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 1U << bit, 0, 1));
		PUSH(get_test_arena(), &code, BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ~(1U << bit)));
	}
	PUSH(get_test_arena(), &code, BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
	struct filter filter = { code.items, code.count };
	struct witness witness;
	assert_int_equal(prove_filter_subset(&filter, &filter, &witness), PROOF_TOO_LARGE);
}

/* Enough to fill and renew the node table hundreds of times. */
static void proves_random_rules_and_their_subsets(void **)
{
	struct random random = { 3 };
	size_t narrowed = 0, rounds = 300;
	for (size_t round = 0; round < rounds; round++) {
		size_t count = 1 + random_below(&random, 200);
		struct syscall_rules rules =
			generate_random_rules(get_test_arena(), &random, round % 2, count);
		struct filter filter = generate_filter(&rules);
		struct witness witness;
		assert_int_equal(prove_filter_matches(&rules, &filter, &witness), PROOF_HOLDS);

		struct syscall_rules fewer = rules;
		const struct syscall_rule *last = &rules.items[--fewer.count];
		if (last->effect == SYSCALL_GUARD)
			continue;
		struct filter other = generate_filter(&fewer);
		const struct filter *wide = last->effect == SYSCALL_ALLOW ? &filter : &other;
		const struct filter *narrow = last->effect == SYSCALL_ALLOW ? &other : &filter;
		assert_int_equal(prove_filter_subset(narrow, wide, &witness), PROOF_HOLDS);
		if (prove_filter_subset(wide, narrow, &witness) == PROOF_HOLDS)
			continue;
		narrowed++;
		assert_int_equal(filter_evaluate(wide, &witness.call, nullptr), witness.left);
		assert_int_equal(filter_evaluate(narrow, &witness.call, nullptr), witness.right);
		assert_int_equal(prove_rules_agree(&rules, &fewer, last->number, &witness),
				 PROOF_REFUTED);
		assert_int_equal(evaluate_rules(&rules, &witness.call), witness.left);
		assert_int_equal(evaluate_rules(&fewer, &witness.call), witness.right);
		assert_int_not_equal(witness.left, witness.right);
		assert_int_equal(prove_rules_agree(&rules, &fewer, last->number ^ 1, &witness),
				 PROOF_HOLDS);
	}
	assert_true(narrowed > rounds / 4);
}

int main(void)
{
	ROW_TESTS(large, rows, is_proved);
	const struct CMUnitTest others[] = {
		cmocka_unit_test(gives_up_and_recovers),
		cmocka_unit_test(gives_up_on_endless_paths),
		cmocka_unit_test(proves_random_rules_and_their_subsets),
	};
	return cmocka_run_group_tests(large, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr);
}
