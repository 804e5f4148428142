/*
 * A supervisor whose plan has namespaces starts inside them, with every capability there. It sets
 * up the mounts and the network before it drops its capabilities, and then has the same view as its
 * command.
 */
#pragma once

#include "runtime/launch/core/plan.h"

bool avp_set_up_namespaces(struct avp_plan *plan, struct avp_report *report);

/* carve_outs.c */
bool avp_mount_carve_outs(const struct avp_plan *plan, struct avp_report *report);
/* Call on each SIGIO. Returns the path of a denial that is no longer enforced, or nullptr. */
const char *avp_find_broken_carve_out(const struct avp_plan *plan);
