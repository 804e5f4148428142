/* State and functions that the lexer and the parser share while they read one file. */
#pragma once

#include "grammar/syntax.h"

/* Bounds the parser's stack. An entry adds at most two levels to a tree, as in `(... and a or b)`.
 */
constexpr int NESTING_LIMIT = 128;

struct parser_state {
	struct arena *arena;
	const struct source *source;
	struct diagnostics *diagnostics;
	size_t *remaining_tokens;

	int first_token; /* chooses between a policy and a question */
	int previous_token;
	int opening_token; /* of the current statement */
	struct span opening;
	bool is_question;
	uint32_t offset; /* of the next byte */
	unsigned open_parentheses;
	bool in_set;
	LIST(struct span) open_blocks;

	struct statements result;
};

/* Create the node for a token that has a value. Return nullptr after reporting an error. */
struct node *scan_string(struct parser_state *scan, struct span at);
struct node *scan_number(struct parser_state *scan, struct span at);
struct node *scan_name(struct parser_state *scan, enum node_kind kind, struct span at,
		       unsigned sigil_size);

/* Reports a file that is UTF-16, has CR line endings or contains NUL, and returns false. Otherwise
 * every line would get its own error. */
bool scan_check_encoding(struct parser_state *scan);
/* Reports text that no token can start with. */
void scan_report_invalid_character(struct parser_state *scan, struct span at);

/* `expected` holds the names that the grammar gives its tokens. `found` is one too. */
void scan_report_unexpected(struct parser_state *scan, struct span at, const char *found,
			    const char *const *expected, size_t count);
