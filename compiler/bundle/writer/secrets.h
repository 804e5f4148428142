/* Writes the records from which avp-run delivers secrets. All memory belongs to the writer's
 * arena. */
#pragma once

#include "compiler/bundle/writer/writer.h"

/* Appends the secrets of `container` to `profile`, which must be the last top-level record
 * written and start at `profile_offset`. */
void writer_add_secrets(struct bundle_writer *writer, size_t profile_offset,
			const struct container *container, const struct profile *profile);
