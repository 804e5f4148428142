/* The limits of avp-egress, and how it starts and stops. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tests/support/egress.h"

#define UPSTREAM "93.184.216.34"
#define STALLED_UPSTREAM "93.184.216.35"
#define TUNNEL "CONNECT " UPSTREAM ":443 HTTP/1.1\r\n"
#define POST "POST /v1/chat/completions HTTP/1.1\r\nHost: door\r\n" BEARER
#define EGRESS(limits) \
	"egress door { allow public on 443; forward model to \"http://" UPSTREAM \
	":443\" with key\n" limits " }; allow a, b -> door.proxy, door.model"

static const struct egress_config small_limits = {
	.statements = EGRESS("limit connections 16, head_size 1KiB, body_size 4KiB")
};
static const struct egress_config short_timeouts = {
	EGRESS("limit connect_time 600ms, idle_time 600ms"),
	.hosts = STALLED_UPSTREAM " stuck.test two.test\n" UPSTREAM " two.test\n"
};

static int upstream_listener;

static void set_up_egress(struct egress_config config)
{
	static const struct dns_record no_dns_records[] = { { 0 } };
	start_egress(config);
	if (upstream_listener)
		return;
	upstream_listener = tcp_listen(UPSTREAM, 443);
	start_name_server(no_dns_records);
	/* With its backlog full, further connection attempts hang. */
	listen(tcp_listen(STALLED_UPSTREAM, 443), 0);
	tcp_connect(nullptr, STALLED_UPSTREAM, 443);
}

static int open_tunnel(int client)
{
	assert_contains(receive_until(client, "\r\n\r\n"), "HTTP/1.1 200 ");
	assert_logged("decision=allowed");
	return tcp_accept(upstream_listener);
}

static void connections_are_limited_globally_and_per_client(void **)
{
	set_up_egress(small_limits);
	size_t idle = count_egress_descriptors();
	int first = send_as_container("a", PROXY_PORT, "");
	for (int i = 1; i < 14; i++)
		send_as_container("a", PROXY_PORT, "");
	expect_refusal(send_as_container("a", PROXY_PORT, ""), 503, "connections");
	open_tunnel(send_as_container("b", PROXY_PORT, TUNNEL "\r\n"));
	send_as_container("a", GATE_PORT, "");
	assert_contains(receive_all(send_as_container("b", GATE_PORT, "")), "HTTP/1.1 503 ");
	assert_logged("decision=refused rule=connections source=test.avpol:6 client=b");

	close(first);
	wait_for_descriptor_count(idle + 16);
	expect_refusal(send_as_container("b", GATE_PORT, "GET / HTTP/1.0\r\n\r\n"), 401, "token");
}

static const char *build_head_of_size(int size)
{
	return FORMAT(TUNNEL "X: %0*d\r\n\r\n", size - (int)strlen(TUNNEL "X: \r\n\r\n"), 0);
}

static void head_size_is_limited(void **)
{
	set_up_egress(small_limits);
	open_tunnel(send_as_container("a", PROXY_PORT, build_head_of_size(1024)));
	expect_refusal(send_as_container("a", PROXY_PORT, build_head_of_size(1025)), 431,
		       "head_size");
	expect_refusal(send_as_container("a", PROXY_PORT, FORMAT(TUNNEL "X: %01000000d", 0)), 431,
		       "head_size");
	const char *headers = "";
	for (int i = 0; i < 128; i++)
		headers = FORMAT("%sx: 1\r\n", headers);
	open_tunnel(send_as_container("a", PROXY_PORT, FORMAT(TUNNEL "%s\r\n", headers)));
	expect_refusal(send_as_container("a", PROXY_PORT, FORMAT(TUNNEL "%sx: 1\r\n\r\n", headers)),
		       431, "head_size");
}

static void body_size_is_limited(void **)
{
	set_up_egress(small_limits);
	int client = send_as_container("a", GATE_PORT,
				       FORMAT(POST "Content-Length: 4096\r\n\r\n%04096d", 1)),
	    upstream = tcp_accept(upstream_listener);
	receive_until(upstream, "0001");
	assert_logged("decision=allowed");
	close(client);
	/* A client that sends the whole request before reading still receives the error. */
	expect_refusal(
		send_as_container("a", GATE_PORT,
				  FORMAT(POST "Content-Length: 9000000\r\n\r\n%09000000d", 1)),
		413, "body_size");

	client = send_as_container(
		"a", GATE_PORT,
		FORMAT(POST "Transfer-Encoding: chunked\r\n\r\n1000\r\n%04096d\r\n", 1));
	upstream = tcp_accept(upstream_listener);
	receive_until(upstream, "0001\r\n");
	assert_logged("decision=allowed");
	send_text(client, "1\r\nx\r\n0\r\n\r\n");
	expect_refusal(client, 413, "body_size");
	assert_string_equal(receive_all(upstream), "");
}

