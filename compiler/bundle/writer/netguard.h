/* Writes the configuration of avp-netguard. All memory belongs to the writer's arena. */
#pragma once

#include "compiler/bundle/writer/writer.h"

/* Adds the address rules of every container. */
void writer_add_netguard(struct bundle_writer *writer, const struct confinement_index *confinements,
			 const struct deployment *deployment);
