#include "compiler/bundle/writer/netguard.h"

#include "compiler/lower/netguard/destinations.h"

static void add_destination(struct bundle_writer *writer, const struct destination *destination)
{
	struct avp_record record = { AVP_RECORD_DESTINATION,
				     destination->right == AVP_NET_CONNECT_UDP ? AVP_UDP : 0,
				     (uint16_t)destination->zone,
				     .value = (uint64_t)destination->last << 32 |
					      destination->first };
	size_t offset = record_add(&writer->bytes, record, destination->address.first,
				   destination->zone == ZONE_NONE ? AVP_ADDRESS_SIZE : 0);
	writer_add_origin(writer, offset, destination->at);
}

void writer_add_netguard(struct bundle_writer *writer, const struct confinement_index *confinements,
			 const struct deployment *deployment)
{
	struct buffer *bytes = &writer->bytes;
	size_t netguard =
		writer_open_named(writer, (struct avp_record){ .kind = AVP_RECORD_NETGUARD },
				  deployment->name, deployment->netguard.at);
	struct zone_prefixes prefixes = list_zones(bytes->arena, deployment);
	FOR_EACH(prefix, &prefixes)
		record_add(bytes,
			   (struct avp_record){ AVP_RECORD_ZONE, .key = (uint16_t)prefix->zone,
						.value = prefix->block.prefix },
			   prefix->block.first, AVP_ADDRESS_SIZE);

	const struct containers *containers = &deployment->containers;
	for (size_t i = 0; i < containers->count && bytes->size <= AVP_BUNDLE_SIZE_LIMIT; i++) {
		size_t guarded =
			writer_open_named(writer, (struct avp_record){ .kind = AVP_RECORD_GUARDED },
					  containers->items[i]->name, containers->items[i]->at);
		struct destinations destinations =
			list_destinations(bytes->arena, deployment, confinements, i);
		FOR_EACH(destination, &destinations)
			add_destination(writer, destination);
		record_close(bytes, guarded);
	}
	record_close(bytes, netguard);
}
