/*
 * Hover, go to definition and completion for an offset in a policy, independent of the protocol.
 * The caller frees an analysis's compilation; other results are in the given arena.
 */
#pragma once

#include "compiler/compile.h"
#include "grammar/tokens.h"

/* One document, compiled as far as its errors allow. */
struct analysis {
	struct compilation *compilation;
	const struct source *source; /* nullptr if the document exceeds the size limit */
	struct tokens tokens;
	struct name_index names;
};

void analyze_document(const char *path, const char *text, size_t size,
		      struct analysis *ret_analysis);

/* Returns the token that contains or ends at `offset`, or nullptr. */
const struct token *find_token_at(const struct analysis *analysis, uint32_t offset);

/* The tokens of the current statement that precede an offset. */
struct cursor {
	const char *block; /* the keyword of the enclosing block; "" at the top level */
	LIST(const char *) words;
};

struct cursor get_cursor_context(struct arena *arena, const struct analysis *analysis,
				 uint32_t offset);
bool cursor_has_word(const struct cursor *cursor, const char *word);

/* Returns an empty span if no name is at `offset`. */
struct span find_definition_at(const struct analysis *analysis, uint32_t offset);
/* Returns Markdown, or nullptr if there is nothing to describe. */
const char *describe_at(struct arena *arena, const struct analysis *analysis, uint32_t offset);

struct completion {
	const char *word, *detail;
};

struct completions {
	struct completion *items;
	size_t count, capacity;
	struct span replaced; /* the part of the word that is already typed */
};

struct completions complete_at(struct arena *arena, const struct analysis *analysis,
			       uint32_t offset);

/*
 * Lists the statements that are valid in a block with keyword `block`. Each `word` is a statement's
 * keyword, and `detail` is its syntax.
 */
struct completions list_block_statements(struct arena *arena, const char *block);

/* "lseek(fd: u32, offset: s64, whence: u32)" */
const char *format_syscall_signature(struct arena *arena, const struct syscall *call);
