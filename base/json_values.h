/* Limits the number of values in a JSON document before it is parsed. A parsed value can use a
 * hundred times the memory of its text, so a byte limit is not enough. */
#pragma once

#include <stddef.h>

constexpr int JSON_VALUE_LIMIT = 500 * 1000;

/* Counts `,`, `[` and `{` outside strings, so an empty array or object counts twice. */
static inline bool json_has_too_many_values(const char *text, size_t size)
{
	size_t count = 0;
	bool in_string = false;
	for (size_t i = 0; size > JSON_VALUE_LIMIT && i < size && count <= JSON_VALUE_LIMIT; i++) {
		count += !in_string && (text[i] == ',' || text[i] == '[' || text[i] == '{');
		in_string ^= text[i] == '"';
		i += text[i] == '\\';
	}
	return count > JSON_VALUE_LIMIT;
}
