/* The proof's questions on small cases written out, and against the plain evaluator. */
#include <errno.h>
#include <linux/audit.h>

#include "compiler/lower/proof/proof.h"
#include "tests/support/evaluate.h"
#include "tests/support/filter_subset.h"
#include "tests/support/random_rules.h"
#include "tests/support/test.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define LOAD_HIGH(field) \
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field) + 4)
#define AND(k) BPF_STMT(BPF_ALU | BPF_AND | BPF_K, k)
#define IF(test, k, yes, no) BPF_JUMP(BPF_JMP | BPF_##test | BPF_K, k, yes, no)
#define RETURN(k) BPF_STMT(BPF_RET | BPF_K, k)
#define FILTER(...) \
	{ (const struct sock_filter[]){ __VA_ARGS__ }, \
	  ARRAY_LEN(((const struct sock_filter[]){ __VA_ARGS__ })) }
#define COMPARISON(kind, argument, is_signed, mask, ...) \
	(&(const struct condition){ CONDITION_##kind, argument, is_signed, mask, \
				    ARRAY_LEN(((const uint64_t[]){ __VA_ARGS__ })), \
				    (const uint64_t[]){ __VA_ARGS__ }, nullptr })

#define ALLOW SECCOMP_RET_ALLOW
#define KILL SECCOMP_RET_KILL_PROCESS
#define REFUSE(error) (SECCOMP_RET_ERRNO | (error))
#define PASSES_IF(test, k) IF(test, k, 0, 1), RETURN(ALLOW), RETURN(KILL)

enum {
	SOCKET = 41,
	READ = 0
};

static const struct malformed_row {
	const char *name;
	struct filter filter;
} malformed_rows[] = {
	{ "no instructions", { nullptr, 0 } },
	{ "ends in a load", FILTER(RETURN(ALLOW), LOAD(nr)) },
	{ "ends in an and", FILTER(RETURN(ALLOW), AND(1)) },
	{ "unaligned load", FILTER(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 2), RETURN(ALLOW)) },
	{ "load past the call", FILTER(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 64), RETURN(ALLOW)) },
	{ "half-word load", FILTER(BPF_STMT(BPF_LD | BPF_H | BPF_ABS, 0), RETURN(ALLOW)) },
	{ "true side leaves", FILTER(IF(JEQ, 0, 1, 0), RETURN(ALLOW)) },
	{ "false side leaves", FILTER(IF(JEQ, 0, 0, 1), RETURN(ALLOW)) },
	{ "jump leaves", FILTER(BPF_STMT(BPF_JMP | BPF_JA, 1), RETURN(ALLOW)) },
	{ "jump wraps round", FILTER(BPF_STMT(BPF_JMP | BPF_JA, UINT32_MAX), RETURN(ALLOW)) },
	{ "returns the accumulator", FILTER(BPF_STMT(BPF_RET | BPF_A, 0)) },
	{ "compares with X", FILTER(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_X, 0, 0, 0), RETURN(ALLOW)) },
	{ "unreachable subtraction",
	  FILTER(RETURN(ALLOW), BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, 1), RETURN(ALLOW)) },
};

static const struct filter allows_all = FILTER(RETURN(ALLOW));
static const struct filter kills_all = FILTER(RETURN(KILL));

static void is_malformed(void **state)
{
	const struct filter *filter = &((const struct malformed_row *)*state)->filter;
	struct syscall_rules rules = { ARCH_X86_64, REFUSE(EPERM), nullptr, 0 };
	struct witness witness;
	assert_int_equal(prove_filter_matches(&rules, filter, &witness), PROOF_MALFORMED);
	assert_int_equal(prove_filter_subset(filter, &allows_all, &witness), PROOF_MALFORMED);
	assert_int_equal(prove_filter_subset(&kills_all, filter, &witness), PROOF_MALFORMED);
}

