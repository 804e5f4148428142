/* What a container can reach outside its deployment without passing through another container.
 * Assertions, questions, the report and the diff all read this result. */
#pragma once

#include "compiler/lower/netguard/destinations.h"

struct outbound_reach {
	bool has_route;
	/* No address rule applies, so ZONE_PUBLIC also covers the host and private networks. */
	bool includes_private_addresses;
	/* TCP and UDP ports. Each zone is ZONE_PUBLIC or ZONE_NONE. Ranges may overlap. */
	struct destinations destinations;
	/* The statement that lets it send DNS queries to outside name servers; empty if it cannot.
	 */
	struct span dns_at;
};

/* The result is what the networks, address rules and profile enforce. It does not assume that the
 * program in an egress or a relay connects only to its configured upstream. */
struct outbound_reach find_outbound_reach(struct arena *arena, const struct deployment *deployment,
					  const struct confinement_index *index,
					  const struct container *container);
