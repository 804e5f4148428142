/* Writes a deployment's output to a directory, with the runtime programs from avpc's own directory.
 * Memory is allocated in the arena of `error`. */
#pragma once

#include "base/system_error.h"
#include "compiler/emit/directory.h"
#include "compiler/model/deployment.h"

/* Returns 1 if `path` does not exist, or is a file that starts with `header` and has at most
 * `max_lines` lines. Otherwise returns 0, or a negative errno. */
[[nodiscard]] int file_is_generated(const char *path, const char *header, size_t max_lines);

/* Fails with -EEXIST if `directory` has a `main_file` that does not start with `header`. Returns 0
 * or a negative errno. */
[[nodiscard]] int install_output(struct system_error *error, const struct deployment *deployment,
				 const char *directory, struct output_files files,
				 const char *main_file, const char *header);
