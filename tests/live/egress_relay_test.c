/* avp-egress as a relay, and the tunnel that it shares with the proxy. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/egress.h"

#define DATABASE "10.7.0.5"

constexpr int DATABASE_PORT = 5432;
constexpr int MIB = 1 << 20;
constexpr int SEND_LIMIT = 256 * MIB;

static const struct egress_config service = {
	"service door at \"db.corp:5432\"; allow a -> door",
	.hosts = DATABASE " db.corp\n",
};

struct ends {
	int client, upstream;
};

static int set_up_database(void)
{
	static int listener;
	if (!listener)
		listener = tcp_listen(DATABASE, DATABASE_PORT);
	return listener;
}

static struct ends connect_through(void)
{
	use_egress(service);
	int listener = set_up_database();
	struct ends ends = { .client = send_as_container("a", DATABASE_PORT, "") };
	ends.upstream = tcp_accept(listener);
	return ends;
}

static void exchange_lines(struct ends ends)
{
	send_text(ends.upstream, "ready\n");
	assert_string_equal(receive_until(ends.client, "\n"), "ready\n");
	send_text(ends.client, "query\n");
	assert_string_equal(receive_until(ends.upstream, "\n"), "query\n");
}

static void close_both_ends(struct ends ends)
{
	close(ends.client);
	assert_int_equal(wait_for_close(ends.upstream), 0);
}

static void the_server_may_send_first(void **)
{
	struct ends ends = connect_through();
	exchange_lines(ends);
	assert_logged("decision=allowed rule=relay source=test.avpol:5 client=a host=db.corp "
		      "port=5432 address=" DATABASE);
	close_both_ends(ends);
}

static void either_side_may_half_close(void **)
{
	for (int client_first = 0; client_first < 2; client_first++) {
		struct ends ends = connect_through();
		int first = client_first ? ends.client : ends.upstream,
		    second = client_first ? ends.upstream : ends.client;
		send_text(first, "all of it");
		shutdown(first, SHUT_WR);
		assert_string_equal(receive_all(dup(second)), "all of it");
		send_text(second, "the answer");
		close(second);
		assert_string_equal(receive_all(first), "the answer");
	}
}

static void a_reset_is_propagated(void **)
{
	struct ends ends = connect_through();
	exchange_lines(ends);
	tcp_reset(ends.upstream);
	assert_int_equal(wait_for_close(ends.client), ECONNRESET);
	ends = connect_through();
	exchange_lines(ends);
	tcp_reset(ends.client);
	assert_int_equal(wait_for_close(ends.upstream), ECONNRESET);
}

static void a_slow_reader_applies_backpressure(void **)
{
	struct ends ends = connect_through();
	size_t before = get_resident_kib(get_egress_pid());
	size_t up = send_until_stalled(ends.client, SEND_LIMIT),
	       down = send_until_stalled(ends.upstream, SEND_LIMIT);
	assert_in_range(up + down, MIB, SEND_LIMIT / 2);
	assert_in_range(get_resident_kib(get_egress_pid()), 0, before + 2048);
	struct ends others = connect_through();
	exchange_lines(others);
	close_both_ends(others);
	shutdown(ends.client, SHUT_WR);
	receive_pattern(ends.upstream, up);
	receive_pattern(ends.client, down);
	close_both_ends(ends);
}

static struct ends connect_with_small_buffers(void)
{
	struct ends ends = connect_through();
	setsockopt(ends.client, SOL_SOCKET, SO_RCVBUF, &(int){ 1 << 17 }, sizeof(int));
	return ends;
}

/* There are more streams than cached pipes, and half are closed with bytes still in their pipes. */
static void stalled_streams_do_not_mix(void **state)
{
	enum {
		STREAMS = 40
	};
	struct ends streams[STREAMS];
	size_t sizes[STREAMS];
	(void)state;
	for (size_t i = 0; i < STREAMS; i++) {
		streams[i] = connect_with_small_buffers();
		sizes[i] = send_until_stalled(streams[i].upstream, (size_t)6 * MIB);
	}
	for (size_t i = 0; i < STREAMS; i += 2) {
		tcp_reset(streams[i].client);
		assert_int_equal(wait_for_close(streams[i].upstream), ECONNRESET);
		receive_pattern(streams[i + 1].client, sizes[i + 1]);
		close_both_ends(streams[i + 1]);
	}
}

static void urgent_data_does_not_end_a_stream(void **)
{
	struct ends ends = connect_through();
	receive_pattern(ends.upstream, send_until_stalled(ends.client, 1 << 16));
	assert_int_equal(send(ends.client, "!", 1, MSG_OOB), 1);
	send_text(ends.client, "more");
	close(ends.client);
	assert_string_equal(receive_all(ends.upstream), "more");
}

static void an_idle_connection_is_kept_alive(void **)
{
	struct ends ends = connect_through();
	exchange_lines(ends);
	/* The keepalive timer is set on both of the relay's sockets. */
	const char *sockets =
			   RUN("ss", "--tcp", "--numeric", "--options", "state", "established").out,
		   *first = strstr(sockets, "keepalive");
	assert_true(first && strstr(first + 1, "keepalive"));
	close_both_ends(ends);
}

static void an_unknown_client_is_reset(void **)
{
	use_egress(service);
	int listener = set_up_database();
	wait_for_close(tcp_connect("127.0.0.9", "127.0.0.1", DATABASE_PORT));
	assert_logged("decision=refused rule=unknown_client from=127.0.0.9");
	assert_false(is_readable_within(listener, 0));
}

static void a_service_is_found_through_dns(void **state)
{
	static const struct dns_record names[] = { { "cache.corp", .addresses = "10.7.0.6" },
						   { 0 } };
	(void)state;
	start_egress((struct egress_config){
		.statements = "service door at \"cache.corp:6379\"; allow a -> door" });
	start_name_server(names);
	add_local_address("10.7.0.6");
	wait_for_close(send_as_container("a", 6379, ""));
	assert_logged("decision=failed rule=unreachable address=10.7.0.6");

	int listener = tcp_listen("10.7.0.6", 6379);
	struct ends ends = { .client = send_as_container("a", 6379, "") };
	ends.upstream = tcp_accept(listener);
	exchange_lines(ends);
	close_both_ends(ends);
}

static void a_published_port_accepts_any_client(void **)
{
	start_egress((struct egress_config){
		"container web { image \"i\"; command \"c\"; listen 81, 82\n"
		"publish 81 at 8081; publish 81 at 9081; publish 82 at 8082 }",
		"web-published", .hosts = "10.7.0.7 web\n" });
	for (uint16_t port = 81; port <= 82; port++) {
		int listener = tcp_listen("10.7.0.7", port);
		struct ends ends = { .client = tcp_connect("127.0.0.9", "127.0.0.1", port) };
		ends.upstream = tcp_accept(listener);
		exchange_lines(ends);
		assert_logged(FORMAT("decision=allowed door=%u from=127.0.0.9", port));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_server_may_send_first),
		cmocka_unit_test(either_side_may_half_close),
		cmocka_unit_test(a_reset_is_propagated),
		cmocka_unit_test(a_slow_reader_applies_backpressure),
		cmocka_unit_test(stalled_streams_do_not_mix),
		cmocka_unit_test(urgent_data_does_not_end_a_stream),
		cmocka_unit_test(an_idle_connection_is_kept_alive),
		cmocka_unit_test(an_unknown_client_is_reset),
		cmocka_unit_test(a_service_is_found_through_dns),
		cmocka_unit_test(a_published_port_accepts_any_client),
		cmocka_unit_test(egress_stops_cleanly),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
