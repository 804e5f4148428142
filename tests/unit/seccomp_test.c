/* The code generator: edges of comparisons, sharing, long jumps and overflow. */
#include <errno.h>
#include <linux/audit.h>

#include "compiler/lower/seccomp/evaluate.h"
#include "compiler/lower/seccomp/generate.h"
#include "tests/support/evaluate.h"
#include "tests/support/filters.h"
#include "tests/support/random_rules.h"
#include "tests/support/test.h"

enum {
	/* On x86_64. */
	READ = 0,
	LSEEK = 8,
	IOCTL = 16,

	ALLOWED = SECCOMP_RET_ALLOW,
	REFUSED = SECCOMP_RET_ERRNO | EPERM,
	/* Architecture, number, x32, the table's ends and one call's number, with four returns. */
	ONE_CALL_INSTRUCTIONS = 12,
};

#define TWO_TO_32 (1ULL << 32)

typedef LIST(struct syscall_rule) rule_list;

static const struct condition *build_comparison(enum condition_kind kind, uint8_t argument,
						uint64_t mask, const uint64_t *values, size_t count)
{
	return NEW(get_test_arena(), struct condition, .kind = kind, .argument = argument,
		   .mask = mask, .count = count,
		   .values = arena_copy(get_test_arena(), values, count * sizeof(*values)));
}

static const struct condition *join_conditions(enum condition_kind kind,
					       const struct condition *const *parts, size_t count)
{
	return NEW(get_test_arena(), struct condition, .kind = kind, .count = count,
		   .parts = arena_copy(get_test_arena(), parts,
				       count * sizeof(const struct condition *)));
}

#define ARRAY(type, ...) (type[]){ __VA_ARGS__ }, ARRAY_LEN(((type[]){ __VA_ARGS__ }))
#define IN(argument, mask, ...) \
	build_comparison(CONDITION_IN, argument, mask, ARRAY(uint64_t, __VA_ARGS__))
#define LESS(argument, mask, value) \
	build_comparison(CONDITION_LESS, argument, mask, ARRAY(uint64_t, value))
#define NOT(part) join_conditions(CONDITION_NOT, ARRAY(const struct condition *, part))
#define AND(...) join_conditions(CONDITION_AND, ARRAY(const struct condition *, __VA_ARGS__))
#define OR(...) join_conditions(CONDITION_OR, ARRAY(const struct condition *, __VA_ARGS__))

static void build_allow_rule(rule_list *list, uint32_t number, const struct condition *when)
{
	PUSH(get_test_arena(), list, { SYSCALL_ALLOW, number, ALLOWED, .when = when });
}

static void build_deny_rule(rule_list *list, uint32_t number, const struct condition *when,
			    uint32_t action)
{
	PUSH(get_test_arena(), list, { SYSCALL_DENY, number, action, .when = when });
}

static struct syscall_rules build_rules(const rule_list *list)
{
	return (struct syscall_rules){ ARCH_X86_64, REFUSED, list->items, list->count };
}

static struct filter generate_filter(struct syscall_rules rules)
{
	struct filter filter;
	struct filter_overflow overflow;
	assert_true(seccomp_generate(get_test_arena(), &rules, &filter, &overflow));
	assert_in_range(filter.count, 1, BPF_MAXINSNS);
	return filter;
}

static struct filter generate_allowing_filter(const struct condition *when)
{
	rule_list list = { 0 };
	build_allow_rule(&list, LSEEK, when);
	return generate_filter(build_rules(&list));
}

static uint32_t evaluate_verdict(const struct filter *filter, uint32_t number, uint64_t argument)
{
	struct seccomp_data call = { (int)number, AUDIT_ARCH_X86_64, .args = { argument } };
	return filter_evaluate(filter, &call, nullptr);
}

static void agree_on_random_calls(struct syscall_rules rules, const struct filter *filter,
				  size_t calls)
{
	struct random random = { rules.count };
	while (calls--) {
		struct seccomp_data call = generate_random_call(&random, &rules);
		assert_int_equal(filter_evaluate(filter, &call, nullptr),
				 evaluate_rules(&rules, &call));
	}
}

