#include "runtime/servers/egress/message.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/servers/egress/memory.h"

#define WHITESPACE " \t"

void message_free(struct message **message)
{
	if (*message)
		free((*message)->bytes);
	free(*message);
	*message = nullptr;
}

/* The head is parsed in one piece, so each of its parts comes in one call. */

static int on_target(llhttp_t *parser, const char *text, size_t size)
{
	struct message *message = parser->data;
	message->target = text;
	message->target_size = size;
	return 0;
}

/* llhttp also accepts the protocol names RTSP and ICE, which precede `version`. */
static int on_version(llhttp_t *parser, const char *version, size_t)
{
	static const char protocol[] = "HTTP/";
	if (memcmp(version - strlen(protocol), protocol, strlen(protocol)) == 0)
		return 0;
	llhttp_set_error_reason(parser, "the protocol is not HTTP");
	return HPE_INVALID_CONSTANT;
}

static int on_name(llhttp_t *parser, const char *text, size_t size)
{
	struct message *message = parser->data;
	/* llhttp accepts an empty name. A trailer's name can span reads, and its last part can be
	 * empty. */
	if (!size && !message->has_partial_name) {
		llhttp_set_error_reason(parser, "a header name is empty");
		return HPE_INVALID_HEADER_TOKEN;
	}
	message->has_partial_name = true;
	/* Trailers are dropped. */
	if (message->has_head)
		return 0;
	if (message->header_count == HEADER_LIMIT)
		return -1;
	message->headers[message->header_count++] = (struct header){ text, "", size, 0 };
	return 0;
}

static int on_name_complete(llhttp_t *parser)
{
	((struct message *)parser->data)->has_partial_name = false;
	return 0;
}

static int on_value(llhttp_t *parser, const char *text, size_t size)
{
	struct message *message = parser->data;
	if (message->has_head)
		return 0;
	struct header *header = &message->headers[message->header_count - 1];
	while (size && isblank((unsigned char)text[size - 1]))
		size--;
	header->value = size ? text : "";
	header->value_size = size;
	return 0;
}

static int on_head(llhttp_t *parser)
{
	struct message *message = parser->data;
	message->has_head = true;
	message->is_chunked = parser->flags & F_CHUNKED;
	message->length =
		parser->flags & F_CONTENT_LENGTH ? parser->content_length : UNKNOWN_LENGTH;
	/* 1: it has no body, whatever its headers say. */
	return parser->type == HTTP_RESPONSE && (parser->status_code == HTTP_STATUS_NO_CONTENT ||
						 parser->status_code == HTTP_STATUS_NOT_MODIFIED);
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
	return evbuffer_add(((struct message *)parser->data)->body, bytes, size);
}

static int on_complete(llhttp_t *parser)
{
	((struct message *)parser->data)->is_complete = true;
	return HPE_PAUSED;
}

struct message *message_new(llhttp_type_t type)
{
	static const llhttp_settings_t settings = { .on_url = on_target,
						    .on_version = on_version,
						    .on_header_field = on_name,
						    .on_header_field_complete = on_name_complete,
						    .on_header_value = on_value,
						    .on_headers_complete = on_head,
						    .on_body = on_body,
						    .on_message_complete = on_complete };
	struct message *message = check_allocation(malloc(sizeof(*message)));
	memset(message, 0, offsetof(struct message, headers));
	/* This leaves every lenient flag off. */
	llhttp_init(&message->parser, type, &settings);
	message->parser.data = message;
	return message;
}

/* A `size` of 0 is the end of the stream. */
static bool parse_bytes(struct message *message, const char *bytes, size_t size)
{
	llhttp_t *parser = &message->parser;
	llhttp_errno_t error = size ? llhttp_execute(parser, bytes, size) : llhttp_finish(parser);
	if (error != HPE_OK && error != HPE_PAUSED)
		message->error = llhttp_get_error_reason(parser);
	return !message->error;
}

