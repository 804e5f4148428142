/* Evaluates whether a container reaches another container, the internet or one external host. */
#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "compiler/query/deployment_query.h"
#include "compiler/query/outbound.h"

struct reach_search {
	struct arena *arena;
	const struct deployment *deployment;
	const struct container *from;
	const struct predicate *predicate;
	struct fact *fact;
};

static void set_example(const struct reach_search *search, const char *route, unsigned port)
{
	if (!search->fact->holds)
		search->fact->example = arena_format(search->arena, "%s on port %u", route, port);
}

static void find_edges(const struct reach_search *search)
{
	const struct predicate *predicate = search->predicate;
	const struct edges *outgoing = &search->from->outgoing_edges,
			   *incoming = &predicate->target->incoming_edges;
	bool has_other_edge = false;
	FOR_EACH(each, outgoing->count < incoming->count ? outgoing : incoming) {
		const struct edge *edge = *each;
		if (edge->from != search->from || edge->to != predicate->target)
			continue;
		has_other_edge = true;
		if (predicate->endpoint && predicate->endpoint != edge->endpoint)
			continue;
		set_example(search, "over TCP", edge->endpoint->port);
		fact_add_reason(search->arena, search->fact, edge->at,
				arena_format(search->arena, "port %u is opened to it",
					     edge->endpoint->port));
	}
	if (!search->fact->holds)
		fact_add_remark(search->arena, search->fact, (struct span){ 0 },
				has_other_edge ? "its edges lead only to other ports there"
					       : "no edge leads there from it");
}

/* Returns the block name of the queried address, such as "private", or nullptr if it may be
 * public. */
static const char *get_non_public_kind(const struct reach_search *search)
{
	struct address_block address;
	if (!search->predicate->host || !address_block_parse(search->predicate->host, &address))
		return nullptr;
	return find_address_block_name(search->arena, &address);
}

static bool includes_queried_port(const struct reach_search *search, unsigned first, unsigned last)
{
	unsigned port = search->predicate->port;
	return !port || (first <= port && port <= last);
}

static bool is_upstream(const struct reach_search *search, const char *host, unsigned port)
{
	return strings_equal(search->predicate->host, host) &&
	       includes_queried_port(search, port, port);
}

/* The private addresses that address rules leave open are those that the policy names. */
static bool matches_upstream(const struct reach_search *search, const char *host, unsigned port)
{
	const struct known_host *known =
		map_find_string(&search->deployment->netguard.hosts_by_name, host);
	struct address_block queried;
	if (known && includes_queried_port(search, port, port) &&
	    address_block_parse(search->predicate->host, &queried))
		FOR_EACH(address, &known->addresses)
			if (address_is_within(&queried, address))
				return true;
	return is_upstream(search, host, port);
}

static bool matches_destination(const struct reach_search *search,
				const struct outbound_reach *reach,
				const struct destination *destination)
{
	const char *host = search->predicate->host;
	if (!includes_queried_port(search, destination->first, destination->last))
		return false;
	if (destination->zone == ZONE_PUBLIC)
		return reach->includes_private_addresses || !get_non_public_kind(search);
	/* A single address does not count as the internet. */
	struct address_block address;
	return host && (strings_equal(host, destination->host) ||
			(address_block_parse(host, &address) &&
			 address_is_within(&address, &destination->address)));
}

/* Cites the matching destinations that are, or are not, only the DNS port. */
static void cite_destinations(const struct reach_search *search, const struct outbound_reach *reach,
			      bool is_dns)
{
	constexpr uint16_t dns_port = 53;
	FOR_EACH(destination, &reach->destinations) {
		if ((destination->first == dns_port && destination->last == dns_port) != is_dns ||
		    !matches_destination(search, reach, destination))
			continue;
		set_example(search, "by its own route",
			    search->predicate->port ?: destination->first);
		fact_add_reason(search->arena, search->fact, destination->at,
				"a route out is opened to it");
	}
}

static void find_own_route(const struct reach_search *search, const struct outbound_reach *reach)
{
	struct fact *fact = search->fact;
	/* Nearly every route has the DNS port, so any other port is the better example. */
	cite_destinations(search, reach, false);
	if (!fact->holds)
		cite_destinations(search, reach, true);
	if (fact->holds)
		return;
	const char *non_public_kind = get_non_public_kind(search);
	if (non_public_kind && reach->has_route && !reach->includes_private_addresses) {
		fact_add_remark(
			search->arena, fact, search->deployment->netguard.at,
			arena_format(search->arena, "%s addresses are closed", non_public_kind));
	} else if (reach->dns_at.lo && !non_public_kind && !search->predicate->port) {
		fact->example = "by looking up a name";
		fact_add_reason(search->arena, fact, reach->dns_at,
				reach->has_route ? "a route out is opened to it"
						 : "the cluster's DNS is left open to it");
	}
}

