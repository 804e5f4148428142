/* Builds and installs the output of a compilation for its target. All memory is in the
 * compilation's arena. */
#pragma once

#include "base/system_error.h"
#include "compiler/emit/artifacts.h"

/* Returns build_artifacts() plus the target's files, without the runtime programs. May add errors
 * to the compilation. */
struct artifacts build_target_output(struct compilation *compilation);

struct target_install {
	struct compilation *compilation; /* must have a deployment */
	const char *policy_path, *output_directory;
	struct system_error *error;
	const char *notice; /* output: a message for the user, or nullptr */
};

/* Writes `files` and the runtime programs. Returns 0, or a negative errno and sets `error`. */
[[nodiscard]] int install_target_output(struct target_install *install, struct output_files files);
