/* Adds grants to a plan. The launcher adds most; the supervisor adds those on private mounts and
 * terminals, which only it can open. */
#pragma once

#include "runtime/launch/core/plan.h"

/* Adds a Landlock rule for `fd`, after reducing `rights` to those that its file type supports. */
int avp_add_path_rule(const struct avp_plan *plan, int fd, uint64_t *rights,
		      struct avp_file *ret_file);
/* Inserts `identity` in sorted order. The launcher allocates one slot for each grant. */
void avp_add_metadata_grant(struct avp_plan *plan, struct avp_identity identity);
