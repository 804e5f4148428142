#include "compiler/lower/proof/diagram.h"

#include <assert.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/map.h"

/* A bit's position is its bit offset in struct seccomp_data, which has the same layout on both
 * targets. */
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "witnesses are filled in byte by byte");

enum {
	FIRST_ARGUMENT_BIT = 8 * offsetof(struct seccomp_data, args)
};

/* Higher bits come first in each field, which keeps ranges small and witnesses low. */
static int get_variable(enum variable_order order, unsigned position)
{
	unsigned from_top = 63 - position % 64;
	if (position < FIRST_ARGUMENT_BIT)
		return (int)(position / 64 * 64 + from_top);
	unsigned argument = (position - FIRST_ARGUMENT_BIT) / 64;
	switch (order) {
	case ORDER_BY_ARGUMENT:
		return (int)(FIRST_ARGUMENT_BIT + argument * 64 + from_top);
	case ORDER_BY_BIT:
		return (int)(FIRST_ARGUMENT_BIT + from_top * SYSCALL_ARGUMENTS + argument);
	case ORDER_LAST_ARGUMENT_FIRST:
		return (int)(INPUT_BITS - (argument + 1) * 64 + from_top);
	}
	unreachable();
}

static unsigned get_bit_position(enum variable_order order, int variable)
{
	/* The other orders are their own inverses. */
	if (variable < FIRST_ARGUMENT_BIT || order != ORDER_BY_BIT)
		return (unsigned)get_variable(order, (unsigned)variable);
	unsigned index = (unsigned)variable - FIRST_ARGUMENT_BIT;
	return FIRST_ARGUMENT_BIT + index % SYSCALL_ARGUMENTS * 64 + 63 - index / SYSCALL_ARGUMENTS;
}

static BDD build_operand_bit(const struct proof_context *context, struct operand operand,
			     unsigned bit)
{
	if (!(operand.mask >> bit & 1))
		return bddfalse;
	return bdd_ithvar(get_variable(context->order, 8 * operand.offset + bit));
}

static unsigned get_bit_width(uint64_t bits)
{
	return bits ? 64 - (unsigned)__builtin_clzll(bits) : 0;
}

BDD set_build_comparison(const struct proof_context *context, struct operand operand,
			 unsigned accepted, uint64_t value)
{
	unsigned width = get_bit_width(operand.is_signed ? operand.mask : operand.mask | value);
	BDD set = accepted & EQUAL ? bddtrue : bddfalse;
	/* The highest bit that differs decides, and a sign bit decides the other way round. */
	for (unsigned bit = 0; bit < width; bit++) {
		bool is_sign = operand.is_signed && bit == width - 1;
		bool value_bit = value >> bit & 1;
		BDD differing =
			accepted & (value_bit != is_sign ? BELOW : ABOVE) ? bddtrue : bddfalse;
		BDD is_set = build_operand_bit(context, operand, bit);
		set = value_bit ? bdd_ite(is_set, set, differing) : bdd_ite(is_set, differing, set);
	}
	return set;
}

/* The values are sorted, and agree in all but their low `width` bits. */
static BDD build_sorted_membership(const struct proof_context *context, struct operand operand,
				   unsigned width, const uint64_t *values, size_t count)
{
	if (count == 0 || width == 0)
		return count ? bddtrue : bddfalse;
	unsigned bit = width - 1;
	size_t clear = 0;
	while (clear < count && !(values[clear] >> bit & 1))
		clear++;
	BDD when_clear = build_sorted_membership(context, operand, bit, values, clear);
	BDD when_set =
		build_sorted_membership(context, operand, bit, values + clear, count - clear);
	return bdd_ite(build_operand_bit(context, operand, bit), when_set, when_clear);
}

BDD set_build_membership(struct proof_context *context, struct operand operand,
			 const uint64_t *values, size_t count)
{
	uint64_t *sorted = arena_copy(&context->arena, values, count * sizeof(*values));
	qsort(sorted, count, sizeof(*sorted), compare_uint64);
	return build_sorted_membership(
		context, operand, get_bit_width(operand.mask | sorted[count - 1]), sorted, count);
}

struct seccomp_data set_get_first_call(const struct proof_context *context, BDD set)
{
	struct seccomp_data call = { 0 };
	while (set != bddtrue && bdd_var(set) < INPUT_BITS) {
		if (bdd_low(set) != bddfalse) {
			set = bdd_low(set);
			continue;
		}
		unsigned position = get_bit_position(context->order, bdd_var(set));
		((uint8_t *)&call)[position / 8] |= 1 << position % 8;
		set = bdd_high(set);
	}
	return call;
}

struct serializer {
	struct proof_context *context;
	struct map numbers;
	struct buffer text;
};

