/* Parses a client's JSON, including the valid forms that jansson rejects. The caller owns the
 * parsed value. */
#pragma once

#include <jansson.h>

struct json_parse_status {
	json_error_t error; /* set if parsing failed */
	bool has_replacements; /* U+FFFD was substituted, so distinct strings may now be equal */
};

/*
 * Like json_loadb() with JSON_ALLOW_NUL, but modifies `text` and skips a byte-order mark.
 * - An unpaired surrogate, or U+0000 in a key, becomes U+FFFD.
 * - An integer outside 64 bits becomes a real, and a real outside double becomes 1e308 or -1e308.
 * - An object member or array element such as 5.0 or 1e3 becomes an integer, as in JSON Schema.
 */
json_t *json_parse_in_place(char *text, size_t size, size_t flags,
			    struct json_parse_status *ret_status);

/* nullptr unless `value` is a string without a zero byte, which would truncate it. */
const char *json_get_c_string(const json_t *value);
