/* The forward proxy. Every address here is local to the test's network namespace, where one
 * listener per port mocks all of them. */
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/egress.h"

#define UPSTREAM "93.184.216.34"
#define UPSTREAM6 "2606:2800:220:1::1"
#define OTHER_UPSTREAM "93.184.216.35"
#define ESTABLISHED "HTTP/1.1 200 Connection established\r\n\r\n"

static const struct egress_config config = {
	"egress door { allow public on 443\n"
	"allow public on 80, 8000..8001\n"
	"hosts \"Site.test\", \"" OTHER_UPSTREAM "\" for b\n"
	"hosts \"*.site.test\" for b }\n"
	"allow a, b -> door.proxy",
	.hosts = "127.0.0.1 localhost\n" OTHER_UPSTREAM " listed.test\n",
};

static const struct dns_record names[] = {
	{ "site.test", .addresses = UPSTREAM6 " " UPSTREAM },
	{ "www.site.test", .addresses = UPSTREAM },
	{ "a.b.site.test", .addresses = UPSTREAM },
	{ "notsite.test", .addresses = UPSTREAM },
	{ "site.test.other.test", .addresses = UPSTREAM },
	{ "six.test", .addresses = UPSTREAM6 },
	{ "inner.test", .addresses = "10.0.0.1" },
	{ "inner6.test", .addresses = "::ffff:10.0.0.1" },
	{ "mixed.test", .addresses = UPSTREAM " fd12::1" },
	{ "changing.test", UPSTREAM, "10.0.0.1" },
	{ "two.test", .addresses = UPSTREAM " " OTHER_UPSTREAM },
	{ 0 },
};

static int https, http, ssh;

static void set_up_proxy(void)
{
	use_egress(config);
	if (https)
		return;
	start_name_server(names);
	add_local_address(UPSTREAM);
	add_local_address(UPSTREAM6);
	add_local_address(OTHER_UPSTREAM);
	https = tcp_listen(nullptr, 443);
	http = tcp_listen(nullptr, 80);
	ssh = tcp_listen(nullptr, 22);
}

static int request_tunnel(const char *client, const char *target)
{
	return send_as_container(client, PROXY_PORT,
				 FORMAT("CONNECT %s HTTP/1.1\r\nHost: %s\r\n\r\n", target, target));
}

static void expect_no_upstream_connection(void)
{
	assert_false(is_readable_within(https, 0) || is_readable_within(http, 0) ||
		     is_readable_within(ssh, 0));
}

static void expect_tunnel(int client, int listener, const char *address)
{
	assert_string_equal(receive_until(client, "\r\n\r\n"), ESTABLISHED);
	int upstream = tcp_accept(listener);
	assert_string_equal(get_local_address(upstream), address);
	send_text(client, "hello");
	shutdown(client, SHUT_WR);
	assert_string_equal(receive_all(dup(upstream)), "hello");
	send_text(upstream, "welcome");
	close(upstream);
	assert_string_equal(receive_all(client), "welcome");
}

/* The control for a denial: without the proxy, the address accepts connections. */
static void expect_reachable(const char *address, uint16_t port, int listener)
{
	add_local_address(address);
	close(tcp_connect(nullptr, address, port));
	close(tcp_accept(listener));
}

