/* Formats the errors that the lexer and the parser find. */
#include <ctype.h>

#include "base/strings.h"
#include "grammar/scan.h"

static const struct {
	const char *start, *text, *help;
} invalid_sequences[] = {
	{ "\"", "this string is not closed, or holds a control character or invalid UTF-8",
	  "a string ends on the line where it starts; write \\n for a line break" },
	{ "'", "unexpected `'`", "strings take double quotes" },
	{ "\xe2\x80\x9c", "unexpected curly quote", "strings take plain double quotes" },
	{ "\xc2\xa0", "unexpected no-break space", "replace it with a plain space" },
	{ "\xe2\x80\x8b", "unexpected zero-width space", "delete it" },
	{ "\xef\xbb\xbf", "unexpected byte-order mark", "only a file's start may have one" },
	{ "\r", "a carriage return is not followed by a line feed",
	  "save the file with LF or CRLF" },
	{ "&&", "unexpected `&&`", "write `and`" },
	{ "||", "unexpected `||`", "write `or`" },
	{ "!", "unexpected `!`", "write `not`" },
	{ "//", "unexpected `//`", "a comment starts with `#`" },
	{ "./", "unexpected `./`", "a path is absolute, or starts at a parameter" },
	{ "~", "unexpected `~`",
	  "declare `param home path from env \"HOME\"` and write `$home / \"directory\"`" },
	{ "*", "unexpected `*`",
	  "a rule covers all beneath its path, and `@all` is every syscall" },
};

/* Examples of each statement, for a syntax error that has no specific hint. */
static const struct {
	const char *keyword, *forms;
} statement_forms[] = {
	{ "allow",
	  "`allow read on \"/path\"`, `allow connect tcp 443` or `allow syscall NAME where "
	  "CONDITION`" },
	{ "deny", "`deny read on \"/path\"`, `deny connect tcp 25` or `deny syscall NAME where "
		  "CONDITION with ERRNO`" },
	{ "default", "`default deny with kill`" },
	{ "env", "`env NAME = \"value\"` or `env NAME inherit`" },
	{ "let", "`let name = \"value\"`" },
	{ "limit", "`limit time 10s, output 1MiB`" },
	{ "param", "`param name path` or `param name text = \"default\"`" },
	{ "profile", "`profile name extends parent { ... }`" },
	{ "use", "`use \"std/call\"`" },
};

bool scan_check_encoding(struct parser_state *scan)
{
	const struct source *source = scan->source;
	size_t length = strlen(source->text);
	const char *carriage_return = strchr(source->text, '\r');
	if (carriage_return && length == source->size && !strchr(source->text, '\n')) {
		uint32_t offset = source->start + (uint32_t)(carriage_return - source->text);
		scan_report_invalid_character(scan, (struct span){ offset, offset + 1 });
		return false;
	}
	bool is_utf16 = string_starts_with(source->text, "\xff\xfe") ||
			string_starts_with(source->text, "\xfe\xff");
	if (!is_utf16 && length == source->size)
		return true;
	uint32_t offset = source->start + (is_utf16 ? 0 : (uint32_t)length);
	diagnostic_set_help(
		report_error(scan->diagnostics, "bad-character",
			     (struct span){ offset, offset + 1 }, "%s",
			     is_utf16 ? "this file is UTF-16" : "this file holds a zero byte"),
		is_utf16 ? "a policy is text, saved as UTF-8"
			 : "a policy is UTF-8 text; a compiled bundle is for avp-run, explain and "
			   "diff");
	return false;
}

void scan_report_invalid_character(struct parser_state *scan, struct span at)
{
	const char *text = source_get_text_at(scan->source, at.lo);
	for (size_t i = 0; i < ARRAY_LEN(invalid_sequences); i++) {
		if (!string_starts_with(text, invalid_sequences[i].start))
			continue;
		diagnostic_set_help(report_error(scan->diagnostics, "bad-character", at, "%s",
						 invalid_sequences[i].text),
				    "%s", invalid_sequences[i].help);
		return;
	}
	struct buffer shown = { .arena = scan->arena };
	buffer_add_printable(&shown, text, at.hi - at.lo);
	struct diagnostic *error = report_error(scan->diagnostics, "bad-character", at,
						"unexpected `%s`", buffer_get_string(&shown));
	if ((unsigned char)*text >= 0x80)
		diagnostic_set_help(error, "names are ASCII, and the file must be saved as UTF-8");
}

/* The grammar names a literal token in backquotes, and a class of tokens in plain words. */
static bool is_keyword(const char *token)
{
	return token[0] == '`' && isalpha((unsigned char)token[1]);
}

