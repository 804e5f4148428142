/*
 * An ordered decision treats two masks of one word as unrelated, so it may hold branches that no
 * call can take, such as `x & 1 == 0` beneath `x == 5`.
 */
#pragma once

#include "compiler/lower/seccomp/decision.h"

/* Removes those branches. Unless the search exceeds its work limit, a decision with the same
 * outcome for all arguments becomes a leaf. */
struct decision *decision_prune(struct decision_graph *graph, struct decision *ordered);
