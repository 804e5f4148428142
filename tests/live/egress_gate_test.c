/* The model gate, with the test itself as both the client and a plain upstream. */
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "tests/support/egress.h"

#define MODEL "93.184.216.40"
#define POST "POST /v1/chat/completions HTTP/1.1\r\nHost: door\r\n" BEARER
#define LIST_MODELS "GET /v1/models HTTP/1.1\r\nHost: door\r\n" BEARER "\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CLOSE "Connection: close\r\n\r\n"
#define MASKED_KEY "********************************"

constexpr int OTHER_PORT = 8081;
constexpr int MIB = 1 << 20;

static const struct egress_config config = {
	"egress door { limit body_size 256MiB\n"
	"forward model to \"http://model.test/base/\" with key\n"
	"forward other to \"http://" MODEL "\" with key on 8081 { header \"X-Api-Key\"\n"
	"route PUT \"/v2/things\" } }\n"
	"allow a -> door.model, door.other; allow b -> door.other",
	.hosts = MODEL " model.test\n",
};

static int model;

static void set_up_gate(void)
{
	use_egress(config);
	if (!model)
		model = tcp_listen(MODEL, 80);
}

struct call {
	int client, upstream;
	const char *head; /* as the upstream received it */
};

static struct call call_gate(const char *request)
{
	set_up_gate();
	struct call call = { .client = send_as_container("a", GATE_PORT, request) };
	call.upstream = tcp_accept(model);
	call.head = receive_until(call.upstream, "\r\n\r\n");
	assert_logged("decision=allowed rule=route source=test.avpol:6 door=model client=a");
	return call;
}

/* Returns what the client receives. */
static const char *send_upstream_reply(struct call call, const char *reply)
{
	send_text(call.upstream, reply);
	close(call.upstream);
	return receive_all(call.client);
}

/* Returns the decoded content of a complete chunked body. */
static const char *join_chunks(const char *chunks)
{
	struct buffer content = { .arena = get_test_arena() };
	char *end;
	for (size_t size; (size = strtoul(chunks, &end, 16)); chunks = end + size + 4)
		buffer_add(&content, end + 2, size);
	assert_string_equal(chunks, "0\r\n\r\n");
	return buffer_get_string(&content);
}

static void the_key_replaces_the_token(void **)
{
	struct call call = call_gate(
		"POST /v1/chat/completions?version=2 HTTP/1.1\r\nHost: elsewhere\r\n" BEARER
		"Content-Type: application/json\r\nAccept-Encoding: gzip\r\nRange: bytes=3-9\r\n"
		"X_HTTP_Method_Override: DELETE\r\nX-Original-URL: /admin\r\nUpgrade: h2c\r\n"
		"Connection: Upgrade, Authorization\r\nContent-Length: 02\r\n\r\n{}" LIST_MODELS);
	assert_string_equal(
		call.head,
		"POST /base/v1/chat/completions?version=2 HTTP/1.1\r\nHost: model.test\r\n"
		"Authorization: Bearer " GATE_KEY "\r\nContent-Type: application/json\r\n"
		"Accept-Encoding: identity\r\nContent-Length: 2\r\n" CLOSE);
	send_text(call.upstream, "HTTP/1.1 429 Slow\r\nRetry-After: 3\r\nAvpol-Rule: token\r\n"
				 "Content-Length: 2\r\n\r\nno");
	assert_string_equal(receive_all(call.client),
			    "HTTP/1.1 429 Too Many Requests\r\nRetry-After: 3\r\n"
			    "Content-Length: 2\r\n" CLOSE "no");
	assert_string_equal(receive_all(call.upstream), "{}");
}

