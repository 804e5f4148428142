/* Compares edges, listeners, gates, relays and address rules. */
#include "compiler/query/outbound.h"
#include "runtime/launch/bundle/hosts.h"
#include "tools/audit/diff/comparison.h"

static struct port_ranges copy_port_ranges(struct arena *arena, const struct port_range *items,
					   size_t count)
{
	return (struct port_ranges){ arena_copy(arena, items, count * sizeof(*items)), count,
				     count };
}

#define PORTS_GAINED(before, after) \
	subtract_port_ranges(comparison->arena, \
			     copy_port_ranges(comparison->arena, (before).items, (before).count), \
			     copy_port_ranges(comparison->arena, (after).items, (after).count))

static void report_outbound_ports(const struct comparison *comparison, const char *route,
				  struct port_ranges gained)
{
	FOR_EACH(range, &gained)
		GAIN("reach",
		     TEXT("%s on %s", route,
			  format_ports(comparison->arena, range->first, range->last)),
		     TEXT("connect to an outside address on port %u", range->first),
		     .at = range->at);
}

static void compare_endpoints(const struct comparison *comparison, const struct container *before,
			      const struct container *after)
{
	struct map old_listeners = { 0 };
	FOR_EACH(endpoint, &before->endpoints) {
		*map_get_string_slot(comparison->arena, &old_listeners,
				     TEXT("listen %u", endpoint->port)) = endpoint;
		if (endpoint->network)
			*map_get_string_slot(comparison->arena, &old_listeners,
					     TEXT("listen %u on %s", endpoint->port,
						  endpoint->network->name)) = endpoint;
	}
	FOR_EACH(endpoint, &after->endpoints) {
		const struct network *network = endpoint->network;
		const char *text = network ? TEXT("listen %u on %s", endpoint->port, network->name)
					   : TEXT("listen %u", endpoint->port);
		if (!map_find_string(&old_listeners, text))
			GAIN("reach", text,
			     network ? TEXT("be called by whatever joins %s", network->name)
				     : TEXT("take calls on port %u", endpoint->port),
			     .at = endpoint->at);
	}
}

/* Collects the hosts that the client of a proxy is restricted to. Returns false if no list
 * applies, so that all hosts are allowed. */
static bool collect_allowed_hosts(struct arena *arena, const struct edge *edge,
				  struct map *ret_hosts)
{
	FOR_EACH(list, &edge->to->egress.host_lists)
		if (host_list_applies_to(list, edge->from))
			FOR_EACH(host, &list->hosts)
				*map_get_string_slot(arena, ret_hosts, *host) = list;
	return ret_hosts->count;
}

static bool has_covering_wildcard(const struct comparison *comparison, const struct map *hosts,
				  const char *host)
{
	/* Skipping the `*` excludes the pattern itself. */
	AVP_FOR_EACH_WILDCARD_SUFFIX(suffix, host + (*host == '*'))
		if (map_find_string(hosts, TEXT("*%s", suffix)))
			return true;
	return false;
}

static void compare_hosts(const struct comparison *comparison, const struct edge *before,
			  const struct edge *after)
{
	struct map old = { 0 }, new = { 0 };
	if (before && !collect_allowed_hosts(comparison->arena, before, &old))
		return;
	const char *proxy = after->to->name;
	if (!collect_allowed_hosts(comparison->arena, after, &new))
		GAIN("hosts", TEXT("any public host through %s.proxy", proxy),
		     "send data to a host that no list names", .at = after->at);
	FOR_EACH(list, &after->to->egress.host_lists)
		FOR_EACH(host, &list->hosts)
			if (map_find_string(&new, *host) == list && !map_find_string(&old, *host) &&
			    !has_covering_wildcard(comparison, &old, *host) &&
			    !has_covering_wildcard(comparison, &new, *host))
				GAIN("hosts",
				     TEXT("host %s through %s.proxy", QUOTED(*host), proxy),
				     TEXT("send data to %s%s", **host == '*' ? "www" : "",
					  *host + (**host == '*')),
				     .at = list->at);
}

