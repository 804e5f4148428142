/* Resolves a condition for one syscall on one architecture: each argument gets its index, width and
 * signedness, and each constant its value. */
#include "base/strings.h"
#include "compiler/resolve/resolver.h"

struct context {
	struct scope *scope;
	struct resolver *resolver;
	const struct syscall *call;
	enum arch arch;
};

struct operand {
	const struct syscall_argument *argument;
	uint8_t position;
	bool is_signed;
	uint64_t width_mask, mask;
};

/* The accepted range of a value. A bit pattern fits either signedness: -1 and 0xffffffff are both
 * all ones in an int. A bound of `<` or `>` must be in the operand's range. */
enum value_mode {
	AS_BITS,
	AS_BOUND
};

/* Interns `condition`, so that statements can be compared by pointer. */
static const struct condition *intern_condition(struct resolver *resolver,
						struct condition condition)
{
	uint64_t header[] = { condition.kind | condition.argument << 8 | condition.is_signed << 16,
			      condition.mask };
	size_t size = condition.count * sizeof(uint64_t);
	char *key = arena_allocate(resolver->arena, 1, sizeof(header) + size);
	memcpy(mempcpy(key, header, sizeof(header)),
	       condition.values ? (const void *)condition.values : (const void *)condition.parts,
	       size);
	void **slot =
		map_get_slot(resolver->arena, &resolver->conditions, key, sizeof(header) + size);
	if (!*slot)
		*slot = arena_copy(resolver->arena, &condition, sizeof(condition));
	return *slot;
}

static const struct condition *negate_condition(struct resolver *resolver,
						const struct condition *part)
{
	if (!part || part->kind == CONDITION_NOT)
		return part ? part->parts[0] : nullptr;
	const struct condition **parts = NEW_ARRAY(resolver->arena, const struct condition *, 1);
	parts[0] = part;
	return intern_condition(
		resolver, (struct condition){ .kind = CONDITION_NOT, .count = 1, .parts = parts });
}

static void report_unknown_argument(const struct context *context, const struct node *name)
{
	struct diagnostic *error =
		ERROR(context->resolver, "unknown-argument", name->at, "%s has no argument `%s`",
		      context->call->name, name->text);
	struct buffer names = { .arena = context->resolver->arena };
	for (unsigned i = 0; i < context->call->argument_count; i++) {
		const char *known = get_syscall_argument(context->call, context->arch, i)->name;
		diagnostic_suggest_name(error, name->text, known);
		buffer_join(&names, ", ", known);
	}
	diagnostic_set_help(error, "it is %s(%s)", context->call->name, buffer_get_string(&names));
}

static bool read_argument(const struct context *context, const struct node *name,
			  struct operand *ret_operand)
{
	for (unsigned i = 0; i < context->call->argument_count; i++) {
		const struct syscall_argument *argument =
			get_syscall_argument(context->call, context->arch, i);
		if (strings_equal(name->text, argument->name) ||
		    strings_equal(name->text, (char[]){ 'a', 'r', 'g', (char)('0' + i), 0 })) {
			uint64_t mask = UINT64_MAX >> (64 - argument->bits);
			*ret_operand =
				(struct operand){ argument, i, argument->is_signed, mask, mask };
			return true;
		}
	}
	report_unknown_argument(context, name);
	return false;
}

static bool read_constant(const struct context *context, const struct node *name,
			  struct number *ret_number)
{
	const struct constant *constant = find_constant_by_name(name->text);
	if (constant) {
		int64_t value = constant->value[context->arch];
		*ret_number =
			(struct number){ .whole = value < 0 ? -(uint64_t)value : (uint64_t)value,
					 .negative = value < 0 };
		return true;
	}
	if (scope_search(context->scope, NAME_VALUE, name->text, name->at))
		return expect_kind(context->scope, name, NODE_NUMBER, "a number or a constant");

	struct diagnostic *error = ERROR(context->resolver, "unknown-constant", name->at,
					 "no constant is named `%s`", name->text);
	size_t count;
	const struct constant *table = get_constant_table(&count);
	for (size_t i = 0; i < count && !diagnostics_are_full(context->resolver->diagnostics); i++)
		diagnostic_suggest_name(error, name->text, table[i].name);
	diagnostic_set_help(error, "write the number, or name it with `let`");
	return false;
}

static bool read_number(const struct context *context, const struct node *value,
			struct number *ret_number)
{
	if (value->kind == NODE_WORD)
		return read_constant(context, value, ret_number);
	if (!expect_kind(context->scope, value, NODE_NUMBER, "a number or a constant"))
		return false;
	*ret_number = value->number;
	if (*value->text)
		return read_quantity(context->scope, value, QUANTITY_SIZE, &ret_number->whole);
	if (value->number.thousandths)
		ERROR(context->resolver, "bad-number", value->at, "an argument is a whole number");
	return !value->number.thousandths;
}

