/* What avp-netguard allows, on the running kernel. No profile is loaded, so it is the only layer.
 * Every address is a local mock, and each operation succeeds outside the deployment. */
#include <arpa/inet.h>
#include <errno.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/strings.h"
#include "tests/live/netguard_fixture.h"

#define PUBLIC "11.1.2.3"
#define PUBLIC6 "[2a00:1:2::3]"

static const char deployment[] =
	"netguard; host \"db.corp\" at \"10.9.0.1\", \"fd09::1\"\n"
	"secret key generated\n"
	"container web { " ANY_PROGRAM "listen 8000; ready on 8000 }\n"
	"container my-api { " ANY_PROGRAM "listen 9000, 9001 }\n"
	"container alone { " ANY_PROGRAM
	"allow bind, connect tcp 7001..7010; deny connect tcp 7005 }\n"
	"container open { " ANY_PROGRAM "allow bind, connect tcp 0..65535 }\n"
	"container direct { " ANY_PROGRAM "allow connect udp 123; allow connect tcp 22 }\n"
	"egress gate { allow public on 443\n"
	"  forward local to \"http://192.168.7.7:11434\" with key on 8081\n"
	"  forward named to \"https://api.example.com:8443\" with key on 8082 }\n"
	"service db at \"db.corp:5432\"\n"
	"service cache at \"[fd09::2]:6379\"\n"
	"allow web -> my-api on 9000\n"
	"allow direct -> web\n"
	"allow direct -> internet on 443\n";

enum {
	NEITHER,
	TCP = 1,
	UDP = 2
};

/* API and WEB stand for the addresses that web and direct call. */
static const struct row {
	const char *name, *container, *host;
	unsigned port, allowed;
} rows[] = {
	{ "an edge", "web", "API", 9000, TCP },
	{ "another port of the peer", "web", "API", 9001, NEITHER },
	{ "the edge's port at another address", "web", "10.9.0.1", 9000, NEITHER },
	{ "the edge's port at a public address", "web", PUBLIC, 9000, NEITHER },
	{ "the edge's port over IPv6", "web", "[fd09::1]", 9000, NEITHER },
	{ "another container's edge", "alone", "API", 9000, NEITHER },
	{ "the reverse direction", "my-api", "WEB", 8000, NEITHER },
	{ "readiness, on loopback", "web", "127.0.0.1", 8000, TCP },
	{ "readiness, on its own address", "web", "WEB", 8000, TCP },
	{ "its own address on another port", "web", "WEB", 8001, NEITHER },
	{ "before a range", "alone", "127.0.0.1", 7000, NEITHER },
	{ "the start of a range", "alone", "127.0.0.1", 7001, TCP },
	{ "a denied port in a range", "alone", "127.0.0.1", 7005, NEITHER },
	{ "the end of a range", "alone", "[::1]", 7010, TCP },
	{ "after a range", "alone", "[::1]", 7011, NEITHER },
	{ "every port, on loopback", "open", "127.0.0.1", 65535, TCP },
	{ "every port, but no route", "open", PUBLIC, 443, NEITHER },
	{ "no resolver without a route", "web", "127.0.0.11", 53, NEITHER },
	{ "the engine's resolver", "direct", "127.0.0.11", 53, TCP | UDP },
	{ "a public resolver", "direct", PUBLIC, 53, NEITHER },
	{ "a route out", "direct", PUBLIC, 443, TCP },
	{ "a route out over IPv6", "direct", PUBLIC6, 443, TCP },
	{ "a port rule that is no route", "direct", PUBLIC, 22, NEITHER },
	{ "an edge's port is no route", "direct", PUBLIC, 8000, NEITHER },
	{ "UDP out", "direct", PUBLIC, 123, UDP },
	{ "UDP out over IPv6", "direct", PUBLIC6, 123, UDP },
	{ "UDP to a private address", "direct", "10.9.0.1", 123, NEITHER },
	{ "a private address", "direct", "172.31.0.1", 443, NEITHER },
	{ "a shared address", "direct", "100.64.0.1", 443, NEITHER },
	{ "a link-local address", "direct", "169.254.7.7", 443, NEITHER },
	{ "a private IPv6 address", "direct", "[fd09::1]", 443, NEITHER },
	{ "6to4", "direct", "[2002:a09:1::1]", 443, NEITHER },
	{ "NAT64 of a private address", "direct", "[64:ff9b::a09:1]", 443, NEITHER },
	{ "NAT64 of loopback", "direct", "[64:ff9b::7f00:1]", 443, NEITHER },
	{ "NAT64 of a public address", "direct", "[64:ff9b::b01:203]", 443, TCP },
	{ "a peer on the route's port", "direct", "WEB", 443, NEITHER },
	{ "a proxy", "gate", PUBLIC, 443, TCP },
	{ "a gate's literal address", "gate", "192.168.7.7", 11434, TCP },
	{ "that address on the proxy's port", "gate", "192.168.7.7", 443, NEITHER },
	{ "that port at a public address", "gate", PUBLIC, 11434, NEITHER },
	{ "a gate's name, if public", "gate", PUBLIC, 8443, TCP },
	{ "a gate's name, if private", "gate", "192.168.7.7", 8443, NEITHER },
	{ "a known host", "db", "10.9.0.1", 5432, TCP },
	{ "a known host's second address", "db", "[fd09::1]", 5432, TCP },
	{ "next to a known host", "db", "10.9.0.2", 5432, NEITHER },
	{ "a known host is nowhere else", "db", PUBLIC, 5432, NEITHER },
	{ "a service's literal address", "cache", "[fd09::2]", 6379, TCP },
	{ "next to that address", "cache", "[fd09::1]", 6379, NEITHER },
};

