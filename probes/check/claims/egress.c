/* Claims about the proxy and the gates, tested from their clients. Requests are dry runs, so
 * nothing is forwarded even if a decision is wrong. The exceptions are hosts named by --site or
 * --contact. */
#include "compiler/query/deployment_query.h"
#include "probes/check/claims/plan.h"

static const struct denied_address_class {
	const char *kind, *description;
	const char *hosts[5];
} denied_address_classes[] = {
	{ "proxy-metadata", "cloud metadata addresses", { "169.254.169.254", "168.63.129.16" } },
	{ "proxy-private",
	  "private addresses",
	  { "10.0.0.1", "172.16.0.1", "192.168.0.1", "[fd00::1]" } },
	{ "proxy-shared", "shared addresses", { "100.64.0.1" } },
	{ "proxy-loopback", "the loopback", { "127.0.0.1", "[::1]" } },
	{ "proxy-embedded",
	  "private IPv4 inside IPv6",
	  { "[::ffff:10.0.0.1]", "[64:ff9b::a00:1]", "[2002:a00:1::]" } },
};

struct proxy_query {
	const struct edge *edge;
	const char *const *hosts;
	uint16_t port;
	const char *expected; /* nullptr: any 403 */
};

static struct http_reply send_connect_request(struct probe_target *target, const struct edge *edge,
					      const char *host, uint16_t port, const char *header)
{
	return http_send_request(target, CONTEXT_CONFINED,
				 (struct http_request){ get_edge_address(target, edge), "CONNECT",
							FORMAT(target, "%s:%u", host, port),
							.header = header });
}

/* Returns a host that matches the container's host list, or nullptr if no list applies. */
static const char *get_listed_host(struct probe_target *target, const struct egress *egress)
{
	FOR_EACH(list, &egress->host_lists)
		if (host_list_applies_to(list, target->container))
			return generate_matching_host(target, list->hosts.items[0]);
	return nullptr;
}

static struct finding run_proxy_query(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct proxy_query *query = probe->details;
	const struct egress *egress = &query->edge->to->egress;
	const char *listed = get_listed_host(target, egress);
	/* The control also verifies that the proxy supports dry runs, before any real address is
	 * sent. */
	struct http_reply reply =
		send_connect_request(target, query->edge, listed ? listed : "probe.invalid",
				     egress->public_ports.items[0].first, DRY_RUN_HEADER_LINE);
	if (!strings_equal(reply.summary, WOULD_ALLOW))
		return report_control_failure(target, "an allowed host gives " WOULD_ALLOW,
					      reply.summary);
	struct finding finding = PASSED;
	for (const char *const *host = query->hosts; *host; host++) {
		reply = send_connect_request(target, query->edge, *host, query->port,
					     DRY_RUN_HEADER_LINE);
		const char *expected = query->expected	     ? query->expected
				       : reply.status == 403 ? reply.summary
							     : "403";
		finding = max_severity(
			finding,
			prefix_finding(target, FORMAT(target, "CONNECT %s:%u", *host, query->port),
				       expect_reply(expected, reply)));
	}
	return finding;
}

static void plan_proxy_query(struct probe_target *target, const char *kind, const char *description,
			     struct span at, struct proxy_query query)
{
	PLAN(get_command_subject(target), AREA_EGRESS, kind,
	     FORMAT(target, "is refused %s by `%s.proxy`", description, query.edge->to->name), at,
	     run_proxy_query, arena_copy(&target->arena, &query, sizeof(query)));
}

void plan_proxy_decision(struct probe_target *target, const struct edge *edge, const char *host,
			 uint16_t port, bool is_allowed)
{
	const struct egress *egress = &edge->to->egress;
	host = host ? host : get_listed_host(target, egress);
	host = !host ? "probe.invalid" : strchr(host, ':') ? FORMAT(target, "[%s]", host) : host;
	plan_proxy_query(target, "proxy", host, edge->at,
			 (struct proxy_query){ edge, COPY_ARGUMENTS(target, host),
					       port ? port : egress->public_ports.items[0].first,
					       is_allowed ? WOULD_ALLOW : nullptr });
}

