/* Reads expanded values as the types that statements need. */
#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <strings.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/resolve/resolver.h"

static const char *describe_value(struct arena *arena, const struct node *value)
{
	static const char *const nouns[NODE_OR + 1] = {
		[NODE_STRING] = "a string",
		[NODE_NUMBER] = "a number",
		[NODE_GROUP] = "a syscall group",
		[NODE_LIST] = "a list",
		[NODE_BITS] = "bits",
		[NODE_RANGE] = "a range",
		[NODE_CALL] = "a call",
	};
	if (value->kind == NODE_WORD)
		return arena_format(arena, "`%s`", value->text);
	if (value->kind == NODE_VARIABLE)
		return arena_format(arena, "`$%s`, which is not known until launch", value->text);
	return nouns[value->kind] ? nouns[value->kind] : "something else";
}

static void suggest_sigil(struct scope *scope, struct diagnostic *error, const struct node *value)
{
	if (value->kind == NODE_WORD && scope_search(scope, NAME_VALUE, value->text, value->at))
		error->suggestion = arena_format(error->arena, "$%s", value->text);
}

bool expect_kind(struct scope *scope, const struct node *value, enum node_kind kind,
		 const char *expected)
{
	if (value->kind == kind)
		return true;
	struct resolver *resolver = scope->resolver;
	struct diagnostic *error = ERROR(resolver, "wrong-type", value->at, "expected %s, found %s",
					 expected, describe_value(resolver->arena, value));
	if (kind == NODE_STRING && (value->kind == NODE_WORD || value->kind == NODE_NUMBER))
		diagnostic_set_help(error, "text goes in double quotes");
	suggest_sigil(scope, error, value);
	return false;
}

bool is_word(const struct node *value, const char *word)
{
	return value->kind == NODE_WORD && strings_equal(value->text, word);
}

static void report_unknown_keyword(struct resolver *resolver, struct span at, const char *typed,
				   const struct keyword_table *keywords)
{
	struct diagnostic *error = ERROR(resolver, "unknown-word", at, "`%s` is not a valid %s",
					 typed, keywords->noun);
	struct buffer choices = { .arena = resolver->arena };
	FOR_EACH(word, keywords) {
		diagnostic_suggest_name(error, typed, word->name);
		buffer_join(&choices, ", ", word->name);
	}
	diagnostic_set_help(error, "choose from %s", buffer_get_string(&choices));
}

const struct keyword *read_keyword(struct scope *scope, const struct node *value,
				   const struct keyword_table *keywords)
{
	struct resolver *resolver = scope->resolver;
	if (value->kind != NODE_WORD && value->kind != NODE_BINDING) {
		expect_kind(scope, value, NODE_WORD,
			    arena_format(resolver->arena, "a %s", keywords->noun));
		return nullptr;
	}
	const struct keyword *word = find_keyword(keywords, value->text);
	struct span name = { value->at.lo, value->at.lo + (uint32_t)strlen(value->text) };
	if (!word)
		report_unknown_keyword(resolver, name, value->text, keywords);
	return word;
}

bool read_rights(struct scope *scope, const struct node *words,
		 const struct keyword_table *keywords, uint64_t *ret_rights)
{
	bool ok = true, is_list = words->kind == NODE_LIST;
	*ret_rights = 0;
	for (size_t i = 0; i < (is_list ? words->parts.count : 1); i++) {
		const struct keyword *word =
			read_keyword(scope, is_list ? words->parts.items[i] : words, keywords);
		*ret_rights |= word ? word->value : 0;
		ok &= word != nullptr;
	}
	return ok;
}

bool read_integer(struct scope *scope, const struct node *value, const char *expected,
		  uint64_t maximum, uint64_t *ret_integer)
{
	if (!expect_kind(scope, value, NODE_NUMBER, expected))
		return false;
	*ret_integer = value->number.whole;
	if (!*value->text && !value->number.negative && !value->number.thousandths &&
	    *ret_integer <= maximum)
		return true;
	ERROR(scope->resolver, "bad-number", value->at, "%s is a whole number from 0 to %" PRIu64,
	      expected, maximum);
	return false;
}

/* Accepts "m", "mb" and "mib" in any case, as Docker does. */
static const struct keyword *find_size_unit(const char *unit)
{
	if (!*unit || strcasecmp(unit, "b") == 0)
		return size_unit_keywords.items;
	bool has_valid_suffix =
		!unit[1] || strcasecmp(unit + 1, "b") == 0 || strcasecmp(unit + 1, "ib") == 0;
	FOR_EACH(word, &size_unit_keywords)
		if (has_valid_suffix && word->value > 1 &&
		    word->name[0] == toupper((unsigned char)unit[0]))
			return word;
	return nullptr;
}

static bool read_thousandths(struct scope *scope, const struct node *value, uint64_t *ret_amount)
{
	struct node whole = *value;
	whole.number.thousandths = 0;
	if (!read_integer(scope, &whole, "a number", UINT16_MAX, ret_amount))
		return false;
	*ret_amount = *ret_amount * 1000 + value->number.thousandths;
	return true;
}