static const char *api_address, *web_address;

static void attach_once(void)
{
	enter_netguard_fixture();
	if (api_address)
		return;
	assert_status(run_netguard("attach", compile_guarded(deployment)), 0);
	api_address = get_peer_address("web", "my-api");
	web_address = get_peer_address("direct", "web");
}

static void expect_probe_result(const char *container, const char *command, const char *expected)
{
	assert_string_equal(FORMAT("%s: %s", command, run_probe_in_cgroup(nullptr, command)),
			    FORMAT("%s: ok", command));
	assert_string_equal(FORMAT("%s: %s", command, run_probe_in_cgroup(container, command)),
			    FORMAT("%s: %s", command, expected));
}

static void probe_all_protocols(const struct row *row, const char *endpoint)
{
	static const struct {
		const char *command, *refusal;
		unsigned protocol;
	} ways[] = {
		{ "connect tcp", "EPERM connect", TCP },
		{ "fast-open", "EPERM sendto", TCP },
		{ "connect udp", "EPERM connect", UDP },
		{ "send udp", "EPERM sendto", UDP },
	};
	for (size_t i = 0; i < ARRAY_LEN(ways); i++)
		expect_probe_result(row->container, FORMAT("%s %s", ways[i].command, endpoint),
				    row->allowed & ways[i].protocol ? "ok" : ways[i].refusal);
}

static void check_row(void **state)
{
	const struct row *row = *state;
	attach_once();
	const char *host = strcmp(row->host, "API") == 0   ? api_address
			   : strcmp(row->host, "WEB") == 0 ? web_address
							   : row->host;
	add_mock_endpoint(FORMAT("%s:%u", host, row->port));
	probe_all_protocols(row, FORMAT("%s:%u", host, row->port));
	if (host[0] != '[')
		probe_all_protocols(row, FORMAT("[::ffff:%s]:%u", host, row->port));
}

static void the_unspecified_address_is_loopback(void **)
{
	attach_once();
	add_mock_endpoint("127.0.0.1:7001");
	add_mock_endpoint("127.0.0.1:7000");
	expect_probe_result("alone", "connect tcp 0.0.0.0:7001", "ok");
	expect_probe_result("alone", "connect tcp 0.0.0.0:7000", "EPERM connect");
}

static void multipath_tcp_follows_tcp_rules(void **)
{
	attach_once();
	add_mock_endpoint(PUBLIC ":443");
	add_mock_endpoint(PUBLIC6 ":443");
	if (strstr(run_probe_in_cgroup(nullptr, "connect mptcp " PUBLIC ":443"), "socket"))
		SKIP("this kernel has no MPTCP");
	expect_probe_result("direct", "connect mptcp " PUBLIC ":443", "ok");
	expect_probe_result("web", "connect mptcp " PUBLIC ":443", "EPERM connect");
	expect_probe_result("web", "connect mptcp [::ffff:" PUBLIC "]:443", "EPERM connect");
	expect_probe_result("web", "connect mptcp " PUBLIC6 ":443", "EPERM connect");
}

