/* One connection to avp-sandbox. The server goes as far as it can after each piece. */
#include <event2/listener.h>
#include <llhttp.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "runtime/servers/sandbox/http/listener.h"
#include "runtime/servers/sandbox/http/routes.h"
#include "tests/deploy/faulty/fault.h"
#include "tests/fuzz/mock_sandbox.h"
#include "tests/fuzz/socket_peer.h"

#define TOKEN "box-token"
#define HEAD " HTTP/1.1\r\nHost: box\r\nAuthorization: Bearer " TOKEN "\r\n"
#define TURN "/v1/turns/0123456789abcdef0123456789abcdef"
#define BEGIN "PUT " TURN HEAD SIZED "{\"owner\": \"me\"}" BREAK
#define CALL "{\"owner\": \"me\",\n\"tool\": \"%s\",\n\"input\": %s}"

WRAP(evconnlistener_new_bind);
WRAP(evconnlistener_set_cb);

/* clang-format off */
static const char *const conversations[] = {
	"GET /healthz HTTP/1.0\r\n\r\n",
	"GET /v1/tools" HEAD "\r\nGET http://box/v1/status?a" HEAD "Connection: close\r\n\r\n",
	"PUT " TURN HEAD "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n" BREAK
		"d\r\n{\"owner\":\"a\"}\r\n0\r\n\r\n" BREAK BEGIN,
	"DELETE " TURN HEAD "\r\n" BREAK BEGIN,
	"POST /v1/calls" HEAD SIZED "{\"owner\": \"me\", \"tool\": \"bash\",\n"
		"\"probe\": {\"landlock_alone\": true, \"spent_time\": 1, \"spent_turn_disk\": 9},\n"
		"\"input\": {\"arguments\": [\"bind\"]}}",
};
/* clang-format on */

static struct sandbox_options options;
static struct sandbox_settings settings;
static struct http_frontend front = { .log_fd = -1, .is_in_container = true };
static evconnlistener_cb hand_over;
static void *server;

/* This listener never gets a connection. */
struct evconnlistener *wrap_evconnlistener_new_bind(struct event_base *loop,
						    evconnlistener_cb callback, void *context,
						    unsigned flags, int backlog,
						    const struct sockaddr *address, int size)
{
	(void)backlog, (void)address, (void)size;
	return evconnlistener_new(loop, callback, context, flags, 0, eventfd(0, 0));
}

void wrap_evconnlistener_set_cb(struct evconnlistener *listener, evconnlistener_cb callback,
				void *context)
{
	(void)listener;
	hand_over = callback;
	server = context;
}

static void set_up(struct seeds *seeds)
{
	struct avp_error error;
	signal(SIGPIPE, SIG_IGN);
	options = mock_sandbox_get_options();
	front.loop = options.loop;
	assert_int_equal(sandbox_read_settings(options.bundle, &settings, &error), 0);
	assert_int_equal(credential_read(write_file(".", "token", TOKEN), &front.token, &error), 0);

	for (size_t i = 0; i < ARRAY_LEN(conversations); i++)
		add_text_seed(seeds, conversations[i]);
	for (const struct sample_call *call = sample_calls; call->tool; call++) {
		add_text_seed(seeds,
			      FORMAT("POST /v1/calls" HEAD SIZED CALL, call->tool, call->input));
		add_text_seed(seeds, FORMAT(BEGIN "POST " TURN "/calls" HEAD SIZED CALL BREAK
						  "DELETE " TURN HEAD "\r\n",
					    call->tool, call->input));
	}
	struct seeds literals =
		extract_string_literals("tests/live/sandbox_{server,calls,turns}_test.c");
	FOR_EACH(text, &literals)
		if (text->bytes[0] == '{')
			add_text_seed(seeds, FORMAT("POST /v1/calls" HEAD SIZED "%s", text->bytes));
}

/* No request is the server's own fault. */
static int check_status(llhttp_t *parser)
{
	assert_int_not_equal(parser->status_code, HTTP_INTERNAL);
	return 0;
}

static void check_replies(const struct buffer *replies)
{
	static const llhttp_settings_t parser_settings = { .on_headers_complete = check_status };
	llhttp_t parser;
	llhttp_init(&parser, HTTP_RESPONSE, &parser_settings);
	llhttp_execute(&parser, buffer_get_string(replies), replies->size);
}

static void try_input(const struct buffer *input)
{
	struct listener listener;
	struct avp_error error;
	front.core = mock_sandbox_open(&options);
	assert_int_equal(
		http_listener_open(&listener, front.loop, "127.0.0.1:0", &settings, &error), 0);
	evhttp_set_gencb(listener.http, serve_request, &front);

	struct socket_peer client;
	struct sockaddr_in from = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	hand_over(listener.socket, peer_connect(&client, input->arena), (struct sockaddr *)&from,
		  sizeof(from), server);
	struct buffer rest = *input, piece, said = { .arena = input->arena };
	while (read_next_message(&rest, &piece)) {
		buffer_add(&said, piece.bytes, piece.size);
		peer_send(&client, piece.bytes, piece.size);
		/* After a last break, the client leaves without waiting. */
		while ((rest.size || rest.bytes[-1] != *BREAK) && peer_receive(&client, front.loop))
			continue;
	}
	peer_close(&client);
	peer_receive(&client, front.loop);
	assert_int_equal(listener.connections, 0);
	sandbox_close(front.core);
	http_listener_close(&listener);

	check_replies(&client.received);
	assert_true(!mock_sandbox_count_calls() || buffer_contains(&said, TOKEN));
}

const struct fuzz_target fuzz_target = { set_up, .try_input = try_input };
