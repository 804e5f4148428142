/* Parses JSON as Docker's Go code does, and reports the path of each invalid field. */
#include <errno.h>
#include <inttypes.h>

#include "base/json_values.h"
#include "base/strings.h"
#include "tools/import/importer.h"

#define DIGITS "0123456789"

/* An integer of this many digits may be too large for jansson. */
constexpr int LONG_NUMBER_LENGTH = 19;
constexpr int MAX_QUOTE_LENGTH = 60;

/*
 * jansson's integers end at 2^63, but profiles contain masks and negative values up to 2^64, so
 * long numbers are converted to strings. `text` must be valid JSON.
 */
static struct buffer quote_long_numbers(struct arena *arena, const char *text)
{
	struct buffer quoted = { .arena = arena };
	for (size_t length; *text; text += length) {
		if (*text == '"') {
			for (length = 1; text[length] != '"'; length++)
				length += text[length] == '\\';
			buffer_add(&quoted, text, ++length);
		} else if (strchr("-" DIGITS, *text)) {
			length = strspn(text, "+-.eE" DIGITS);
			const char *quote = length >= LONG_NUMBER_LENGTH ? "\"" : "";
			buffer_format(&quoted, "%s%.*s%s", quote, (int)length, text, quote);
		} else {
			length = strcspn(text, "\"-" DIGITS);
			buffer_add(&quoted, text, length);
		}
	}
	return quoted;
}

static json_t *parse_json(struct importer *importer, const char *text, size_t size, size_t flags)
{
	struct arena *arena = importer->arena;
	json_error_t error;
	json_t *document = json_loadb(text, size, flags | JSON_REJECT_DUPLICATES, &error);
	if (!document)
		importer->error =
			arena_format(arena, "%s:%d:%d: error: this is not valid JSON: %s",
				     string_escape_unprintable(arena, importer->request->path),
				     error.line, error.column > 0 ? error.column : 1,
				     string_escape_unprintable(arena, error.text));
	return document;
}

json_t *document_load(struct importer *importer)
{
	size_t size = importer->request->size;
	const char *text = arena_copy_substring(importer->arena, importer->request->json, size);
	if (string_starts_with(text, "\xff\xfe") || string_starts_with(text, "\xfe\xff")) {
		import_fail(importer, "this file is UTF-16; save it as UTF-8");
		return nullptr;
	}
	if (json_has_too_many_values(text, size)) {
		import_fail(importer, "this file has more than %d values", JSON_VALUE_LIMIT);
		return nullptr;
	}
	size_t bom_size = string_get_bom_size(text, size);

	/* Parse the original first, so that errors have the correct column. */
	json_t *checked =
		parse_json(importer, text + bom_size, size - bom_size, JSON_DECODE_INT_AS_REAL);
	if (!checked)
		return nullptr;
	json_decref(checked);
	struct buffer quoted = quote_long_numbers(importer->arena, text + bom_size);
	return parse_json(importer, quoted.bytes, quoted.size, 0);
}

/* Go matches keys case-insensitively. Ignoring "Args" would allow what Docker denies. */
struct field field_get_member(struct importer *importer, struct field object, const char *key)
{
	struct field member = { nullptr, arena_format(importer->arena, "%s%s%s", object.path,
						      *object.path ? "." : "", key) };
	const char *name;
	json_t *value;
	json_object_foreach(object.value, name, value)
		if (strcasecmp(name, key) == 0 && !json_is_null(value))
			member.value = value;
	return member;
}

struct field field_get_item(struct importer *importer, struct field array, size_t index)
{
	return (struct field){ json_array_get(array.value, index),
			       arena_format(importer->arena, "%s[%zu]", array.path, index) };
}

static const char *describe_value(struct arena *arena, const json_t *value)
{
	if (!value)
		return "nothing";
	if (json_is_object(value) || json_is_array(value))
		return json_is_object(value) ? "an object" : "a list";
	char start[MAX_QUOTE_LENGTH + 1] = { 0 };
	size_t size =
		json_dumpb(value, start, MAX_QUOTE_LENGTH, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	return size > MAX_QUOTE_LENGTH ? "a long string" : string_escape_unprintable(arena, start);
}

bool field_fail(struct importer *importer, struct field field, const char *expected)
{
	return import_fail(importer, "%s: expected %s, found %s",
			   *field.path ? field.path : "the profile", expected,
			   describe_value(importer->arena, field.value));
}

static bool is_ascii(const char *text)
{
	while (*text && (unsigned char)*text < 0x80)
		text++;
	return !*text;
}

bool expect_object(struct importer *importer, struct field field, const char *const *keys)
{
	if (field.value && !json_is_object(field.value))
		return field_fail(importer, field, "an object");
	uint64_t seen = 0;
	const char *name;
	json_t *value;
	json_object_foreach(field.value, name, value) {
		size_t known = 0;
		while (keys[known] && strcasecmp(name, keys[known]) != 0)
			known++;
		if (keys[known] && seen >> known & 1)
			return import_fail(importer, "%s is given twice",
					   field_get_member(importer, field, keys[known]).path);
		seen |= 1ULL << known;
		/* Go folds some non-ASCII letters to ASCII, so Docker might recognize this key. */
		if (!is_ascii(name))
			return import_fail(importer, "the key %s is not ASCII",
					   string_quote(importer->arena, name));
		if (!keys[known])
			import_add_note(
				importer, string_quote(importer->arena, name),
				"These keys are unknown, and ignored as Docker ignores them");
	}
	return true;
}

bool expect_array(struct importer *importer, struct field field)
{
	return !field.value || json_is_array(field.value) || field_fail(importer, field, "a list");
}

bool expect_strings(struct importer *importer, struct field field)
{
	for (size_t i = 0; i < json_array_size(field.value); i++)
		if (!json_is_string(json_array_get(field.value, i)))
			return field_fail(importer, field_get_item(importer, field, i), "a string");
	return expect_array(importer, field);
}

bool read_string(struct importer *importer, struct field field, const char **ret_text)
{
	if (json_is_string(field.value))
		*ret_text = json_string_value(field.value);
	else if (field.value)
		return field_fail(importer, field, "a string");
	return true;
}

static bool parse_unsigned(const json_t *value, uint64_t *ret_number)
{
	if (!json_is_string(value)) {
		*ret_number = (uint64_t)json_integer_value(value);
		return json_is_integer(value) && json_integer_value(value) >= 0;
	}
	const char *digits = json_string_value(value);
	errno = 0;
	*ret_number = strtoull(digits, nullptr, 10);
	return errno == 0 && strlen(digits) >= LONG_NUMBER_LENGTH &&
	       !digits[strspn(digits, DIGITS)];
}

bool read_unsigned(struct importer *importer, struct field field, uint64_t maximum,
		   uint64_t *ret_number)
{
	return !field.value ||
	       (parse_unsigned(field.value, ret_number) && *ret_number <= maximum) ||
	       field_fail(
		       importer, field,
		       arena_format(importer->arena, "a whole number from 0 to %" PRIu64, maximum));
}