static void the_kernels_size_limit_applies(void **)
{
	struct sock_filter *code =
		NEW_ARRAY(get_test_arena(), struct sock_filter, BPF_MAXINSNS + 1);
	for (size_t i = 0; i <= BPF_MAXINSNS; i++)
		code[i] = allows_all.items[0];
	struct filter longest = { code, BPF_MAXINSNS }, too_long = { code, BPF_MAXINSNS + 1 };
	struct witness witness;
	assert_int_equal(prove_filter_subset(&longest, &allows_all, &witness), PROOF_HOLDS);
	assert_int_equal(prove_filter_subset(&too_long, &allows_all, &witness), PROOF_MALFORMED);
}

/* `narrow` lets through less than `wide`, and `first` is the first call that tells them apart. */
static const struct subset_row {
	const char *name;
	struct filter narrow, wide;
	struct seccomp_data first;
} subset_rows[] = {
	{ "one more number",
	  FILTER(LOAD(nr), PASSES_IF(JGT, 7)),
	  FILTER(LOAD(nr), PASSES_IF(JGE, 7)),
	  { .arch = AUDIT_ARCH_X86_64, .nr = 7 } },
	{ "a number past the table",
	  FILTER(RETURN(KILL)),
	  FILTER(LOAD(nr), PASSES_IF(JEQ, 100000)),
	  { .arch = AUDIT_ARCH_X86_64, .nr = 100000 } },
	{ "the last number",
	  FILTER(RETURN(KILL)),
	  FILTER(LOAD(nr), PASSES_IF(JEQ, UINT32_MAX)),
	  { .arch = AUDIT_ARCH_X86_64, .nr = -1 } },
	{ "a bit of the number",
	  FILTER(LOAD(nr), PASSES_IF(JSET, 0x1000)),
	  FILTER(LOAD(nr), PASSES_IF(JSET, 0x3000)),
	  { .arch = AUDIT_ARCH_X86_64, .nr = 0x2000 } },
	{ "the other target",
	  FILTER(RETURN(KILL)),
	  FILTER(LOAD(arch), PASSES_IF(JEQ, AUDIT_ARCH_AARCH64)),
	  { .arch = AUDIT_ARCH_AARCH64 } },
	{ "an architecture below the targets",
	  FILTER(RETURN(KILL)),
	  FILTER(LOAD(arch), PASSES_IF(JEQ, AUDIT_ARCH_X86_64 - 1)),
	  { .arch = AUDIT_ARCH_X86_64 - 1 } },
	{ "an architecture between the targets",
	  FILTER(RETURN(KILL)),
	  FILTER(LOAD(arch), PASSES_IF(JEQ, AUDIT_ARCH_X86_64 + 1)),
	  { .arch = AUDIT_ARCH_X86_64 + 1 } },
	{ "the last architecture",
	  FILTER(RETURN(KILL)),
	  FILTER(LOAD(arch), PASSES_IF(JEQ, UINT32_MAX)),
	  { .arch = UINT32_MAX } },
	{ "an ignored upper half",
	  FILTER(LOAD_HIGH(args[5]), IF(JEQ, 0, 0, 3), LOAD(args[5]), PASSES_IF(JEQ, 2)),
	  FILTER(LOAD(args[5]), PASSES_IF(JEQ, 2)),
	  { .arch = AUDIT_ARCH_X86_64, .args[5] = 0x100000002 } },
	{ "a narrower mask",
	  FILTER(LOAD(args[1]), AND(0xff), PASSES_IF(JEQ, 1)),
	  FILTER(LOAD(args[1]), AND(0xf0f), AND(0xff), PASSES_IF(JEQ, 1)),
	  { .arch = AUDIT_ARCH_X86_64, .args[1] = 0x11 } },
	{ "the instruction pointer",
	  FILTER(RETURN(KILL)),
	  FILTER(LOAD_HIGH(instruction_pointer), PASSES_IF(JEQ, 3)),
	  { .arch = AUDIT_ARCH_X86_64, .instruction_pointer = 3ULL << 32 } },
	{ "the number read after an argument",
	  FILTER(RETURN(KILL)),
	  FILTER(LOAD(args[0]), IF(JEQ, 5, 0, 3), LOAD(nr), PASSES_IF(JEQ, 300)),
	  { .arch = AUDIT_ARCH_X86_64, .nr = 300, .args[0] = 5 } },
	{ "one branch reached with two words",
	  FILTER(LOAD(args[0]), PASSES_IF(JEQ, 9)),
	  FILTER(LOAD(args[0]), IF(JSET, 1, 1, 0), LOAD(args[1]), PASSES_IF(JEQ, 9)),
	  { .arch = AUDIT_ARCH_X86_64, .args[1] = 9 } },
	{ "the accumulator starts at zero",
	  FILTER(PASSES_IF(JGT, 0)),
	  FILTER(PASSES_IF(JEQ, 0)),
	  { .arch = AUDIT_ARCH_X86_64 } },
};

