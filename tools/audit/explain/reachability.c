/* Describes the connections that each container can open and receive. */
#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "compiler/query/deployment_query.h"
#include "tools/audit/explain/builder.h"

static const struct columns columns = { { { "from", "From", COLUMN_SUBJECT },
					  { "to", "Reaches", COLUMN_DETAIL },
					  { "mechanism", "Enforced by", COLUMN_MECHANISM } },
					3 };

static const char *describe_ports(struct builder *builder, const struct port_range *ports,
				  size_t count, struct spans *origins)
{
	struct string_set ranges = { 0 };
	for (size_t i = 0; i < count; i++) {
		string_set_add(builder->arena, &ranges,
			       format_port_range(builder->arena, ports[i].first, ports[i].last));
		add_citation(builder, origins, ports[i].at);
	}
	return format_port_list(builder->arena, &ranges.list);
}

const char *describe_proxy_destinations(struct builder *builder, const struct edge *edge,
					struct spans *origins)
{
	const struct egress *egress = &edge->to->egress;
	struct string_set hosts = { 0 };
	FOR_EACH(list, &egress->host_lists) {
		if (!host_list_applies_to(list, edge->from))
			continue;
		FOR_EACH(host, &list->hosts)
			string_set_add(builder->arena, &hosts,
				       format_literal(builder->arena, *host));
		add_citation(builder, origins, list->at);
	}
	return TEXT(builder, "%s on %s",
		    hosts.list.count ? format_list(builder->arena, &hosts.list)
				     : "any public address",
		    describe_ports(builder, egress->public_ports.items, egress->public_ports.count,
				   origins));
}

struct outbound_reach get_outbound_reach(const struct builder *builder,
					 const struct container *container)
{
	return find_outbound_reach(builder->arena, builder->deployment, builder->subject->index,
				   container);
}

bool has_route_out(const struct builder *builder, const struct container *container)
{
	return get_outbound_reach(builder, container).has_route;
}

/* Returns "HOST at ADDRESSES on port N" for the destinations from `first` that share its host and
 * port, and sets `ret_next` to the destination after them. */
static const char *describe_pinned_host(struct builder *builder, const struct destination *first,
					const struct destination *end,
					const struct destination **ret_next)
{
	struct strings addresses = {};
	const struct destination *next = first;
	for (; next < end && next->host == first->host && next->first == first->first; next++)
		PUSH(builder->arena, &addresses,
		     address_block_format(builder->arena, &next->address));
	*ret_next = next;
	const char *host = format_literal(builder->arena, first->host);
	if (address_block_parse(first->host, &(struct address_block){}))
		return TEXT(builder, "%s on port %u", host, first->first);
	return TEXT(builder, "%s at %s on port %u", host, format_list(builder->arena, &addresses),
		    first->first);
}

const char *describe_direct_destinations(struct builder *builder, const struct container *container,
					 struct spans *origins)
{
	struct arena *arena = builder->arena;
	struct outbound_reach reach = get_outbound_reach(builder, container);
	LIST(struct port_range) public_ports = {};
	struct string_set pinned_hosts = {};
	bool has_every_port = false;
	add_citation(builder, origins, builder->deployment->netguard.at);
	for (size_t i = 0; i < reach.destinations.count;) {
		const struct destination *all = reach.destinations.items, *destination = all + i,
					 *next = destination + 1;
		add_citation(builder, origins, destination->at);
		if (destination->zone == ZONE_PUBLIC) {
			PUSH(arena, &public_ports,
			     { destination->first, destination->last, destination->at });
			has_every_port |= !destination->first && destination->last == UINT16_MAX;
		} else {
			string_set_add(arena, &pinned_hosts,
				       describe_pinned_host(builder, destination,
							    all + reach.destinations.count, &next));
		}
		i = (size_t)(next - all);
	}
	const char *ports = has_every_port	 ? "every port"
			    : public_ports.count ? describe_ports(builder, public_ports.items,
								  public_ports.count, origins)
						 : "no port";
	if (reach.includes_private_addresses)
		return TEXT(builder, "any address, the host and private networks included, on %s",
			    ports);
	if (!pinned_hosts.list.count)
		return TEXT(builder, "public addresses on %s", ports);
	if (!public_ports.count)
		return TEXT(builder, "only %s", format_list(arena, &pinned_hosts.list));
	return TEXT(builder, "public addresses on %s, and %s", ports,
		    format_list(arena, &pinned_hosts.list));
}

