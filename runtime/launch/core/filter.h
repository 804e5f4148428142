/* Evaluates a seccomp filter for one system call, before the filter is installed. */
#pragma once

#include "runtime/launch/core/plan.h"

/* Also returns false if `filter` has an instruction that the compiler never emits. */
bool avp_filter_allows(const struct avp_record *filter, long number, const void *first,
		       const void *second, const void *third);
/* Returns false only if `filter` denies system call `number` without reading an argument. */
bool avp_filter_may_allow(const struct avp_record *filter, long number);