static const struct allowed {
	const char *name, *client, *target, *address, *logged;
} allowed[] = {
	{ "a name", "a", "site.test:443", UPSTREAM,
	  "rule=public source=test.avpol:5 method=CONNECT" },
	{ "upper case and a trailing dot", "a", "SITE.Test.:443", UPSTREAM,
	  "host=site.test port=443" },
	{ "a name in the hosts file", "a", "listed.test:443", OTHER_UPSTREAM,
	  "client=a door=proxy" },
	{ "a name with only IPv6", "a", "six.test:443", UPSTREAM6, "host=six.test" },
	{ "an IPv4 address", "a", UPSTREAM ":443", UPSTREAM, "host=" UPSTREAM },
	{ "an IPv6 address", "a", "[2606:2800:0220:1:0::1]:443", UPSTREAM6, "host=" UPSTREAM6 },
	{ "a public address, mapped", "a", "[::ffff:" UPSTREAM "]:443", UPSTREAM,
	  "host=" UPSTREAM },
	{ "a public address in NAT64", "a", "[64:ff9b::" UPSTREAM "]:443", "64:ff9b::5db8:d822",
	  "port=443" },
	{ "just below 100.64/10", "a", "100.63.255.255:443", "100.63.255.255", "port=443" },
	{ "just above 172.16/12", "a", "172.32.0.0:443", "172.32.0.0", "port=443" },
	{ "a listed host", "b", "site.test:443", UPSTREAM,
	  "rule=listed_host source=test.avpol:7 client=b" },
	{ "a listed address", "b", OTHER_UPSTREAM ":443", OTHER_UPSTREAM, "source=test.avpol:7" },
	{ "beneath a listed name", "b", "www.site.test:443", UPSTREAM, "source=test.avpol:8" },
	{ "far beneath it", "b", "a.b.site.test.:443", UPSTREAM, "source=test.avpol:8" },
};

static void check_allowed_target(void **state)
{
	const struct allowed *row = *state;
	set_up_proxy();
	add_local_address(row->address);
	expect_tunnel(request_tunnel(row->client, row->target), https, row->address);
	assert_logged(FORMAT("decision=allowed address=%s %s", row->address, row->logged));
}

/* A row's name is the host as the client spells it. */
static const struct special {
	const char *name, *address, *block;
} specials[] = {
	{ "169.254.169.254", "169.254.169.254", "metadata" },
	{ "168.63.129.16", "168.63.129.16", "metadata" },
	{ "100.100.100.200", "100.100.100.200", "metadata" },
	{ "[fd00:ec2::254]", "fd00:ec2::254", "metadata" },
	{ "169.254.170.2", "169.254.170.2", "link_local" },
	{ "10.0.0.1", "10.0.0.1", "private" },
	{ "172.31.255.254", "172.31.255.254", "private" },
	{ "192.168.1.1", "192.168.1.1", "private" },
	{ "100.64.0.1", "100.64.0.1", "shared" },
	{ "100.127.255.254", "100.127.255.254", "shared" },
	{ "198.19.0.1", "198.19.0.1", "benchmarking" },
	{ "203.0.113.9", "203.0.113.9", "documentation" },
	{ "192.0.0.192", "192.0.0.192", "reserved" },
	{ "240.0.0.1", "240.0.0.1", "reserved" },
	{ "127.0.0.1", "127.0.0.1", "loopback" },
	{ "127.0.0.1.", "127.0.0.1", "loopback" },
	{ "127.1", "127.0.0.1", "loopback" },
	{ "2130706433", "127.0.0.1", "loopback" },
	{ "0x7F000001", "127.0.0.1", "loopback" },
	{ "0177.0.0.01", "127.0.0.1", "loopback" },
	{ "0xa9.0376.43518", "169.254.169.254", "metadata" },
	{ "[::1]", "::1", "loopback" },
	{ "[0:0:0:0:0:0:0:1]", "::1", "loopback" },
	{ "[::ffff:127.0.0.1]", "127.0.0.1", "loopback" },
	{ "[::FFFF:a9fe:a9fe]", "169.254.169.254", "metadata" },
	{ "[64:ff9b::169.254.169.254]", "64:ff9b::a9fe:a9fe", "metadata" },
	{ "[64:ff9b::a00:1]", "64:ff9b::a00:1", "private" },
	{ "[64:ff9b:1::a00:1]", "64:ff9b:1::a00:1", "transition" },
	{ "[2002:a00:1::1]", "2002:a00:1::1", "transition" },
	{ "[2001:0:a00:1::1]", "2001:0:a00:1::1", "transition" },
	{ "[::10.0.0.1]", "::10.0.0.1", "transition" },
	{ "[::ffff:0:a00:1]", "::ffff:0:a00:1", "transition" },
	{ "[fd12::1]", "fd12::1", "private" },
	{ "localhost", "127.0.0.1", "loopback" },
	{ "inner.test", "10.0.0.1", "private" },
	{ "inner6.test", "10.0.0.1", "private" },
	{ "mixed.test", "fd12::1", "private" },
};