static void is_a_subset_one_way_only(void **state)
{
	const struct subset_row *row = *state;
	struct witness witness;
	assert_int_equal(prove_filter_subset(&row->narrow, &row->wide, &witness), PROOF_HOLDS);
	assert_int_equal(prove_filter_subset(&row->wide, &row->narrow, &witness), PROOF_REFUTED);
	assert_memory_equal(&witness.call, &row->first, sizeof(row->first));
	assert_int_equal(witness.left, ALLOW);
	assert_int_equal(witness.right, KILL);
}

static void subsets_compare_kinds_of_verdict(void **)
{
	static const struct {
		uint32_t verdict;
		bool passes;
	} verdicts[] = {
		{ ALLOW, true },
		{ ALLOW | 1, true },
		{ SECCOMP_RET_LOG, true },
		{ SECCOMP_RET_TRACE | 7, true },
		{ SECCOMP_RET_USER_NOTIF, true },
		{ REFUSE(0), false },
		{ REFUSE(EPERM), false },
		{ SECCOMP_RET_TRAP, false },
		{ SECCOMP_RET_KILL_THREAD, false },
		{ KILL, false },
	};
	for (size_t i = 0; i < ARRAY_LEN(verdicts); i++) {
		for (size_t j = 0; j < ARRAY_LEN(verdicts); j++) {
			struct filter inner = FILTER(RETURN(verdicts[i].verdict));
			struct filter outer = FILTER(RETURN(verdicts[j].verdict));
			struct witness witness;
			bool is_wider = verdicts[i].passes && !verdicts[j].passes;
			assert_int_equal(prove_filter_subset(&inner, &outer, &witness),
					 is_wider ? PROOF_REFUTED : PROOF_HOLDS);
		}
	}
}

static const struct disjoint_row {
	const char *name;
	const struct condition *first, *second;
	enum proof_result result;
	uint64_t arguments[SYSCALL_ARGUMENTS];
} disjoint_rows[] = {
	{ "always and always", nullptr, nullptr, PROOF_REFUTED, { 0 } },
	{ "always and a value",
	  nullptr,
	  COMPARISON(IN, 2, false, 0xff, 7),
	  PROOF_REFUTED,
	  { 0, 0, 7 } },
	{ "a value outside its mask",
	  nullptr,
	  COMPARISON(IN, 0, false, 0xf, 0x10),
	  PROOF_HOLDS,
	  { 0 } },
	{ "a bound above its mask",
	  nullptr,
	  COMPARISON(GREATER, 0, false, 0xf, 0x10),
	  PROOF_HOLDS,
	  { 0 } },
	{ "sets apart",
	  COMPARISON(IN, 0, false, UINT32_MAX, 3, 1, 3),
	  COMPARISON(IN, 0, false, UINT32_MAX, 2, 0),
	  PROOF_HOLDS,
	  { 0 } },
	{ "sets that meet",
	  COMPARISON(IN, 0, false, UINT32_MAX, 9, 1, 3),
	  COMPARISON(IN, 0, false, UINT32_MAX, 2, 9),
	  PROOF_REFUTED,
	  { 9 } },
	{ "different arguments",
	  COMPARISON(IN, 0, false, UINT32_MAX, 1),
	  COMPARISON(IN, 5, false, UINT32_MAX, 2),
	  PROOF_REFUTED,
	  { 1, [5] = 2 } },
	{ "ranges that touch",
	  COMPARISON(LESS, 1, false, UINT64_MAX, 1ULL << 32),
	  COMPARISON(GREATER, 1, false, UINT64_MAX, UINT32_MAX),
	  PROOF_HOLDS,
	  { 0 } },
	{ "ranges that share a value",
	  COMPARISON(LESS, 1, false, UINT64_MAX, (1ULL << 32) + 1),
	  COMPARISON(GREATER, 1, false, UINT64_MAX, UINT32_MAX),
	  PROOF_REFUTED,
	  { 0, 1ULL << 32 } },
	{ "a negative int is a large unsigned",
	  COMPARISON(LESS, 0, true, UINT32_MAX, 0),
	  COMPARISON(GREATER, 0, false, UINT32_MAX, 0),
	  PROOF_REFUTED,
	  { 0x80000000 } },
	{ "nothing is above -1 and below 0",
	  COMPARISON(LESS, 0, true, UINT64_MAX, 0),
	  COMPARISON(GREATER, 0, true, UINT64_MAX, UINT64_MAX),
	  PROOF_HOLDS,
	  { 0 } },
};

