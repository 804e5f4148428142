/*
 * A profile compares all 64 bits of a register; a policy compares only the bits that the kernel
 * reads. Each call therefore gets the profile's verdict for its canonical encoding, in which the
 * argument is zero- or sign-extended.
 */
#include "tools/import/importer.h"

static uint64_t get_low_mask(unsigned bits)
{
	return bits ? UINT64_MAX >> (64 - bits) : 0;
}

static uint64_t get_sign_bit(struct register_form form)
{
	return get_low_mask(form.bits) - (get_low_mask(form.bits) >> 1);
}

/* Zero- or sign-extends the low bits of `value` to 64 bits. */
static uint64_t extend_value(struct register_form form, uint64_t value)
{
	uint64_t width = get_low_mask(form.bits);
	return form.extends_sign && value & get_sign_bit(form) ? value | ~width : value & width;
}

void guess_register_forms(const struct syscall *call, enum arch arch, const struct entries *entries,
			  struct register_form ret_forms[SYSCALL_ARGUMENTS])
{
	for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++) {
		const struct syscall_argument *argument = get_syscall_argument(call, arch, i);
		ret_forms[i] = (struct register_form){ argument ? argument->bits : 0, false };
	}
	FOR_EACH(entry, entries) {
		FOR_EACH(comparison, &entry->term) {
			struct register_form *form = &ret_forms[comparison->argument];
			uint64_t value = comparison->values.items[0];
			if (value > get_low_mask(form->bits) &&
			    value ==
				    extend_value((struct register_form){ form->bits, true }, value))
				form->extends_sign = true;
		}
	}
}

enum truth {
	NEVER,
	SOMETIMES,
	ALWAYS
};

static enum truth narrow_equality(struct register_form form, uint64_t *mask, uint64_t *value)
{
	uint64_t width = get_low_mask(form.bits), sign = get_sign_bit(form);
	uint64_t upper_mask = *mask & ~width, upper_value = *value & ~width;
	if (form.extends_sign && upper_mask) {
		/* Each upper bit is a copy of the sign, so the comparison is about the sign. */
		uint64_t expected_sign = upper_value ? sign : 0;
		if ((upper_value && upper_value != upper_mask) ||
		    (*mask & sign && (*value & sign) != expected_sign))
			return NEVER;
		*mask |= sign;
		*value |= expected_sign;
	} else if (upper_value) {
		return NEVER;
	}
	*mask &= width;
	*value &= width;
	return *mask ? SOMETIMES : ALWAYS;
}

/* Extension preserves the order of values, so a bound remains a bound. */
static enum truth narrow_bound(struct register_form form, enum relation *relation, uint64_t *value)
{
	uint64_t width = get_low_mask(form.bits);
	bool is_upper = *relation == RELATION_LESS || *relation == RELATION_AT_MOST;
	if (extend_value(form, *value) != *value) {
		/*
		 * `value` is not canonical: it lies just above the highest non-negative canonical
		 * value.
		 */
		*value = form.extends_sign ? width >> 1 : width;
		*relation = is_upper ? RELATION_AT_MOST : RELATION_GREATER;
	}
	*value &= width;
	if ((*relation == RELATION_LESS && *value == 0) ||
	    (*relation == RELATION_GREATER && *value == width))
		return NEVER;
	if ((*relation == RELATION_AT_LEAST && *value == 0) ||
	    (*relation == RELATION_AT_MOST && *value == width))
		return ALWAYS;
	return SOMETIMES;
}

static enum truth narrow_comparison(struct register_form form, struct comparison *comparison,
				    uint64_t *value)
{
	if (comparison->relation == RELATION_EQUAL)
		return narrow_equality(form, &comparison->mask, value);
	if (comparison->relation == RELATION_NOT_EQUAL)
		return ALWAYS - narrow_equality(form, &comparison->mask, value);
	comparison->mask = get_low_mask(form.bits);
	return narrow_bound(form, &comparison->relation, value);
}

/* False when the term can never hold. */
static bool narrow_term(struct arena *arena, const struct term *term,
			const struct register_form *forms, struct term *ret_term)
{
	*ret_term =
		(struct term){ NEW_ARRAY(arena, struct comparison, term->count), 0, term->count };
	FOR_EACH(wide, term) {
		struct comparison comparison = { wide->argument, wide->relation,
						 .mask = wide->mask };
		uint64_t value = wide->values.items[0];
		struct register_form form =
			forms ? forms[wide->argument] : (struct register_form){ 64, false };
		enum truth truth = narrow_comparison(form, &comparison, &value);
		if (truth == NEVER)
			return false;
		if (truth == SOMETIMES) {
			comparison.values.items = NEW(arena, uint64_t, value);
			comparison.values.count = comparison.values.capacity = 1;
			PUSH(arena, ret_term, comparison);
		}
	}
	return true;
}

