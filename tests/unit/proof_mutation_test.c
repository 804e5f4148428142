/*
 * Breaks generated filters one instruction at a time. The interpreter and the plain evaluator must
 * confirm every witness, and must find no difference where the proof finds none.
 */
#include <stdlib.h>

#include "compiler/lower/proof/proof.h"
#include "compiler/lower/seccomp/evaluate.h"
#include "compiler/lower/seccomp/generate.h"
#include "tests/support/evaluate.h"
#include "tests/support/random_rules.h"
#include "tests/support/test.h"

enum {
	LOAD = BPF_LD | BPF_W | BPF_ABS,
	RETURN = BPF_RET | BPF_K,
	JUMP = BPF_JMP | BPF_JA,
	/* No rule gives this verdict. */
	MARK = SECCOMP_RET_ERRNO | 4000,
	AIMED_CALLS = 4000,
	VISITORS = 6,
	LONG_FILTER = 200,
};

static const uint16_t opcodes[] = {
	LOAD,
	RETURN,
	JUMP,
	BPF_ALU | BPF_AND | BPF_K,
	BPF_JMP | BPF_JEQ | BPF_K,
	BPF_JMP | BPF_JGT | BPF_K,
	BPF_JMP | BPF_JGE | BPF_K,
	BPF_JMP | BPF_JSET | BPF_K,
};

struct experiment {
	struct syscall_rules rules;
	struct filter original, mutant;
	struct sock_filter *code; /* the mutant's */
	struct seccomp_data calls[AIMED_CALLS];
	/* Calls that reach the instruction under test. */
	LIST(struct seccomp_data) reaching_calls;
	size_t caught, harmless, malformed;
};

static bool is_branch(uint16_t code)
{
	return BPF_CLASS(code) == BPF_JMP && code != JUMP;
}

static bool kernel_would_refuse(struct sock_filter instruction, size_t at, size_t count)
{
	uint64_t skip = instruction.code == JUMP ? instruction.k : 0;
	if (is_branch(instruction.code))
		skip = instruction.jt > instruction.jf ? instruction.jt : instruction.jf;
	if (instruction.code == LOAD && (instruction.k > 60 || instruction.k & 3))
		return true;
	return instruction.code != RETURN && at + 1 + skip >= count;
}

static void expect_same_verdict(const struct experiment *experiment,
				const struct seccomp_data *call)
{
	assert_int_equal(filter_evaluate(&experiment->mutant, call, nullptr),
			 evaluate_rules(&experiment->rules, call));
}

/* Puts each word of each reaching call on and around the old constant and the new one. */
static void expect_same_on_edges(const struct experiment *experiment, size_t at)
{
	uint32_t old = experiment->original.items[at].k, new = experiment->code[at].k;
	const uint32_t edges[] = { old - 1, old, old + 1, new - 1, new, new + 1, old ^ new, ~old };
	FOR_EACH(visitor, &experiment->reaching_calls) {
		expect_same_verdict(experiment, visitor);
		for (size_t offset = 0; offset < sizeof(*visitor); offset += sizeof(uint32_t)) {
			for (size_t i = 0; i < ARRAY_LEN(edges); i++) {
				struct seccomp_data call = *visitor;
				memcpy((char *)&call + offset, &edges[i], sizeof(uint32_t));
				expect_same_verdict(experiment, &call);
			}
		}
	}
}

static void try_mutant(struct experiment *experiment, size_t at, struct sock_filter instruction)
{
	if (memcmp(&instruction, &experiment->original.items[at], sizeof(instruction)) == 0)
		return;
	experiment->code[at] = instruction;
	struct witness witness;
	enum proof_result result =
		prove_filter_matches(&experiment->rules, &experiment->mutant, &witness);
	if (kernel_would_refuse(instruction, at, experiment->mutant.count)) {
		assert_int_equal(result, PROOF_MALFORMED);
		experiment->malformed++;
	} else if (result == PROOF_REFUTED) {
		assert_int_equal(evaluate_rules(&experiment->rules, &witness.call), witness.left);
		assert_int_equal(filter_evaluate(&experiment->mutant, &witness.call, nullptr),
				 witness.right);
		assert_int_not_equal(witness.left, witness.right);
		experiment->caught++;
	} else {
		assert_int_equal(result, PROOF_HOLDS);
		expect_same_on_edges(experiment, at);
		experiment->harmless++;
	}
	experiment->code[at] = experiment->original.items[at];
}