static void decides_disjointness(void **state)
{
	const struct disjoint_row *row = *state;
	struct witness witness = { 0 }, swapped = { 0 };
	assert_int_equal(prove_disjoint(row->first, row->second, &witness), row->result);
	assert_int_equal(prove_disjoint(row->second, row->first, &swapped), row->result);
	assert_memory_equal(witness.call.args, row->arguments, sizeof(row->arguments));
	assert_memory_equal(swapped.call.args, row->arguments, sizeof(row->arguments));
}

static void expect_verdict_found(const struct syscall_rules *rules, uint32_t number,
				 const struct condition *when, enum verdict_kind expected,
				 uint32_t verdict)
{
	struct witness witness;
	assert_int_equal(prove_never(rules, number, when, expected, &witness), PROOF_REFUTED);
	assert_int_equal(witness.left, verdict);
	assert_int_equal((uint32_t)witness.call.nr, number);
	assert_true(evaluate_condition(when, &witness.call));
	assert_int_equal(evaluate_rules(rules, &witness.call), verdict);
}

static void never_follows_the_order_of_rules(void **)
{
#define DOMAIN(...) COMPARISON(IN, 0, true, UINT32_MAX, __VA_ARGS__)
	const struct syscall_rule items[] = {
		{ SYSCALL_GUARD, SOCKET, SECCOMP_RET_USER_NOTIF, .when = DOMAIN(2, 3, 9) },
		{ SYSCALL_GUARD, SOCKET, REFUSE(EACCES), .when = DOMAIN(2, 6) },
		{ SYSCALL_DENY, SOCKET, REFUSE(EINVAL), .when = DOMAIN(3, 4, 5) },
		{ SYSCALL_DENY, SOCKET, REFUSE(EBUSY), .when = DOMAIN(3) },
		{ SYSCALL_DENY, SOCKET, SECCOMP_RET_TRAP, .when = DOMAIN(4, 5) },
		{ SYSCALL_DENY, SOCKET, KILL, .when = DOMAIN(5) },
		{ SYSCALL_ALLOW, SOCKET, ALLOW, .when = DOMAIN(1, 2, 3, 4, 5, 6) },
	};
	struct syscall_rules rules = { ARCH_X86_64, REFUSE(EPERM), items, ARRAY_LEN(items) };
	expect_verdict_found(&rules, SOCKET, nullptr, VERDICT_PERMITS, ALLOW);
	expect_verdict_found(&rules, SOCKET, DOMAIN(2), VERDICT_PERMITS, SECCOMP_RET_USER_NOTIF);
	expect_verdict_found(&rules, SOCKET, DOMAIN(1, 3), VERDICT_DENIES, REFUSE(EINVAL));
	expect_verdict_found(&rules, SOCKET, DOMAIN(4), VERDICT_DENIES, SECCOMP_RET_TRAP);
	expect_verdict_found(&rules, SOCKET, DOMAIN(5), VERDICT_DENIES, KILL);
	expect_verdict_found(&rules, SOCKET, DOMAIN(6), VERDICT_DENIES, REFUSE(EACCES));
	expect_verdict_found(&rules, SOCKET, DOMAIN(9), VERDICT_DENIES, REFUSE(EPERM));
	expect_verdict_found(&rules, 9999, nullptr, VERDICT_DENIES, REFUSE(ENOSYS));
	expect_verdict_found(&rules, 0x40000000 + SOCKET, nullptr, VERDICT_DENIES, KILL);

	struct witness witness;
	assert_int_equal(prove_never(&rules, SOCKET, DOMAIN(1, 2), VERDICT_DENIES, &witness),
			 PROOF_HOLDS);
	assert_int_equal(
		prove_never(&rules, SOCKET, DOMAIN(3, 4, 5, 6, 9), VERDICT_PERMITS, &witness),
		PROOF_HOLDS);
	assert_int_equal(prove_never(&rules, READ, nullptr, VERDICT_PERMITS, &witness),
			 PROOF_HOLDS);
}

