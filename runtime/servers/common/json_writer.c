#include "runtime/servers/common/json_writer.h"

#include <string.h>

constexpr int CHUNK_SIZE = 8192;
constexpr int MAX_ESCAPE_SIZE = 6;

static char *write_escape(char *next, unsigned char byte)
{
	static const char letters[] = { ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
					['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\' };
	*next++ = '\\';
	if (letters[byte]) {
		*next++ = letters[byte];
		return next;
	}
	next = mempcpy(next, "u00", 3);
	*next++ = (char)('0' + (byte >> 4));
	*next++ = "0123456789ABCDEF"[byte & 15];
	return next;
}

static bool write_string(const char *bytes, size_t size, json_dump_callback_t write, void *context)
{
	char chunk[CHUNK_SIZE + MAX_ESCAPE_SIZE], *next = chunk;
	*next++ = '"';
	for (const char *end = bytes + size; bytes < end; bytes++) {
		unsigned char byte = (unsigned char)*bytes;
		if (byte < ' ' || byte == '"' || byte == '\\')
			next = write_escape(next, byte);
		else
			*next++ = *bytes;
		if (next < chunk + CHUNK_SIZE)
			continue;
		if (write(chunk, (size_t)(next - chunk), context) < 0)
			return false;
		next = chunk;
	}
	*next++ = '"';
	return write(chunk, (size_t)(next - chunk), context) == 0;
}

static bool write_members(json_t *object, json_dump_callback_t write, void *context)
{
	bool ok = write("{", 1, context) == 0, is_first = true;
	const char *key;
	size_t key_size;
	json_t *member;
	json_object_keylen_foreach(object, key, key_size, member) {
		ok = ok && (is_first || write(",", 1, context) == 0) &&
		     write_string(key, key_size, write, context) && write(":", 1, context) == 0 &&
		     json_write(member, write, context) == 0;
		is_first = false;
	}
	return ok && write("}", 1, context) == 0;
}

static bool write_items(const json_t *array, json_dump_callback_t write, void *context)
{
	bool ok = write("[", 1, context) == 0;
	for (size_t i = 0; ok && i < json_array_size(array); i++)
		ok = (i == 0 || write(",", 1, context) == 0) &&
		     json_write(json_array_get(array, i), write, context) == 0;
	return ok && write("]", 1, context) == 0;
}

int json_write(const json_t *value, json_dump_callback_t write, void *context)
{
	if (json_is_object(value))
		return write_members((json_t *)value, write, context) ? 0 : -1;
	if (json_is_array(value))
		return write_items(value, write, context) ? 0 : -1;
	if (json_is_string(value))
		return write_string(json_string_value(value), json_string_length(value), write,
				    context)
			       ? 0
			       : -1;
	return json_dump_callback(value, write, context, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
}