/* Looks for the empty line in the bytes from `index` on. Returns an error message, or nullptr. */
static const char *find_end_of_head(struct message *message, size_t index)
{
	const unsigned char *bytes = (const unsigned char *)message->bytes;
	for (; index < message->size && !message->head_size; index++) {
		unsigned char byte = bytes[index], previous = index ? bytes[index - 1] : 0;
		if ((byte == '\n') != (previous == '\r'))
			return "a line does not end in CR LF";
		if (previous == '\n' && isblank(byte))
			return "a header is folded";
		if (iscntrl(byte) && byte != '\t' && byte != '\r' && byte != '\n')
			return "the head has a control character";
		if (byte == '\n' && index >= 3 && bytes[index - 2] == '\n')
			message->head_size = index + 1;
	}
	return nullptr;
}

static void terminate_string(struct message *message, const char *text, size_t size)
{
	if (size)
		message->bytes[text + size - message->bytes] = '\0';
}

static bool is_visible_ascii(const char *text)
{
	while (isgraph((unsigned char)*text))
		text++;
	return !*text;
}

static const char *check_head(const struct message *message)
{
	const llhttp_t *parser = &message->parser;
	if (parser->http_major != 1 || parser->http_minor > 1)
		return "the version is neither 1.0 nor 1.1";
	for (size_t i = 0; i < message->header_count; i++)
		if (!is_visible_ascii(message->headers[i].name))
			return "a header's name is malformed";

	const char *coding = message_find_header(message, "Transfer-Encoding");
	if (coding && (strcasecmp(coding, "chunked") != 0 || !message->is_chunked ||
		       message_count_headers(message, "Transfer-Encoding") > 1 ||
		       message_find_header(message, "Content-Length") || parser->http_minor == 0))
		return "the body is framed ambiguously";
	const char *length = message_find_header(message, "Content-Length");
	if (length && (!*length || message->length == UNKNOWN_LENGTH ||
		       message_count_headers(message, "Content-Length") > 1))
		return "the body's length is ambiguous";
	if (parser->type == HTTP_RESPONSE)
		return parser->status_code < HTTP_STATUS_CONTINUE ? "the status code is below 100"
								  : nullptr;

	size_t host_count = message_count_headers(message, "Host");
	if (host_count > 1 ||
	    (!host_count && parser->http_minor == 1 && parser->method != HTTP_CONNECT))
		return "there must be one Host header";
	return message->target && is_visible_ascii(message->target) && !strchr(message->target, '#')
		       ? nullptr
		       : "the target is malformed";
}

static enum head_state parse_head(struct message *message)
{
	/* HPE_USER comes from on_name(), past HEADER_LIMIT. */
	if (!parse_bytes(message, message->bytes, message->head_size))
		return llhttp_get_errno(&message->parser) == HPE_USER ? HEAD_TOO_LARGE
								      : HEAD_MALFORMED;
	terminate_string(message, message->target, message->target_size);
	for (size_t i = 0; i < message->header_count; i++) {
		const struct header *header = &message->headers[i];
		terminate_string(message, header->name, header->name_size);
		terminate_string(message, header->value, header->value_size);
	}
	message->error = message->has_head ? check_head(message) : "the head is empty";
	return message->error ? HEAD_MALFORMED : HEAD_COMPLETE;
}

enum head_state message_add_head(struct message *message, const void *bytes, size_t size,
				 uint64_t limit)
{
	size_t previous_size = message->size;
	message->size += size;
	message->framing_limit = MAX(limit, REPLY_HEAD_LIMIT);
	message->bytes = check_allocation(realloc(message->bytes, message->size + 1));
	memcpy(message->bytes + previous_size, bytes, size);
	message->error = find_end_of_head(message, previous_size);
	if (message->error)
		return HEAD_MALFORMED;
	if ((message->head_size ? message->head_size : message->size) > limit)
		return HEAD_TOO_LARGE;
	return message->head_size ? parse_head(message) : HEAD_PARTIAL;
}

