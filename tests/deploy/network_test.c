/* Only what an edge allows connects. Each refusal has a control that shows the target is there. */
#include "tests/deploy/deployment_fixture.h"
#include "tests/support/name_server.h"

#define HOST_ADDRESS "192.0.2.1"
#define SERVICE_ADDRESS "192.0.2.10"
#define OTHER_ADDRESS "192.0.2.11"

static struct deployment_fixture deployed;

/* Every server binds 0.0.0.0. The host listens on 7001 too, which `a` may use for `b`. */
static const char policy[] =
	"network front\n"
	"template web(port) { image \"test/busybox:1\"; ready on $port\n"
	"  command \"sh\", \"-c\", \"echo $0 >/tmp/index.html; httpd -p 7002 -h /tmp;"
	" exec httpd -f -p $PORT -h /tmp\", $name }\n"
	"container a from web(port = 7000) { env PORT = \"7000\"; listen 7000 on front }\n"
	"container b from web(port = 7001) { env PORT = \"7001\"; listen 7001, 7002 }\n"
	"container c from web(port = 7001) { env PORT = \"7001\"; listen 7001 }\n"
	"container site from web(port = 80) { env PORT = \"80\"; listen 80; publish 80 at 8080 }\n"
	"container out { image \"test/busybox:1\"; command \"sleep\", \"1000\" }\n"
	"service orders at \"orders.example.com:7100\"\n"
	"service local at \"host.docker.internal:7101\"\n"
	"service fixed at \"" SERVICE_ADDRESS ":7102\"\n"
	"allow a -> b on 7001; allow b -> c; allow a -> local, fixed; allow out -> internet on "
	"7001\n"
	"allow a -> orders";

static void format_server(const char *address, const char *text)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "index.html", text);
	start_mock_server(ARGUMENTS("busybox", "httpd", "-f", "-p", address, "-h", directory));
}

/* The kernel would ask for three seconds before it reports that no interface holds an address. */
static void shorten_address_lookups(const char *container)
{
	assert_status(RUN("nsenter", "--net", "--target",
			  inspect_container(&deployed, container, "{{.State.Pid}}"), "sh", "-c",
			  "echo 200 | tee /proc/sys/net/ipv4/neigh/eth*/retrans_time_ms"),
		      0);
}

static int set_up_fixture(void **)
{
	make_image("test/busybox:1", "busybox", nullptr);
	add_mock_address(HOST_ADDRESS);
	add_mock_address(SERVICE_ADDRESS);
	add_mock_address(OTHER_ADDRESS);
	listen_on_host(7001);
	static const struct dns_record names[] = {
		{ "orders.example.com", .addresses = SERVICE_ADDRESS }, { 0 }
	};
	start_name_server_at("127.0.0.1", names);
	format_server(SERVICE_ADDRESS ":7100", "orders");
	format_server(OTHER_ADDRESS ":7100", "another");
	format_server("0.0.0.0:7101", "the host");
	format_server(SERVICE_ADDRESS ":7102", "fixed");
	deployed = write_deployment("net", policy);
	start_deployment(&deployed);
	for (const char *const *name = ARGUMENTS("a", "b", "site"); *name; name++)
		shorten_address_lookups(*name);
	return 0;
}

static const char *connect_from(const char *container, enum layers layers, const char *address,
				unsigned port)
{
	return run_probe_in_container(&deployed, container, layers,
				      FORMAT("connect tcp %s:%u", address, port));
}

/* An older engine gives an internal network a route to the gateway that is not there. */
#define assert_unreachable(line) \
	do { \
		const char *line_ = (line); \
		if (strcmp(line_, "EHOSTUNREACH connect") != 0) \
			assert_string_equal(line_, "ENETUNREACH connect"); \
	} while (0)

static const char *fetch_from(const char *container, const char *url)
{
	return run_shell_in_container(&deployed, container, FORMAT("wget -qO- %s", url));
}

static void an_edge_connects_by_name(void **)
{
	assert_string_equal(fetch_from("a", "http://b:7001"), "b");
	assert_string_equal(fetch_from("b", "http://c:7001"), "c");
}

static void the_reverse_direction_does_not(void **)
{
	const char *a = get_container_address(&deployed, "a", "a--b");
	assert_string_equal(connect_from("b", WITH_PROFILE, a, 7000), "EACCES connect");
	assert_string_equal(connect_from("b", ENGINE_ONLY, a, 7000), "ok");
	const char *b = get_container_address(&deployed, "b", "b--c");
	assert_string_equal(connect_from("c", WITH_PROFILE, b, 7001), "EACCES connect");
	assert_string_equal(connect_from("c", ENGINE_ONLY, b, 7001), "ok");
}

static void another_port_does_not(void **)
{
	const char *b = get_container_address(&deployed, "b", "a--b");
	assert_string_equal(connect_from("a", WITH_PROFILE, b, 7002), "EACCES connect");
	assert_string_equal(connect_from("a", ENGINE_ONLY, b, 7002), "ok");
	assert_string_equal(
		run_probe_in_container(&deployed, "a", WITH_PROFILE, FORMAT("send udp %s:7001", b)),
		"EPERM socket");
	assert_string_equal(
		run_probe_in_container(&deployed, "a", WITH_PROFILE, "bind tcp 0.0.0.0:7003"),
		"EACCES bind");
}

