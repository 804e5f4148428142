/* The HTTP parser of avp-egress gives the same result wherever a read ends. */
#include <string.h>

#include "runtime/servers/egress/message.h"
#include "tests/support/test.h"

#define CHUNKED_REPLY "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\nok\r\n0\r\n"

static const struct reply_row {
	const char *name, *reply, *expected;
} reply_rows[] = {
	{ "trailers", CHUNKED_REPLY "X-T: 1\r\nEmpty:\r\nUpgrade-Note: 2\r\n\r\n", "ok" },
	{ "empty trailer name", CHUNKED_REPLY ": 1\r\n\r\n", "a header name is empty" },
	{ "empty second trailer name", CHUNKED_REPLY "X-T: 1\r\n: 1\r\n\r\n",
	  "a header name is empty" },
	{ "empty header name", "HTTP/1.1 200 OK\r\nA:\r\n: 1\r\n\r\n", "a header name is empty" },
};

static void add_bytes(struct message *message, const char *bytes, size_t size,
		      struct evbuffer *body)
{
	if (!message->has_head) {
		if (message_add_head(message, bytes, size, REPLY_HEAD_LIMIT) != HEAD_COMPLETE)
			return;
		bytes = message->bytes + message->head_size;
		size = message->size - message->head_size;
	}
	if (size)
		message_add_body(message, bytes, size, body);
}

/* Parses `reply` in three reads. Returns its body or the parser's error message. */
static const char *parse_reply(const char *reply, size_t first_split, size_t second_split)
{
	struct message *message = message_new(HTTP_RESPONSE);
	struct evbuffer *body = evbuffer_new();
	const size_t offsets[] = { 0, first_split, second_split, strlen(reply) };
	for (size_t i = 1; i < ARRAY_LEN(offsets) && !message->error; i++)
		add_bytes(message, reply + offsets[i - 1], offsets[i] - offsets[i - 1], body);
	evbuffer_add(body, "", 1);
	const char *result =
		FORMAT("%s", message->is_complete ? (const char *)evbuffer_pullup(body, -1)
						  : message->error ?: "incomplete");
	evbuffer_free(body);
	message_free(&message);
	return result;
}

static void test_every_split_point(void **state)
{
	const struct reply_row *row = *state;
	size_t size = strlen(row->reply);
	for (size_t first = 1; first <= size; first++)
		for (size_t second = first; second <= size; second++)
			assert_string_equal(parse_reply(row->reply, first, second), row->expected);
}

int main(void)
{
	ROW_TESTS(tests, reply_rows, test_every_split_point);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
