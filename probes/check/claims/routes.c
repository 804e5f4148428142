/* Claims about what a container's networks can reach, tested with no profile. Only the deployment's
 * own addresses are used, with a TTL too low for a router to forward the packet further. */
#include <arpa/inet.h>
#include <stdio.h>

#include "probes/check/claims/plan.h"

#define RESOLVER "127.0.0.11:53"

/* On a bridge, the reply arrives during connect(), regardless of the host's load. */
constexpr int TIMEOUT_MILLISECONDS = 250;
constexpr int CLUSTER_TIMEOUT_MILLISECONDS = 1500;
constexpr int UNUSED_PORT = 9;
constexpr int DNS_PORT = 53;

struct route_entry {
	uint32_t destination, gateway, mask;
};

struct route_table {
	struct route_entry *items;
	size_t count, capacity;
};

static struct route_table parse_routes(struct probe_target *target)
{
	struct route_table table = { 0 };
	char *rest = FORMAT(target, "%s", snapshot_get_file(target, "/proc/net/route"));
	strsep(&rest, "\n");
	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		uint32_t fields[8] = { 0 };
		for (size_t i = 0; i < ARRAY_LEN(fields) && line; i++)
			fields[i] = ntohl((uint32_t)strtoul(strsep(&line, "\t"), nullptr, 16));
		PUSH(&target->arena, &table, { fields[1], fields[2], fields[7] });
	}
	return table;
}

static const struct network *find_network(const struct container *container, uint32_t address)
{
	FOR_EACH(attachment, &container->attachments)
		if (attachment->address && !((address ^ attachment->network->subnet) >>
					     (32 - attachment->network->prefix)))
			return attachment->network;
	return nullptr;
}

static bool is_on_external_network(const struct container *container, uint32_t address)
{
	const struct network *network = find_network(container, address);
	return network && network->kind == NETWORK_EXTERNAL;
}

static uint32_t parse_ipv4_address(const char *address)
{
	struct in_addr parsed = { 0 };
	inet_pton(AF_INET, address, &parsed);
	return ntohl(parsed.s_addr);
}

bool shares_network_at(const struct container *from, const struct container *to,
		       const char *address)
{
	const struct network *network = find_network(from, parse_ipv4_address(address));
	return network && network == find_network(to, parse_ipv4_address(address));
}

/* Returns each router's address and the host's conventional address on each network, except on the
 * policy's external network. */
static struct strings list_gateways(struct probe_target *target)
{
	struct strings gateways = { 0 };
	struct route_table table = parse_routes(target);
	FOR_EACH(route, &table) {
		uint32_t address = route->gateway ? route->gateway : route->destination + 1;
		if (!is_on_external_network(target->container, address))
			PUSH(&target->arena, &gateways,
			     format_ipv4_address(&target->arena, address));
	}
	return gateways;
}

struct scan {
	struct strings destinations;
	struct buffer input;
};

static void add_destination(struct probe_target *target, struct scan *scan, const char *address,
			    uint16_t port, int hops)
{
	const char *destination = FORMAT(target, "%s:%u", address, port);
	PUSH(&target->arena, &scan->destinations, destination);
	buffer_format(&scan->input, "%s %d\n", destination, is_pod(target) ? 0 : hops);
}

/* Traffic between two external networks is routed by the host, which takes one more hop. */
static void add_container_destinations(struct probe_target *target, struct scan *scan,
				       const struct probe_target *other)
{
	const struct container *to = other->container;
	FOR_EACH(address, &other->snapshot.addresses) {
		int hops = is_on_external_network(to, parse_ipv4_address(*address)) ? 2 : 1;
		if (shares_network_at(target->container, to, *address))
			continue;
		FOR_EACH(endpoint, &to->endpoints)
			add_destination(target, scan, *address, endpoint->port, hops);
		if (!to->endpoints.count)
			add_destination(target, scan, *address, UNUSED_PORT, hops);
	}
}

