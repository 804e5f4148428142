/* Computes the addresses and ports that each container may connect or send to, for avp-netguard.
 * The caller's arena owns the lists. */
#pragma once

#include "compiler/model/confinement.h"
#include "compiler/model/deployment.h"

/* Every address is in one zone: that of its longest prefix. */
enum {
	ZONE_NONE,
	ZONE_LOOPBACK,
	ZONE_PUBLIC,
	/* ZONE_FIRST_CONTAINER + i holds the addresses of container i. */
	ZONE_FIRST_CONTAINER
};

struct zone_prefix {
	struct address_block block;
	unsigned zone;
};

struct zone_prefixes {
	struct zone_prefix *items;
	size_t count, capacity;
};

struct destination {
	unsigned zone; /* ZONE_NONE: just `address` */
	struct address_block address;
	unsigned right; /* AVP_NET_CONNECT_TCP or AVP_NET_CONNECT_UDP */
	uint16_t first, last;
	struct span at;
	const char *host; /* the upstream host name of a gate or service, or nullptr */
};

struct destinations {
	struct destination *items;
	size_t count, capacity;
};

/* If a prefix occurs twice, the later entry takes precedence. */
struct zone_prefixes list_zones(struct arena *arena, const struct deployment *deployment);
/* Returns the destinations of `deployment->containers.items[index]`. */
struct destinations list_destinations(struct arena *arena, const struct deployment *deployment,
				      const struct confinement_index *confinements, size_t index);
/* Returns only the destinations outside the deployment. */
struct destinations list_external_destinations(struct arena *arena,
					       const struct deployment *deployment,
					       const struct confinement_index *confinements,
					       const struct container *container);
