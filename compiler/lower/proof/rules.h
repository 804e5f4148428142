/* Translates conditions and rules to diagrams, directly from their definition in the model. */
#pragma once

#include "compiler/lower/proof/region.h"

/* nullptr is "always". */
BDD condition_build_set(struct proof_context *context, const struct condition *when);

/* Indexes the rules of the `count` syscalls from `first_number`. Valid for one attempt. */
struct rule_index *rule_index_new(struct proof_context *context, const struct syscall_rules *rules,
				  uint32_t first_number, uint32_t count);
/* Exact for the calls of the region, which is one of region_get() or has only one number. */
BDD rules_build_decision(const struct rule_index *index, const struct region *region);
