/* Compiles seccomp filters in process, and measures their cost in the kernel. */
#pragma once

#include "compiler/compile.h"

/* Also builds the exported filters. If `text` is null, reads `path`. */
struct compilation *compile_or_fail(const char *path, const char *text);
/* Docker's default profile, as `avpc import seccomp` prints it. Skips the test if it is absent. */
const char *import_docker_policy(void);

/* Executed instruction counts, over the syscalls up to `last_number` with all arguments zero. */
struct filter_path_lengths {
	double mean;
	size_t longest;
};

struct filter_path_lengths measure_filter_paths(const struct filter *filter, enum arch arch,
						uint32_t last_number);

/* Returns whether the kernel's action cache would mark syscall `number` as always allowed. */
bool is_cached_by_kernel(const struct filter *filter, enum arch arch, uint32_t number);
