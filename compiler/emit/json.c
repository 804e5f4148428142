#include "compiler/emit/json.h"

#include "base/strings.h"

static int add_to_buffer(const char *bytes, size_t size, void *buffer)
{
	buffer_add(buffer, bytes, size);
	return 0;
}

struct buffer json_serialize_file(struct arena *arena, json_t *value)
{
	struct buffer file = { .arena = arena };
	json_dump_callback(value, add_to_buffer, &file, JSON_INDENT(2));
	buffer_add(&file, "\n", 1);
	json_decref(value);
	return file;
}

const char *json_get_string_member(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

json_t *json_create_printable(struct arena *arena, const char *text)
{
	return text ? json_string(string_escape_unprintable(arena, text)) : nullptr;
}
