/* Writes one container's bundle. All memory belongs to the writer's arena. */
#pragma once

#include "compiler/bundle/writer/writer.h"

/* Adds the profiles of `container` and the configuration of its server. */
void writer_add_container(struct bundle_writer *writer,
			  const struct confinement_index *confinements,
			  const struct container *container);
/* Adds one record per element of `capacities`, with its index as the key. */
void writer_add_limits(struct bundle_writer *writer, enum avp_record_kind kind,
		       const struct container *container, const enum capacity *capacities,
		       size_t count);