static const char *format_edge_target(const struct comparison *comparison,
				      const struct container *to, const struct endpoint *endpoint)
{
	return endpoint->name ? TEXT("%s.%s", to->name, endpoint->name)
			      : TEXT("%s on %u", to->name, endpoint->port);
}

static struct port_ranges list_internet_ports(struct arena *arena,
					      const struct outbound_reach *reach)
{
	struct port_ranges ranges = {};
	FOR_EACH(destination, &reach->destinations)
		if (destination->zone == ZONE_PUBLIC)
			PUSH(arena, &ranges,
			     { destination->first, destination->last, destination->at });
	return ranges;
}

/* Single addresses are compared with the gate, service or `host` statement that names them. */
static void compare_outbound_reach(const struct comparison *comparison,
				   const struct container *before, const struct container *after)
{
	struct arena *arena = comparison->arena;
	struct outbound_reach old = {},
			      new = find_outbound_reach(arena, comparison->after->policy.deployment,
							&comparison->after->index, after);
	/* The placeholder for a new container has no profile. */
	if (before->profile)
		old = find_outbound_reach(arena, comparison->before->policy.deployment,
					  &comparison->before->index, before);
	report_outbound_ports(comparison, "the internet directly",
			      subtract_port_ranges(arena, list_internet_ports(arena, &old),
						   list_internet_ports(arena, &new)));
	if (new.dns_at.lo && !old.dns_at.lo)
		GAIN("reach", "the internet directly by DNS queries",
		     "send data to any name server", .at = new.dns_at);
}

void compare_reach(const struct comparison *comparison, const struct container *before,
		   const struct container *after)
{
	compare_endpoints(comparison, before, after);
	struct map old_edges = { 0 };
	FOR_EACH(edge, &before->outgoing_edges)
		*map_get_string_slot(comparison->arena, &old_edges,
				     format_edge_target(comparison, (*edge)->to,
							(*edge)->endpoint)) = (void *)*edge;
	FOR_EACH(each, &after->outgoing_edges) {
		const struct edge *edge = *each;
		const struct container *to = find_container_counterpart(comparison, edge->to);
		const struct edge *old =
			to ? map_find_string(&old_edges,
					     format_edge_target(comparison, to, edge->endpoint))
			   : nullptr;
		if (!old)
			GAIN("reach",
			     TEXT("an edge to %s",
				  format_edge_target(comparison, edge->to, edge->endpoint)),
			     TEXT("connect to %s:%u", edge->to->name, edge->endpoint->port),
			     .at = edge->at);
		if (strings_equal(edge->endpoint->name, "proxy"))
			compare_hosts(comparison, old, edge);
	}
	compare_outbound_reach(comparison, before, after);
}

static const char *format_upstream(const struct comparison *comparison, const struct gate *gate)
{
	return TEXT("%s with %s in %s",
		    QUOTED(TEXT("%s://%s:%u%s", gate->uses_tls ? "https" : "http", gate->host,
				gate->upstream_port, gate->base_path)),
		    gate->key->name, gate->header ? QUOTED(gate->header) : "a Bearer token");
}

static void compare_gates(const struct comparison *comparison, const struct gate *before,
			  const struct gate *after)
{
	const char *old = before ? format_upstream(comparison, before) : nullptr,
		   *new = format_upstream(comparison, after);
	if (!strings_equal(old, new))
		GAIN("gates", TEXT("forward %s to %s", after->name, new),
		     TEXT("send %s to %s", after->key->name, after->host), old, after->at,
		     before ? before->at : (struct span){ 0 }, .replaces = before);
	struct map routes = { 0 };
	if (before)
		FOR_EACH(route, &before->routes)
			*map_get_string_slot(comparison->arena, &routes,
					     TEXT("%s %s", route->method, route->path)) = route;
	FOR_EACH(route, &after->routes)
		if (!map_find_string(&routes, TEXT("%s %s", route->method, route->path)))
			GAIN("gates",
			     TEXT("route %s %s of %s", route->method, QUOTED(route->path),
				  after->name),
			     TEXT("pass on %s %s with the key", route->method, route->path),
			     .at = route->at.lo ? route->at : after->at);
}

