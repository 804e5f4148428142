/* Helpers for jansson. A returned json_t is a new reference; a returned string is borrowed from its
 * object. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* Adds the members that json_pack() builds from the arguments to `object`. */
#define ADD_MEMBERS(object, ...) json_object_update_new(object, json_pack(__VA_ARGS__))

/* Serializes `value` with indentation and a final newline. Steals the reference. */
struct buffer json_serialize_file(struct arena *arena, json_t *value);
/* Returns nullptr unless the member is a string. */
const char *json_get_string_member(const json_t *object, const char *key);
/* Creates a JSON string from arbitrary bytes, escaping unprintable characters as for a terminal.
 * Returns nullptr if `text` is nullptr. */
json_t *json_create_printable(struct arena *arena, const char *text);