static void a_gate_has_its_own_header_routes_token_and_clients(void **state)
{
	static const char start[] = "PUT /v2/things HTTP/1.0\r\n";
	(void)state;
	set_up_gate();
	const char *const shown[] = {
		"x-api-key: other-" GATE_TOKEN,
		"X-Api-Key: mine\r\nAuthorization: bearer other-" GATE_TOKEN
	};
	for (size_t i = 0; i < ARRAY_LEN(shown); i++) {
		int client = send_as_container("b", OTHER_PORT,
					       FORMAT("%s%s\r\n\r\n", start, shown[i])),
		    upstream = tcp_accept(model);
		assert_string_equal(receive_until(upstream, "\r\n\r\n"),
				    "PUT /v2/things HTTP/1.1\r\nHost: " MODEL
				    "\r\nX-Api-Key: " GATE_KEY
				    "\r\nAccept-Encoding: identity\r\n" CLOSE);
		assert_string_equal(
			send_upstream_reply((struct call){ client, .upstream = upstream },
					    OK CHUNKED "\r\n2\r\nok\r\n0\r\n\r\n"),
			OK "X-Should-Retry: false\r\n" CLOSE "ok");
		assert_logged(
			"rule=route source=test.avpol:8 door=other method=PUT path=/v2/things");
	}
	expect_refusal(send_as_container("b", OTHER_PORT, FORMAT("%s" BEARER "\r\n", start)), 401,
		       "token");
	expect_refusal(send_as_container("b", OTHER_PORT,
					 FORMAT("GET /v1/models HTTP/1.0\r\n%s\r\n\r\n", shown[0])),
		       403, "undeclared_route");
	expect_refusal(send_as_container("b", GATE_PORT, LIST_MODELS), 403, "unknown_client");
}

#define WITH_TOKEN(line) line " HTTP/1.0\r\n" BEARER "\r\n"
#define SHOWING(value) "GET /v1/models HTTP/1.0\r\nAuthorization: " value "\r\n\r\n"
#define UNDECLARED 403, "undeclared_route"
#define MALFORMED 400, "malformed"