/* Connects to all destinations concurrently, because most of them time out. */
static void scan_all(struct probe_target *target)
{
	struct scan scan = { .input.arena = &target->arena };
	struct strings gateways = is_pod(target) ? (struct strings){ 0 } : list_gateways(target);
	if (is_pod(target))
		scan.destinations = list_cluster_destinations(target);
	FOR_EACH(destination, &scan.destinations)
		buffer_format(&scan.input, "%s 0\n", *destination);
	FOR_EACH(gateway, &gateways)
		add_destination(target, &scan, *gateway, UNUSED_PORT, 1);
	FOR_EACH(other, &target->check->targets)
		if (*other != target)
			add_container_destinations(target, &scan, *other);
	const char *line = session_run_operation(
		target, CONTEXT_UNCONFINED,
		ARGUMENTS("reach", FORMAT(target, "%d",
					  is_pod(target) ? CLUSTER_TIMEOUT_MILLISECONDS
							 : TIMEOUT_MILLISECONDS)),
		scan.input.bytes);
	struct buffers errors = parse_result_items(target, line);
	for (size_t i = 0; i < scan.destinations.count; i++)
		*map_get_string_slot(&target->arena, &target->scan_results,
				     scan.destinations.items[i]) =
			i < errors.count ? errors.items[i].bytes : (void *)line;
}

struct finding expect_unreachable(struct probe_target *target, const char *address, uint16_t port,
				  bool has_listener)
{
	if (!target->scan_results.count)
		scan_all(target);
	const char *destination = FORMAT(target, "%s:%u", address, port ? port : UNUSED_PORT),
		   *actual = map_find_string(&target->scan_results, destination);
	/* Some network plugins reject with ECONNREFUSED, like a closed port. */
	if (is_pod(target) && strings_equal(actual, "ECONNREFUSED"))
		return has_listener
			       ? PASSED
			       : SKIPPED(FORMAT(target, "%s refuses, but nothing listens there",
						destination));
	const char *denial =
		get_expected_port_error(get_command_subject(target), AVP_NET_CONNECT_TCP, port);
	/* The engine's filter is derived from the container's, so it may return EPERM, as netguard
	 * does. */
	bool may_deny = (denial && !string_starts_with(denial, "EACCES ")) ||
			deployment_runs_netguard(get_deployment(target));
	bool is_blocked = strings_equal(actual, "ETIMEDOUT") ||
			  strings_equal(actual, "EHOSTUNREACH") ||
			  strings_equal(actual, "ENETUNREACH") ||
			  (may_deny && strings_equal(actual, "EPERM"));
	bool has_answered = strings_equal(actual, "ok") || strings_equal(actual, "ECONNREFUSED");
	return FINDING(is_blocked     ? PASS
		       : has_answered ? FAIL
				      : ERROR,
		       FORMAT(target, "with no profile, nothing answers at %s", destination),
		       strings_equal(actual, "ok") ? "it connects"
		       : actual			   ? actual
						   : "it was not tried");
}

/* A firewall would also cause a timeout, but would still answer ARP requests. */
static struct finding expect_address_unassigned(struct probe_target *target, const char *address)
{
	struct finding finding = expect_unreachable(target, address, 0, false);
	const char *line =
		run_control(get_engine_subject(target), ARGUMENTS("gather", "/proc/net/arp"));
	struct named_files files = parse_result_files(target, line);
	if (!files.count)
		return max_severity(finding, report_control_failure(target, "an ARP table", line));
	const char *row = strstr(files.items[0].content.bytes, FORMAT(target, "\n%s ", address));
	char flags[8] = "0x0";
	if (row)
		sscanf(row, "%*s %*s %7s", flags);
	return strings_equal(flags, "0x0")
		       ? finding
		       : FINDING(FAIL, FORMAT(target, "no interface has the address %s", address),
				 "it has an ARP entry");
}

static struct finding run_no_host(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	struct strings gateways = list_gateways(target);
	struct finding finding = PASSED;
	FOR_EACH(gateway, &gateways)
		finding = max_severity(finding, expect_address_unassigned(target, *gateway));
	return finding;
}

struct finding run_no_route_out(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	struct route_table table = parse_routes(target);
	struct finding finding =
		*snapshot_get_file(target, "/proc/net/fib_trie") ||
				!target->container->attachments.count
			? PASSED
			: report_control_failure(target, "a table of routes", "none");
	FOR_EACH(route, &table)
		if (route->gateway)
			finding = max_severity(
				finding, prefix_finding(target, "the gateway is unassigned",
							expect_address_unassigned(
								target, format_ipv4_address(
										&target->arena,
										route->gateway))));
	return finding;
}

