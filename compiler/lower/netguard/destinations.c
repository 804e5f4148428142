/* A destination never has a port that the container's profile refuses, so these rules only narrow
 * what Landlock allows. */
#include "compiler/lower/netguard/destinations.h"

#include <sys/param.h>

constexpr int DNS_PORT = 53;

struct destination_builder {
	struct arena *arena;
	const struct netguard *netguard;
	const struct ruleset *ruleset;
	struct destinations destinations;
};

/* Adds the parts of `requested` that the ruleset allows. */
static void add_allowed_ports(struct destination_builder *builder, struct destination requested)
{
	const struct ruleset *ruleset = builder->ruleset;
	if (!(ruleset->handled.network & requested.right)) {
		PUSH(builder->arena, &builder->destinations, requested);
		return;
	}
	FOR_EACH(range, &ruleset->ports) {
		struct destination part = requested;
		part.first = MAX(requested.first, range->first);
		part.last = MIN(requested.last, range->last);
		if ((range->rights & requested.right) && part.first <= part.last)
			PUSH(builder->arena, &builder->destinations, part);
	}
}

static void add_zone(struct destination_builder *builder, unsigned zone, unsigned right,
		     struct port_range ports)
{
	add_allowed_ports(builder, (struct destination){ zone, .right = right, ports.first,
							 ports.last, .at = ports.at });
}

static void add_address(struct destination_builder *builder, struct address_block address,
			uint16_t port, struct span at)
{
	add_allowed_ports(builder, (struct destination){ ZONE_NONE, address, AVP_NET_CONNECT_TCP,
							 port, port, .at = at });
}

/* The compiler resolves no names, so a name counts as public unless the policy lists its
 * addresses. */
static void add_host(struct destination_builder *builder, const char *name, uint16_t port,
		     struct span at)
{
	const struct known_host *host = map_find_string(&builder->netguard->hosts_by_name, name);
	struct address_block literal;
	size_t first = builder->destinations.count;
	if (address_block_parse(name, &literal))
		add_address(builder, literal, port, at);
	else if (host)
		FOR_EACH(address, &host->addresses)
			add_address(builder, *address, port, host->at);
	else
		add_zone(builder, ZONE_PUBLIC, AVP_NET_CONNECT_TCP,
			 (struct port_range){ port, port, at });
	for (size_t i = first; i < builder->destinations.count; i++)
		builder->destinations.items[i].host = name;
}

/* The profile allows port 53 for the engine's resolver on loopback. It is opened to public
 * addresses only if the route lists it. */
static void add_direct_route(struct destination_builder *builder, const struct container *container)
{
	FOR_EACH(ports, &container->external_ports) {
		add_zone(builder, ZONE_PUBLIC, AVP_NET_CONNECT_TCP, *ports);
		if (ports->first <= DNS_PORT && DNS_PORT <= ports->last)
			add_zone(builder, ZONE_PUBLIC, AVP_NET_CONNECT_UDP,
				 (struct port_range){ DNS_PORT, DNS_PORT, ports->at });
	}
	if (!container->external_ports.count)
		return;
	struct span at = container->external_ports.items[0].at;
	add_zone(builder, ZONE_PUBLIC, AVP_NET_CONNECT_UDP,
		 (struct port_range){ 1, DNS_PORT - 1, at });
	add_zone(builder, ZONE_PUBLIC, AVP_NET_CONNECT_UDP,
		 (struct port_range){ DNS_PORT + 1, UINT16_MAX, at });
}

static void add_external_destinations(struct destination_builder *builder,
				      const struct container *container)
{
	if (container->role == ROLE_SERVICE || container->role == ROLE_SANDBOX)
		add_direct_route(builder, container);
	FOR_EACH(ports, &container->egress.public_ports)
		add_zone(builder, ZONE_PUBLIC, AVP_NET_CONNECT_TCP, *ports);
	FOR_EACH(gate, &container->egress.gates)
		add_host(builder, gate->host, gate->upstream_port, gate->at);
	FOR_EACH(relay, &container->relays)
		if (!relay->published_address)
			add_host(builder, relay->to_host, relay->to_port, relay->at);
}

static void add_all_ports(struct destination_builder *builder, unsigned zone, struct span at)
{
	struct port_range all = { 0, UINT16_MAX, at };
	add_zone(builder, zone, AVP_NET_CONNECT_TCP, all);
	add_zone(builder, zone, AVP_NET_CONNECT_UDP, all);
}

struct destinations list_external_destinations(struct arena *arena,
					       const struct deployment *deployment,
					       const struct confinement_index *confinements,
					       const struct container *container)
{
	struct destination_builder builder = {
		arena, &deployment->netguard,
		.ruleset = &find_confinement(confinements, container->profile)->ruleset
	};
	add_external_destinations(&builder, container);
	return builder.destinations;
}

struct destinations list_destinations(struct arena *arena, const struct deployment *deployment,
				      const struct confinement_index *confinements, size_t index)
{
	const struct container *container = deployment->containers.items[index];
	struct destination_builder builder = {
		arena, &deployment->netguard,
		.ruleset = &find_confinement(confinements, container->profile)->ruleset
	};
	FOR_EACH(edge, &container->outgoing_edges)
		add_address(&builder, make_ipv4_block((*edge)->to_address, 32, nullptr),
			    (*edge)->endpoint->port, (*edge)->at);
	add_external_destinations(&builder, container);

	/* The readiness check runs in the same cgroup, under a profile that adds its own ports. */
	if (container->ready_profile)
		builder.ruleset =
			&find_confinement(confinements, container->ready_profile)->ruleset;
	add_all_ports(&builder, ZONE_LOOPBACK, container->at);
	if (container->attachments.count)
		add_all_ports(&builder, ZONE_FIRST_CONTAINER + index, container->at);
	return builder.destinations;
}

/* A connection to the unspecified address is local too. The address table's "loopback" blocks are
 * not used, because they include the NAT64 form of 127.0.0.1. */
static void add_loopback(struct arena *arena, struct zone_prefixes *zones)
{
	PUSH(arena, zones, { make_ipv4_block(UINT32_C(127) << 24, 8, nullptr), ZONE_LOOPBACK });
	PUSH(arena, zones, { make_ipv4_block(0, 32, nullptr), ZONE_LOOPBACK });
	PUSH(arena, zones, { { .first[15] = 1, .prefix = 128 }, ZONE_LOOPBACK });
	PUSH(arena, zones, { { .prefix = 128 }, ZONE_LOOPBACK });
}

struct zone_prefixes list_zones(struct arena *arena, const struct deployment *deployment)
{
	struct zone_prefixes zones = { 0 };
	struct address_blocks blocks = list_address_blocks(arena);
	FOR_EACH(block, &blocks)
		PUSH(arena, &zones, { *block, block->name ? ZONE_NONE : ZONE_PUBLIC });
	add_loopback(arena, &zones);
	/* `subnets` may lie among the public addresses. */
	FOR_EACH(network, &deployment->networks)
		PUSH(arena, &zones,
		     { make_ipv4_block((*network)->subnet, (*network)->prefix, nullptr),
		       ZONE_NONE });
	for (size_t i = 0; i < deployment->containers.count; i++)
		FOR_EACH(attachment, &deployment->containers.items[i]->attachments)
			PUSH(arena, &zones,
			     { make_ipv4_block(attachment->address, 32, nullptr),
			       ZONE_FIRST_CONTAINER + i });
	return zones;
}