static const struct refused {
	const char *name, *request;
	int status;
	const char *rule;
} refused[] = {
	{ "no token", "GET /v1/models HTTP/1.0\r\n\r\n", 401, "token" },
	{ "an empty token", SHOWING("Bearer "), 401, "token" },
	{ "a prefix of the token", SHOWING("Bearer 7c1f"), 401, "token" },
	{ "more than the token", SHOWING("Bearer " GATE_TOKEN "0"), 401, "token" },
	{ "the key as a token", SHOWING("Bearer " GATE_KEY), 401, "token" },
	{ "two tokens", POST BEARER "\r\n", MALFORMED },
	{ "another path", WITH_TOKEN("GET /v1/files"), UNDECLARED },
	{ "another method", WITH_TOKEN("DELETE /v1/models"), UNDECLARED },
	{ "beneath a route", WITH_TOKEN("GET /v1/models/x"), UNDECLARED },
	{ "a prefix of a route", WITH_TOKEN("GET /v1/model"), UNDECLARED },
	{ "dots", WITH_TOKEN("GET /v1/models/../files"), UNDECLARED },
	{ "an escape", WITH_TOKEN("GET /v1/%6dodels"), UNDECLARED },
	{ "the key as a path", WITH_TOKEN("GET /" GATE_KEY), UNDECLARED },
	{ "a whole URL", WITH_TOKEN("GET http://model.test/v1/models"), UNDECLARED },
	{ "a tunnel", WITH_TOKEN("CONNECT model.test:80"), UNDECLARED },
	{ "a length and chunks", POST "Content-Length: 5\r\n" CHUNKED "\r\n0\r\n\r\n", MALFORMED },
	{ "chunks twice", POST CHUNKED CHUNKED "\r\n0\r\n\r\n", MALFORMED },
	{ "another coding", POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", MALFORMED },
	{ "chunks in HTTP/1.0", "POST /v1/chat/completions HTTP/1.0\r\n" BEARER CHUNKED "\r\n",
	  MALFORMED },
	{ "RTSP", "GET /v1/models RTSP/1.0\r\n" BEARER "\r\n", MALFORMED },
	{ "a signed length", POST "Content-Length: +1\r\n\r\nx", MALFORMED },
	{ "a list of lengths", POST "Content-Length: 1, 1\r\n\r\nx", MALFORMED },
	{ "a length past 64 bits", POST "Content-Length: 18446744073709551617\r\n\r\nx",
	  MALFORMED },
	{ "a length past the limit", POST "Content-Length: 268435457\r\n\r\n", 413, "body_size" },
};

static void check_rejected_request(void **state)
{
	const struct refused *row = *state;
	set_up_gate();
	expect_refusal(send_as_container("a", GATE_PORT, row->request), row->status, row->rule);
	assert_false(is_readable_within(model, 0));
}

static const struct reply {
	const char *name, *sent;
	const char *received; /* nullptr: the gate's own 502 */
	const char *rule; /* of a second line in the log, or nullptr */
} replies[] = {
	{ "no content", "HTTP/1.1 204 No Content\r\n\r\n",
	  .received = "HTTP/1.1 204 No Content\r\n" CLOSE },
	{ "not modified", "HTTP/1.1 304 Same\r\nContent-Length: 9\r\n\r\n",
	  .received = "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n" CLOSE },
	{ "an unassigned status", "HTTP/1.1 799 X\r\nContent-Length: 0\r\n\r\n",
	  .received = "HTTP/1.1 799 <unknown>\r\nContent-Length: 0\r\n" CLOSE },
	{ "no status code", "HTTP/1.1 \r\n\r\n" OK "Content-Length: 0\r\n\r\n", nullptr,
	  "bad_reply" },
	{ "hints first",
	  "HTTP/1.1 103 Hints\r\nLink: x\r\n\r\nHTTP/1.1 100 Go\r\n\r\n" OK
	  "Content-Length: 1\r\n\r\nx",
	  .received = OK "Content-Length: 1\r\n" CLOSE "x" },
	{ "ended by a close", "HTTP/1.0 200 OK\r\n\r\nall\n",
	  .received = OK CHUNKED CLOSE "4\r\nall\n\r\n0\r\n\r\n" },
	{ "more than its length", OK "Content-Length: 1\r\n\r\nx" GATE_KEY,
	  .received = OK "Content-Length: 1\r\n" CLOSE "x" },
	{ "the key in the head",
	  "HTTP/1.1 401 " GATE_KEY "\r\nSeen: Bearer " GATE_KEY "\r\nContent-Length: 0\r\n\r\n",
	  .received = "HTTP/1.1 401 Unauthorized\r\nSeen: Bearer " MASKED_KEY
		      "\r\nContent-Length: 0\r\n" CLOSE },
	{ "the key twice", OK "Content-Length: 64\r\n\r\n" GATE_KEY GATE_KEY,
	  .received = OK "Content-Length: 64\r\n" CLOSE MASKED_KEY MASKED_KEY },
	{ "the key in JSON", OK "Content-Length: 33\r\n\r\nsk-real\\/Key+0123456789abcdefghij",
	  .received = OK "Content-Length: 33\r\n" CLOSE MASKED_KEY "*" },
	{ "the key in a URL", OK "Content-Length: 36\r\n\r\nsk-real%2FKey%2B0123456789abcdefghij",
	  .received = OK "Content-Length: 36\r\n" CLOSE MASKED_KEY "****" },
	{ "the key in a trailer",
	  OK CHUNKED "\r\n1;" GATE_TOKEN "\r\nx\r\n0\r\nSeen: " GATE_KEY "\r\n\r\n",
	  .received = OK CHUNKED CLOSE "1\r\nx\r\n0\r\n\r\n" },
	{ "truncated in the key",
	  OK "Content-Length: 99\r\n\r\nseen\nsk-real/Key+0123456789abcdefghi",
	  OK "Content-Length: 99\r\n" CLOSE "seen\n", "bad_reply" },
	{ "truncated in chunks", OK CHUNKED "\r\n2\r\nx\n\r\n", OK CHUNKED CLOSE "2\r\nx\n\r\n",
	  "bad_reply" },
	{ "a redirect", "HTTP/1.1 307 Moved\r\nLocation: http://model.test/" GATE_KEY "\r\n\r\n",
	  nullptr, "redirect" },
	{ "compressed", OK "Content-Encoding: gzip\r\n\r\n\x1f\x8b", nullptr, "encoded_reply" },
	{ "compressed according to a second header",
	  OK "Content-Encoding: identity\r\ncontent-encoding: br\r\n\r\nx", nullptr,
	  "encoded_reply" },
	{ "compressed for the hop", OK "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", nullptr,
	  "bad_reply" },
	{ "wide letters", OK "Content-Type: text/plain; charset=UTF-16\r\n\r\nx", nullptr,
	  "encoded_reply" },
	{ "another protocol", "HTTP/1.1 101 Switching\r\nUpgrade: x\r\n\r\n" GATE_KEY, nullptr,
	  "bad_reply" },
	{ "two lengths", OK "Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx", nullptr,
	  "bad_reply" },
	{ "no HTTP", GATE_KEY "\r\n\r\n", nullptr, "bad_reply" },
	{ "nothing", "", nullptr, "bad_reply" },
};

static void check_upstream_reply(void **state)
{
	const struct reply *row = *state;
	const char *received = send_upstream_reply(call_gate(LIST_MODELS), row->sent);
	if (row->received)
		assert_string_equal(received, row->received);
	else
		assert_contains(received, FORMAT("HTTP/1.1 502 Bad Gateway\r\nAvpol-Rule: %s\r\n",
						 row->rule));
	if (row->rule)
		assert_logged(FORMAT("rule=%s", row->rule));
	assert_null(strstr(received, "sk-real"));
	assert_false(is_readable_within(model, 0));
}

static void the_key_is_masked_wherever_it_is_split(void **state)
{
	static const char key[] = GATE_KEY;
	(void)state;
	for (int at = 1; key[at]; at++) {
		struct call call = call_gate(LIST_MODELS);
		send_text(call.upstream, FORMAT(OK CHUNKED "\r\n%x\r\n<%.*s\r\n", at + 1, at, key));
		/* The head shows that the gate has had the first part. */
		receive_until(call.client, "\r\n\r\n");
		const char *rest =
			FORMAT("%zx\r\n%s>\r\n0\r\n\r\n", strlen(key + at) + 1, key + at);
		assert_string_equal(join_chunks(send_upstream_reply(call, rest)),
				    "<" MASKED_KEY ">");
	}
}

static void reply_timing_does_not_leak_the_key(void **state)
{
	const char *const guesses[] = { "sk-r", "sk-x" };
	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(guesses); i++) {
		struct call call = call_gate(LIST_MODELS);
		send_text(call.upstream, FORMAT(OK "\r\n\n%s", guesses[i]));
		receive_until(call.client, "\r\n\r\n");
		assert_string_equal(send_upstream_reply(call, ""),
				    FORMAT("1\r\n\n\r\n4\r\n%s\r\n0\r\n\r\n", guesses[i]));
	}
}