static size_t count_instructions(const struct filter *filter, uint16_t code)
{
	size_t count = 0;
	FOR_EACH(instruction, filter)
		count += instruction->code == code;
	return count;
}

static const struct edge_case {
	const char *name;
	enum condition_kind kind;
	bool is_signed;
	uint64_t mask, value;
	uint64_t inside[3], outside[3];
} edges[] = {
	// clang-format off
	{ "below 2^32", CONDITION_LESS, false, UINT64_MAX, TWO_TO_32,
	  { 0, 1U << 31, TWO_TO_32 - 1 }, { TWO_TO_32, TWO_TO_32 + 1, UINT64_MAX } },
	{ "below 2^32 + 1", CONDITION_LESS, false, UINT64_MAX, TWO_TO_32 + 1,
	  { 1, TWO_TO_32 - 1, TWO_TO_32 }, { TWO_TO_32 + 1, 2 * TWO_TO_32, UINT64_MAX } },
	{ "above 2^32 - 2", CONDITION_GREATER, false, UINT64_MAX, TWO_TO_32 - 2,
	  { TWO_TO_32 - 1, TWO_TO_32, UINT64_MAX }, { 0, 1U << 31, TWO_TO_32 - 2 } },
	{ "above 2^32", CONDITION_GREATER, false, UINT64_MAX, TWO_TO_32,
	  { TWO_TO_32 + 1, 2 * TWO_TO_32, UINT64_MAX }, { 1, TWO_TO_32 - 1, TWO_TO_32 } },
	{ "negative long", CONDITION_LESS, true, UINT64_MAX, 0,
	  { -1ULL, -TWO_TO_32, 1ULL << 63 }, { 0, UINT32_MAX, INT64_MAX } },
	{ "long above -2^32", CONDITION_GREATER, true, UINT64_MAX, -TWO_TO_32,
	  { -TWO_TO_32 + 1, 0, INT64_MAX }, { -TWO_TO_32, -TWO_TO_32 - 1, 1ULL << 63 } },
	{ "int below 5", CONDITION_LESS, true, UINT32_MAX, 5,
	  { TWO_TO_32 + 4, UINT32_MAX, 1U << 31 }, { 5, INT32_MAX, -TWO_TO_32 + 5 } },
	{ "int above -2", CONDITION_GREATER, true, UINT32_MAX, 0xfffffffe,
	  { UINT32_MAX, 0, INT32_MAX }, { 0xfffffffe, 1U << 31, -2ULL } },
	{ "int ignores the upper half", CONDITION_IN, true, UINT32_MAX, 2,
	  { 2, TWO_TO_32 + 2, -TWO_TO_32 + 2 }, { 1, 3, 2 * TWO_TO_32 } },
	{ "16 bits equal", CONDITION_IN, false, UINT16_MAX, 0644,
	  { 0644, 0x10000 + 0644, TWO_TO_32 + 0644 }, { 0643, 0645, 0x8000 + 0644 } },
	{ "16 bits above", CONDITION_GREATER, false, UINT16_MAX, 0777,
	  { 01000, UINT16_MAX, UINT64_MAX }, { 0777, 0x10000, TWO_TO_32 } },
	{ "a bound between masked values", CONDITION_LESS, false, 0x50, 0x11,
	  { 0, 0x10, 0xbf }, { 0x40, 0x50, UINT64_MAX } },
	{ "bits in both words", CONDITION_IN, false, TWO_TO_32 + 1, TWO_TO_32 + 1,
	  { TWO_TO_32 + 1, TWO_TO_32 + 3, UINT64_MAX }, { 1, TWO_TO_32, UINT64_MAX - 1 } },
	// clang-format on
};

