#include "compiler/query/outbound.h"

#include "compiler/model/keywords.h"

static void add_port_range(struct arena *arena, const struct container *container,
			   struct port_entry range, struct destinations *destinations)
{
	unsigned rights = range.rights & NETWORK_CONNECT;
	if (!rights)
		return;
	unsigned right = rights & AVP_NET_CONNECT_TCP ?: rights;
	const struct port_rule *rule =
		profile_find_port_rule(container->profile, false, right, range.first);
	PUSH(arena, destinations,
	     { ZONE_PUBLIC, .right = right, range.first, range.last,
	       rule ? rule->at : container->at });
}

/* Without address rules, a route carries every port that Landlock allows, including those of the
 * container's edges. */
static struct destinations list_allowed_ports(struct arena *arena,
					      const struct confinement_index *index,
					      const struct container *container)
{
	const struct ruleset *ruleset = &find_confinement(index, container->profile)->ruleset;
	struct destinations destinations = {};
	unsigned unrestricted = NETWORK_CONNECT & ~ruleset->handled.network;
	if (unrestricted)
		add_port_range(arena, container,
			       (struct port_entry){ .last = UINT16_MAX, .rights = unrestricted },
			       &destinations);
	else
		FOR_EACH(range, &ruleset->ports)
			add_port_range(arena, container, *range, &destinations);
	return destinations;
}

static struct span find_dns_statement(const struct deployment *deployment,
				      const struct container *container)
{
	if (deployment_get_target(deployment)->uses_network_policies) {
		if (container->unsupported_features & UNSUPPORTED_BIT(UNSUPPORTED_DNS))
			return kubernetes_find_waiver(deployment->kubernetes, UNSUPPORTED_DNS);
		if (!container_needs_dns(container))
			return (struct span){};
	}
	return container->external_ports.count ? container->external_ports.items[0].at
					       : (struct span){};
}

struct outbound_reach find_outbound_reach(struct arena *arena, const struct deployment *deployment,
					  const struct confinement_index *index,
					  const struct container *container)
{
	bool has_address_rules = deployment->netguard.at.lo;
	/* The network on which a relay publishes a port is routed in both directions. */
	struct outbound_reach reach = {
		.has_route = container->external_ports.count ||
			     (container->role == ROLE_RELAY && !has_address_rules),
		.dns_at = find_dns_statement(deployment, container),
	};
	if (!reach.has_route)
		return reach;
	reach.includes_private_addresses = !has_address_rules;
	reach.destinations =
		has_address_rules ? list_external_destinations(arena, deployment, index, container)
				  : list_allowed_ports(arena, index, container);
	return reach;
}
