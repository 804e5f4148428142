/* Writes the configuration of avp-egress. All memory belongs to the writer's arena. */
#pragma once

#include "compiler/bundle/writer/writer.h"

/* `container` must be an egress or a relay. */
void writer_add_egress(struct bundle_writer *writer, const struct container *container);