static void comparison_holds_at_its_edges(void **state)
{
	const struct edge_case *edge = *state;
	struct filter filter = generate_allowing_filter(&(struct condition){
		edge->kind, 0, edge->is_signed, edge->mask, 1, .values = &edge->value });
	for (size_t i = 0; i < ARRAY_LEN(edge->inside); i++) {
		assert_int_equal(evaluate_verdict(&filter, LSEEK, edge->inside[i]), ALLOWED);
		assert_int_equal(evaluate_verdict(&filter, LSEEK, edge->outside[i]), REFUSED);
	}
}

static void numbers_outside_the_table(void **)
{
	struct filter filter = generate_allowing_filter(nullptr);
	assert_int_equal(evaluate_verdict(&filter, LSEEK, 0), ALLOWED);
	assert_int_equal(evaluate_verdict(&filter, READ, 0), REFUSED);
	assert_int_equal(evaluate_verdict(&filter, 400, 0), SECCOMP_RET_ERRNO | ENOSYS);
	assert_int_equal(evaluate_verdict(&filter, 0x3fffffff, 0), SECCOMP_RET_ERRNO | ENOSYS);
	assert_int_equal(evaluate_verdict(&filter, 0x40000000 + LSEEK, 0),
			 SECCOMP_RET_KILL_PROCESS);
	struct seccomp_data foreign = { .nr = LSEEK, .arch = AUDIT_ARCH_I386 };
	assert_int_equal(filter_evaluate(&filter, &foreign, nullptr), SECCOMP_RET_KILL_PROCESS);
	assert_int_equal(filter.count, ONE_CALL_INSTRUCTIONS);
}

static void the_strongest_denial_wins(void **)
{
	rule_list list = { 0 };
	PUSH(get_test_arena(), &list,
	     { SYSCALL_GUARD, LSEEK, SECCOMP_RET_USER_NOTIF, .when = IN(0, UINT32_MAX, 0, 4, 6) });
	build_deny_rule(&list, LSEEK, LESS(0, UINT32_MAX, 3), SECCOMP_RET_ERRNO | EIO);
	build_deny_rule(&list, LSEEK, LESS(0, UINT32_MAX, 4), SECCOMP_RET_ERRNO | ENOENT);
	build_deny_rule(&list, LSEEK, LESS(0, UINT32_MAX, 2), SECCOMP_RET_TRAP);
	build_deny_rule(&list, LSEEK, LESS(0, UINT32_MAX, 1), SECCOMP_RET_KILL_PROCESS);
	build_allow_rule(&list, LSEEK, LESS(0, UINT32_MAX, 6));
	struct filter filter = generate_filter(build_rules(&list));

	const uint32_t expected[] = { SECCOMP_RET_KILL_PROCESS,
				      SECCOMP_RET_TRAP,
				      SECCOMP_RET_ERRNO | EIO,
				      SECCOMP_RET_ERRNO | ENOENT,
				      SECCOMP_RET_USER_NOTIF,
				      ALLOWED,
				      REFUSED };
	for (size_t i = 0; i < ARRAY_LEN(expected); i++)
		assert_int_equal(evaluate_verdict(&filter, LSEEK, i), expected[i]);
}

static void conditions_take_few_instructions(void **)
{
	const struct {
		const struct condition *when;
		size_t instructions;
	} rows[] = {
		{ IN(0, 0x40, 0x40), 2 },
		{ IN(0, 0x7e020000, 0), 2 },
		{ IN(0, 6, 6), 3 },
		{ IN(0, UINT32_MAX, 0, 8, 0x20000, 0x20008), 2 },
		{ IN(0, UINT32_MAX, 7, 5, 6, 9, 8, 5), 3 },
		{ IN(0, UINT64_MAX, 10, 20, 35), 6 },
		{ OR(IN(0, UINT64_MAX, 10), IN(1, 1, 1), IN(0, UINT64_MAX, 21)), 7 },
		{ AND(LESS(0, UINT32_MAX, 100), IN(0, 0xf, 3)), 4 },
	};
	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		assert_in_range(generate_allowing_filter(rows[i].when).count -
					ONE_CALL_INSTRUCTIONS,
				1, rows[i].instructions);
}

