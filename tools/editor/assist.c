/* Go to definition and hover. */
#include "tools/editor/assist.h"

#include <inttypes.h>

#include "base/strings.h"

void analyze_document(const char *path, const char *text, size_t size,
		      struct analysis *ret_analysis)
{
	*ret_analysis = (struct analysis){ 0 };
	struct compilation *compilation =
		compile_policy((struct policy_input){ path, text, .names = &ret_analysis->names,
						      .text_size = size },
			       WITHOUT_EXPORTS);
	ret_analysis->compilation = compilation;
	if (!compilation->sources.count)
		return;
	ret_analysis->source = compilation->sources.items[0];
	ret_analysis->tokens = scan_tokens(&compilation->arena, ret_analysis->source);
}

const struct token *find_token_at(const struct analysis *analysis, uint32_t offset)
{
	const struct token *found = nullptr;
	FOR_EACH(token, &analysis->tokens)
		if (token->at.lo <= offset && offset <= token->at.hi &&
		    token->kind != TOKEN_KIND_LINE_END &&
		    (!found || token->kind == TOKEN_KIND_NAME || token->kind == TOKEN_KIND_OTHER))
			found = token;
	return found;
}

static const char *copy_token_text(struct arena *arena, const struct analysis *analysis,
				   const struct token *token)
{
	return arena_copy_substring(arena, source_get_text_at(analysis->source, token->at.lo),
				    token->at.hi - token->at.lo);
}

struct span find_definition_at(const struct analysis *analysis, uint32_t offset)
{
	const struct token *token = find_token_at(analysis, offset);
	FOR_EACH(use, &analysis->names.uses)
		if (token && use->at.lo == token->at.lo)
			return use->defined_at;
	return (struct span){ 0 };
}

const char *format_syscall_signature(struct arena *arena, const struct syscall *call)
{
	struct buffer arguments = { .arena = arena };
	for (unsigned i = 0; i < call->argument_count; i++) {
		const struct syscall_argument *argument =
			get_syscall_argument(call, ARCH_X86_64, i);
		buffer_join(&arguments, ", ",
			    arena_format(arena, "%s: %c%u", argument->name,
					 argument->is_signed ? 's' : 'u', argument->bits));
	}
	return arena_format(arena, "%s(%s)", call->name, buffer_get_string(&arguments));
}

/* Uses an indented code block, since `lines` could close a fenced one. */
static const char *format_code_block(struct arena *arena, const char *lines)
{
	struct buffer code = { .arena = arena };
	for (const char *line = lines; *line; line += *line == '\n') {
		line += strspn(line, " \t");
		size_t length = strcspn(line, "\n");
		buffer_add(&code, "    ", 4);
		buffer_add_printable(&code, line, length - (length && line[length - 1] == '\r'));
		buffer_add(&code, "\n", 1);
		line += length;
	}
	return buffer_get_string(&code);
}

/* Returns the defining line and the comments directly above it. */
static const char *describe_definition(struct arena *arena, const struct sources *sources,
				       struct span at)
{
	struct position position = source_get_position(sources, at.lo);
	const struct source *source = position.source;
	uint32_t first = position.line - 1;
	for (; first > 0; first--) {
		const char *above =
			source_get_text_at(source, source->line_starts.items[first - 1]);
		if (above[strspn(above, " \t")] != '#')
			break;
	}
	uint32_t start = source->line_starts.items[first];
	return format_code_block(arena,
				 arena_copy_substring(arena, source_get_text_at(source, start),
						      position.line_span.hi - start));
}

static const char *describe_syscall(struct arena *arena, const struct syscall *call)
{
	struct buffer text = { .arena = arena };
	buffer_format(&text, "%s\nIn `@%s`.",
		      format_code_block(arena, format_syscall_signature(arena, call)), call->group);
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		if (call->number[arch] == SYSCALL_ABSENT)
			buffer_format(&text, " Not on %s.", get_arch_info(arch)->name);
	return text.bytes;
}

static const char *describe_group(struct arena *arena, const char *group)
{
	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	struct buffer members = { .arena = arena };
	for (size_t i = 0; i < count; i++)
		if (strings_equal(table[i].group, group))
			buffer_join(&members, ", ", arena_format(arena, "`%s`", table[i].name));
	return strings_equal(group, "all") ? "Every known syscall." : members.bytes;
}

static const char *describe_constant(struct arena *arena, const struct constant *constant)
{
	struct buffer values = { .arena = arena };
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		buffer_join(&values, ", ",
			    arena_format(arena, "%" PRId64 " (%#" PRIx64 ") on %s",
					 constant->value[arch], (uint64_t)constant->value[arch],
					 get_arch_info(arch)->name));
	return values.bytes;
}

static const char *describe_statement(struct arena *arena, const struct cursor *cursor,
				      const char *keyword)
{
	struct completions statements = list_block_statements(arena, cursor->block);
	struct buffer forms = { .arena = arena };
	FOR_EACH(statement, &statements)
		if (strings_equal(statement->word, keyword))
			buffer_join(&forms, "\n", statement->detail);
	return forms.size ? format_code_block(arena, forms.bytes) : nullptr;
}

const char *describe_at(struct arena *arena, const struct analysis *analysis, uint32_t offset)
{
	const struct token *token = find_token_at(analysis, offset);
	struct span definition = find_definition_at(analysis, offset);
	if (definition.lo)
		return describe_definition(arena, &analysis->compilation->sources, definition);
	if (!token)
		return nullptr;

	const char *word = copy_token_text(arena, analysis, token);
	struct cursor cursor = get_cursor_context(arena, analysis, token->at.lo);
	const struct constant *constant = find_constant_by_name(word) ? find_constant_by_name(word)
								      : find_errno_by_name(word);
	if (!cursor.words.count)
		return describe_statement(arena, &cursor, word);
	if (word[0] == '@')
		return describe_group(arena, word + 1);
	if (constant)
		return describe_constant(arena, constant);
	bool names_syscall = cursor_has_word(&cursor, "syscall") &&
			     !cursor_has_word(&cursor, "where") &&
			     !cursor_has_word(&cursor, "with");
	return names_syscall && find_syscall_by_name(word)
		       ? describe_syscall(arena, find_syscall_by_name(word))
		       : nullptr;
}

bool cursor_has_word(const struct cursor *cursor, const char *word)
{
	FOR_EACH(earlier, &cursor->words)
		if (strings_equal(*earlier, word))
			return true;
	return false;
}

struct cursor get_cursor_context(struct arena *arena, const struct analysis *analysis,
				 uint32_t offset)
{
	LIST(const struct token *) headings = { 0 };
	const struct token *first = analysis->tokens.items, *token = first;
	for (; token && token < analysis->tokens.items + analysis->tokens.count &&
	       token->at.lo < offset;
	     token++) {
		if (token->kind == TOKEN_KIND_BLOCK_OPEN)
			PUSH(arena, &headings, first);
		headings.count -= token->kind == TOKEN_KIND_BLOCK_CLOSE && headings.count > 0;
		if (token->kind == TOKEN_KIND_BLOCK_OPEN || token->kind == TOKEN_KIND_LINE_END ||
		    token->kind == TOKEN_KIND_SEMICOLON)
			first = token + 1;
	}
	struct cursor cursor = {
		.block = headings.count ? copy_token_text(arena, analysis,
							  headings.items[headings.count - 1])
					: ""
	};
	for (; first != token; first++)
		PUSH(arena, &cursor.words, copy_token_text(arena, analysis, first));
	return cursor;
}