static void events_arrive_as_they_are_sent(void **)
{
	struct call call = call_gate(LIST_MODELS);
	send_text(call.upstream, OK "Content-Type: text/event-stream\r\n" CHUNKED "\r\n");
	receive_until(call.client, "\r\n\r\n");
	for (int i = 0; i < 3; i++) {
		const char *chunk = FORMAT("9\r\ndata: %d\n\n\r\n", i);
		send_text(call.upstream, chunk);
		assert_string_equal(receive_until(call.client, "\n\n\r\n"), chunk);
	}
	close(call.client);
	assert_int_equal(wait_for_close(call.upstream), 0);
}

static void a_chunked_body_is_reframed(void **)
{
	struct call call = call_gate(POST "Expect: 100-continue\r\n" CHUNKED "\r\n");
	assert_contains(call.head, "identity\r\n" CHUNKED CLOSE);
	assert_string_equal(receive_until(call.client, "\r\n\r\n"),
			    "HTTP/1.1 100 Continue\r\n\r\n");
	send_text(call.client, "003;note=x\r\none\r\n4\r\n two\r\n0\r\nX-Original-URL: /x\r\n\r\n");
	assert_string_equal(join_chunks(receive_until(call.upstream, "0\r\n\r\n")), "one two");
	assert_contains(send_upstream_reply(call, OK "Content-Length: 0\r\n\r\n"), OK);

	call = call_gate(POST CHUNKED "\r\n");
	send_text(call.client, "zz\r\n");
	expect_refusal(call.client, 400, "malformed");
	assert_string_equal(receive_all(call.upstream), "");
}

static void test_malformed_chunk_framing_is_refused(void **)
{
	const char *const bodies[] = {
		"1\r\nxAB0\r\n\r\n",
		"1\rAx\r\n0\r\n\r\n",
		FORMAT("1;%0200000d", 0),
		FORMAT("0\r\nTrailer: %0200000d", 0),
	};
	for (size_t i = 0; i < ARRAY_LEN(bodies); i++) {
		struct call call = call_gate(POST CHUNKED "\r\n");
		send_text(call.client, bodies[i]);
		expect_refusal(call.client, 400, "malformed");
		assert_null(strstr(receive_all(call.upstream), "0\r\n\r\n"));
	}
}

