/* Every listener of avp-egress, with this program as both client and site. The larger server has
 * ten times the hosts and routes, and its bodies are ten times as long. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "tests/bench/bench.h"
#include "tests/bench/growth.h"
#include "tests/support/egress.h"
#include "tests/support/web_server.h"

#define SITE "93.184.216.34"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHAT "POST /v1/chat HTTP/1.1\r\nHost: door\r\n" BEARER

enum {
	KIB = 1024,
	TLS_GATE_PORT = 8081,
	SERVICE_PORT = 80
};

struct request {
	const char *name;
	uint16_t port;
	const char *text;
	const char *reply; /* of the site, once it has read "$"; nullptr if the site is not asked */
	const char *expected;
	struct cost cost;
};

static int site;

/* Reads until a block ends in "$", or to the end. Returns the start of what came. */
static void read_through(int socket, bool stops_at_mark, char start[KIB])
{
	char block[64 * KIB];
	size_t kept = 0;
	for (ssize_t size; (size = read(socket, block, sizeof(block))) > 0;) {
		for (ssize_t i = 0; i < size && kept < KIB - 1; i++)
			start[kept++] = block[i];
		if (stops_at_mark && memchr(block, '$', (size_t)size))
			break;
	}
	start[kept] = '\0';
}

static void *send_reply(void *context)
{
	const struct request *request = context;
	char start[KIB];
	int upstream = tcp_accept(site);
	read_through(upstream, true, start);
	send_text(upstream, request->reply);
	close(upstream);
	return nullptr;
}

static void send_request(void *context)
{
	const struct request *request = context;
	char start[KIB];
	pthread_t answerer;
	if (request->reply)
		assert_int_equal(pthread_create(&answerer, nullptr, send_reply, context), 0);
	int client = send_as_container("a", request->port, request->text);
	read_through(client, false, start);
	close(client);
	if (request->reply)
		pthread_join(answerer, nullptr);
	assert_contains(start, request->expected);
}

static double get_server_cpu_seconds(void)
{
	return bench_get_cpu_seconds(get_egress_pid());
}

static const char *repeat_string(const char *piece, size_t bytes)
{
	struct buffer text = { .arena = get_test_arena() };
	while (text.size < bytes)
		buffer_add(&text, piece, strlen(piece));
	return text.bytes;
}

static void start_scaled_server(size_t scale, const char *authority)
{
	struct buffer text = { .arena = get_test_arena() };
	buffer_format(&text, "egress door { allow public on 80\n");
	for (size_t i = 0; i < 100 * scale; i++)
		buffer_format(&text, "hosts \"api%1$zu.test\", \"*.cdn%1$zu.test\"\n", i);
	buffer_format(&text, "hosts \"site.test\"\n"
			     "forward other to \"https://site.test\" with key on 8081\n"
			     "forward model to \"http://site.test\" with key {\n");
	for (size_t i = 0; i < 10 * scale; i++)
		buffer_format(&text, "route GET \"/v1/things/%zu\"\n", i);
	buffer_format(&text, "route POST \"/v1/chat\" } }\nallow a -> door");
	start_egress((struct egress_config){ text.bytes, .hosts = SITE " site.test\n",
					     .authorities = authority });
}

static size_t measure_request(size_t scale, const char *authority, struct request **ret_requests)
{
	const char *page = repeat_string("<p>Some words.</p>\n", 100 * scale * KIB);
	const char *whole = FORMAT(OK "Content-Length: %zu\r\n\r\n%s", strlen(page), page);
	const char *events = repeat_string("20\r\ndata: {\"delta\":\"a few words\"}\n\n\n\r\n",
					   100 * scale * KIB);
	const char *short_chat = CHAT "Content-Length: 1\r\n\r\n$";
	struct request requests[] = {
		{ "CONNECT by name, one byte", PROXY_PORT, "CONNECT site.test:80 HTTP/1.1\r\n\r\n$",
		  "!", .expected = "\n!" },
		{ "CONNECT, 100 KiB down", PROXY_PORT, "CONNECT site.test:80 HTTP/1.1\r\n\r\n$",
		  page, .expected = "words" },
		{ "CONNECT, refused", PROXY_PORT, "CONNECT other.test:80 HTTP/1.1\r\n\r\n",
		  .expected = "unlisted_host" },
		{ "GET, 100 KiB down", PROXY_PORT, "GET http://site.test/$ HTTP/1.0\r\n\r\n", whole,
		  .expected = "words" },
		{ "gate, 100 KiB up", GATE_PORT,
		  FORMAT(CHAT "Content-Length: %zu\r\n\r\n%s$", strlen(page) + 1, page),
		  OK "Content-Length: 0\r\n\r\n", .expected = OK },
		{ "gate, 100 KiB down", GATE_PORT, short_chat, whole, .expected = "words" },
		{ "gate, 100 KiB of events", GATE_PORT, short_chat,
		  FORMAT(OK "Transfer-Encoding: chunked\r\n\r\n%s0\r\n\r\n", events),
		  .expected = "words" },
		{ "gate, over TLS", TLS_GATE_PORT,
		  "GET /v1/models HTTP/1.1\r\nHost: door\r\nAuthorization: Bearer other-" GATE_TOKEN
		  "\r\n\r\n",
		  .expected = OK },
		{ "gate, refused", GATE_PORT, "GET /v1/things/1 HTTP/1.1\r\nHost: door\r\n\r\n",
		  .expected = " 401 " },
		{ "relay, 100 KiB down", SERVICE_PORT, "$", page, .expected = "words" },
	};
	start_scaled_server(scale, authority);
	for (struct request *each = requests; each < requests + ARRAY_LEN(requests); each++) {
		if (each->port == SERVICE_PORT)
			start_egress((struct egress_config){
				"service door at \"site.test:80\"; allow a -> door",
				.hosts = SITE " site.test\n" });
		each->cost = measure_cost(send_request, each, get_server_cpu_seconds);
	}
	*ret_requests = arena_copy(get_test_arena(), requests, sizeof(requests));
	return ARRAY_LEN(requests);
}

int main(void)
{
	print_growth_header("Requests of avp-egress");
	if (!enter_private_network())
		return printf("  SKIP: a network namespace cannot be made\n") < 0;
	const char *authority = create_certificate_authority();
	start_web_server(SITE, 443, create_certificate(authority, "DNS:site.test", 1));
	site = tcp_listen(SITE, 80);
	struct request *small, *large;
	size_t count = measure_request(SMALL, authority, &small);
	measure_request(LARGE, authority, &large);
	for (size_t i = 0; i < count; i++)
		print_growth_row(small[i].name, small[i].cost, large[i].cost);
	egress_stops_cleanly(nullptr);
	return 0;
}
