#include "tools/editor/format.h"

#include "compiler/resolve/resolve.h"
#include "grammar/syntax.h"
#include "grammar/tokens.h"

constexpr int INDENT = 4;

struct formatter {
	const struct source *source;
	struct buffer out;
	const char *line_ending;
	const struct token *previous; /* the last one written */
	unsigned open_block_count; /* how many are open */
	LIST(unsigned) brackets; /* for each open bracket, the depth of its line */
	unsigned line_depth;
	bool in_statement;
	bool is_first_in_block; /* or in the file; suppresses a blank line */
	unsigned line_break_count; /* read since the last token or comment was written */
	bool has_written;
};

static bool needs_space(const struct token *previous, const struct token *token)
{
	if (previous->kind == TOKEN_KIND_OPEN || previous->kind == TOKEN_KIND_RANGE)
		return false;
	if (token->kind == TOKEN_KIND_OPEN)
		return previous->kind != TOKEN_KIND_NAME;
	return token->kind != TOKEN_KIND_CLOSE && token->kind != TOKEN_KIND_COMMA &&
	       token->kind != TOKEN_KIND_SEMICOLON && token->kind != TOKEN_KIND_RANGE;
}

static void start_line(struct formatter *formatter, unsigned depth, bool may_follow_blank)
{
	bool keeps_blank = formatter->line_break_count > 1 && may_follow_blank &&
			   !formatter->is_first_in_block;
	for (int i = 0; formatter->has_written && i < 1 + keeps_blank; i++)
		buffer_add(&formatter->out, formatter->line_ending, strlen(formatter->line_ending));
	for (unsigned i = 0; i < depth; i++)
		buffer_add(&formatter->out, "        ", INDENT);
	formatter->line_depth = depth;
	formatter->is_first_in_block = false;
}

static void write_text(struct formatter *formatter, const char *text, size_t size)
{
	buffer_add(&formatter->out, text, size);
	formatter->line_break_count = 0;
	formatter->has_written = true;
}

static unsigned get_line_depth(const struct formatter *formatter)
{
	size_t open = formatter->brackets.count;
	return open ? formatter->brackets.items[open - 1] + 1
		    : formatter->open_block_count + formatter->in_statement;
}

/*
 * `spaces` preceded the comment. They are preserved after code, so trailing comments stay aligned.
 */
static void write_comment(struct formatter *formatter, const char *text, size_t size, size_t spaces)
{
	while (strchr(" \t\r", text[size - 1]))
		size--;
	if (formatter->line_break_count || !formatter->has_written)
		start_line(formatter, get_line_depth(formatter), true);
	else
		buffer_format(&formatter->out, "%*s", spaces ? (int)spaces : 1, "");
	write_text(formatter, text, size);
}

/* Indentation can make a file hundreds of times larger. */
static bool is_too_large(const struct formatter *formatter)
{
	return formatter->out.size > POLICY_SIZE_LIMIT;
}

static void write_gap(struct formatter *formatter, uint32_t from, uint32_t to)
{
	const char *next = source_get_text_at(formatter->source, from),
		   *end = source_get_text_at(formatter->source, to);
	for (size_t spaces = 0; next < end && !is_too_large(formatter); next++) {
		if (*next == '#') {
			size_t size = strcspn(next, "\n");
			write_comment(formatter, next, size, spaces);
			next += size - 1;
		}
		formatter->line_break_count += *next == '\n';
		spaces = *next == ' ' ? spaces + 1 : *next == '\t' ? spaces + INDENT : 0;
	}
}

static void write_token(struct formatter *formatter, const struct token *token)
{
	bool closes_bracket =
		token->kind == TOKEN_KIND_CLOSE || token->kind == TOKEN_KIND_SET_CLOSE;
	bool is_block =
		token->kind == TOKEN_KIND_BLOCK_OPEN || token->kind == TOKEN_KIND_BLOCK_CLOSE;
	formatter->open_block_count -= token->kind == TOKEN_KIND_BLOCK_CLOSE;
	if (formatter->line_break_count || !formatter->has_written)
		start_line(formatter,
			   is_block ? formatter->open_block_count
				    : get_line_depth(formatter) - closes_bracket,
			   !is_block && !closes_bracket);
	else if (needs_space(formatter->previous, token))
		buffer_add(&formatter->out, " ", 1);
	write_text(formatter, source_get_text_at(formatter->source, token->at.lo),
		   token->at.hi - token->at.lo);

	formatter->open_block_count += token->kind == TOKEN_KIND_BLOCK_OPEN;
	if (token->kind == TOKEN_KIND_OPEN || token->kind == TOKEN_KIND_SET_OPEN)
		PUSH(formatter->out.arena, &formatter->brackets, formatter->line_depth);
	formatter->brackets.count -= closes_bracket;
	formatter->is_first_in_block = token->kind == TOKEN_KIND_BLOCK_OPEN;
	formatter->in_statement =
		!formatter->is_first_in_block && token->kind != TOKEN_KIND_SEMICOLON;
	formatter->previous = token;
}

bool format_policy(const char *path, const struct buffer *text, struct sources *sources,
		   struct diagnostics *diagnostics, struct buffer *ret_formatted)
{
	struct arena *arena = diagnostics->arena;
	const struct source *source =
		source_add(arena, sources, path, path, buffer_get_string(text), text->size);
	size_t errors = diagnostics->error_count, remaining_tokens = POLICY_TOKEN_LIMIT;
	parse_policy(source, diagnostics, &remaining_tokens);
	if (diagnostics->error_count > errors)
		return false;

	const char *first_break = strchr(source->text, '\n');
	bool is_crlf = first_break && first_break > source->text && first_break[-1] == '\r';
	struct formatter formatter = { source,
				       { .arena = arena },
				       .line_ending = is_crlf ? "\r\n" : "\n" };
	/* The byte-order mark, if there is one. */
	buffer_add(&formatter.out, buffer_get_string(text), text->size - source->size);

	struct tokens tokens = scan_tokens(arena, source);
	uint32_t offset = source->start;
	FOR_EACH(token, &tokens) {
		write_gap(&formatter, offset, token->at.lo);
		offset = token->at.hi;
		if (token->kind == TOKEN_KIND_LINE_END)
			formatter.in_statement = false;
		else if (!is_too_large(&formatter))
			write_token(&formatter, token);
	}
	write_gap(&formatter, offset, source->start + source->size);
	start_line(&formatter, 0, false);
	*ret_formatted = formatter.out;
	if (is_too_large(&formatter))
		report_error(diagnostics, "too-large", (struct span){ 0 },
			     "formatted, %s would be past the limit of %d MiB", path,
			     POLICY_SIZE_LIMIT >> 20);
	return !is_too_large(&formatter);
}
