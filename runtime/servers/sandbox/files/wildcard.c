#define PCRE2_CODE_UNIT_WIDTH 8

#include "runtime/servers/sandbox/files/wildcard.h"

#include <ctype.h>
#include <limits.h>
#include <pcre2.h>

#include "base/strings.h"
#include "runtime/servers/sandbox/files/encoding.h"
#include "runtime/servers/sandbox/files/files.h"

constexpr int EXPANSION_LIMIT = 256;

struct wildcard {
	const char *component;
	pcre2_code *code; /* null matches every name */
	pcre2_match_data *match;
};

/* The size of a class such as "[:alpha:]" at `string`, or 0. */
static size_t get_named_class_size(const char *string)
{
	if (!string_starts_with(string, "[:"))
		return 0;
	size_t size = 2 + strspn(string + 2, "abcdefghijklmnopqrstuvwxyz");
	return string_starts_with(string + size, ":]") ? size + 2 : 0;
}

/* Past the bracket expression, the backslash and its operand, or the byte at `token`. */
static const char *skip_token(const char *token)
{
	if (*token != '[')
		return token + (token[0] == '\\' && token[1] ? 2 : 1);
	const char *next = token + 1;
	next += *next == '!' || *next == '^';
	next += *next == ']';
	while (*next && *next != ']' && *next != '/') {
		size_t class_size = get_named_class_size(next);
		next += class_size ? class_size : next[0] == '\\' && next[1] ? 2 : 1;
	}
	return *next == ']' ? next + 1 : token + 1;
}

/* The first ',' or '}' from `next` that is outside nested braces, or the terminator. */
static const char *find_alternative_end(const char *next)
{
	for (size_t depth = 0; *next; next = skip_token(next)) {
		if (depth == 0 && (*next == ',' || *next == '}'))
			break;
		depth += *next == '{';
		depth -= *next == '}';
	}
	return next;
}

/* The '}' for the '{' at `opening`, or null if there is none or no comma is between them. */
static const char *find_closing_brace(const char *opening)
{
	const char *end = find_alternative_end(opening + 1);
	if (*end != ',')
		return nullptr;
	while (*end == ',')
		end = find_alternative_end(end + 1);
	return *end ? end : nullptr;
}

static void append_expansions(struct arena *arena, pattern_list *patterns, const char *pattern,
			      unsigned depth)
{
	if (patterns->count == EXPANSION_LIMIT || depth == EXPANSION_LIMIT)
		fail_with_message(arena_format(arena, "the braces expand to more than %d patterns",
					       EXPANSION_LIMIT));
	const char *opening = pattern, *closing = nullptr;
	while (*opening && !(*opening == '{' && (closing = find_closing_brace(opening))))
		opening = skip_token(opening);
	if (!closing) {
		PUSH(arena, patterns, pattern);
		return;
	}
	for (const char *start = opening + 1, *end; start <= closing; start = end + 1) {
		end = find_alternative_end(start);
		append_expansions(arena, patterns,
				  arena_format(arena, "%.*s%.*s%s", (int)(opening - pattern),
					       pattern, (int)(end - start), start, closing + 1),
				  depth + 1);
	}
}

pattern_list expand_braces(struct arena *arena, const char *pattern)
{
	pattern_list patterns = {};
	append_expansions(arena, &patterns, pattern, 0);
	return patterns;
}

/* Appends a regular expression for the byte or escape at `next`, and returns its end. */
static const char *append_literal(struct buffer *regex, const char *next)
{
	unsigned char escaped = parse_path_escape(next);
	if (escaped) {
		buffer_format(regex, "\\x{%x}", escaped);
		return next + PATH_ESCAPE_SIZE;
	}
	next += next[0] == '\\' && next[1];
	if (ispunct((unsigned char)*next))
		buffer_add(regex, "\\", 1);
	buffer_add(regex, next, 1);
	return next + 1;
}

static pcre2_code *compile_regex(const struct buffer *regex)
{
	int error;
	size_t offset;
	return pcre2_compile((PCRE2_SPTR)buffer_get_string(regex), regex->size,
			     PCRE2_UTF | PCRE2_UCP | PCRE2_DOTALL | PCRE2_ANCHORED, &error, &offset,
			     nullptr);
}

static void append_bracket_expression(struct buffer *regex, const char *start, const char *end)
{
	struct buffer class = { .arena = regex->arena };
	bool is_negated = start[1] == '!' || start[1] == '^';
	buffer_format(&class, is_negated ? "[^" : "[");
	for (const char *next = start + 1 + is_negated; next < end - 1;) {
		size_t verbatim_size = *next == '-' ? 1 : get_named_class_size(next);
		buffer_add(&class, next, verbatim_size);
		next = verbatim_size ? next + verbatim_size : append_literal(&class, next);
	}
	buffer_add(&class, "]", 1);

	buffer_format(regex, "(?:");
	for (const char *next = start; next < end;)
		next = append_literal(regex, next);
	pcre2_code *code = compile_regex(&class);
	if (code)
		buffer_format(regex, "|%s", class.bytes);
	else
		print_warning(arena_copy_substring(regex->arena, start, (size_t)(end - start)),
			      "not a valid character class, so it matches only its own text");
	pcre2_code_free(code);
	buffer_add(regex, ")", 1);
}

/* What lies between two stars is an atomic group at its first match, which bounds backtracking. */
static struct buffer translate_component(struct arena *arena, const char *next)
{
	struct buffer regex = { .arena = arena };
	buffer_format(&regex, "(?:");
	for (const char *end; *next; next = end) {
		end = skip_token(next);
		if (*next == '*')
			buffer_format(&regex, ")(?>.*?");
		else if (*next == '?')
			/* With its combining marks: macOS stores accented letters decomposed. */
			buffer_format(&regex, ".\\p{M}*");
		else if (*next == '[' && end > next + 1)
			append_bracket_expression(&regex, next, end);
		else
			end = append_literal(&regex, next);
	}
	buffer_format(&regex, "\\z)");
	return regex;
}

struct wildcard *wildcard_compile(struct arena *arena, const char *component)
{
	struct wildcard *wildcard = NEW(arena, struct wildcard, .component = component);
	if (component[strspn(component, "*")] == '\0')
		return wildcard;
	struct buffer regex = translate_component(arena, component);
	wildcard->code = compile_regex(&regex);
	wildcard->match = pcre2_match_data_create(1, nullptr);
	if (!wildcard->code || !wildcard->match)
		fail_with_message("a component of the glob pattern is too long");
	pcre2_jit_compile(wildcard->code, PCRE2_JIT_COMPLETE);
	return wildcard;
}

bool wildcard_match_name(const struct wildcard *wildcard, const char *name)
{
	if (!wildcard->code || strings_equal(wildcard->component, name))
		return true;
	/* Some file systems allow longer names than NAME_MAX. */
	char subject[2 * PATH_MAX];
	char *end = convert_to_utf8(subject, name, strnlen(name, PATH_MAX));
	int result = pcre2_match(wildcard->code, (PCRE2_SPTR)subject, (size_t)(end - subject), 0,
				 PCRE2_NO_UTF_CHECK, wildcard->match, nullptr);
	if (result < 0 && result != PCRE2_ERROR_NOMATCH) {
		print_warning(name, "the glob pattern exceeds the matcher's limit on this name");
		fail_with_message("the search is incomplete");
	}
	return result >= 0;
}