static bool read_value(const struct context *context, const struct operand *operand,
		       const struct node *value, enum value_mode value_mode, uint64_t *ret_bits)
{
	if (value->kind == NODE_BITS) {
		*ret_bits = 0;
		FOR_EACH(part, &value->parts) {
			uint64_t bits;
			if (!read_value(context, operand, *part, value_mode, &bits))
				return false;
			*ret_bits |= bits;
		}
		return true;
	}

	struct number number;
	if (!read_number(context, value, &number))
		return false;
	uint64_t maximum = operand->width_mask, most_negative = maximum / 2 + 1;
	if (value_mode == AS_BOUND && operand->is_signed)
		maximum /= 2;
	else if (value_mode == AS_BOUND)
		most_negative = 0;
	*ret_bits = (number.negative ? -number.whole : number.whole) & operand->width_mask;
	if (number.whole <= (number.negative ? most_negative : maximum))
		return true;
	ERROR(context->resolver, "out-of-range", value->at,
	      "this does not fit `%s` of %s, which is %s %u-bit number", operand->argument->name,
	      context->call->name, operand->is_signed ? "a signed" : "an unsigned",
	      operand->argument->bits);
	return false;
}

static bool read_operand(const struct context *context, const struct node *node,
			 struct operand *ret_operand)
{
	if (node->kind != NODE_MASKED)
		return read_argument(context, node, ret_operand);
	const struct node *mask = expand_one(context->scope, node->parts.items[1]);
	if (!read_argument(context, node->parts.items[0], ret_operand) || !mask)
		return false;
	ret_operand->is_signed = false;
	return read_value(context, ret_operand, mask, AS_BITS, &ret_operand->mask);
}

static const uint64_t *read_values(const struct context *context, const struct operand *operand,
				   const struct nodes *values, enum value_mode value_mode)
{
	uint64_t *bits = NEW_ARRAY(context->resolver->arena, uint64_t, values->count);
	bool ok = true;
	for (size_t i = 0;
	     i < values->count && !diagnostics_are_full(context->resolver->diagnostics); i++) {
		if (!read_value(context, operand, values->items[i], value_mode, &bits[i])) {
			ok = false;
		} else if (value_mode == AS_BITS && bits[i] & ~operand->mask) {
			ERROR(context->resolver, "out-of-range", values->items[i]->at,
			      "this has bits outside the mask, so it can never match");
			ok = false;
		}
	}
	return ok ? bits : nullptr;
}

static const struct condition *resolve_comparison(const struct context *context,
						  const struct node *node)
{
	static const struct {
		enum condition_kind kind;
		bool negated;
	} operators[] = {
		[COMPARE_EQUAL] = { CONDITION_IN, false },
		[COMPARE_NOT_EQUAL] = { CONDITION_IN, true },
		[COMPARE_IN] = { CONDITION_IN, false },
		[COMPARE_HAS] = { CONDITION_IN, false },
		[COMPARE_LESS] = { CONDITION_LESS, false },
		[COMPARE_AT_LEAST] = { CONDITION_LESS, true },
		[COMPARE_GREATER] = { CONDITION_GREATER, false },
		[COMPARE_AT_MOST] = { CONDITION_GREATER, true },
	};
	const struct node *right = node->parts.items[1];
	struct operand operand;
	struct nodes values = {};
	if (!read_operand(context, node->parts.items[0], &operand) ||
	    !expand_values(context->scope, right, &values))
		return nullptr;
	if (node->comparison != COMPARE_IN && values.count > 1) {
		diagnostic_set_help(ERROR(context->resolver, "wrong-type", right->at,
					  "expected one value, found a list of %zu", values.count),
				    "use `in` to compare with a list");
		return nullptr;
	}

	struct condition condition = { .kind = operators[node->comparison].kind,
				       .argument = operand.position,
				       .mask = operand.mask,
				       .count = values.count };
	bool is_ordered = condition.kind != CONDITION_IN;
	condition.is_signed = is_ordered && operand.is_signed;
	condition.values = read_values(context, &operand, &values, is_ordered ? AS_BOUND : AS_BITS);
	if (!condition.values)
		return nullptr;
	if (node->comparison == COMPARE_HAS)
		condition.mask = condition.values[0];
	if (condition.mask == 0) {
		diagnostic_set_help(
			ERROR(context->resolver, "no-bits", node->at,
			      "the mask is zero, so this condition tests no bit"),
			"for a value of zero, compare a field: `(flags & O_ACCMODE) == O_RDONLY`");
		return nullptr;
	}
	const struct condition *test = intern_condition(context->resolver, condition);
	return operators[node->comparison].negated ? negate_condition(context->resolver, test)
						   : test;
}

static const struct condition *resolve_node(const struct context *context, const struct node *node)
{
	struct resolver *resolver = context->resolver;
	if (!resolver_charge_expansion(resolver, COST_OF_RULE, node->at))
		return nullptr;
	if (node->kind == NODE_COMPARISON)
		return resolve_comparison(context, node);
	if (node->kind == NODE_NOT)
		return negate_condition(resolver, resolve_node(context, node->parts.items[0]));

	const struct condition **parts =
		NEW_ARRAY(resolver->arena, const struct condition *, node->parts.count);
	bool ok = true;
	for (size_t i = 0; i < node->parts.count; i++) {
		parts[i] = resolve_node(context, node->parts.items[i]);
		ok &= parts[i] != nullptr;
	}
	struct condition condition = { .kind = node->kind == NODE_AND ? CONDITION_AND
								      : CONDITION_OR,
				       .count = node->parts.count,
				       .parts = parts };
	return ok ? intern_condition(resolver, condition) : nullptr;
}

const struct condition *resolve_condition(struct scope *scope, const struct node *condition,
					  const struct syscall *call, enum arch arch)
{
	return resolve_node(&(struct context){ scope, scope->resolver, call, arch }, condition);
}