/* Returns false, and adds remarks, if host lists apply to the client and none has the host. */
static bool find_host_list(const struct reach_search *search, const struct egress *egress,
			   const struct host_list **ret_list)
{
	const char *host = search->predicate->host;
	LIST(struct span) applicable_lists = { 0 };
	FOR_EACH(list, &egress->host_lists) {
		if (!host_list_applies_to(list, search->from))
			continue;
		*ret_list = list;
		FOR_EACH(pattern, &list->hosts)
			if (!host || host_pattern_covers(*pattern, host))
				return true;
		PUSH(search->arena, &applicable_lists, list->at);
	}
	FOR_EACH(at, &applicable_lists)
		fact_add_remark(search->arena, search->fact, *at,
				"it is restricted to other hosts");
	return !applicable_lists.count;
}

static void find_route_through_proxy(const struct reach_search *search, const struct edge *edge)
{
	struct arena *arena = search->arena;
	const char *proxy = arena_format(arena, "the proxy of `%s`", edge->to->name),
		   *non_public_kind = get_non_public_kind(search);
	const struct port_range *open_ports = nullptr;
	FOR_EACH(ports, &edge->to->egress.public_ports)
		if (!open_ports && includes_queried_port(search, ports->first, ports->last))
			open_ports = ports;
	const struct host_list *list = nullptr;
	if (non_public_kind || !open_ports) {
		fact_add_remark(arena, search->fact, edge->to->egress.public_ports.items[0].at,
				arena_format(arena, "%s is restricted to %s", proxy,
					     non_public_kind ? "public addresses" : "other ports"));
	} else if (find_host_list(search, &edge->to->egress, &list)) {
		set_example(search, arena_format(arena, "through %s", proxy),
			    search->predicate->port ? search->predicate->port : open_ports->first);
		fact_add_reason(arena, search->fact, edge->at,
				arena_format(arena, "%s is opened to it", proxy));
		fact_add_reason(arena, search->fact, open_ports->at,
				"public addresses are opened to the proxy");
		if (list)
			fact_add_reason(arena, search->fact, list->at, "its hosts are listed");
	}
}

/* A gate or a service leads to one host, which is not "the internet". */
static void add_fixed_route(const struct reach_search *search, const struct edge *edge,
			    const char *listener_name, unsigned port, struct span at)
{
	struct arena *arena = search->arena;
	set_example(search, arena_format(arena, "through `%s`", listener_name), port);
	fact_add_reason(arena, search->fact, edge->at,
			arena_format(arena, "`%s` is opened to it", listener_name));
	fact_add_reason(arena, search->fact, at,
			arena_format(arena, "`%s` is pointed at the host", listener_name));
}

static void find_route_through(const struct reach_search *search, const struct edge *edge)
{
	const struct container *next_hop = edge->to;
	if (strings_equal(edge->endpoint->name, "proxy"))
		find_route_through_proxy(search, edge);
	if (!search->predicate->host)
		return;
	FOR_EACH(gate, &next_hop->egress.gates)
		if (gate->port == edge->endpoint->port &&
		    matches_upstream(search, gate->host, gate->upstream_port))
			add_fixed_route(
				search, edge,
				arena_format(search->arena, "%s.%s", next_hop->name, gate->name),
				gate->upstream_port, gate->at);
	FOR_EACH(relay, &next_hop->relays)
		if (!relay->published_address &&
		    matches_upstream(search, relay->to_host, relay->to_port))
			add_fixed_route(search, edge, next_hop->name, relay->to_port, relay->at);
}

void query_reachability(struct arena *arena, const struct deployment *deployment,
			const struct confinement_index *index, const struct container *container,
			const struct predicate *predicate, struct fact *fact)
{
	struct reach_search search = { arena, deployment, container, predicate, fact };
	if (predicate->target) {
		find_edges(&search);
		return;
	}
	struct outbound_reach reach = find_outbound_reach(arena, deployment, index, container);
	find_own_route(&search, &reach);
	FOR_EACH(edge, &container->outgoing_edges)
		if (!predicate->directly)
			find_route_through(&search, *edge);
	if (fact->holds || fact->reasons.count)
		return;
	const char *remark = "it has no route out";
	if (reach.has_route)
		remark = "its route out does not lead there";
	else if (!predicate->directly)
		remark = "it has no route out, and no proxy, gate or service takes it there";
	fact_add_remark(arena, fact, (struct span){ 0 }, remark);
}
