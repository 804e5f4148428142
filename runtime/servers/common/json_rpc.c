#include "runtime/servers/common/json_rpc.h"

#include <stdio.h>

#include "base/json_values.h"
#include "base/strings.h"
#include "runtime/servers/common/json_reader.h"

static bool is_id_key(const char *token)
{
	return strings_equal(token, "\"id\"") || strings_equal(token, "\"\\u0069d\"") ||
	       strings_equal(token, "\"i\\u0064\"") || strings_equal(token, "\"\\u0069\\u0064\"");
}

static void finish_token(struct rpc_id_scanner *scanner, char delimiter)
{
	scanner->token[scanner->token_size <= RPC_ID_SIZE_LIMIT ? scanner->token_size : 0] = '\0';
	if (scanner->in_id)
		stpcpy(scanner->id, scanner->token);
	scanner->in_id = delimiter == ':' && is_id_key(scanner->token);
	scanner->token_size = 0;
}

static void scan_byte(struct rpc_id_scanner *scanner, char byte)
{
	if (scanner->in_string) {
		scanner->in_string = scanner->in_escape || byte != '"';
		scanner->in_escape = !scanner->in_escape && byte == '\\';
	} else if (byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n') {
		return;
	} else if (byte == '"') {
		scanner->in_string = true;
	} else if (byte == '{' || byte == '[') {
		if (++scanner->depth == 1)
			return;
	} else if (byte == '}' || byte == ']' || byte == ',' || byte == ':') {
		if (scanner->depth == 1)
			finish_token(scanner, byte);
		scanner->depth -= scanner->depth > 0 && (byte == '}' || byte == ']');
		return;
	}
	if (scanner->depth == 1 && scanner->token_size <= RPC_ID_SIZE_LIMIT)
		scanner->token[scanner->token_size++] = byte;
}

void rpc_reader_append(struct rpc_reader *reader, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		scan_byte(&reader->scanner, bytes[i]);
	reader->text.arena = &reader->arena;
	reader->is_oversized |= size > reader->size_limit - reader->text.size;
	if (!reader->is_oversized)
		buffer_add(&reader->text, bytes, size);
}

void rpc_reader_reset(struct rpc_reader *reader)
{
	arena_free(&reader->arena);
	*reader = (struct rpc_reader){ .size_limit = reader->size_limit,
				       .parse_flags = reader->parse_flags };
}

static bool is_valid_id(struct arena *arena, const char *id)
{
	struct json_parse_status status;
	json_t *value = json_parse_in_place(arena_copy_string(arena, id), strlen(id),
					    JSON_DECODE_ANY, &status);
	/* The parser skips a byte-order mark, which would be invalid inside a response. */
	bool is_valid = (json_is_string(value) || json_is_number(value)) &&
			!string_get_bom_size(id, strlen(id));
	json_decref(value);
	return is_valid;
}

[[gnu::format(printf, 3, 4)]] static void set_error(struct rpc_message *message, int code,
						    const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message->error_message, sizeof(message->error_message), format, arguments);
	va_end(arguments);
	message->error_code = code;
	/* jansson quotes the input near an error, which may be invalid UTF-8. */
	for (char *next = message->error_message; *next; next++)
		if (*next & 0x80)
			*next = '?';
}

static void parse_body(struct rpc_reader *reader, struct rpc_message *message)
{
	struct json_parse_status status;
	message->body = json_parse_in_place(reader->text.bytes, reader->text.size,
					    reader->parse_flags, &status);
	if (!message->body)
		set_error(message, RPC_PARSE_ERROR,
			  "cannot parse the message as JSON: %s (line %d, column %d)",
			  status.error.text, status.error.line, status.error.column);
	else if (json_object_get(message->body, "id") && !*message->id)
		set_error(message, RPC_INVALID_REQUEST,
			  "`id` must be a string or a number of at most %d bytes",
			  RPC_ID_SIZE_LIMIT);
}

struct rpc_message rpc_reader_finish(struct rpc_reader *reader)
{
	struct rpc_message message = {};
	const char *text = reader->text.bytes;
	size_t size = reader->text.size;
	if (is_valid_id(&reader->arena, reader->scanner.id))
		stpcpy(message.id, reader->scanner.id);
	if (reader->is_oversized)
		set_error(&message, RPC_INVALID_REQUEST, "a message may have at most %zu MiB",
			  reader->size_limit >> 20);
	else if (json_has_too_many_values(text, size))
		set_error(&message, RPC_INVALID_REQUEST, "a message may have at most %d values",
			  JSON_VALUE_LIMIT);
	else if (string_get_trimmed_length(text, size) > string_get_bom_size(text, size))
		parse_body(reader, &message);
	rpc_reader_reset(reader);
	return message;
}

json_t *rpc_create_error(int code, const char *message)
{
	return json_pack("{si ss}", "code", code, "message", message);
}
