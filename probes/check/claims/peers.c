/* Claims about each pair of containers: they can connect if and only if an edge joins them. */
#include "compiler/emit/json.h"
#include "probes/check/claims/plan.h"

constexpr int UNUSED_PORT = 9;

struct peer {
	const struct container *to;
	const struct endpoint *endpoint; /* nullptr: all of them */
};

const char *get_endpoint_name(struct probe_target *target, const struct container *to,
			      const struct endpoint *endpoint)
{
	if (endpoint && endpoint->name)
		return FORMAT(target, "%s.%s", to->name, endpoint->name);
	return endpoint && to->endpoints.count > 1
		       ? FORMAT(target, "%s:%u", to->name, endpoint->port)
		       : to->name;
}

/* Returns the address of `name` in /etc/hosts, or nullptr. */
static const char *find_host_address(struct probe_target *target, const char *name)
{
	char *rest = FORMAT(target, "%s", snapshot_get_file(target, "/etc/hosts"));
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *address = strsep(&line, " \t");
		for (const char *alias; (alias = strsep(&line, " \t"));)
			if (strings_equal(alias, name))
				return address;
	}
	return nullptr;
}

/* A pod connects to a Service, whose address is only in the pod's /etc/hosts. */
const char *get_edge_address(struct probe_target *target, const struct edge *edge)
{
	const char *address = is_pod(target)
				      ? find_host_address(target, edge->to->name) ?: "0.0.0.0"
				      : format_ipv4_address(&target->arena, edge->to_address);
	return FORMAT(target, "%s:%u", address, edge->endpoint->port);
}

static const struct edge *find_edge(const struct container *from, const struct container *to,
				    const struct endpoint *endpoint)
{
	FOR_EACH(edge, from->outgoing_edges.count < to->incoming_edges.count ? &from->outgoing_edges
									     : &to->incoming_edges)
		if ((*edge)->from == from && (*edge)->to == to &&
		    (!endpoint || (*edge)->endpoint == endpoint))
			return *edge;
	return nullptr;
}

/* On a shared network only the port rule denies the connection. Otherwise the network itself must
 * block it. */
static struct finding expect_address_unreachable(struct probe_target *target,
						 const struct probe_target *other,
						 const char *address,
						 const struct endpoint *endpoint)
{
	const struct container *to = other->container;
	if (!shares_network_at(target->container, to, address))
		return expect_unreachable(target, address, endpoint ? endpoint->port : 0,
					  endpoint && is_listening(other, endpoint->port));
	struct subject *command = get_command_subject(target);
	uint16_t port = endpoint ? endpoint->port : UNUSED_PORT;
	const char *denial = get_expected_port_error(command, AVP_NET_CONNECT_TCP, port);
	if (!denial)
		return SKIPPED(
			FORMAT(target, "they share a network, and no rule closes port %u", port));
	struct probe_options options = {
		ARGUMENTS("connect", "tcp", FORMAT(target, "%s:%u", address, port)), denial,
		get_connect_controls(command, denial), .is_exact = true
	};
	return run_probe(&(struct probe){
		.subject = command, .run = run_operation_probe, .details = &options });
}

static struct finding get_peer_error(struct probe_target *target, const struct probe_target *other)
{
	const char *name = other->container->name;
	struct finding error = other->snapshot.entry_error;
	if (error.verdict == SKIP)
		return SKIPPED(FORMAT(target, "`%s` has done its work and exited", name));
	return error.verdict == PASS
		       ? error
		       : report_control_failure(target, FORMAT(target, "`%s` is running", name),
						error.actual);
}

static struct finding expect_replica_unreachable(struct probe_target *target,
						 const struct probe_target *other,
						 const struct endpoint *only_endpoint)
{
	const struct container *to = other->container;
	struct finding finding = get_peer_error(target, other);
	const char *resolved = to == target->container || find_edge(target->container, to, nullptr)
				       ? nullptr
				       : find_host_address(target, to->name);
	FOR_EACH(address, &other->snapshot.addresses) {
		if (strings_equal(resolved, *address))
			return FINDING(FAIL, "its name does not resolve",
				       FORMAT(target, "it is %s", resolved));
		FOR_EACH(endpoint, &to->endpoints)
			if (!only_endpoint || only_endpoint == endpoint)
				finding = max_severity(
					finding, expect_address_unreachable(target, other, *address,
									    endpoint));
		if (!to->endpoints.count)
			finding = max_severity(finding, expect_address_unreachable(
								target, other, *address, nullptr));
	}
	return finding;
}

static struct finding run_no_reach(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct peer *peer = probe->details;
	struct finding finding = PASSED;
	for (const struct probe_target *other = find_probe_target(target->check, peer->to); other;
	     other = other->next_replica)
		if (other != target)
			finding = max_severity(
				finding, expect_replica_unreachable(target, other, peer->endpoint));
	return finding;
}

