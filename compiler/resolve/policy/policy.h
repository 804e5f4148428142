/* The resolver's entry point: loads the modules, then resolves their profiles (compiler/resolve)
 * and the deployment (compiler/resolve/deployment). The result is allocated in
 * `diagnostics->arena`. */
#pragma once

#include "compiler/resolve/resolve.h"

/* Returns a negative errno if the main file cannot be read. Otherwise returns 0 and adds any errors
 * to `diagnostics`; after an error, `*ret_policy` is incomplete. */
int resolve_policy(struct policy_input input, struct sources *sources,
		   struct diagnostics *diagnostics, struct policy *ret_policy);