bool message_add_body(struct message *message, const void *bytes, size_t size,
		      struct evbuffer *body)
{
	if (message->is_complete)
		return true;
	size_t previous_size = evbuffer_get_length(body);
	message->body = body;
	if (!parse_bytes(message, bytes, size))
		return false;
	if (message->is_complete)
		return true;
	/* llhttp sets no limit on chunk extensions or trailers. */
	bool has_new_content = evbuffer_get_length(body) > previous_size;
	message->framing_size = has_new_content ? 0 : message->framing_size + size;
	if (message->framing_size > message->framing_limit)
		message->error = "a chunk header or the trailers exceed the head size limit";
	return size && !message->error;
}

const char *message_find_header(const struct message *message, const char *name)
{
	for (size_t i = 0; i < message->header_count; i++)
		if (strcasecmp(message->headers[i].name, name) == 0)
			return message->headers[i].value;
	return nullptr;
}

size_t message_count_headers(const struct message *message, const char *name)
{
	size_t count = 0;
	for (size_t i = 0; i < message->header_count; i++)
		count += strcasecmp(message->headers[i].name, name) == 0;
	return count;
}

/* Some servers read "_" in a name as "-". */
static int normalize_character(char character)
{
	return character == '_' ? '-' : tolower((unsigned char)character);
}

static bool matches_any(const char *name, const char *const *patterns)
{
	for (; *patterns; patterns++) {
		size_t index = 0;
		while (name[index] &&
		       normalize_character(name[index]) == normalize_character((*patterns)[index]))
			index++;
		if ((*patterns)[index] == '*' || (!name[index] && !(*patterns)[index]))
			return true;
	}
	return false;
}

/* Marks the headers that a Connection header names. */
static void mark_options(const struct message *message, const char *options, bool *marks)
{
	while (*(options += strspn(options, WHITESPACE ","))) {
		size_t size = strcspn(options, WHITESPACE ",");
		for (size_t i = 0; i < message->header_count; i++)
			marks[i] |= message->headers[i].name_size == size &&
				    strncasecmp(message->headers[i].name, options, size) == 0;
		options += size;
	}
}

void message_write_headers(const struct message *message, const char *const *excluded,
			   struct evbuffer *output)
{
	static const char *const hop_by_hop[] = { "Connection",	    "Keep-Alive",
						  "Proxy-*",	    "TE",
						  "Trailer",	    "Transfer-Encoding",
						  "Upgrade",	    "HTTP2-Settings",
						  "Content-Length", "Host",
						  "Expect",	    nullptr };
	bool is_option[HEADER_LIMIT] = { 0 };
	for (size_t i = 0; i < message->header_count; i++)
		if (strcasecmp(message->headers[i].name, "Connection") == 0)
			mark_options(message, message->headers[i].value, is_option);
	for (size_t i = 0; i < message->header_count; i++) {
		const struct header *header = &message->headers[i];
		if (!is_option[i] && !matches_any(header->name, hop_by_hop) &&
		    !matches_any(header->name, excluded))
			evbuffer_add_printf(output, "%s: %s\r\n", header->name, header->value);
	}
}

void write_host_header(struct evbuffer *output, const char *host, uint16_t port,
		       uint16_t default_port)
{
	evbuffer_add_printf(output, strchr(host, ':') ? "Host: [%s]" : "Host: %s", host);
	if (port != default_port)
		evbuffer_add_printf(output, ":%u", port);
	evbuffer_add_printf(output, "\r\n");
}

void write_end_of_head(struct evbuffer *output, uint64_t length, bool is_chunked)
{
	if (is_chunked)
		evbuffer_add_printf(output, "Transfer-Encoding: chunked\r\n");
	else if (length != UNKNOWN_LENGTH)
		evbuffer_add_printf(output, "Content-Length: %" PRIu64 "\r\n", length);
	evbuffer_add_printf(output, "Connection: close\r\n\r\n");
}
