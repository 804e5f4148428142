/* Lowers file, port and scope rules to a Landlock ruleset, which the arena owns. Landlock can only
 * grant, so each `deny` is subtracted from the grants or becomes a carve-out mount. A denial that
 * neither enforces exactly is an error. */
#pragma once

#include "base/diagnostics.h"
#include "compiler/model/confinement.h"

void ruleset_add_paths(struct diagnostics *diagnostics, const struct profile *profile,
		       struct ruleset *ruleset);
void ruleset_add_ports(struct arena *arena, const struct profile *profile, struct ruleset *ruleset);
void ruleset_add_scopes(const struct profile *profile, struct ruleset *ruleset);
