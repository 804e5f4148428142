/* One comparison of an argument, as a decision on its two words. */
#pragma once

#include "compiler/lower/seccomp/decision.h"
#include "compiler/model/syscalls.h"

/* Returns an ordered decision that leads to `yes` if `comparison` (IN, LESS or GREATER) holds, else
 * to `no`. */
struct decision *comparison_decide(struct decision_graph *graph, const struct condition *comparison,
				   struct decision *yes, struct decision *no);