static void random_disjointness_agrees_with_the_evaluator(void **)
{
	struct random random = { 1 };
	size_t held = 0, rounds = 3000;
	for (size_t round = 0; round < rounds; round++) {
		const struct condition *first =
			generate_random_condition(get_test_arena(), &random, 2);
		const struct condition *second =
			generate_random_condition(get_test_arena(), &random, 2);
		struct witness witness;
		enum proof_result result = prove_disjoint(first, second, &witness);
		if (result == PROOF_REFUTED) {
			assert_true(evaluate_condition(first, &witness.call));
			assert_true(evaluate_condition(second, &witness.call));
			continue;
		}
		assert_int_equal(result, PROOF_HOLDS);
		held++;
		struct seccomp_data call = { 0 };
		for (size_t i = 0; i < 200; i++) {
			set_boundary_arguments(&random, i % 2 ? first : second, &call);
			assert_false(evaluate_condition(first, &call) &&
				     evaluate_condition(second, &call));
		}
	}
	assert_in_range(held, rounds / 20, rounds - rounds / 20);
}

static enum verdict_kind get_verdict_kind(uint32_t verdict)
{
	return verdict == ALLOW || verdict == SECCOMP_RET_USER_NOTIF ? VERDICT_PERMITS
								     : VERDICT_DENIES;
}

static void random_never_agrees_with_the_evaluator(void **)
{
	struct random random = { 2 };
	size_t held = 0, rounds = 2000;
	for (size_t round = 0; round < rounds; round++) {
		struct syscall_rules rules =
			generate_random_rules(get_test_arena(), &random, round % ARCH_COUNT, 8);
		uint32_t number = rules.items[random_below(&random, rules.count)].number;
		const struct condition *when =
			generate_random_condition(get_test_arena(), &random, 1);
		enum verdict_kind expected = random_below(&random, 2);
		struct witness witness;
		enum proof_result result = prove_never(&rules, number, when, expected, &witness);
		if (result == PROOF_REFUTED) {
			assert_int_equal(get_verdict_kind(witness.left), expected);
			expect_verdict_found(&rules, number, when, expected, witness.left);
			continue;
		}
		assert_int_equal(result, PROOF_HOLDS);
		held++;
		for (size_t i = 0; i < 100; i++) {
			struct seccomp_data call = generate_random_call(&random, &rules);
			call.arch = get_arch_info(rules.arch)->audit_value;
			call.nr = (int)number;
			set_boundary_arguments(&random, when, &call);
			assert_false(evaluate_condition(when, &call) &&
				     get_verdict_kind(evaluate_rules(&rules, &call)) == expected);
		}
	}
	assert_in_range(held, rounds / 20, rounds - rounds / 20);
}

int main(void)
{
	ROW_TESTS(malformed, malformed_rows, is_malformed);
	ROW_TESTS(subsets, subset_rows, is_a_subset_one_way_only);
	ROW_TESTS(disjoint, disjoint_rows, decides_disjointness);
	const struct CMUnitTest others[] = {
		cmocka_unit_test(the_kernels_size_limit_applies),
		cmocka_unit_test(subsets_compare_kinds_of_verdict),
		cmocka_unit_test(never_follows_the_order_of_rules),
		cmocka_unit_test(random_disjointness_agrees_with_the_evaluator),
		cmocka_unit_test(random_never_agrees_with_the_evaluator),
	};
	return cmocka_run_group_tests(malformed, nullptr, nullptr) +
	       cmocka_run_group_tests(subsets, nullptr, nullptr) +
	       cmocka_run_group_tests(disjoint, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr);
}
