/* File contents and names are bytes, while patterns and results are UTF-8. */
#pragma once

#include <stdio.h>

#include "base/arena.h"

bool is_valid_utf8(const char *bytes, size_t size);
/* Copies `bytes`, converting each byte that is not part of valid UTF-8 as Latin-1. `output` needs
 * room for 2 * `size` bytes. Returns the end of the output. */
char *convert_to_utf8(char *output, const char *bytes, size_t size);
/* Whether `bytes` start with the byte-order mark of UTF-16 or UTF-32. */
bool has_wide_byte_order_mark(const char *bytes, size_t size);

/* Writes control characters, backslashes and invalid UTF-8 as \xHH, so a path is one line of text.
 */
void write_escaped_path(FILE *stream, const char *path);
/* The byte for an escape of write_escaped_path() at the start of `string`, or 0. */
unsigned char parse_path_escape(const char *string);
/* The inverse of write_escaped_path(). Any other backslash stays. */
char *unescape_path(struct arena *arena, const char *path);

constexpr int PATH_ESCAPE_SIZE = 4;