static void check_special_address(void **state)
{
	const struct special *row = *state;
	const char *logged = FORMAT("decision=refused rule=special_address address=%s detail=%s",
				    row->address, row->block);
	set_up_proxy();
	expect_reachable(row->address, 443, https);
	assert_contains(receive_all(request_tunnel("a", FORMAT("%s:443", row->name))),
			"HTTP/1.1 403 Forbidden\r\nAvpol-Rule: special_address\r\n");
	assert_logged(logged);
	assert_contains(
		receive_all(send_as_container(
			"a", PROXY_PORT, FORMAT("GET http://%s/ HTTP/1.0\r\n\r\n", row->name))),
		FORMAT("\"detail\":\"%s\"", row->block));
	assert_logged(logged);
	expect_no_upstream_connection();
}

#define GET "GET http://site.test/ HTTP/1.1\r\nHost: site.test\r\n"
#define TUNNEL(target) "CONNECT " target " HTTP/1.1\r\n\r\n"
#define MALFORMED 400, "malformed"

static const struct refused {
	const char *name, *client, *request;
	int status;
	const char *rule;
} refused[] = {
	{ "an odd port", "a", TUNNEL("site.test:22"), 403, "port" },
	{ "an odd port in a URL", "a", "GET http://site.test:22/ HTTP/1.0\r\n\r\n", 403, "port" },
	{ "past a range of ports", "a", TUNNEL("site.test:8002"), 403, "port" },
	{ "an unlisted host", "b", TUNNEL("six.test:443"), 403, "unlisted_host" },
	{ "a name that only shares a suffix", "b", TUNNEL("notsite.test:443"), 403,
	  "unlisted_host" },
	{ "a name that only shares a prefix", "b", TUNNEL("site.test.other.test:443"), 403,
	  "unlisted_host" },
	{ "a listed name's address", "b", TUNNEL(UPSTREAM ":443"), 403, "unlisted_host" },
	{ "a listed Host header", "b", "GET http://six.test/ HTTP/1.1\r\nHost: site.test\r\n\r\n",
	  403, "unlisted_host" },
	{ "POST", "a", "POST http://site.test/ HTTP/1.0\r\nContent-Length: 1\r\n\r\nx", 405,
	  "method" },
	{ "a path alone", "a", "GET / HTTP/1.1\r\nHost: site.test\r\n\r\n", MALFORMED },
	{ "an https URL", "a", "GET https://site.test/ HTTP/1.0\r\n\r\n", MALFORMED },
	{ "a user in the URL", "b", "GET http://site.test@six.test/ HTTP/1.0\r\n\r\n", MALFORMED },
	{ "a backslash in the host", "a", "GET http://site.test\\.six.test/ HTTP/1.0\r\n\r\n",
	  MALFORMED },
	{ "a fragment", "a", "GET http://six.test#.site.test/ HTTP/1.0\r\n\r\n", MALFORMED },
	{ "no host", "a", "GET http:///x HTTP/1.0\r\n\r\n", MALFORMED },
	{ "no port", "a", TUNNEL("site.test"), MALFORMED },
	{ "a port past 65535", "a", TUNNEL("site.test:65979"), MALFORMED },
	{ "an empty port", "a", "GET http://site.test:/ HTTP/1.0\r\n\r\n", MALFORMED },
	{ "a signed port", "a", TUNNEL("site.test:+443"), MALFORMED },
	{ "an unclosed bracket", "a", TUNNEL("[" UPSTREAM6 ":443"), MALFORMED },
	{ "a name in brackets", "a", TUNNEL("[site.test]:443"), MALFORMED },
	{ "a path after the port", "a", TUNNEL("site.test:443/x"), MALFORMED },
	{ "an empty label", "a", TUNNEL("site..test:443"), MALFORMED },
	{ "an escape in the host", "a", TUNNEL("%73ite.test:443"), MALFORMED },
	{ "a zone", "a", TUNNEL("[" UPSTREAM6 "%25lo]:443"), MALFORMED },
	{ "a name that is not ASCII", "a", TUNNEL("s\xc3\xaete.test:443"), MALFORMED },
	{ "a body", "a", GET "Content-Length: 1\r\n\r\nx", MALFORMED },
	{ "a body in chunks", "a", GET "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n", MALFORMED },
	{ "no Host", "a", "GET http://site.test/ HTTP/1.1\r\n\r\n", MALFORMED },
	{ "two Hosts", "a", GET "Host: six.test\r\n\r\n", MALFORMED },
	{ "two lengths", "a", GET "Content-Length: 0\r\nContent-Length: 0\r\n\r\n", MALFORMED },
	{ "an empty length", "a", GET "Content-Length:\r\n\r\n", MALFORMED },
	{ "a space before a colon", "a", GET "Content-Length : 0\r\n\r\n", MALFORMED },
	{ "a header with no colon", "a", GET "Accept\r\n\r\n", MALFORMED },
	{ "a header with no name", "a", GET ": x\r\n\r\n", MALFORMED },
	{ "a header with no name and no space", "a", GET ":x:y\r\n\r\n", MALFORMED },
	{ "a folded header", "a", GET "Accept: a\r\n b\r\n\r\n", MALFORMED },
	{ "a bare LF", "a", GET "Accept: a\nCookie: b\r\n\r\n", MALFORMED },
	{ "a bare CR", "a", GET "Accept: a\rCookie: b\r\n\r\n", MALFORMED },
	{ "no version", "a", "GET http://site.test/\r\n\r\n", MALFORMED },
	{ "HTTP/2", "a", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", MALFORMED },
	{ "only empty lines", "a", "\r\n\r\n", MALFORMED },
	{ "a TLS ClientHello", "a", "\x16\x03\x01\x02", MALFORMED },
};

static void check_denied_request(void **state)
{
	const struct refused *row = *state;
	set_up_proxy();
	expect_reachable(UPSTREAM, 22, ssh);
	unsigned query_count = count_dns_queries();
	expect_refusal(send_as_container(row->client, PROXY_PORT, row->request), row->status,
		       row->rule);
	expect_no_upstream_connection();
	/* A DNS query alone could exfiltrate data. */
	assert_int_equal(count_dns_queries(), query_count);
}

static void an_unknown_client_is_refused(void **)
{
	set_up_proxy();
	/* A readiness check, which is not logged. */
	close(tcp_connect("127.0.0.8", "127.0.0.1", PROXY_PORT));
	int client = tcp_connect("127.0.0.9", "127.0.0.1", PROXY_PORT);
	send_text(client, TUNNEL("site.test:443"));
	assert_contains(receive_all(client),
			"HTTP/1.1 403 Forbidden\r\nAvpol-Rule: unknown_client");
	assert_logged("decision=refused rule=unknown_client from=127.0.0.9");
	expect_no_upstream_connection();
}

static void it_connects_to_the_address_that_it_checked(void **)
{
	set_up_proxy();
	expect_reachable("10.0.0.1", 443, https);
	unsigned query_count = count_dns_queries();
	expect_tunnel(request_tunnel("a", "changing.test:443"), https, UPSTREAM);
	assert_int_equal(count_dns_queries(), query_count + 1);
	assert_logged("decision=allowed");
	expect_refusal(request_tunnel("a", "changing.test:443"), 403, "special_address");
}

static void it_tries_each_address(void **)
{
	set_up_proxy();
	expect_refusal(request_tunnel("a", "absent.test:443"), 502, "unresolved");
	expect_refusal(request_tunnel("a", "two.test:8001"), 502, "unreachable");
	int second = tcp_listen(OTHER_UPSTREAM, 8001);
	expect_tunnel(request_tunnel("a", "two.test:8001"), second, OTHER_UPSTREAM);
	assert_logged("decision=allowed source=test.avpol:6");
	close(second);
}

static void a_head_may_be_fragmented_or_followed_by_data(void **)
{
	set_up_proxy();
	int client = send_as_container("a", PROXY_PORT, "");
	for (const char *next = TUNNEL("site.test:443"); *next; next++) {
		send_text(client, FORMAT("%c", *next));
		usleep(500);
	}
	expect_tunnel(client, https, UPSTREAM);

	client = send_as_container("a", PROXY_PORT, TUNNEL("site.test:443") "\x16\x03 early");
	shutdown(client, SHUT_WR);
	assert_string_equal(receive_all(tcp_accept(https)), "\x16\x03 early");
	assert_string_equal(receive_all(client), ESTABLISHED);
}

static void a_plain_request_is_reserialized(void **)
{
	set_up_proxy();
	int client = send_as_container(
		    "a", PROXY_PORT,
		    "GET HTTP://Site.test?q=private HTTP/1.1\r\nHost: inner.test\r\n"
		    "Proxy-Authorization: Basic eDp5\r\nConnection: keep-alive, X-Hop\r\n"
		    "x-hop: 1\r\nUpgrade: h2c\r\nAccept:  */* \r\nEmpty:\r\nLast: 1\r\n\r\n"
		    "GET http://inner.test/ HTTP/1.0\r\n\r\n"),
	    upstream = tcp_accept(http);
	assert_string_equal(receive_until(upstream, "\r\n\r\n"),
			    "GET /?q=private HTTP/1.1\r\nHost: site.test\r\nAccept: */*\r\n"
			    "Empty: \r\nLast: 1\r\nConnection: close\r\n\r\n");
	send_text(client, "POST /second HTTP/1.0\r\n\r\n");
	shutdown(client, SHUT_WR);
	assert_string_equal(receive_all(dup(upstream)), "");
	send_text(upstream, "HTTP/1.1 200 OK\r\n\r\npage");
	close(upstream);
	assert_string_equal(receive_all(client), "HTTP/1.1 200 OK\r\n\r\npage");
	assert_logged("decision=allowed method=GET host=site.test port=80");
	assert_null(strstr(read_egress_log(), "q=private"));
}

static void head_keeps_its_port_and_gets_no_body(void **)
{
	set_up_proxy();
	int client = send_as_container("a", PROXY_PORT,
				       "HEAD http://[" UPSTREAM6 "]:443/a%20b HTTP/1.0\r\n\r\n"),
	    upstream = tcp_accept(https);
	assert_string_equal(receive_until(upstream, "\r\n\r\n"),
			    "HEAD /a%20b HTTP/1.0\r\nHost: [" UPSTREAM6
			    "]:443\r\nConnection: close\r\n\r\n");
	close(upstream);
	close(client);
	const char *refusal = receive_all(
		send_as_container("a", PROXY_PORT, "HEAD http://site.test:22/ HTTP/1.0\r\n\r\n"));
	assert_string_equal(strstr(refusal, "\r\n\r\n"), "\r\n\r\n");
}

static void a_container_at_a_public_address_is_not_public(void **)
{
	set_up_proxy();
	start_egress((struct egress_config){
		.statements = "subnets \"44.0.0.0/12\"; egress door { allow public on 443\n"
			      "hosts \"site.test\" }; allow a, b -> door.proxy" });
	expect_reachable(get_client_address("b"), 443, https);
	expect_refusal(request_tunnel("a", FORMAT("%s:443", get_client_address("b"))), 403,
		       "unlisted_host");
	expect_refusal(request_tunnel("b", "six.test:443"), 403, "unlisted_host");

	start_egress((struct egress_config){
		.statements = "subnets \"44.0.0.0/12\"; egress door { allow public on 443 }\n"
			      "allow a, b -> door.proxy" });
	close(request_tunnel("a", FORMAT("%s:443", get_client_address("b"))));
	assert_logged("rule=special_address detail=deployment");
	expect_no_upstream_connection();
}

int main(void)
{
	ROW_TESTS(allowed_tests, allowed, check_allowed_target);
	ROW_TESTS(special_tests, specials, check_special_address);
	ROW_TESTS(refused_tests, refused, check_denied_request);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_unknown_client_is_refused),
		cmocka_unit_test(it_connects_to_the_address_that_it_checked),
		cmocka_unit_test(it_tries_each_address),
		cmocka_unit_test(a_head_may_be_fragmented_or_followed_by_data),
		cmocka_unit_test(a_plain_request_is_reserialized),
		cmocka_unit_test(head_keeps_its_port_and_gets_no_body),
		cmocka_unit_test(a_container_at_a_public_address_is_not_public),
		cmocka_unit_test(egress_stops_cleanly),
	};
	return cmocka_run_group_tests(allowed_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(special_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(refused_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
