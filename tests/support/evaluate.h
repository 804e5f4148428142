/* A reference evaluator of syscall rules, independent of the filter generator. */
#pragma once

#include "compiler/model/syscalls.h"

/* A null `when` is always true. */
bool evaluate_condition(const struct condition *when, const struct seccomp_data *call);
uint32_t evaluate_rules(const struct syscall_rules *rules, const struct seccomp_data *call);