/* Numbers the nodes in traversal order, since their table indexes depend on earlier queries. */
static size_t write_node(struct serializer *serializer, BDD node)
{
	if (node == bddfalse || node == bddtrue)
		return node == bddtrue;
	const size_t *cached = map_find(&serializer->numbers, &node, sizeof(node));
	if (cached)
		return *cached;
	struct arena *arena = &serializer->context->arena;
	size_t low = write_node(serializer, bdd_low(node));
	size_t high = write_node(serializer, bdd_high(node));
	buffer_format(&serializer->text, "%u?%zu:%zu ",
		      get_bit_position(serializer->context->order, bdd_var(node)), high, low);
	size_t *number = NEW(arena, size_t, serializer->numbers.count + 2);
	*map_get_slot(arena, &serializer->numbers, &node, sizeof(node)) = number;
	return *number;
}

const char *set_format(struct proof_context *context, BDD set)
{
	struct serializer serializer = { context, .text.arena = &context->arena };
	size_t root = write_node(&serializer, set);
	return arena_format(&context->arena, "%s%zu", buffer_get_string(&serializer.text), root);
}

static int get_verdict_variable(unsigned bit)
{
	return VARIABLE_COUNT - 1 - (int)bit;
}

static BDD build_verdict_set(uint32_t mask, uint32_t value)
{
	BDD verdicts = bddtrue;
	for (unsigned bit = 0; bit < VERDICT_BITS; bit++) {
		int variable = get_verdict_variable(bit);
		if (mask >> bit & 1)
			verdicts = bdd_and(value >> bit & 1 ? bdd_ithvar(variable)
							    : bdd_nithvar(variable),
					   verdicts);
	}
	return verdicts;
}

BDD decision_build_constant(const struct proof_context *context, uint32_t verdict)
{
	struct common_diagrams *common = context->common;
	/* A prime, so that the action and its data both count. */
	size_t slot = verdict % ARRAY_LEN(common->verdicts);
	if (!common->verdicts[slot].diagram || common->verdicts[slot].value != verdict) {
		common->verdicts[slot].diagram = build_verdict_set(UINT32_MAX, verdict);
		common->verdicts[slot].value = verdict;
	}
	return common->verdicts[slot].diagram;
}

static BDD get_verdict_variables(const struct proof_context *context)
{
	return decision_build_constant(context, UINT32_MAX);
}

BDD decision_select_calls(const struct proof_context *context, BDD decision, enum verdict_kind kind)
{
	static const uint32_t permitting_actions[] = { SECCOMP_RET_ALLOW, SECCOMP_RET_LOG,
						       SECCOMP_RET_TRACE, SECCOMP_RET_USER_NOTIF };
	struct diagram_key key = { DIAGRAM_KEY_CALLS, { (uint32_t)decision, kind } };
	const BDD *cached = engine_find_cached(&key);
	if (cached)
		return *cached;
	struct common_diagrams *common = context->common;
	if (!common->permitting)
		for (size_t i = 0; i < ARRAY_LEN(permitting_actions); i++)
			common->permitting = bdd_or(
				common->permitting,
				build_verdict_set(SECCOMP_RET_ACTION_FULL, permitting_actions[i]));
	BDD verdicts = kind == VERDICT_PERMITS ? common->permitting : bdd_not(common->permitting);
	return engine_add_cached(&key,
				 bdd_relprod(decision, verdicts, get_verdict_variables(context)));
}

BDD decision_select_outcome(const struct proof_context *context, BDD decision, enum outcome outcome)
{
	static const uint32_t actions[OUTCOME_COUNT] = {
		[OUTCOME_KILLED] = SECCOMP_RET_KILL_PROCESS,
		[OUTCOME_TRAPPED] = SECCOMP_RET_TRAP,
		[OUTCOME_FAILED] = SECCOMP_RET_ERRNO,
		[OUTCOME_FAKED] = SECCOMP_RET_ERRNO,
		[OUTCOME_SUPERVISED] = SECCOMP_RET_USER_NOTIF,
		[OUTCOME_ALLOWED] = SECCOMP_RET_ALLOW,
	};
	BDD verdicts = decision_build_constant(context, actions[outcome]);
	struct common_diagrams *common = context->common;
	if (outcome == OUTCOME_FAILED) {
		if (!common->failing)
			common->failing =
				bdd_xor(verdicts, build_verdict_set(SECCOMP_RET_ACTION_FULL,
								    SECCOMP_RET_ERRNO));
		verdicts = common->failing;
	}
	return bdd_relprod(decision, verdicts, get_verdict_variables(context));
}

BDD decisions_differ(const struct proof_context *context, BDD left, BDD right)
{
	return bdd_not(bdd_relprod(left, right, get_verdict_variables(context)));
}

uint32_t decision_get_verdict(const struct proof_context *context, BDD decision,
			      const struct seccomp_data *call)
{
	while (bdd_var(decision) < INPUT_BITS) {
		unsigned position = get_bit_position(context->order, bdd_var(decision));
		bool is_set = ((const uint8_t *)call)[position / 8] >> position % 8 & 1;
		decision = is_set ? bdd_high(decision) : bdd_low(decision);
	}
	uint32_t verdict = 0;
	for (unsigned bit = 0; bit < VERDICT_BITS; bit++) {
		bool is_set = bdd_low(decision) == bddfalse;
		verdict = verdict << 1 | is_set;
		decision = is_set ? bdd_high(decision) : bdd_low(decision);
	}
	return verdict;
}
