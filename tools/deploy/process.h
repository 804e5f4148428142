/* Runs an external program, such as docker. The caller owns the strings and buffers. */
#pragma once

#include "base/buffer.h"
#include "base/system_error.h"
#include "compiler/model/deployment.h"

struct process {
	struct strings arguments; /* the first is found through PATH */
	struct strings environment; /* "NAME=VALUE"; overrides the inherited value */
	const struct buffer *input; /* nullptr for empty input */
	/* Output is appended to these, which may be one buffer. If nullptr, it goes to stderr. */
	struct buffer *output, *errors;
};

#define PROCESS_ADD(arena, process, ...) \
	process_add(arena, process, (const char *const[]){ __VA_ARGS__, nullptr })
void process_add(struct arena *arena, struct process *process, const char *const *arguments);

/*
 * Returns the exit status, 128 plus the signal number, or a negative errno if the program could not
 * be run. Input and output are never written to disk.
 */
int process_run(const struct process *process, struct system_error *error);
