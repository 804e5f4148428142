/* Converts arbitrary bytes to JSON strings. The caller owns the result. */
#pragma once

#include <jansson.h>

/* Replaces each byte that is not part of valid UTF-8 with U+FFFD. */
json_t *json_create_lossy_string(const char *bytes, size_t size);
