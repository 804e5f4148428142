/* Matches the statements of a deployment against their forms, and reads their terms. */
#include <ctype.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

static size_t get_word_length(const char *form)
{
	return strcspn(form, " ]");
}

static bool is_same_word(const char *form, const struct node *term)
{
	return term->kind == NODE_WORD && strlen(term->text) == get_word_length(form) &&
	       strncmp(form, term->text, get_word_length(form)) == 0;
}

/* Matches the words of `form` up to its next bracket. Returns the number of terms consumed, or 0 on
 * a mismatch. */
static size_t match_part(struct match *match, const char *form, size_t first, size_t *furthest)
{
	const struct nodes *phrase = &match->statement->phrase;
	size_t next = first, count = match->count;
	for (; *form && !strchr("[]", *form);
	     form += get_word_length(form), form += *form == ' ', next++) {
		if (next == phrase->count ||
		    (islower((unsigned char)*form) && !is_same_word(form, phrase->items[next])) ||
		    count == FORM_PART_LIMIT) {
			*furthest = next > *furthest ? next : *furthest;
			return 0;
		}
		match->parts[count].name = form;
		match->parts[count].length = get_word_length(form);
		match->parts[count++].term = phrase->items[next];
	}
	match->count = count;
	return next - first;
}

static struct diagnostic *report_syntax_error(const struct match *match, struct span at,
					      const char *text, const char *form)
{
	struct diagnostic *error = ERROR(match->scope->resolver, "syntax", at, "%s", text);
	const char *block = strstr(form, "[{}]");
	diagnostic_set_help(error, "the form is `%.*s%s`",
			    (int)(block ? (size_t)(block - form) : strlen(form)), form,
			    block ? "[{ ... }]" : "");
	return error;
}

void report_form_mismatch(const struct match *match, const char *form)
{
	report_syntax_error(match, match->statement->at,
			    "this statement has missing or conflicting parts", form);
}

static void report_mismatch(const struct match *match, const char *form, size_t index)
{
	const struct nodes *phrase = &match->statement->phrase;
	if (index >= phrase->count) {
		report_syntax_error(match, match->statement->at, "this statement is incomplete",
				    form);
		return;
	}
	const struct node *term = phrase->items[index];
	struct diagnostic *error =
		report_syntax_error(match, term->at, "this does not belong here", form);
	for (const char *word = form; term->kind == NODE_WORD && *word;
	     word += strspn(word, " []")) {
		if (islower((unsigned char)*word) && !is_same_word(word, term))
			diagnostic_suggest_name(
				error, term->text,
				arena_copy_substring(error->arena, word, get_word_length(word)));
		word += get_word_length(word);
	}
}

bool form_match(struct scope *scope, const struct statement *statement, const char *form,
		struct match *ret_match)
{
	*ret_match = (struct match){ .scope = scope, .statement = statement };
	const char *required = form + strcspn(form, " ");
	required += *required == ' ';
	size_t furthest = 0, next = match_part(ret_match, required, 0, &furthest);
	bool ok = next > 0 || !*required || *required == '[';

	unsigned matched_parts = 0;
	while (ok && next < statement->phrase.count) {
		size_t consumed = 0;
		unsigned bit = 1;
		for (const char *part = strchr(form, '['); part && !consumed;
		     part = strchr(part + 1, '['), bit <<= 1) {
			consumed = matched_parts & bit || part[1] == '{'
					   ? 0
					   : match_part(ret_match, part + 1, next, &furthest);
			matched_parts |= consumed ? bit : 0;
		}
		next += consumed;
		ok = consumed > 0;
	}
	if (!ok)
		report_mismatch(ret_match, form, next > furthest ? next : furthest);
	else if (statement->has_body && !strstr(form, "[{}]"))
		ok = !report_syntax_error(ret_match, statement->at, "this statement takes no block",
					  form);
	return ok;
}

const struct node *match_get_term(const struct match *match, const char *name)
{
	for (size_t i = 0; i < match->count; i++)
		if (match->parts[i].length == strlen(name) &&
		    strncmp(match->parts[i].name, name, strlen(name)) == 0)
			return match->parts[i].term;
	return nullptr;
}

const char *read_one_string(struct scope *scope, const struct node *term)
{
	const struct node *value = expand_one(scope, term);
	if (!value || !expect_kind(scope, value, NODE_STRING, "a string"))
		return nullptr;
	if (!*value->text)
		ERROR(scope->resolver, "wrong-type", value->at, "this string cannot be empty");
	return *value->text ? value->text : nullptr;
}

bool read_all_strings(struct scope *scope, const struct node *term, struct strings *strings)
{
	struct nodes values = {};
	bool ok = expand_values(scope, term, &values);
	*strings = (struct strings){};
	FOR_EACH(value, &values) {
		if (expect_kind(scope, *value, NODE_STRING, "a string"))
			PUSH(scope->resolver->arena, strings, (*value)->text);
		else
			ok = false;
	}
	return ok;
}

const char *read_container_path(struct scope *scope, const struct node *term)
{
	const struct node *value = expand_one(scope, term);
	struct path_expression path;
	if (!value || !expect_kind(scope, value, NODE_STRING, "a path") ||
	    !read_path_expression(scope, value, &path))
		return nullptr;
	return path.path;
}

const char *read_host_path(struct scope *scope, const struct node *term)
{
	const char *path = read_one_string(scope, term);
	if (path && path[0] == '~') {
		ERROR(scope->resolver, "bad-path", term->at,
		      "strings are literal, so `~` is not the home directory");
		return nullptr;
	}
	const char *normal = path ? path_normalize(scope->resolver->arena, path) : nullptr;
	return !normal ? path : *normal ? normal : ".";
}

const char *read_image(struct scope *scope, const struct node *term)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@";
	const char *image = read_one_string(scope, term);
	if (image && (image[strspn(image, allowed)] || image[0] == '-'))
		ERROR(scope->resolver, "bad-name", term->at, "this is not a valid image name");
	return image;
}

bool read_port(struct scope *scope, const struct node *term, uint16_t *ret_port)
{
	const struct node *value = expand_one(scope, term);
	uint64_t port;
	if (!value || !read_integer(scope, value, "a port", PORT_COUNT - 1, &port))
		return false;
	if (port == 0)
		ERROR(scope->resolver, "bad-number", value->at, "nothing can be reached on port 0");
	*ret_port = (uint16_t)port;
	return port > 0;
}

void suggest_form(struct diagnostic *error, const char *typed, const char *form)
{
	diagnostic_suggest_name(error, typed,
				arena_copy_substring(error->arena, form, get_word_length(form)));
}