static void equal_conditions_are_written_once(void **)
{
	rule_list list = { 0 };
	for (uint32_t number = 10; number < 100; number += 10)
		build_allow_rule(&list, number, IN(2, UINT32_MAX, 11, 22, 33));
	struct filter filter = generate_filter(build_rules(&list));
	assert_int_equal(count_instructions(&filter, BPF_LD | BPF_W | BPF_ABS), 3);
}

static void needless_conditions_keep_the_cache(void **)
{
	const struct condition *never[] = {
		LESS(0, UINT64_MAX, 0),
		IN(0, 0xf0, 1),
		AND(IN(0, UINT64_MAX, 5), NOT(LESS(0, UINT64_MAX, TWO_TO_32))),
		AND(IN(0, UINT32_MAX, 5, 7), IN(0, 1, 0)),
		AND(IN(0, 3, 1), IN(1, 1, 1), IN(0, 6, 2)),
		AND(LESS(0, UINT32_MAX, 16), IN(0, 0x30, 0x10, 0x20)),
		AND(OR(IN(0, 1, 1), IN(1, 1, 1)), IN(0, 1, 0), IN(1, UINT16_MAX, 2)),
	};
	for (size_t i = 0; i < ARRAY_LEN(never); i++) {
		rule_list list = { 0 };
		build_allow_rule(&list, READ, NOT(never[i]));
		build_allow_rule(&list, LSEEK, nullptr);
		build_deny_rule(&list, LSEEK, never[i], SECCOMP_RET_TRAP);
		build_allow_rule(&list, IOCTL, nullptr);
		build_deny_rule(&list, IOCTL, IN(1, UINT32_MAX, 0x5412), REFUSED);
		struct filter filter = generate_filter(build_rules(&list));
		assert_true(is_cached_by_kernel(&filter, ARCH_X86_64, READ));
		assert_true(is_cached_by_kernel(&filter, ARCH_X86_64, LSEEK));
		assert_false(is_cached_by_kernel(&filter, ARCH_X86_64, IOCTL));
	}
}

static void random_rules_keep_their_meaning(void **)
{
	for (uint64_t seed = 0; seed < 300; seed++) {
		struct random random = { seed };
		struct syscall_rules rules =
			generate_random_rules(get_test_arena(), &random, seed % ARCH_COUNT, seed);
		struct filter filter = generate_filter(rules), again = generate_filter(rules);
		agree_on_random_calls(rules, &filter, 1000);
		assert_int_equal(filter.count, again.count);
		assert_memory_equal(filter.items, again.items,
				    filter.count * sizeof(*filter.items));
	}
}

static const struct condition *generate_scattered_set(uint8_t argument, size_t count, uint64_t seed)
{
	struct random random = { seed };
	uint64_t *values = NEW_ARRAY(get_test_arena(), uint64_t, count);
	for (size_t i = 0; i < count; i++)
		values[i] = (uint32_t)random_bits(&random);
	return build_comparison(CONDITION_IN, argument, UINT32_MAX, values, count);
}

/* Each size puts other jumps at exactly 255 and 256. */
static void jumps_reach_past_255(void **)
{
	size_t long_jumps = 0;
	for (size_t size = 200; size < 300; size++) {
		const struct condition *sets[] = { generate_scattered_set(0, size, 1),
						   generate_scattered_set(0, 300, 2),
						   generate_scattered_set(0, 2 * size, 3) };
		rule_list list = { 0 };
		for (uint32_t i = 0; i < 6; i++)
			build_allow_rule(&list, 10 * i, sets[i % 3]);
		struct filter filter = generate_filter(build_rules(&list));
		for (uint32_t i = 0; i < 6; i++) {
			for (size_t j = 0; j < sets[i % 3]->count; j++) {
				uint64_t value = sets[i % 3]->values[j];
				assert_int_equal(evaluate_verdict(&filter, 10 * i, value), ALLOWED);
				assert_int_equal(evaluate_verdict(&filter, 10 * i, value + 1),
						 REFUSED);
			}
		}
		long_jumps += count_instructions(&filter, BPF_JMP | BPF_JA);
	}
	assert_true(long_jumps >= 100);
}