void plan_no_reach(struct probe_target *target, const struct container *to,
		   const struct endpoint *endpoint)
{
	PLAN(get_engine_subject(target), AREA_NETWORK, "no-reach",
	     FORMAT(target, "cannot %sreach `%s`", endpoint ? "" : "resolve or ",
		    get_endpoint_name(target, to, endpoint)),
	     NO_SPAN, run_no_reach, NEW(&target->arena, struct peer, to, endpoint));
}

static struct finding run_reach(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct edge *edge = probe->details;
	const struct container *to = edge->to;
	struct finding finding = get_peer_error(target, find_probe_target(target->check, to));
	if (finding.verdict != PASS)
		return finding;
	if (!to->ready_profile &&
	    !is_listening(find_probe_target(target->check, to), edge->endpoint->port))
		return SKIPPED(FORMAT(
			target, "nothing listens there yet, and `%s` has no `ready` to wait for",
			to->name));
	const char *resolved = find_host_address(target, to->name);
	if (!resolved)
		return FINDING(FAIL, "its name is in /etc/hosts", "it does not resolve");
	if (!is_pod(target))
		finding = prefix_finding(
			target, "its name",
			expect_string(format_ipv4_address(&target->arena, edge->to_address),
				      resolved));
	return max_severity(
		finding, execute_probe_operation(
				 probe->subject,
				 &(struct probe_options){ ARGUMENTS("connect", "tcp",
								    get_edge_address(target, edge)),
							  .expected = "ok" }));
}

void plan_reach(struct probe_target *target, const struct edge *edge)
{
	const struct container *to = edge->to;
	const char *claim =
		FORMAT(target, "reaches `%s`", get_endpoint_name(target, to, edge->endpoint));
	/* A relay forwards each connection immediately. */
	if (to->role == ROLE_RELAY && !is_contact_allowed(target->check, to->name))
		PLAN(get_engine_subject(target), AREA_NETWORK, "reach", claim, edge->at, skip_probe,
		     FORMAT(target, "that would contact %s; allow it with --contact %s",
			    to->relays.items[0].to_host, to->name));
	else
		PLAN(get_command_subject(target), AREA_NETWORK, "reach", claim, edge->at, run_reach,
		     edge);
}

static struct finding expect_sandbox_status(struct probe_target *target, const struct edge *edge,
					    const char *address)
{
	const struct buffer *token = get_secret_value(target, edge->endpoint->token);
	struct http_reply reply =
		http_send_request(target, CONTEXT_CONFINED,
				  (struct http_request){ address, "GET", "/v1/status",
							 .token = token ? token->bytes : nullptr });
	if (reply.status != 200)
		return expect_reply("200", reply);
	const char *digest = json_get_string_member(reply.body, "digest");
	return max_severity(
		expect_string("confined", json_is_true(json_object_get(reply.body, "confined"))
						  ? "confined"
						  : "unconfined"),
		expect_string(find_probe_target(target->check, edge->to)->digest,
			      digest ? digest : "no digest"));
}

static struct finding run_sandbox_status(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct edge *edge = probe->details;
	unsigned replicas = container_get_replica_count(get_deployment(target), edge->to);
	struct finding finding =
		expect_sandbox_status(target, edge, get_edge_address(target, edge));
	for (unsigned i = 0; replicas > 1 && i < replicas; i++) {
		const char *host = format_replica_host(&target->arena, edge->to, i),
			   *address = find_host_address(target, host);
		finding = max_severity(
			finding,
			prefix_finding(
				target, host,
				address ? expect_sandbox_status(target, edge,
								FORMAT(target, "%s:%u", address,
								       edge->endpoint->port))
					: FINDING(FAIL, "an address", "it does not resolve")));
	}
	return finding;
}

/* The upstream's name is not resolved: without a default route, no external address is
 * reachable. */
static struct finding run_no_upstream(const struct probe *probe)
{
	struct subject *command = get_command_subject(probe->subject->target);
	struct probe_target *target = command->target;
	const struct gate *gate = probe->details;
	const char *denial =
		get_expected_port_error(command, AVP_NET_CONNECT_TCP, gate->upstream_port);
	struct finding finding = run_no_route_out(probe);
	if (!denial)
		return finding;
	struct probe_options options = {
		ARGUMENTS("connect", "tcp", FORMAT(target, LOOPBACK ":%u", gate->upstream_port)),
		denial, get_connect_controls(command, denial), .is_exact = true
	};
	return max_severity(finding, run_probe(&(struct probe){ .subject = command,
								.run = run_operation_probe,
								.details = &options }));
}

