/* The rules of one syscall, as a decision on its arguments. */
#pragma once

#include "compiler/lower/seccomp/decision.h"
#include "compiler/model/syscalls.h"

struct verdict {
	struct decision *decision; /* nullptr if it is too large for any filter */
	size_t instructions; /* an estimate */
};

/* `rules` all have one number and point into one array, whose order breaks ties. Sorts them. */
struct verdict verdict_decide(struct decision_graph *graph, const struct syscall_rule **rules,
			      size_t count, uint32_t default_action);
