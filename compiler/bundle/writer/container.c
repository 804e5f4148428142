#include "compiler/bundle/writer/container.h"

#include "compiler/bundle/writer/egress.h"
#include "compiler/bundle/writer/sandbox.h"
#include "compiler/bundle/writer/secrets.h"

void writer_add_limits(struct bundle_writer *writer, enum avp_record_kind kind,
		       const struct container *container, const enum capacity *capacities,
		       size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct amount amount = container->capacities[capacities[i]];
		struct avp_record record = { kind, .key = (uint16_t)i, .value = amount.value };
		writer_add_origin(writer, record_add(&writer->bytes, record, nullptr, 0),
				  amount.at);
	}
}

void writer_add_container(struct bundle_writer *writer,
			  const struct confinement_index *confinements,
			  const struct container *container)
{
	struct profiles profiles = container_list_profiles(writer->bytes.arena, container);
	FOR_EACH(profile, &profiles) {
		size_t offset = writer->bytes.size;
		writer_add_profile(writer, find_confinement(confinements, *profile));
		if ((*profile)->is_container)
			writer_add_secrets(writer, offset, container, *profile);
	}
	if (container->role == ROLE_SANDBOX)
		writer_add_sandbox(writer, container);
	if (container->role == ROLE_EGRESS || container->role == ROLE_RELAY)
		writer_add_egress(writer, container);
}
