#include "compiler/lower/proof/program.h"

enum {
	LOAD = BPF_LD | BPF_W | BPF_ABS,
	AND = BPF_ALU | BPF_AND | BPF_K,
	JUMP = BPF_JMP | BPF_JA,
	JUMP_IF_EQUAL = BPF_JMP | BPF_JEQ | BPF_K,
	JUMP_IF_ABOVE = BPF_JMP | BPF_JGT | BPF_K,
	JUMP_IF_AT_LEAST = BPF_JMP | BPF_JGE | BPF_K,
	JUMP_IF_ANY_BIT = BPF_JMP | BPF_JSET | BPF_K,
	RETURN = BPF_RET | BPF_K,
	INSTRUCTIONS_PER_STEP = 16,
};

/* The memoized decision from one branch onward. The supported instructions leave only masked bits
 * of one word of the call in the accumulator, so `accumulator` is the whole state. */
struct visit {
	struct visit *next;
	struct operand accumulator;
	BDD decision;
	/* The run for which `decision` is valid if it depends on the region; else 0. */
	size_t run;
};

struct program {
	struct proof_context *context;
	const struct sock_filter *code;
	struct visit **visits; /* for each instruction */
	const struct region *region;
	size_t run; /* counts the regions */
	size_t region_uses;
};

/* `remaining` is the number of instructions that follow. */
static bool instruction_is_valid(const struct sock_filter *instruction, size_t remaining)
{
	switch (instruction->code) {
	case LOAD:
		return remaining > 0 && instruction->k % 4 == 0 &&
		       instruction->k < sizeof(struct seccomp_data);
	case AND:
		return remaining > 0;
	case JUMP:
		return instruction->k < remaining;
	case JUMP_IF_EQUAL:
	case JUMP_IF_ABOVE:
	case JUMP_IF_AT_LEAST:
	case JUMP_IF_ANY_BIT:
		return instruction->jt < remaining && instruction->jf < remaining;
	default:
		return instruction->code == RETURN;
	}
}

bool program_is_valid(const struct filter *filter)
{
	if (filter->count == 0 || filter->count > BPF_MAXINSNS)
		return false;
	for (size_t i = 0; i < filter->count; i++)
		if (!instruction_is_valid(&filter->items[i], filter->count - 1 - i))
			return false;
	return true;
}

struct program *program_begin(struct proof_context *context, const struct filter *filter)
{
	return NEW(&context->arena, struct program, context, filter->items,
		   .visits = NEW_ARRAY(&context->arena, struct visit *, filter->count));
}

/* A branch, as a comparison that takes the `jt` side on the `accepted` outcomes. */
struct test {
	struct operand operand;
	unsigned accepted;
	uint32_t value;
};

static struct test decode_branch(const struct sock_filter *branch, struct operand accumulator)
{
	switch (branch->code) {
	case JUMP_IF_EQUAL:
		return (struct test){ accumulator, EQUAL, branch->k };
	case JUMP_IF_ABOVE:
		return (struct test){ accumulator, ABOVE, branch->k };
	case JUMP_IF_AT_LEAST:
		return (struct test){ accumulator, EQUAL | ABOVE, branch->k };
	default:
		accumulator.mask &= branch->k;
		return (struct test){ accumulator, ABOVE, 0 };
	}
}

/* Returns a superset of the outcomes that `test` has in the current region. */
static unsigned get_possible_outcomes(struct program *program, const struct test *test)
{
	uint32_t mask = (uint32_t)test->operand.mask;
	struct range range = { 0, mask };
	if (test->operand.offset < offsetof(struct seccomp_data, instruction_pointer)) {
		bool is_number = test->operand.offset == offsetof(struct seccomp_data, nr);
		struct range field = is_number ? program->region->number : program->region->arch;
		if (field.low == field.high || mask == UINT32_MAX)
			range = (struct range){ field.low & mask, field.high & mask };
		program->region_uses++;
	}
	return (range.low < test->value ? BELOW : 0) | (range.high > test->value ? ABOVE : 0) |
	       (range.low <= test->value && test->value <= range.high ? EQUAL : 0);
}

static struct visit *get_visit(struct program *program, size_t index, struct operand accumulator)
{
	for (struct visit *visit = program->visits[index]; visit; visit = visit->next) {
		if (visit->accumulator.offset == accumulator.offset &&
		    visit->accumulator.mask == accumulator.mask)
			return visit;
		engine_count_steps(1);
	}
	return program->visits[index] =
		       NEW(&program->context->arena, struct visit, program->visits[index],
			   accumulator, .decision = bddfalse);
}

static BDD build_branch_decision(struct proof_context *context, struct test test, BDD taken,
				 BDD not_taken)
{
	struct diagram_key key = { DIAGRAM_KEY_BRANCH,
				   { test.operand.offset, (uint32_t)test.operand.mask,
				     test.accepted, test.value, (uint32_t)taken,
				     (uint32_t)not_taken } };
	const BDD *cached = engine_find_cached(&key);
	if (cached)
		return *cached;
	BDD taken_calls = set_build_comparison(context, test.operand, test.accepted, test.value);
	return engine_add_cached(&key, bdd_ite(taken_calls, taken, not_taken));
}

static BDD run_from(struct program *program, size_t index, struct operand accumulator);

static BDD run_both_branches(struct program *program, size_t index, struct operand accumulator)
{
	struct visit *visit = get_visit(program, index, accumulator);
	if (visit->decision != bddfalse && (visit->run == 0 || visit->run == program->run)) {
		program->region_uses += visit->run != 0;
		return visit->decision;
	}

	const struct sock_filter *branch = &program->code[index];
	size_t region_uses = program->region_uses;
	BDD taken = run_from(program, index + 1 + branch->jt, accumulator);
	BDD not_taken = run_from(program, index + 1 + branch->jf, accumulator);
	visit->decision = build_branch_decision(
		program->context, decode_branch(branch, accumulator), taken, not_taken);
	visit->run = program->region_uses == region_uses ? 0 : program->run;
	return visit->decision;
}

/* Runs to a return, or to a branch that can go either way, and returns its index. */
static size_t run_until_fork(struct program *program, size_t index, struct operand *accumulator)
{
	for (size_t count = 1;; index++, count++) {
		const struct sock_filter *instruction = &program->code[index];
		if (count % INSTRUCTIONS_PER_STEP == 0)
			engine_count_steps(1);
		if (instruction->code == RETURN)
			return index;
		if (instruction->code == LOAD) {
			*accumulator = (struct operand){ instruction->k, UINT32_MAX, false };
		} else if (instruction->code == AND) {
			accumulator->mask &= instruction->k;
		} else if (instruction->code == JUMP) {
			index += instruction->k;
		} else {
			struct test test = decode_branch(instruction, *accumulator);
			unsigned outcomes = get_possible_outcomes(program, &test);
			if (outcomes & test.accepted && outcomes & ~test.accepted)
				return index;
			index += outcomes & test.accepted ? instruction->jt : instruction->jf;
		}
	}
}

static BDD run_from(struct program *program, size_t index, struct operand accumulator)
{
	index = run_until_fork(program, index, &accumulator);
	if (program->code[index].code == RETURN)
		return decision_build_constant(program->context, program->code[index].k);
	return run_both_branches(program, index, accumulator);
}

BDD program_build_decision(struct program *program, const struct region *region)
{
	program->region = region;
	program->run++;
	/* The accumulator starts at 0, which is no bits of any word. */
	return run_from(program, 0, (struct operand){ .mask = 0 });
}