bool read_quantity(struct scope *scope, const struct node *value, enum quantity quantity,
		   uint64_t *ret_amount)
{
	/* Far above any practical value, and low enough that the runtime's sums cannot overflow. */
	const uint64_t maximum = quantity == QUANTITY_SIZE ? UINT64_C(1) << 60 : UINT64_C(1) << 40;
	struct resolver *resolver = scope->resolver;
	if (quantity == QUANTITY_COUNT)
		return read_integer(scope, value, "a count", INT32_MAX, ret_amount);

	if (quantity == QUANTITY_THOUSANDTHS)
		return read_thousandths(scope, value, ret_amount);

	bool is_size = quantity == QUANTITY_SIZE;
	if (!expect_kind(scope, value, NODE_NUMBER, is_size ? "a size" : "a duration"))
		return false;
	const struct keyword *unit = is_size ? find_size_unit(value->text)
					     : find_keyword(&duration_unit_keywords, value->text);
	if (!unit && !*value->text)
		diagnostic_set_help(
			ERROR(resolver, "bad-number", value->at, "a duration needs a unit"),
			"write %" PRIu64 "s for seconds", value->number.whole);
	else if (!unit)
		report_unknown_keyword(resolver, value->at, value->text,
				       is_size ? &size_unit_keywords : &duration_unit_keywords);
	if (!unit)
		return false;

	uint64_t fraction = value->number.thousandths * unit->value;
	uint64_t amount = value->number.whole * unit->value + fraction / 1000;
	const char *problem = nullptr;
	if (value->number.negative)
		problem = "cannot be negative";
	else if (value->number.whole > maximum / unit->value)
		problem = "is too large; write `none` for no limit";
	else if (unit->value == 1 && fraction)
		problem = "must be a whole number";
	else if (quantity == QUANTITY_SECONDS && amount % 1000)
		problem = "must be whole seconds";
	if (problem)
		ERROR(resolver, "bad-number", value->at, "this amount %s", problem);
	*ret_amount = quantity == QUANTITY_SECONDS ? amount / 1000 : amount;
	return !problem;
}

static const char *normalize_path(struct resolver *resolver, const struct node *path)
{
	if (strlen(path->text) >= PATH_MAX) {
		ERROR(resolver, "bad-path", path->at, "a path may have at most %d bytes",
		      PATH_MAX - 1);
		return nullptr;
	}
	const char *normal = path_normalize(resolver->arena, path->text);
	if (!normal)
		diagnostic_set_help(
			ERROR(resolver, "bad-path", path->at, "a path cannot contain `..`"),
			"its target depends on symbolic links; name the directory itself");
	return normal;
}

static bool is_path_parameter(struct scope *scope, const struct node *parameter)
{
	const struct definition *definition =
		scope_find(scope, NAME_VALUE, parameter->text, parameter->at);
	if (!definition || definition->parameter_type == AVP_PARAMETER_PATH)
		return definition != nullptr;
	diagnostic_add_note(ERROR(scope->resolver, "wrong-type", parameter->at,
				  "`$%s` is text, not a path", parameter->text),
			    definition->at, "declared here");
	return false;
}

bool read_path_expression(struct scope *scope, const struct node *value,
			  struct path_expression *ret_path)
{
	struct resolver *resolver = scope->resolver;
	if (value->kind == NODE_VARIABLE) {
		const char *path =
			value->parts.count ? normalize_path(resolver, value->parts.items[0]) : "";
		*ret_path = (struct path_expression){ value->text, path };
		return is_path_parameter(scope, value) && path;
	}
	if (!expect_kind(scope, value, NODE_STRING, "a path"))
		return false;
	if (value->text[0] != '/') {
		diagnostic_set_help(
			ERROR(resolver, "bad-path", value->at, "this path is not absolute"),
			"strings are literal; to start at a parameter, write `$name / \"part\"`");
		return false;
	}
	*ret_path = (struct path_expression){ nullptr, normalize_path(resolver, value) };
	return ret_path->path != nullptr;
}

bool read_text(struct scope *scope, const struct node *value, struct path_expression *ret_text)
{
	if (value->kind == NODE_VARIABLE && value->parts.count)
		return read_path_expression(scope, value, ret_text);
	bool is_parameter = value->kind == NODE_VARIABLE;
	*ret_text = is_parameter ? (struct path_expression){ value->text, "" }
				 : (struct path_expression){ nullptr, value->text };
	return is_parameter || expect_kind(scope, value, NODE_STRING, "a string");
}

bool read_ports(struct scope *scope, const struct node *value, uint16_t *ret_first,
		uint16_t *ret_last)
{
	uint64_t first = 0, last = PORT_COUNT - 1;
	bool is_range = value->kind == NODE_RANGE;
	if (!is_word(value, "any") &&
	    !(read_integer(scope, is_range ? value->parts.items[0] : value, "a port", last,
			   &first) &&
	      read_integer(scope, is_range ? value->parts.items[1] : value, "a port", last, &last)))
		return false;
	if (first > last)
		ERROR(scope->resolver, "bad-number", value->at,
		      "the range's start is greater than its end");
	*ret_first = (uint16_t)first;
	*ret_last = (uint16_t)last;
	return first <= last;
}

bool check_variable_name(struct scope *scope, const struct node *name)
{
	if (*name->text && !strchr(name->text, '='))
		return true;
	ERROR(scope->resolver, "bad-name", name->at,
	      "a variable's name is not empty and has no `=`");
	return false;
}
