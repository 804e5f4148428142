/* Writes the configuration of avp-sandbox. All memory belongs to the writer's arena. */
#pragma once

#include "compiler/bundle/writer/writer.h"

/* `container` must be a sandbox. */
void writer_add_sandbox(struct bundle_writer *writer, const struct container *container);