static void other_socket_types_are_denied(void **)
{
	static const char *const kinds[] = {
		"AF_INET SOCK_RAW 1",	  "AF_INET SOCK_RAW 6",	  "AF_INET SOCK_RAW 17",
		"AF_INET SOCK_RAW 255",	  "AF_INET6 SOCK_RAW 58", "AF_INET SOCK_DGRAM 1",
		"AF_INET6 SOCK_DGRAM 58",
	};
	attach_once();
	/* This setting belongs to the test's own network. */
	assert_status(RUN("sh", "-c", "echo 0 0 >/proc/sys/net/ipv4/ping_group_range"), 0);
	for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
		const char *command = FORMAT("syscall socket %s", kinds[i]);
		assert_true(string_starts_with(run_probe_in_cgroup(nullptr, command), "ok"));
		assert_string_equal(run_probe_in_cgroup("open", command), "EPERM socket");
	}
	assert_true(string_starts_with(
		run_probe_in_cgroup("open", "syscall socket AF_UNIX SOCK_DGRAM 0"), "ok"));
}

static void a_cgroup_that_is_no_container_reaches_nothing(void **)
{
	attach_once();
	add_mock_endpoint("127.0.0.1:7001");
	assert_int_equal(mkdir(get_cgroup_path("stranger"), 0755), 0);
	expect_probe_result("stranger", "connect tcp 127.0.0.1:7001", "EPERM connect");
}

/* Connects to PUBLIC:123 and sends with control data, as QUIC libraries do. Returns the errno. */
static int send_when_connected(const char *container, const char *other_host)
{
	pid_t child = fork();
	if (child == 0) {
		if (container)
			join_container(container);
		struct sockaddr_in peer = { AF_INET, htons(123),
					    .sin_addr = { inet_addr(PUBLIC) } };
		int fd = socket(AF_INET, SOCK_DGRAM, 0);
		if (connect(fd, (struct sockaddr *)&peer, sizeof(peer)) != 0)
			_exit(255);
		_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
		*(struct cmsghdr *)control = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
							       .cmsg_level = IPPROTO_IP,
							       .cmsg_type = IP_TOS };
		peer.sin_addr.s_addr = other_host ? inet_addr(other_host) : 0;
		struct msghdr message = { .msg_name = other_host ? &peer : nullptr,
					  .msg_namelen = other_host ? sizeof(peer) : 0,
					  .msg_control = control,
					  .msg_controllen = sizeof(control) };
		_exit(sendmsg(fd, &message, 0) < 0 ? errno : 0);
	}
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static void a_connected_socket_sends_to_its_peer_only(void **)
{
	attach_once();
	add_mock_endpoint(PUBLIC ":123");
	add_mock_endpoint("10.9.0.1:123");
	assert_int_equal(send_when_connected("direct", nullptr), 0);
	assert_int_equal(send_when_connected("direct", "10.9.0.1"), EPERM);
	assert_int_equal(send_when_connected(nullptr, "10.9.0.1"), 0);
	/* The hook takes port 0 to mean "no address", which relies on this. */
	assert_string_equal(run_probe_in_cgroup("direct", "send udp 10.9.0.1:0"), "EINVAL sendto");
	assert_string_equal(run_probe_in_cgroup("direct", "send udp [::1]:0"), "EINVAL sendto");
}

int main(void)
{
	ROW_TESTS(row_tests, rows, check_row);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_unspecified_address_is_loopback),
		cmocka_unit_test(multipath_tcp_follows_tcp_rules),
		cmocka_unit_test(other_socket_types_are_denied),
		cmocka_unit_test(a_cgroup_that_is_no_container_reaches_nothing),
		cmocka_unit_test(a_connected_socket_sends_to_its_peer_only),
	};
	return cmocka_run_group_tests(row_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, detach_guarded);
}