static void a_slow_head_times_out(void **)
{
	set_up_egress(short_timeouts);
	size_t idle = count_egress_descriptors();
	int silent = send_as_container("a", PROXY_PORT, ""),
	    client = send_as_container("a", PROXY_PORT, TUNNEL "X: ");
	for (int i = 0; i < 100 && !is_readable_within(client, 100); i++)
		send_text(client, "x");
	/* The server closes the connection even though the client keeps its end open. */
	expect_refusal(dup(client), 408, "head_time");
	assert_string_equal(receive_all(silent), "");
	wait_for_descriptor_count(idle);
}

static void connecting_times_out(void **)
{
	set_up_egress(short_timeouts);
	int stalled = send_as_container("a", PROXY_PORT, "CONNECT stuck.test:443 HTTP/1.1\r\n\r\n"),
	    unanswered = send_as_container("a", PROXY_PORT,
					   "CONNECT " UNRESPONSIVE_NAME ":443 HTTP/1.1\r\n\r\n");
	open_tunnel(send_as_container("a", PROXY_PORT, "CONNECT two.test:443 HTTP/1.1\r\n\r\n"));
	expect_refusal(stalled, 504, "connect_time");
	expect_refusal(unanswered, 504, "connect_time");
}

static void with_no_name_server_a_lookup_fails_at_once(void **)
{
	set_up_egress((struct egress_config){ EGRESS(""), .hosts = UPSTREAM " site.test\n",
					      .options = ARGUMENTS("--resolv-conf", "/dev/null") });
	expect_refusal(
		send_as_container("a", PROXY_PORT, "CONNECT other.test:443 HTTP/1.1\r\n\r\n"), 502,
		"unresolved");
	open_tunnel(send_as_container("a", PROXY_PORT, "CONNECT site.test:443 HTTP/1.1\r\n\r\n"));
}

static void an_active_tunnel_does_not_time_out(void **)
{
	set_up_egress(short_timeouts);
	int client = send_as_container("a", PROXY_PORT, TUNNEL "\r\n"),
	    upstream = open_tunnel(client);
	for (int i = 0; i < 9; i++) {
		assert_false(is_readable_within(upstream, 100));
		send_text(upstream, "x");
		receive_until(client, "x");
	}
	assert_int_equal(wait_for_close(client), ECONNRESET);
	assert_int_equal(wait_for_close(upstream), ECONNRESET);
	assert_logged("decision=failed rule=idle_time source=test.avpol:6");
}

static void an_unresponsive_model_times_out(void **)
{
	set_up_egress(short_timeouts);
	int client = send_as_container("a", GATE_PORT, POST "\r\n"),
	    upstream = tcp_accept(upstream_listener);
	assert_logged("decision=allowed");
	expect_refusal(client, 504, "idle_time");
	assert_int_equal(wait_for_close(upstream), 0);
}

/* The sanitizers would report any leak from these connections. */
static void it_shuts_down_in_any_connection_state(void **state)
{
	set_up_egress(small_limits);
	unsigned query_count = count_dns_queries();
	send_as_container("a", PROXY_PORT, TUNNEL);
	send_as_container("a", PROXY_PORT, "CONNECT " STALLED_UPSTREAM ":443 HTTP/1.1\r\n\r\n");
	send_as_container("a", PROXY_PORT, "CONNECT " UNRESPONSIVE_NAME ":443 HTTP/1.1\r\n\r\n");
	int client = send_as_container("a", PROXY_PORT, TUNNEL "\r\n");
	send_until_stalled(open_tunnel(client), SIZE_MAX);
	send_as_container("a", GATE_PORT, POST "Content-Length: 9\r\n\r\npart");
	receive_until(tcp_accept(upstream_listener), "part");
	assert_int_equal(count_dns_queries(), query_count + 1);
	egress_stops_cleanly(state);
	assert_int_equal(wait_for_close(client), ECONNRESET);
}