static bool relay_covers(const struct relay *before, const struct relay *after)
{
	const char *old = before->published_address, *new = after->published_address;
	if (before->port != after->port || before->to_port != after->to_port || !old != !new)
		return false;
	if (!new)
		return strings_equal(before->to_host, after->to_host);
	return before->published_port == after->published_port &&
	       (strings_equal(old, new) || strings_equal(old, strchr(new, ':') ? "::" : "0.0.0.0"));
}

static void compare_relay(const struct comparison *comparison, const struct container *before,
			  const struct relay *relay)
{
	FOR_EACH(old, &before->relays)
		if (relay_covers(old, relay))
			return;
	if (relay->published_address) {
		const char *address =
			TEXT(strchr(relay->published_address, ':') ? "[%s]:%u" : "%s:%u",
			     relay->published_address, relay->published_port);
		GAIN("published",
		     TEXT("port %u of %s published at %s", relay->to_port, relay->to_host, address),
		     TEXT("be called from the host's %s", address), .at = relay->at);
	} else {
		const char *address = TEXT("%s:%u", relay->to_host, relay->to_port);
		GAIN("services", TEXT("a relay to %s", QUOTED(address)),
		     TEXT("connect to %s", address), .at = relay->at);
	}
}

void compare_listeners(const struct comparison *comparison, const struct container *before,
		       const struct container *after)
{
	report_outbound_ports(
		comparison, "public addresses through its proxy",
		PORTS_GAINED(before->egress.public_ports, after->egress.public_ports));
	struct map gates = { 0 };
	FOR_EACH(gate, &before->egress.gates)
		*map_get_string_slot(comparison->arena, &gates, gate->name) = gate;
	FOR_EACH(gate, &after->egress.gates)
		compare_gates(comparison, map_find_string(&gates, gate->name), gate);
	FOR_EACH(relay, &after->relays)
		compare_relay(comparison, before, relay);
}

static bool has_address(const struct known_host *host, const struct address_block *expected)
{
	FOR_EACH(address, &host->addresses)
		if (memcmp(address->first, expected->first, sizeof(expected->first)) == 0)
			return true;
	return false;
}

static void compare_known_hosts(const struct comparison *comparison,
				const struct known_host *before, const struct known_host *after)
{
	FOR_EACH(address, &after->addresses) {
		const char *formatted = address_block_format(comparison->arena, address);
		if (!before || !has_address(before, address))
			GAIN("netguard", TEXT("host %s at %s", QUOTED(after->name), formatted),
			     TEXT("connect to %s", formatted), .at = after->at);
	}
}

void compare_netguards(const struct comparison *comparison, const struct netguard *before,
		       const struct netguard *after)
{
	if (before && before->at.lo && !after->at.lo)
		GAIN("netguard",
		     deployment_get_target(comparison->before->policy.deployment)
				     ->uses_network_policies
			     ? "freedom from NetworkPolicies"
			     : "freedom from `netguard`",
		     "connect to any address that it has a route to", .before_at = before->at);
	/* Where there is a `kubernetes` block, hosts count without `netguard` too. */
	bool had_rules =
		     before && (before->at.lo || comparison->before->policy.deployment->kubernetes),
	     has_rules = after->at.lo || comparison->after->policy.deployment->kubernetes;
	if (!has_rules || (before ? !had_rules : comparison->is_ceiling))
		return;
	FOR_EACH(host, &after->hosts)
		compare_known_hosts(comparison,
				    before ? map_find_string(&before->hosts_by_name, (*host)->name)
					   : nullptr,
				    *host);
	if (before)
		FOR_EACH(host, &before->hosts)
			if (!map_find_string(&after->hosts_by_name, (*host)->name))
				GAIN("netguard",
				     TEXT("host %s at any public address", QUOTED((*host)->name)),
				     "connect to wherever that name leads",
				     .before_at = (*host)->at);
}