static struct terms narrow_terms(struct arena *arena, const struct terms *terms,
				 const struct register_form *forms)
{
	struct terms narrowed = { 0 };
	FOR_EACH(wide, terms) {
		struct term term;
		if (!narrow_term(arena, wide, forms, &term))
			continue;
		if (term.count == 0)
			return (struct terms){ NEW(arena, struct term, 0), 1, 1 };
		PUSH(arena, &narrowed, term);
	}
	return narrowed;
}

static struct comparison *find_equality(const struct term *term, uint8_t argument)
{
	FOR_EACH(comparison, term)
		if (comparison->argument == argument && comparison->relation == RELATION_EQUAL)
			return comparison;
	return nullptr;
}

/* Serializes `term`, omitting the values of comparison `excluded`. */
static void write_key(struct buffer *key, const struct term *term,
		      const struct comparison *excluded)
{
	key->size = 0;
	FOR_EACH(comparison, term) {
		size_t count = comparison == excluded ? 0 : comparison->values.count;
		uint64_t head[] = { comparison->argument, comparison->relation, comparison->mask,
				    count };
		buffer_add(key, head, sizeof(head));
		buffer_add(key, comparison->values.items, count * sizeof(uint64_t));
	}
}

static void sort_unique_values(struct comparison *equality)
{
	uint64_t *values = equality->values.items;
	qsort(values, equality->values.count, sizeof(*values), compare_uint64);
	size_t kept = 1;
	for (size_t i = 1; i < equality->values.count; i++)
		if (values[i] != values[kept - 1])
			values[kept++] = values[i];
	equality->values.count = kept;
}

/* Reuses the storage of `terms`. */
static struct terms merge_equalities(struct arena *arena, struct terms terms, uint8_t argument)
{
	struct terms merged = { terms.items, 0, terms.count };
	struct buffer key = { .arena = arena };
	struct map by_rest = { 0 };
	FOR_EACH(term, &terms) {
		struct comparison *equality = find_equality(term, argument);
		if (equality) {
			write_key(&key, term, equality);
			void **slot = map_get_slot(arena, &by_rest, key.bytes, key.size);
			struct comparison *earlier = *slot;
			if (earlier) {
				PUSH(arena, &earlier->values, equality->values.items[0]);
				continue;
			}
			*slot = equality;
		}
		PUSH(arena, &merged, *term);
	}
	FOR_EACH(term, &merged)
		if (find_equality(term, argument))
			sort_unique_values(find_equality(term, argument));
	return merged;
}

struct terms terms_simplify(struct arena *arena, const struct terms *terms,
			    const struct register_form *forms)
{
	struct terms simple = narrow_terms(arena, terms, forms);
	for (uint8_t argument = SYSCALL_ARGUMENTS; simple.count > 1 && argument-- > 0;)
		simple = merge_equalities(arena, simple, argument);
	return simple;
}

static const struct condition *build_comparison_condition(struct arena *arena,
							  const struct comparison *comparison)
{
	static const struct {
		enum condition_kind kind;
		bool is_negated;
	} meanings[] = {
		[RELATION_EQUAL] = { CONDITION_IN, false },
		[RELATION_NOT_EQUAL] = { CONDITION_IN, true },
		[RELATION_LESS] = { CONDITION_LESS, false },
		[RELATION_AT_MOST] = { CONDITION_GREATER, true },
		[RELATION_GREATER] = { CONDITION_GREATER, false },
		[RELATION_AT_LEAST] = { CONDITION_LESS, true },
	};
	const struct condition *test =
		NEW(arena, struct condition, meanings[comparison->relation].kind,
		    comparison->argument, .mask = comparison->mask,
		    .count = comparison->values.count, .values = comparison->values.items);
	if (!meanings[comparison->relation].is_negated)
		return test;
	return NEW(arena, struct condition, CONDITION_NOT, .count = 1,
		   .parts = NEW(arena, const struct condition *, test));
}

const struct condition *terms_build_condition(struct arena *arena, const struct terms *terms)
{
	const struct condition **any = NEW_ARRAY(arena, const struct condition *, terms->count);
	for (size_t i = 0; i < terms->count; i++) {
		const struct term *term = &terms->items[i];
		if (term->count == 0)
			return nullptr;
		const struct condition **all =
			NEW_ARRAY(arena, const struct condition *, term->count);
		for (size_t j = 0; j < term->count; j++)
			all[j] = build_comparison_condition(arena, &term->items[j]);
		any[i] = NEW(arena, struct condition, CONDITION_AND, .count = term->count,
			     .parts = all);
	}
	return NEW(arena, struct condition, CONDITION_OR, .count = terms->count, .parts = any);
}