static const char *get_network_mechanism(const struct builder *builder)
{
	return deployment_runs_netguard(builder->deployment) ? BY_NETWORKS ", " BY_LANDLOCK
									   ", " BY_NETGUARD
							     : BY_NETWORKS ", " BY_LANDLOCK;
}

static const char *describe_gate(struct builder *builder, const struct gate *gate,
				 struct spans *origins)
{
	struct strings routes = { 0 };
	FOR_EACH(route, &gate->routes) {
		PUSH(builder->arena, &routes,
		     format_code(builder->arena,
				 TEXT(builder, "%s %s", route->method, route->path)));
		add_citation(builder, origins, route->at);
	}
	add_citation(builder, origins, gate->at);
	return TEXT(builder, "%s, for %s only. The gate adds the secret %s%s.",
		    format_literal(builder->arena, gate->url), format_list(builder->arena, &routes),
		    format_literal(builder->arena, gate->key->name),
		    gate->uses_tls ? "" : ", and sends it unencrypted");
}

/* Describes the destination behind an egress's or relay's port. Returns nullptr for other roles. */
static const char *describe_onward_destination(struct builder *builder, const struct edge *edge,
					       struct spans *origins)
{
	const struct container *gateway = edge->to;
	if (strings_equal(edge->endpoint->name, "proxy"))
		return TEXT(builder, "%s.", describe_proxy_destinations(builder, edge, origins));
	FOR_EACH(gate, &gateway->egress.gates)
		if (gate->port == edge->endpoint->port)
			return describe_gate(builder, gate, origins);
	FOR_EACH(relay, &gateway->relays) {
		if (relay->port != edge->endpoint->port || relay->published_address)
			continue;
		add_citation(builder, origins, relay->at);
		return TEXT(builder, "%s on port %u, outside the deployment.",
			    format_literal(builder->arena, relay->to_host), relay->to_port);
	}
	return nullptr;
}

static void describe_edge(struct builder *builder, struct section *section,
			  const struct container_group *from, const struct edge *edge)
{
	const struct container_group *to = find_container_group(builder, edge->to);
	struct spans origins = { 0 };
	FOR_EACH(member, from->members.count > 1 ? &from->members : &to->members)
		FOR_EACH(other_edge, from->members.count > 1 ? &(*member)->outgoing_edges
							     : &(*member)->incoming_edges)
			if ((*other_edge)->endpoint->port == edge->endpoint->port &&
			    find_container_group(builder, (*other_edge)->from) == from &&
			    find_container_group(builder, (*other_edge)->to) == to)
				add_citation(builder, &origins, (*other_edge)->at);

	const struct endpoint *endpoint = edge->endpoint;
	const char *target =
		endpoint->name
			? format_literal(builder->arena,
					 TEXT(builder, "%s.%s", edge->to->name, endpoint->name))
			: to->label;
	const char *onward = describe_onward_destination(builder, edge, &origins);
	const char *text = TEXT(builder, "%s on TCP port %u%s%s%s", target, endpoint->port,
				endpoint->token ? ", with a token" : "",
				onward ? ", and through it " : ".", onward ? onward : "");
	const char *mechanism = TEXT(builder, "%s%s", get_network_mechanism(builder),
				     onward	       ? ", " BY_EGRESS
				     : endpoint->token ? ", " BY_SANDBOX
						       : "");
	add_row(builder, section,
		(struct row){ { from->label, text, mechanism }, .origins = origins });
}

static bool is_in_focus(const struct builder *builder, const struct container *container)
{
	return !builder->focus || container == builder->focus;
}

