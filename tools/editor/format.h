/* The policy formatter, for `avpc fmt` and the language server. */
#pragma once

#include "base/buffer.h"
#include "base/diagnostics.h"

/*
 * Normalizes a policy's indentation, spacing and blank lines, preserving comments, line breaks, the
 * line ending style and the byte-order mark. The result is in the arena of `diagnostics`. Returns
 * false after reporting an error.
 */
bool format_policy(const char *path, const struct buffer *text, struct sources *sources,
		   struct diagnostics *diagnostics, struct buffer *ret_formatted);
