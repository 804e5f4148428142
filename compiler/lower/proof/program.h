/* Runs a filter's instructions symbolically. */
#pragma once

#include "compiler/lower/proof/region.h"

/* Returns true if the kernel would load `filter` and program_build_decision() supports all its
 * instructions. */
bool program_is_valid(const struct filter *filter);

/* The result is valid for one attempt. `filter` must be valid. */
struct program *program_begin(struct proof_context *context, const struct filter *filter);
/* The result is exact for the calls in `region`, and unspecified for others. */
BDD program_build_decision(struct program *program, const struct region *region);