static void backpressure_applies_in_both_directions(void **state)
{
	const size_t whole = (size_t)256 * MIB;
	(void)state;
	struct call call = call_gate(FORMAT(POST "Content-Length: %zu\r\n\r\n", whole));
	size_t before = get_resident_kib(get_egress_pid());
	send_text(call.upstream, FORMAT(OK "Content-Length: %zu\r\n\r\n", whole));
	size_t up = send_until_stalled(call.client, whole),
	       down = send_until_stalled(call.upstream, whole);
	assert_in_range(up + down, MIB, whole / 2);
	/* ASan quarantines freed memory. */
	if (!IS_SANITIZED)
		assert_in_range(get_resident_kib(get_egress_pid()), 0, before + 2048);
	receive_pattern(call.upstream, up);
	receive_until(call.client, "\r\n\r\n");
	/* The gate buffers the last few bytes until more arrive. */
	receive_pattern(call.client, down - 64);
	close(call.client);
	wait_for_close(call.upstream);
}

static void a_truncated_unframed_reply_is_reset(void **)
{
	struct call call = call_gate(WITH_TOKEN("GET /v1/models"));
	send_text(call.upstream, OK CHUNKED "\r\n2\r\nx\n\r\n");
	receive_until(call.client, "x\n");
	close(call.upstream);
	assert_int_equal(wait_for_close(call.client), ECONNRESET);
}

/* Sends `reply` and a reset while the gate is blocked in the request body, and returns the client's
 * socket. The gate is stopped meanwhile, so it finds both at once. */
static int send_early_reply(const char *reply)
{
	const size_t body_size = (size_t)256 * MIB;
	struct call call = call_gate(FORMAT(POST "Content-Length: %zu\r\n\r\n", body_size));
	send_until_stalled(call.client, body_size);
	kill(get_egress_pid(), SIGSTOP);
	waitpid(get_egress_pid(), nullptr, WUNTRACED);
	send_text(call.upstream, reply);
	tcp_reset(call.upstream);
	kill(get_egress_pid(), SIGCONT);
	return call.client;
}

#define TOO_MANY "HTTP/1.1 429 Too Many Requests\r\n"

static void test_early_reply_survives_write_error(void **)
{
	/* The head is longer than one read. */
	const char *head = FORMAT(TOO_MANY "Padding: %09000d\r\nContent-Length: 2\r\n", 0);
	assert_string_equal(receive_all(send_early_reply(FORMAT("%s\r\nno", head))),
			    FORMAT("%s" CLOSE "no", head));
}

static void test_write_error_without_reply_gives_502(void **)
{
	expect_refusal(send_early_reply(""), 502, "bad_reply");
}

static void test_reset_does_not_complete_unframed_reply(void **)
{
	const char *reply = receive_all(send_early_reply(FORMAT(TOO_MANY "\r\n%09000d\n", 0)));
	assert_contains(reply, TOO_MANY CHUNKED);
	assert_null(strstr(reply, "\r\n0\r\n\r\n"));
	assert_logged("rule=bad_reply");
}

static void no_secret_is_logged(void **)
{
	set_up_gate();
	assert_contains(read_egress_log(), "\"path\":\"/" MASKED_KEY "\"");
	assert_null(strstr(read_egress_log(), "sk-real"));
	assert_null(strstr(read_egress_log(), GATE_TOKEN));
}

int main(void)
{
	ROW_TESTS(refused_tests, refused, check_rejected_request);
	ROW_TESTS(reply_tests, replies, check_upstream_reply);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_key_replaces_the_token),
		cmocka_unit_test(a_gate_has_its_own_header_routes_token_and_clients),
		cmocka_unit_test(the_key_is_masked_wherever_it_is_split),
		cmocka_unit_test(reply_timing_does_not_leak_the_key),
		cmocka_unit_test(events_arrive_as_they_are_sent),
		cmocka_unit_test(a_chunked_body_is_reframed),
		cmocka_unit_test(test_malformed_chunk_framing_is_refused),
		cmocka_unit_test(backpressure_applies_in_both_directions),
		cmocka_unit_test(a_truncated_unframed_reply_is_reset),
		cmocka_unit_test(test_early_reply_survives_write_error),
		cmocka_unit_test(test_write_error_without_reply_gives_502),
		cmocka_unit_test(test_reset_does_not_complete_unframed_reply),
		cmocka_unit_test(no_secret_is_logged),
		cmocka_unit_test(egress_stops_cleanly),
	};
	return cmocka_run_group_tests(refused_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(reply_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
