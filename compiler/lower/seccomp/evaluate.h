/* Runs a filter as the kernel would. */
#pragma once

#include "compiler/model/syscalls.h"

/* Returns the filter's verdict on `call`. Supports the instructions that seccomp_generate() emits;
 * any other, an out-of-bounds load or a jump past the end gives SECCOMP_RET_KILL_PROCESS.
 * `ret_steps` receives the number of instructions executed, and may be nullptr. */
uint32_t filter_evaluate(const struct filter *filter, const struct seccomp_data *call,
			 size_t *ret_steps);

/* How many instructions a jump skips when the accumulator holds `value`; SIZE_MAX for no jump. */
size_t filter_get_jump_distance(const struct sock_filter *instruction, uint32_t value);
