#include "runtime/helpers/netguard/entries.h"

#include <arpa/inet.h>

/* Covers the range with the widest aligned blocks of ports, each of which is one prefix. */
static void add_ports(struct arena *arena, struct entries *entries, struct rule_key key,
		      uint32_t first, uint32_t last)
{
	while (first <= last) {
		unsigned free_bits = 0;
		while (first % (2U << free_bits) == 0 && first + (2U << free_bits) - 1 <= last)
			free_bits++;
		key.prefix_length = RULE_KEY_BITS - free_bits;
		key.port = htons((uint16_t)first);
		PUSH(arena, &entries->rules, key);
		first += 1U << free_bits;
	}
}

static void add_container(struct arena *arena, struct entries *entries,
			  const struct avp_record *container, uint64_t cgroup)
{
	if (!cgroup)
		return;
	PUSH(arena, &entries->container_cgroups, cgroup);
	AVP_FOR_EACH_RECORD(record, avp_get_children(container)) {
		if (record->kind != AVP_RECORD_DESTINATION)
			continue;
		struct rule_key key = { .zone = record->key,
					.cgroup = cgroup,
					.socket_type = record->flags & AVP_UDP ? SOCK_DGRAM
									       : SOCK_STREAM };
		memcpy(&key.address, avp_get_payload(record), record->size);
		add_ports(arena, entries, key, (uint16_t)record->value, record->value >> 32);
	}
}

struct entries build_map_entries(struct arena *arena, const struct avp_record *netguard,
				 const struct cgroups *cgroups)
{
	struct entries entries = { .deployment_cgroup = cgroups_get_id(cgroups, nullptr) };
	AVP_FOR_EACH_RECORD(record, avp_get_children(netguard)) {
		if (record->kind == AVP_RECORD_GUARDED) {
			add_container(arena, &entries, record,
				      cgroups_get_id(cgroups, avp_get_name(record)));
		} else if (record->kind == AVP_RECORD_ZONE) {
			struct zone_entry entry = { .key.prefix_length = (__u32)record->value,
						    .zone = record->key };
			memcpy(&entry.key.address, avp_get_payload(record), record->size);
			PUSH(arena, &entries.zones, entry);
		}
	}
	SORT(&entries.container_cgroups, compare_cgroup_ids);
	return entries;
}
