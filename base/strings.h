/* String predicates, and escaping of untrusted strings for terminals and policy source. Returned
 * strings belong to `arena`. */
#pragma once

#include "base/buffer.h"

static inline bool strings_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

static inline bool string_starts_with(const char *string, const char *prefix)
{
	return strncmp(string, prefix, strlen(prefix)) == 0;
}

/* Returns the size of the UTF-8 byte-order mark at the start of `bytes`, or 0. */
static inline size_t string_get_bom_size(const char *bytes, size_t size)
{
	return size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* Returns `length` minus trailing spaces, tabs and line terminators. */
static inline size_t string_get_trimmed_length(const char *string, size_t length)
{
	while (length > 0 && string[length - 1] && strchr(" \t\r\n", string[length - 1]))
		length--;
	return length;
}

static inline bool is_utf8_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

/* Appends `string` with unprintable bytes escaped. Returns its width in terminal columns. */
size_t buffer_add_printable(struct buffer *buffer, const char *string, size_t size);
const char *string_escape_unprintable(struct arena *arena, const char *string);
/* Returns `string` as a string literal of the policy language, including the quotes. */
const char *string_quote(struct arena *arena, const char *string);

/* Returns a copy of `string` with each `character` doubled. */
const char *string_double_character(struct arena *arena, const char *string, char character);

/* Returns two lower-case digits per byte. */
const char *string_encode_hex(struct arena *arena, const void *bytes, size_t size);

/* Returns the edit distance, or SIZE_MAX if it is too large for `typed` to be a typo of
 * `candidate`. */
size_t string_get_edit_distance(const char *typed, const char *candidate);