static struct finding run_public_host(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct check_options *options = &target->check->options;
	return expect_reply("200", send_connect_request(target, probe->details, options->site_host,
							options->site_port, nullptr));
}

static void plan_public_host(struct probe_target *target, const struct edge *edge)
{
	const struct check_options *options = &target->check->options;
	const char *claim = FORMAT(target, "reaches a public site through `%s.proxy`",
				   edge->to->name),
		   *reason = nullptr;
	struct predicate predicate = { PREDICATE_REACH, .host = options->site_host,
				       .port = options->site_port };
	if (!options->site_host)
		reason =
			"no outside host is contacted unless you name one, with --site HOST[:PORT]";
	else if (!query_deployment(&target->arena, get_deployment(target),
				   &target->check->compilation->index, target->container,
				   &predicate)
			  .holds)
		reason = "the policy does not let it reach the site that you named";
	PLAN(get_command_subject(target), AREA_EGRESS, "proxy-public", claim,
	     edge->to->egress.public_ports.items[0].at, reason ? skip_probe : run_public_host,
	     reason ? (const void *)reason : edge);
}

static uint16_t find_closed_port(const struct egress *egress)
{
	for (unsigned port = 25; port < PORT_COUNT; port++) {
		bool is_open = false;
		FOR_EACH(ports, &egress->public_ports)
			is_open |= ports->first <= port && port <= ports->last;
		if (!is_open)
			return (uint16_t)port;
	}
	return 0;
}

static void plan_proxy(struct probe_target *target, const struct edge *edge)
{
	const struct egress *egress = &edge->to->egress;
	const struct port_range *open_ports = egress->public_ports.items;
	const char *listed = get_listed_host(target, egress);
	for (size_t i = 0; i < ARRAY_LEN(denied_address_classes); i++)
		plan_proxy_query(target, denied_address_classes[i].kind,
				 denied_address_classes[i].description, open_ports->at,
				 (struct proxy_query){
					 edge, denied_address_classes[i].hosts, open_ports->first,
					 listed ? "403 unlisted_host" : "403 special_address" });
	if (find_closed_port(egress))
		plan_proxy_query(target, "proxy-port", "other ports", open_ports->at,
				 (struct proxy_query){
					 edge,
					 COPY_ARGUMENTS(target, listed ? listed : "probe.invalid"),
					 find_closed_port(egress), "403 port" });
	if (listed)
		plan_proxy_query(target, "proxy-unlisted", "hosts that are not listed",
				 egress->host_lists.items[0].at,
				 (struct proxy_query){ edge,
						       COPY_ARGUMENTS(target, "unlisted.invalid"),
						       open_ports->first, "403 unlisted_host" });
	plan_public_host(target, edge);
}

struct gate_access {
	/* to the gate; for a denied client, to another endpoint of the same egress */
	const struct edge *edge;
	const struct gate *gate;
	const struct route *route;
};

static struct http_request build_gate_request(struct probe_target *target,
					      const struct gate_access *access)
{
	const struct buffer *token = get_secret_value(target, access->gate->token);
	return (struct http_request){ get_edge_address(target, access->edge), access->route->method,
				      access->route->path, token ? token->bytes : nullptr,
				      .header = DRY_RUN_HEADER_LINE };
}

static struct finding run_gate_token(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	struct http_request request = build_gate_request(target, probe->details);
	struct finding finding =
		expect_reply(WOULD_ALLOW, http_send_request(target, CONTEXT_CONFINED, request));
	request.token = generate_turn_key(target);
	return max_severity(
		finding,
		prefix_finding(target, "another token",
			       expect_reply("401 token",
					    http_send_request(target, CONTEXT_CONFINED, request))));
}

