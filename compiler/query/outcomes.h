/* Finds the verdicts that a filter can return for one syscall, over all arguments. */
#pragma once

#include "compiler/model/syscalls.h"

struct outcomes {
	bool allows, notifies, denies;
	uint32_t denial_action; /* one of the denying actions, if `refuses` */
};

/* Analyzes the filter's instructions. `call` must exist on `arch`. */
struct outcomes get_filter_outcomes(const struct filter *filter, enum arch arch,
				    const struct syscall *call);