/* In any order by argument, a diagram of these pairs has 2^30 nodes. */
static void an_exploding_diagram_becomes_a_chain(void **)
{
	rule_list list = { 0 };
	for (uint64_t bit = 1; bit < 1 << 30; bit *= 2)
		build_allow_rule(&list, LSEEK, AND(IN(0, bit, bit), IN(1, bit, bit)));
	struct filter filter = generate_filter(build_rules(&list));
	assert_in_range(filter.count, 1, ONE_CALL_INSTRUCTIONS + 4 * 30);
	agree_on_random_calls(build_rules(&list), &filter, 2000);
}

static void huge_inputs_that_fit(void **)
{
	rule_list list = { 0 };
	for (uint64_t i = 0; i < 10000; i++)
		build_allow_rule(&list, LSEEK, IN(0, UINT32_MAX, 1 + i * 7919 % 10000));
	build_allow_rule(&list, IOCTL, generate_scattered_set(0, 100000, 1));
	build_allow_rule(&list, IOCTL, nullptr);
	struct filter filter = generate_filter(build_rules(&list));
	assert_in_range(filter.count, 1, ONE_CALL_INSTRUCTIONS + 4);
	agree_on_random_calls(build_rules(&list), &filter, 100);

	const struct condition *set = generate_scattered_set(0, 4000, 1);
	filter = generate_allowing_filter(set);
	for (size_t i = 0; i < set->count; i++)
		assert_int_equal(evaluate_verdict(&filter, LSEEK, set->values[i]), ALLOWED);
}

static void expect_overflow(rule_list *list, size_t at_least)
{
	build_allow_rule(list, READ, generate_scattered_set(0, 100, 0));
	struct syscall_rules rules = build_rules(list);
	struct filter filter;
	struct filter_overflow overflow;
	assert_false(seccomp_generate(get_test_arena(), &rules, &filter, &overflow));
	assert_true(overflow.instructions >= at_least);
	assert_int_equal(overflow.largest_number, IOCTL);
}

static void overflow_names_the_largest_call(void **)
{
	rule_list barely = { 0 }, one_set = { 0 }, many_rules = { 0 }, many_errors = { 0 };
	build_allow_rule(&barely, IOCTL, generate_scattered_set(1, 4000, 1));
	expect_overflow(&barely, BPF_MAXINSNS + 1);
	build_allow_rule(&one_set, IOCTL, generate_scattered_set(1, 100000, 1));
	expect_overflow(&one_set, 99000);
	for (uint64_t i = 0; i < 10000; i++) {
		build_allow_rule(
			&many_rules, IOCTL,
			AND(generate_scattered_set(0, 1, i), generate_scattered_set(1, 1, ~i)));
		build_deny_rule(&many_errors, IOCTL, generate_scattered_set(1, 1, i),
				SECCOMP_RET_ERRNO | (2 + i % 100));
	}
	expect_overflow(&many_rules, 10000);
	expect_overflow(&many_errors, 10000);
}

int main(void)
{
	ROW_TESTS(edge_tests, edges, comparison_holds_at_its_edges);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_outside_the_table),
		cmocka_unit_test(the_strongest_denial_wins),
		cmocka_unit_test(conditions_take_few_instructions),
		cmocka_unit_test(equal_conditions_are_written_once),
		cmocka_unit_test(needless_conditions_keep_the_cache),
		cmocka_unit_test(random_rules_keep_their_meaning),
		cmocka_unit_test(jumps_reach_past_255),
		cmocka_unit_test(an_exploding_diagram_becomes_a_chain),
		cmocka_unit_test(huge_inputs_that_fit),
		cmocka_unit_test(overflow_names_the_largest_call),
	};
	return cmocka_run_group_tests(edge_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