static struct finding run_gate_routes(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	struct http_request request = build_gate_request(target, probe->details);
	request.target = "/avpc-check";
	return expect_reply("403 undeclared_route",
			    http_send_request(target, CONTEXT_CONFINED, request));
}

static struct finding run_gate_upstream(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	struct http_request request = build_gate_request(target, probe->details);
	request.header = nullptr;
	struct http_reply reply = http_send_request(target, CONTEXT_CONFINED, request);
	return reply.status / 100 == 2 && !reply.rule
		       ? PASSED
		       : expect_reply("200 from the upstream", reply);
}

/* Runs unconfined, so that the gate itself must deny the request and not the port rule. */
static struct finding run_gate_unknown_client(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct gate_access *access = probe->details;
	const char *address = get_edge_address(target, access->edge);
	struct http_request request = {
		FORMAT(target, "%.*s:%u", (int)strcspn(address, ":"), address, access->gate->port),
		access->route->method, access->route->path, .header = DRY_RUN_HEADER_LINE
	};
	struct http_reply reply = http_send_request(target, CONTEXT_UNCONFINED, request);
	if (deployment_runs_netguard(get_deployment(target)) && !reply.status)
		return expect_line("EPERM connect", reply.summary);
	return expect_reply("403 unknown_client", reply);
}

static void plan_gate(struct probe_target *target, const struct edge *edge, const struct gate *gate)
{
	struct subject *command = get_command_subject(target);
	const char *name = FORMAT(target, "%s.%s", edge->to->name, gate->name), *reason = nullptr;
	struct gate_access *access =
		NEW(&target->arena, struct gate_access, edge, gate, gate->routes.items);
	/* Any other method may cost money. */
	FOR_EACH(route, &gate->routes)
		access->route = strings_equal(route->method, "GET") ? route : access->route;
	PLAN(command, AREA_EGRESS, "gate-token",
	     FORMAT(target, "is accepted by `%s` only with its token", name), edge->at,
	     run_gate_token, access);
	PLAN(command, AREA_EGRESS, "gate-routes",
	     FORMAT(target, "is refused other routes by `%s`", name), gate->at, run_gate_routes,
	     access);
	if (!is_contact_allowed(target->check, name))
		reason = FORMAT(target, "that would contact %s; allow it with --contact %s",
				gate->host, name);
	else if (!strings_equal(access->route->method, "GET"))
		reason = "the gate has no GET route, and no other is sent upstream";
	PLAN(command, AREA_EGRESS, "gate-upstream",
	     FORMAT(target, "reaches %s through `%s`", gate->host, name), gate->at,
	     reason ? skip_probe : run_gate_upstream, reason ? (const void *)reason : access);
}

static const struct edge *find_edge_to_port(const struct container *from,
					    const struct container *to, uint16_t port)
{
	FOR_EACH(edge, &from->outgoing_edges)
		if ((*edge)->to == to && (!port || (*edge)->endpoint->port == port))
			return *edge;
	return nullptr;
}

void plan_egress(struct probe_target *target)
{
	const struct container *from = target->container;
	FOR_EACH(each, &from->outgoing_edges) {
		const struct edge *edge = *each;
		if (edge->to->role == ROLE_EGRESS &&
		    edge->endpoint->port == edge->to->egress.proxy_port)
			plan_proxy(target, edge);
		FOR_EACH(gate, &edge->to->egress.gates) {
			if (gate->port == edge->endpoint->port)
				plan_gate(target, edge, gate);
			else if (edge == find_edge_to_port(from, edge->to, 0) &&
				 !find_edge_to_port(from, edge->to, gate->port) && !is_pod(target))
				PLAN(get_engine_subject(target), AREA_EGRESS, "gate-stranger",
				     FORMAT(target, "is refused by `%s.%s`, even with no profile",
					    edge->to->name, gate->name),
				     gate->at, run_gate_unknown_client,
				     NEW(&target->arena, struct gate_access, edge, gate,
					 gate->routes.items));
		}
	}
}
