/*
 * Parses one HTTP/1 request or reply with llhttp, and rejects what llhttp accepts but two parsers
 * could interpret differently. A request, and a gate's reply, is always reserialized before it is
 * forwarded. A message owns the strings that it points to.
 */
#pragma once

#include <event2/buffer.h>
#include <llhttp.h>

constexpr int HEADER_LIMIT = 128;
constexpr int REPLY_HEAD_LIMIT = 64 << 10;
constexpr int HTTP_PORT = 80;
constexpr int HTTPS_PORT = 443;

#define UNKNOWN_LENGTH UINT64_MAX

struct header {
	const char *name, *value;
	size_t name_size, value_size;
};

struct message {
	llhttp_t parser; /* has the method, the status and the version */
	char *bytes; /* the head, and any bytes received with it */
	size_t size, head_size;
	const char *error; /* why it is malformed */
	bool has_head, is_complete, is_chunked;
	bool has_partial_name; /* the parser is inside a header's or trailer's name */

	const char *target;
	size_t target_size;
	uint64_t length; /* from Content-Length, or UNKNOWN_LENGTH */
	uint64_t framing_size, framing_limit; /* body bytes since the last read that had content */
	struct evbuffer *body; /* during message_add_body() */
	size_t header_count;
	struct header headers[HEADER_LIMIT];
};

enum head_state {
	HEAD_PARTIAL,
	HEAD_COMPLETE,
	HEAD_MALFORMED,
	HEAD_TOO_LARGE
};

struct message *message_new(llhttp_type_t type);
/* Frees `*message`, which may be nullptr, and sets it to nullptr. */
void message_free(struct message **message);

/* Once the head is complete, the bytes from `head_size` to `size` are those that came after it. */
enum head_state message_add_head(struct message *message, const void *bytes, size_t size,
				 uint64_t limit);
/* Appends the content in `bytes` to `body`, and ignores bytes after the message. A `size` of 0 is
 * the end of the stream. Returns false if the body is malformed or truncated. */
bool message_add_body(struct message *message, const void *bytes, size_t size,
		      struct evbuffer *body);

/* Returns the value of the first header called `name`, or nullptr. */
const char *message_find_header(const struct message *message, const char *name);
size_t message_count_headers(const struct message *message, const char *name);
/* Writes all headers except hop-by-hop headers, framing headers, and those that match `excluded`, a
 * nullptr-terminated list in which a name may end in "*". */
void message_write_headers(const struct message *message, const char *const *excluded,
			   struct evbuffer *output);
/* "Host: ..." for a host that may be an IPv6 address. */
void write_host_header(struct evbuffer *output, const char *host, uint16_t port,
		       uint16_t default_port);
/* The headers that frame the body and close the connection, and the empty line. */
void write_end_of_head(struct evbuffer *output, uint64_t length, bool is_chunked);
