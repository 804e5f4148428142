/* Checks a profile's rules against its `private` statements. */
#pragma once

#include "base/diagnostics.h"
#include "compiler/model/confinement.h"

/* Reports each rule that a private namespace or mount would make ineffective. */
void check_private_conflicts(struct diagnostics *diagnostics,
			     const struct confinement *confinement);
