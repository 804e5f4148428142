/* Checks that need all the lowered profiles of a deployment. Each reports to
 * `context->diagnostics`, whose arena owns the maps. */
#pragma once

#include "base/diagnostics.h"
#include "compiler/model/confinement.h"
#include "compiler/model/deployment.h"

/* Initialize with { diagnostics, confinements }. */
struct check_context {
	struct diagnostics *diagnostics;
	const struct confinement_index *confinements;
	struct map stacked_filters; /* (container, tool) filter pairs that were already checked */
	struct map volume_writers; /* volume name to the first container that writes to it */
};

/* Reports port rules that open an undeclared edge or deny a declared one. */
void check_ports(struct check_context *context, const struct container *container);
/* Reports file rules that the mounts contradict, or that expose the server's files to a tool. */
void check_mounts(struct check_context *context, const struct container *container);
/* Reports a volume that containers with different user IDs write to. */
void check_volumes(struct check_context *context, const struct container *container);
/* Reports `private` statements and carve-outs, which need a user namespace. */
void check_namespaces(struct check_context *context, const struct container *container);
/* Reports access that a tool's profile allows and its container's profile denies. */
void check_stacking(struct check_context *context, const struct container *container);