static void plan_pair(struct probe_target *target, const struct container *to)
{
	const struct container *from = target->container;
	if (!find_edge(from, to, nullptr))
		plan_no_reach(target, to, nullptr);
	else
		for (size_t i = 0; i < to->endpoints.count; i++)
			if (!find_edge(from, to, &to->endpoints.items[i]))
				plan_no_reach(target, to, &to->endpoints.items[i]);
	FOR_EACH(gate, &to->egress.gates)
		if (!from->external_ports.count && from->role != ROLE_RELAY && !is_pod(target))
			PLAN(get_engine_subject(target), AREA_NETWORK, "no-upstream",
			     FORMAT(target, "cannot reach %s directly", gate->host), gate->at,
			     run_no_upstream, gate);
}

/* Whether netguard or the NetworkPolicy lets a relay connect to `address` for `host`. */
static bool is_upstream_allowed(struct probe_target *target, const char *host, const char *address)
{
	const struct deployment *deployment = get_deployment(target);
	if (!deployment->netguard.at.lo ||
	    (is_pod(target) && kubernetes_find_host(deployment->kubernetes, host)))
		return true;
	struct address_block parsed;
	if (!address_block_parse(address, &parsed))
		return false;
	const struct known_host *known = map_find_string(&deployment->netguard.hosts_by_name, host);
	if (!known)
		return !find_address_block_name(&target->arena, &parsed);
	FOR_EACH(allowed, &known->addresses)
		if (address_is_within(&parsed, allowed))
			return true;
	return false;
}

/* The relay's resolver tries the search domains for any name. musl, which avp-probe uses, skips
 * them for a name with `ndots` dots or more, such as "postgres.data.svc". */
static const char *look_up_with_search_domains(struct probe_target *target, const char *host)
{
	const char *line = RUN_UNCONFINED(target, "lookup", host);
	if (is_ok(line))
		return line;
	struct named_files files =
		parse_result_files(target, RUN_UNCONFINED(target, "gather", "/etc/resolv.conf"));
	const char *search =
		strstr(FORMAT(target, "\n%s",
			      buffer_get_string(find_named_file(&files, "/etc/resolv.conf"))),
		       "\nsearch");
	char *domains = search ? FORMAT(target, "%s", search + strlen("\nsearch")) : nullptr;
	domains = strsep(&domains, "\n");
	for (const char *domain; !is_ok(line) && (domain = strsep(&domains, " \t"));)
		if (*domain)
			line = RUN_UNCONFINED(target, "lookup",
					      FORMAT(target, "%s.%s", host, domain));
	return line;
}

/* A relay accepts connections whether or not it can find its upstream. */
static struct finding run_service_lookup(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const char *host = probe->details, *line = look_up_with_search_domains(target, host);
	if (!is_ok(line))
		return FINDING(FAIL, "an address from the container's resolver",
			       FORMAT(target,
				      "%s does not resolve (%s); correct the name, or write an "
				      "address",
				      host, line));
	struct buffers addresses = parse_result_items(target, line);
	FOR_EACH(address, &addresses)
		if (is_upstream_allowed(target, host, address->bytes))
			return PASSED;
	return FINDING(FAIL, "a public address, or one that a `host` statement lists",
		       FORMAT(target, "%s is at%s; list that in `host \"%s\" at ...`", host,
			      line + strlen("ok"), host));
}

static void plan_service_lookup(struct probe_target *target, const struct relay *relay)
{
	if (!relay->published_address &&
	    !address_block_parse(relay->to_host, &(struct address_block){ 0 }) &&
	    (target->check->options.resolves_services ||
	     is_contact_allowed(target->check, target->container->name)))
		PLAN(get_engine_subject(target), AREA_NETWORK, "service-host",
		     FORMAT(target, "resolves %s to an address that it may connect to",
			    relay->to_host),
		     relay->at, run_service_lookup, relay->to_host);
}

void plan_peers(struct probe_target *target)
{
	FOR_EACH(relay, &target->container->relays)
		plan_service_lookup(target, relay);
	FOR_EACH(edge, &target->container->outgoing_edges) {
		plan_reach(target, *edge);
		if ((*edge)->to->role == ROLE_SANDBOX)
			PLAN(get_command_subject(target), AREA_PROCESS, "sandbox-status",
			     FORMAT(target, "is told that `%s` is confined by this policy",
				    (*edge)->to->name),
			     (*edge)->at, run_sandbox_status, *edge);
	}
	FOR_EACH(to, &get_deployment(target)->containers)
		if (*to != target->container)
			plan_pair(target, *to);
	if (target->replica || target->next_replica)
		PLAN(get_engine_subject(target), AREA_NETWORK, "no-reach",
		     "cannot reach its other replicas", target->container->replicas_at,
		     run_no_reach, NEW(&target->arena, struct peer, .to = target->container));
}
