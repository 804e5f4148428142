/* A bundle's rules as the entries of the eBPF maps, allocated in the caller's arena. */
#pragma once

#include "base/arena.h"
#include "runtime/helpers/netguard/cgroups.h"
#include "runtime/helpers/netguard/maps.h"
#include "runtime/launch/bundle/reader.h"

struct zone_entry {
	struct zone_key key;
	__u32 zone;
};

struct entries {
	uint64_t deployment_cgroup;
	LIST(uint64_t) container_cgroups; /* sorted */
	LIST(struct zone_entry) zones;
	LIST(struct rule_key) rules;
};

/* For the cgroups as they are now. A container that has none gets no rules. */
struct entries build_map_entries(struct arena *arena, const struct avp_record *netguard,
				 const struct cgroups *cgroups);
