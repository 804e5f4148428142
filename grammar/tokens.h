/* Tokenizes a file for tools that preserve its layout. Only whitespace and comments separate two
 * tokens. The caller's arena owns the list. */
#pragma once

#include "base/source.h"

enum token_kind {
	TOKEN_KIND_NAME,
	TOKEN_KIND_OPEN,
	TOKEN_KIND_CLOSE,
	TOKEN_KIND_BLOCK_OPEN,
	TOKEN_KIND_BLOCK_CLOSE,
	TOKEN_KIND_SET_OPEN,
	TOKEN_KIND_SET_CLOSE,
	TOKEN_KIND_COMMA,
	TOKEN_KIND_SEMICOLON,
	TOKEN_KIND_RANGE,
	TOKEN_KIND_LINE_END, /* of a statement; its span is empty */
	TOKEN_KIND_OTHER,
};

struct token {
	enum token_kind kind;
	struct span at;
};

struct tokens {
	struct token *items;
	size_t count, capacity;
};

/* Reports no errors: invalid input becomes TOKEN_KIND_OTHER. Stops after POLICY_TOKEN_LIMIT
 * tokens. */
struct tokens scan_tokens(struct arena *arena, const struct source *source);