static void it_serves_an_inherited_socket(void **state)
{
	struct sockaddr_un at = { AF_UNIX, "\0proxy" };
	(void)state;
	require_own_network();
	int tcp = tcp_listen("127.0.0.1", 4000), local = socket(AF_UNIX, SOCK_STREAM, 0);
	fcntl(tcp, F_SETFD, 0);
	assert_int_equal(bind(local, (struct sockaddr *)&at, sizeof(at)) + listen(local, 1), 0);
	/* Clients that connect before the server starts are served too. */
	int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_int_equal(connect(client, (struct sockaddr *)&at, sizeof(at)), 0);
	send_text(client, TUNNEL "\r\n");
	set_up_egress((struct egress_config){
		EGRESS(""),
		.options = ARGUMENTS("--socket", FORMAT("proxy=%d", local), "--socket",
				     FORMAT("model=%d", tcp), "--client", "b=127.0.0.1") });
	open_tunnel(client);
	client = tcp_connect(nullptr, "127.0.0.1", 4000);
	send_text(client, "GET / HTTP/1.0\r\n\r\n");
	assert_logged("rule=token door=model client=b");
	close(tcp);
	close(local);
}

static const struct failed_start {
	const char *name, *statements, *container, *options[5];
	int status;
	const char *message;
} failed_starts[] = {
	{ "an unknown option", EGRESS(""), nullptr, { "--open" }, 2, "usage: avp-egress" },
	{ "a bad address",
	  EGRESS(""),
	  nullptr,
	  { "--address", "any" },
	  2,
	  "--address takes an IP address" },
	{ "a bad descriptor",
	  EGRESS(""),
	  nullptr,
	  { "--socket", "proxy" },
	  2,
	  "--socket takes DOOR=FD" },
	{ "no hosts file",
	  EGRESS(""),
	  nullptr,
	  { "--hosts", "/absent" },
	  2,
	  "--hosts takes a file" },
	{ "an unknown listener",
	  EGRESS(""),
	  nullptr,
	  { "--socket", "back=0" },
	  1,
	  "there is no door 'back'" },
	{ "no socket",
	  EGRESS(""),
	  nullptr,
	  { "--socket", "proxy=0" },
	  1,
	  "descriptor 0 is not a listening socket" },
	{ "an unknown client",
	  EGRESS(""),
	  nullptr,
	  { "--client", "c=127.0.0.1" },
	  1,
	  "there is no client 'c'" },
	{ "two clients with one address",
	  EGRESS(""),
	  nullptr,
	  { "--client", "a=127.0.0.1", "--client", "b=127.0.0.1" },
	  1,
	  "'a' and 'b' have the same address" },
	{ "no secrets",
	  EGRESS(""),
	  nullptr,
	  { "--secrets", "/absent" },
	  1,
	  "cannot open /absent/door.model.token: No such file" },
	{ "no CA file",
	  EGRESS("forward other to \"https://x.test\" with key on 1"),
	  nullptr,
	  { 0 },
	  1,
	  "absent.pem: No such file" },
	{ "an invalid CA file",
	  EGRESS("forward other to \"https://x.test\" with key on 1"),
	  nullptr,
	  { "--authorities", "/dev/null" },
	  1,
	  "cannot load the authorities in /dev/null" },
	{ "too few open files",
	  EGRESS("limit connections 2000000000"),
	  nullptr,
	  { 0 },
	  1,
	  "2000000000 connections need" },
	{ "another container's bundle",
	  EGRESS(""),
	  "a",
	  { 0 },
	  1,
	  "is not the bundle of an egress" },
};

static void check_startup_failure(void **state)
{
	const struct failed_start *row = *state;
	struct run_result result =
		run_argv((struct run_options){ 0 },
			 build_egress_command((struct egress_config){
				 row->statements, row->container, .options = row->options }));
	assert_status(result, row->status);
	assert_contains(result.err, row->message);
	assert_null(strstr(result.err, "Sanitizer"));
	assert_string_equal(result.out, "");
}

int main(void)
{
	ROW_TESTS(start_tests, failed_starts, check_startup_failure);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(connections_are_limited_globally_and_per_client),
		cmocka_unit_test(head_size_is_limited),
		cmocka_unit_test(body_size_is_limited),
		cmocka_unit_test(a_slow_head_times_out),
		cmocka_unit_test(connecting_times_out),
		cmocka_unit_test(with_no_name_server_a_lookup_fails_at_once),
		cmocka_unit_test(an_active_tunnel_does_not_time_out),
		cmocka_unit_test(an_unresponsive_model_times_out),
		cmocka_unit_test(it_shuts_down_in_any_connection_state),
		cmocka_unit_test(it_serves_an_inherited_socket),
		cmocka_unit_test(egress_stops_cleanly),
	};
	return cmocka_run_group_tests(start_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