static void a_neighbours_neighbour_does_not(void **)
{
	const char *c = get_container_address(&deployed, "c", "b--c");
	assert_unreachable(connect_from("a", WITH_PROFILE, c, 7001));
	assert_string_equal(connect_from("b", WITH_PROFILE, c, 7001), "ok");
	assert_string_equal(
		run_shell_in_container(&deployed, "b", "cat /proc/sys/net/ipv4/ip_forward"), "0");
	/* Nor does a route out lead back in. */
	assert_string_equal(run_probe_in_container(&deployed, "out", WITH_PROFILE,
						   FORMAT("--timeout 500 connect tcp %s:7001", c)),
			    "ETIMEDOUT connect");
}

static const char *get_network_field(const char *network, const char *template)
{
	return DOCKER("network", "inspect", "--format", template, FORMAT("net_%s", network));
}

static const char *get_gateway(const char *network)
{
	return get_network_field(network, "{{(index .IPAM.Config 0).Gateway}}");
}

static void the_host_is_not_on_the_bridge(void **)
{
	assert_unreachable(connect_from("a", WITH_PROFILE, get_gateway("a--b"), 7001));
	assert_unreachable(connect_from("a", WITH_PROFILE, get_gateway("front"), 7001));
	assert_unreachable(connect_from("a", WITH_PROFILE, HOST_ADDRESS, 7001));
	assert_string_equal(connect_from("out", WITH_PROFILE, HOST_ADDRESS, 7001), "ok");
	assert_string_equal(connect_from("out", WITH_PROFILE, HOST_ADDRESS, 7101),
			    "EACCES connect");
}

/* The control is a container on the same bridge that has IPv6 turned on. */
static void nor_through_its_link_local_address(void **)
{
	const char *bridge = FORMAT("br-%.12s", get_network_field("a--b", "{{.Id}}"));
	assert_status(RUN("ip", "address", "add", "fe80::1/64", "dev", bridge, "nodad"), 0);
	assert_string_equal(
		run_shell_in_container(&deployed, "a", "grep -v ' lo$' /proc/net/if_inet6 || :"),
		"");
	const char *output = run_shell_in_container(
		&deployed, "a",
		"for link in $(ls /sys/class/net | grep -v lo); do"
		" nc -w 1 fe80::1%$link 7001 2>&1 </dev/null || :; done | sort -u");
	assert_string_equal(output,
			    "nc: can't connect to remote host: Cannot assign requested address");
	const char *control = "for try in $(seq 50); do nc -w 1 fe80::1%eth0 7001 -e true && exit;"
			      "sleep 0.2; done; exit 1";
	DOCKER("run", "--rm", "--network", "net_a--b", "--sysctl",
	       "net.ipv6.conf.all.disable_ipv6=0", "test/busybox:1", "sh", "-c", control);
}

static void no_name_is_looked_up_outside(void **)
{
	const char *const *look_up =
		ARGUMENTS("timeout", "2", "nslookup", "-type=a", "orders.example.com");
	assert_contains(run_in_container(&deployed, "b", WITH_PROFILE, look_up).err,
			"Operation not permitted");
	assert_null(strstr(run_in_container(&deployed, "b", ENGINE_ONLY, look_up).out,
			   SERVICE_ADDRESS));
	assert_int_equal(count_dns_queries(), 0);
	assert_contains(run_in_container(&deployed, "out", WITH_PROFILE, look_up).out,
			SERVICE_ADDRESS);
	assert_int_not_equal(count_dns_queries(), 0);
}

static void an_application_joins_the_named_network(void **)
{
	assert_string_equal(DOCKER("run", "--rm", "--network", "net_front", "test/busybox:1",
				   "wget", "-qO-", "http://a:7000"),
			    "a");
	assert_unreachable(connect_from("b", ENGINE_ONLY,
					get_container_address(&deployed, "a", "front"), 7000));
}

static void a_published_port_opens_on_loopback_alone(void **)
{
	assert_string_equal(get_output(RUN("busybox", "wget", "-qO-", "http://127.0.0.1:8080")),
			    "site");
	assert_string_equal(RUN(get_program_path("avp-probe"), "connect", "tcp",
				FORMAT("%s:8080", HOST_ADDRESS))
				    .out,
			    "ECONNREFUSED connect\n");
	assert_unreachable(connect_from("site", ENGINE_ONLY, HOST_ADDRESS, 7001));
}

static void a_service_is_reached_and_nothing_beside_it(void **)
{
	assert_string_equal(fetch_from("a", "http://orders:7100"), "orders");
	assert_string_equal(fetch_from("a", "http://orders.example.com:7100"), "orders");
	assert_string_equal(fetch_from("a", "http://local:7101"), "the host");
	assert_string_equal(fetch_from("a", "http://fixed:7102"), "fixed");
	assert_unreachable(connect_from("a", WITH_PROFILE, OTHER_ADDRESS, 7100));
	assert_unreachable(connect_from(
		"b", ENGINE_ONLY, get_container_address(&deployed, "orders", "a--orders"), 7100));
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_edge_connects_by_name),
		cmocka_unit_test(the_reverse_direction_does_not),
		cmocka_unit_test(another_port_does_not),
		cmocka_unit_test(a_neighbours_neighbour_does_not),
		cmocka_unit_test(the_host_is_not_on_the_bridge),
		cmocka_unit_test(nor_through_its_link_local_address),
		cmocka_unit_test(no_name_is_looked_up_outside),
		cmocka_unit_test(an_application_joins_the_named_network),
		cmocka_unit_test(a_published_port_opens_on_loopback_alone),
		cmocka_unit_test(a_service_is_reached_and_nothing_beside_it),
	};
	return cmocka_run_group_tests(tests, set_up_fixture, nullptr);
}