static bool contains_token(const char *const *tokens, size_t count, const char *token)
{
	for (size_t i = 0; i < count; i++)
		if (strings_equal(tokens[i], token))
			return true;
	return false;
}

static const char *describe_expected(struct parser_state *scan, const char *const *expected,
				     size_t count)
{
	if (contains_token(expected, count, "`allow`"))
		return "a statement";
	if (contains_token(expected, count, "`profile`"))
		return "`use`, `let`, `profile` or `deployment`";
	if (contains_token(expected, count, "a string") &&
	    contains_token(expected, count, "a number"))
		return "a value";

	/* Most keywords may serve as names, so beside a name they would only be noise. */
	bool any_name = contains_token(expected, count, "`under`") &&
			contains_token(expected, count, "a name");
	bool may_end = contains_token(expected, count, "the end of the line");
	LIST(const char *) shown = { 0 };
	for (size_t i = 0; i < count; i++) {
		bool continues_value = strchr("/|.;}", expected[i][1]) && may_end;
		if (!(any_name && is_keyword(expected[i])) && !continues_value)
			PUSH(scan->arena, &shown, expected[i]);
	}
	struct buffer list = { .arena = scan->arena };
	for (size_t i = 0; i < shown.count; i++)
		buffer_join(&list, i + 1 < shown.count ? ", " : " or ", shown.items[i]);
	return buffer_get_string(&list);
}

static bool follows_number(const struct parser_state *scan, struct span at)
{
	const char *text = source_get_text_at(scan->source, at.lo);
	return at.lo - scan->source->start >= 2 && at.hi - at.lo <= strlen("MiB") &&
	       text[-1] == ' ' && isdigit((unsigned char)text[-2]);
}

static void suggest_statement_form(const struct parser_state *scan, struct diagnostic *error)
{
	struct span opening = scan->opening;
	if (!opening.lo || opening.lo == error->at.lo)
		return;
	const char *keyword = arena_copy_substring(
		scan->arena, source_get_text_at(scan->source, opening.lo), opening.hi - opening.lo);
	for (size_t i = 0; i < ARRAY_LEN(statement_forms); i++)
		if (strings_equal(keyword, statement_forms[i].keyword))
			diagnostic_set_help(error, "write as in %s", statement_forms[i].forms);
}

void scan_report_unexpected(struct parser_state *scan, struct span at, const char *found,
			    const char *const *expected, size_t count)
{
	if (strings_equal(found, "the end of the file") && scan->open_blocks.count) {
		report_error(scan->diagnostics, "syntax",
			     scan->open_blocks.items[scan->open_blocks.count - 1],
			     "this block is never closed");
		return;
	}
	const char *text = arena_copy_substring(
		scan->arena, source_get_text_at(scan->source, at.lo), at.hi - at.lo);
	bool is_name = strings_equal(found, "a name");
	struct diagnostic *error =
		report_error(scan->diagnostics, "syntax", at, "expected %s, found %s",
			     describe_expected(scan, expected, count),
			     is_name ? arena_format(scan->arena, "`%s`", text) : found);

	for (size_t i = 0; is_name && i < count; i++)
		if (is_keyword(expected[i]))
			diagnostic_suggest_name(error, text,
						arena_copy_substring(scan->arena, expected[i] + 1,
								     strlen(expected[i]) - 2));
	if (strings_equal(found, "`profile`") && scan->open_blocks.count)
		diagnostic_add_note(error, scan->open_blocks.items[scan->open_blocks.count - 1],
				    "this block is still open");
	else if (strings_equal(found, "a set") && contains_token(expected, count, "a string"))
		diagnostic_set_help(error,
				    "only `in` and `let` take braces; elsewhere commas are enough");
	else if (strings_equal(found, "`not`") && contains_token(expected, count, "`==`"))
		diagnostic_set_help(error, "`not` comes first: `not flags has BITS`");
	else if (strings_equal(found, "`/`") && contains_token(expected, count, "a string"))
		diagnostic_set_help(error, "a path is a string: put it in double quotes");
	else if (strings_equal(found, "`=`") && contains_token(expected, count, "`==`"))
		diagnostic_set_help(error, "compare with `==`");
	else if (strings_equal(found, "a number") && text[0] == '-')
		diagnostic_set_help(error, "a range is written `8000..8010`");
	else if (is_name && follows_number(scan, at))
		diagnostic_set_help(error, "a unit follows its number without a space");
	else if (strings_equal(found, "`&`"))
		diagnostic_set_help(error, "a mask goes in parentheses: `(flags & MASK) == VALUE`");
	else if (strings_equal(found, "a string") && contains_token(expected, count, "`on`"))
		diagnostic_set_help(error, "a file rule reads `allow read on \"/path\"`");
	else
		suggest_statement_form(scan, error);
}
