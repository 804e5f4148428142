#include "compiler/emit/yaml.h"

#include <ctype.h>
#include <strings.h>

/* Events come in order and strings are valid UTF-8, so only a lack of memory can fail here. */
static void exit_on_failure(bool succeeded)
{
	if (succeeded)
		return;
	fputs("avpc: out of memory\n", stderr);
	exit(2);
}

#define EMIT(writer, kind, ...) \
	do { \
		yaml_event_t event_; \
		exit_on_failure(yaml_##kind##_event_initialize(&event_, ##__VA_ARGS__) && \
				yaml_emitter_emit(&(writer)->emitter, &event_)); \
	} while (0)

static void emit_scalar(struct yaml_writer *writer, const char *text, yaml_scalar_style_t style)
{
	EMIT(writer, scalar, nullptr, nullptr, (const yaml_char_t *)text, -1, true, true, style);
}

static void emit_key(struct yaml_writer *writer, const char *key)
{
	static const char *const non_string_scalars[] = { "y",	 "n",	 "yes",	  "no",	 "on",
							  "off", "true", "false", "null" };
	bool is_plain = isalpha((unsigned char)*key);
	for (size_t i = 0; i < ARRAY_LEN(non_string_scalars); i++)
		is_plain = is_plain && strcasecmp(key, non_string_scalars[i]) != 0;
	emit_scalar(writer, key,
		    is_plain ? YAML_PLAIN_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

static void emit_value(struct yaml_writer *writer, json_t *value)
{
	const char *key;
	json_t *item;
	size_t index;
	char scalar[32] = {};
	if (json_is_object(value)) {
		EMIT(writer, mapping_start, nullptr, nullptr, true, YAML_BLOCK_MAPPING_STYLE);
		json_object_foreach(value, key, item)
			yaml_add(writer, key, json_incref(item));
		yaml_close(writer);
	} else if (json_is_array(value)) {
		EMIT(writer, sequence_start, nullptr, nullptr, true, YAML_BLOCK_SEQUENCE_STYLE);
		json_array_foreach(value, index, item)
			emit_value(writer, item);
		EMIT(writer, sequence_end);
	} else if (json_is_string(value)) {
		emit_scalar(writer, json_string_value(value), YAML_DOUBLE_QUOTED_SCALAR_STYLE);
	} else {
		json_dumpb(value, scalar, sizeof(scalar) - 1, JSON_ENCODE_ANY);
		emit_scalar(writer, scalar, YAML_PLAIN_SCALAR_STYLE);
	}
}

static int add_to_buffer(void *buffer, unsigned char *bytes, size_t size)
{
	buffer_add(buffer, bytes, size);
	return true;
}

void yaml_begin(struct yaml_writer *ret_writer, struct buffer *out)
{
	exit_on_failure(yaml_emitter_initialize(&ret_writer->emitter));
	yaml_emitter_set_output(&ret_writer->emitter, add_to_buffer, out);
	yaml_emitter_set_width(&ret_writer->emitter, -1);
	EMIT(ret_writer, stream_start, YAML_UTF8_ENCODING);
	EMIT(ret_writer, document_start, nullptr, nullptr, nullptr, true);
	EMIT(ret_writer, mapping_start, nullptr, nullptr, true, YAML_BLOCK_MAPPING_STYLE);
}

void yaml_end(struct yaml_writer *writer)
{
	yaml_close(writer);
	EMIT(writer, document_end, true);
	EMIT(writer, stream_end);
	yaml_emitter_delete(&writer->emitter);
}

void yaml_open(struct yaml_writer *writer, const char *key)
{
	emit_key(writer, key);
	EMIT(writer, mapping_start, nullptr, nullptr, true, YAML_BLOCK_MAPPING_STYLE);
}

void yaml_close(struct yaml_writer *writer)
{
	EMIT(writer, mapping_end);
}

void yaml_add(struct yaml_writer *writer, const char *key, json_t *value)
{
	emit_key(writer, key);
	emit_value(writer, value);
	json_decref(value);
}