static void find_reaching_calls(struct experiment *experiment, size_t at)
{
	experiment->code[at] = (struct sock_filter)BPF_STMT(RETURN, MARK);
	experiment->reaching_calls.count = 0;
	for (size_t i = 0; i < AIMED_CALLS && experiment->reaching_calls.count < VISITORS; i++)
		if (filter_evaluate(&experiment->mutant, &experiment->calls[i], nullptr) == MARK)
			PUSH(get_test_arena(), &experiment->reaching_calls, experiment->calls[i]);

	/* Chance misses the deepest instructions. */
	struct witness witness;
	if (prove_filter_matches(&experiment->rules, &experiment->mutant, &witness) ==
	    PROOF_REFUTED)
		PUSH(get_test_arena(), &experiment->reaching_calls, witness.call);
	experiment->code[at] = experiment->original.items[at];
}

static void mutate(struct experiment *experiment, size_t at)
{
	const struct sock_filter was = experiment->original.items[at];
	find_reaching_calls(experiment, at);
#define TRY(code, jt, jf, k) try_mutant(experiment, at, (struct sock_filter){ code, jt, jf, k })
	for (size_t i = 0; i < ARRAY_LEN(opcodes); i++)
		TRY(opcodes[i], was.jt, was.jf, was.k);

	for (unsigned bit = 0; bit < 32; bit++)
		TRY(was.code, was.jt, was.jf, was.k ^ 1U << bit);
	TRY(was.code, was.jt, was.jf, was.k + 1);
	TRY(was.code, was.jt, was.jf, was.k - 1);
	for (uint32_t offset = 0; was.code == LOAD && offset <= 64; offset += 4)
		TRY(was.code, was.jt, was.jf, offset);

	/* Every target and the first one past the end; in a long filter, only those nearby. */
	int reach = experiment->original.count < LONG_FILTER ? UINT8_MAX : 1;
	size_t farthest = is_branch(was.code) ? experiment->original.count - at - 1 : 1;
	for (int skip = 0; skip <= (int)farthest && skip <= UINT8_MAX; skip++) {
		if (abs(skip - was.jt) <= reach)
			TRY(was.code, skip, was.jf, was.k);
		if (abs(skip - was.jf) <= reach)
			TRY(was.code, was.jt, skip, was.k);
	}
	TRY(was.code, was.jf, was.jt, was.k);
}

static const struct row {
	const char *name;
	enum arch arch;
	uint64_t seed;
	size_t rule_count;
} rows[] = {
	{ "no rules", ARCH_X86_64, 1, 0 },
	{ "a few rules, x86_64", ARCH_X86_64, 2, 10 },
	{ "a few rules, aarch64", ARCH_AARCH64, 3, 10 },
	{ "many rules, x86_64", ARCH_X86_64, 4, 400 },
	{ "many rules, aarch64", ARCH_AARCH64, 5, 150 },
};

static void every_change_of_meaning_is_caught(void **state)
{
	const struct row *row = *state;
	struct random random = { row->seed };
	struct experiment *experiment = NEW_ARRAY(get_test_arena(), struct experiment, 1);
	experiment->rules =
		generate_random_rules(get_test_arena(), &random, row->arch, row->rule_count);
	for (size_t i = 0; i < AIMED_CALLS; i++)
		experiment->calls[i] = generate_random_call(&random, &experiment->rules);

	struct filter *original = &experiment->original;
	struct filter_overflow overflow;
	struct witness witness;
	assert_true(seccomp_generate(get_test_arena(), &experiment->rules, original, &overflow));
	assert_int_equal(prove_filter_matches(&experiment->rules, original, &witness), PROOF_HOLDS);

	experiment->code = arena_copy(get_test_arena(), original->items,
				      original->count * sizeof(struct sock_filter));
	experiment->mutant = (struct filter){ experiment->code, original->count };
	for (size_t at = 0; at < original->count; at++)
		mutate(experiment, at);

	print_message("%zu instructions: %zu mutants caught, %zu harmless, %zu malformed\n",
		      original->count, experiment->caught, experiment->harmless,
		      experiment->malformed);
	assert_true(experiment->caught > experiment->harmless);
	assert_true(experiment->harmless > 0 && experiment->malformed > 0);
}

int main(void)
{
	ROW_TESTS(tests, rows, every_change_of_meaning_is_caught);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