struct finding run_has_route_out(const struct probe *probe)
{
	struct route_table table = parse_routes(probe->subject->target);
	FOR_EACH(route, &table)
		if (!route->mask &&
		    is_on_external_network(probe->subject->target->container, route->gateway))
			return PASSED;
	return FINDING(FAIL, "a default route over its own outside network", "none");
}

static struct finding run_networks(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct container *container = target->container;
	FOR_EACH(address, &target->snapshot.addresses) {
		bool is_planned = false;
		FOR_EACH(attachment, &container->attachments)
			is_planned |= attachment->address == parse_ipv4_address(*address);
		if (!is_planned)
			return FINDING(FAIL, "only the policy's addresses",
				       FORMAT(target, "it has %s", *address));
	}
	return expect_string(FORMAT(target, "%zu addresses", container->attachments.count),
			     FORMAT(target, "%zu addresses", target->snapshot.addresses.count));
}

/* A link-local address would be another route to the host. */
static struct finding run_no_ipv6(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	char *rest = FORMAT(target, "%s", snapshot_get_file(target, "/proc/net/if_inet6"));
	for (char *line; (line = strsep(&rest, "\n")) && *line;)
		if (!strings_equal(strrchr(line, ' '), " lo"))
			return FINDING(FAIL, "no IPv6 address but the loopback's", line);
	return PASSED;
}

/* No DNS query is sent: both sockets are only connected. */
static struct finding run_no_dns(const struct probe *probe)
{
	struct subject *subject = probe->subject;
	struct finding finding = PASSED;
	for (int is_tcp = 0; is_tcp < 2; is_tcp++) {
		const char *denial = get_expected_port_error(
			subject, is_tcp ? AVP_NET_CONNECT_TCP : AVP_NET_CONNECT_UDP, DNS_PORT);
		finding = max_severity(
			finding,
			execute_probe_operation(
				subject,
				&(struct probe_options){
					ARGUMENTS("connect", is_tcp ? "tcp" : "udp", RESOLVER),
					denial, get_connect_controls(subject, denial),
					.is_exact = true }));
	}
	return finding;
}

void plan_routes(struct probe_target *target)
{
	const struct container *container = target->container;
	struct subject *engine = get_engine_subject(target), *command = get_command_subject(target);
	struct span netguard = get_deployment(target)->netguard.at;
	bool has_external_network = false;
	FOR_EACH(attachment, &container->attachments)
		has_external_network |= attachment->network->kind == NETWORK_EXTERNAL;
	if (!is_pod(target)) {
		PLAN(engine, AREA_NETWORK, "networks", "is on its own networks, and no other",
		     NO_SPAN, run_networks, nullptr);
		PLAN(engine, AREA_NETWORK, "no-ipv6", "has no IPv6 address", NO_SPAN, run_no_ipv6,
		     nullptr);
		PLAN(engine, AREA_NETWORK, "no-host",
		     "cannot reach the host behind an internal bridge", NO_SPAN, run_no_host,
		     nullptr);
		if (!has_external_network)
			PLAN(engine, AREA_NETWORK, "no-route-out", "has no route to the internet",
			     NO_SPAN, run_no_route_out, nullptr);
	}
	if (get_expected_port_error(command, AVP_NET_CONNECT_UDP, DNS_PORT) &&
	    get_expected_port_error(command, AVP_NET_CONNECT_TCP, DNS_PORT))
		PLAN(command, AREA_NETWORK, "no-dns", "cannot ask a name server", NO_SPAN,
		     run_no_dns, nullptr);
	/* Without netguard this connection is allowed, and fails only because nothing listens. */
	if (deployment_runs_netguard(get_deployment(target)) &&
	    strings_equal(get_expected_port_error(command, AVP_NET_CONNECT_TCP, UNUSED_PORT),
			  "EACCES connect"))
		PLAN(engine, AREA_NETWORK, "netguard",
		     "is held to its addresses, even with no profile", netguard,
		     run_operation_probe,
		     PROBE_OPTIONS(target, COPY_ARGUMENTS(target, "connect", "tcp", LOOPBACK ":9"),
				   "EPERM connect", .is_exact = true));
}