static const char *describe_publication(struct builder *builder, const struct relay *relay)
{
	if (deployment_get_target(builder->deployment)->runs_pods)
		return relay_is_public(relay) ? "anything that reaches the cluster's Services"
					      : "whoever may use kubectl port-forward";
	return TEXT(builder, "anything that reaches the host's port %u at %s",
		    relay->published_port,
		    format_literal(builder->arena, relay->published_address));
}

static void describe_inbound_access(struct builder *builder, struct section *section,
				    const struct container_group *to)
{
	FOR_EACH(endpoint, &to->first->endpoints)
		if (endpoint->network)
			add_claim(builder, section,
				  TEXT(builder, "anything on the network %s",
				       format_literal(builder->arena, endpoint->network->name)),
				  TEXT(builder, "%s on TCP port %u.", to->label, endpoint->port),
				  BY_NETWORKS, endpoint->at);
	FOR_EACH(relay, &to->first->relays)
		if (relay->published_address)
			add_claim(builder, section, describe_publication(builder, relay),
				  TEXT(builder, "%s, which passes it on to %s on TCP port %u.",
				       to->label, format_literal(builder->arena, relay->to_host),
				       relay->to_port),
				  BY_ENGINE ", " BY_EGRESS, relay->at);
}

static void describe_outbound_access(struct builder *builder, struct section *section,
				     const struct container_group *group)
{
	const struct container *first = group->first;
	FOR_EACH(edge, &first->outgoing_edges)
		if (find_container_group(builder, (*edge)->to)->first == (*edge)->to &&
		    (is_in_focus(builder, first) || is_in_focus(builder, (*edge)->to)))
			describe_edge(builder, section, group, *edge);
	struct outbound_reach reach = get_outbound_reach(builder, first);
	if ((!reach.has_route && !reach.dns_at.lo) || !is_in_focus(builder, first))
		return;
	struct spans origins = { 0 };
	struct buffer text = { .arena = builder->arena };
	if (reach.has_route)
		buffer_format(&text, "the outside, by a route of its own: %s.",
			      describe_direct_destinations(builder, first, &origins));
	else
		buffer_format(&text, "the outside, only by DNS queries.");
	if (reach.has_route && reach.dns_at.lo)
		append_sentence(&text, "Its DNS queries also reach any name server.");
	if (first->role >= ROLE_EGRESS)
		append_sentence(&text, "Its program passes on only what the other rows say.");
	add_citation(builder, &origins, reach.dns_at);
	add_row(builder, section,
		(struct row){ { group->label, text.bytes, get_network_mechanism(builder) },
			      .origins = origins });
}

static const char *build_introduction(struct builder *builder)
{
	struct buffer text = { .arena = builder->arena };
	append_sentence(&text,
			"A connection can be opened only in the direction shown, and nothing else "
			"connects.");
	FOR_EACH(group, &builder->groups) {
		struct strings names = { 0 };
		FOR_EACH(member, &(*group)->members)
			PUSH(builder->arena, &names,
			     format_literal(builder->arena, (*member)->name));
		if (names.count > 1)
			append_sentence(&text,
					"Described together, because their connections and secrets "
					"are alike: %s.",
					format_short_list(builder->arena, &names));
	}
	return text.bytes;
}

void describe_reachability(struct builder *builder)
{
	struct section *section =
		add_section(builder, &builder->report->root,
			    (struct section){ "reach", "Who reaches whom",
					      build_introduction(builder), .columns = &columns });
	LIST(const struct container_group *) isolated = { 0 };
	FOR_EACH(group, &builder->groups)
		if (is_in_focus(builder, (*group)->first))
			describe_inbound_access(builder, section, *group);
	FOR_EACH(group, &builder->groups) {
		const struct container *first = (*group)->first;
		describe_outbound_access(builder, section, *group);
		if (!first->outgoing_edges.count && !first->external_ports.count &&
		    is_in_focus(builder, first))
			PUSH(builder->arena, &isolated, *group);
	}
	if (isolated.count)
		add_claim(builder, section,
			  format_group_labels(builder, isolated.items, isolated.count),
			  "nothing: no other container, and not the outside.",
			  get_network_mechanism(builder), (struct span){ 0 });
}
