/*
 * A process that the engine starts in a container is outside the command's Landlock domain, and
 * cannot join it. So the container's first process starts programs for it, under the same ruleset,
 * filter and limits that it gave the command. That is how `avpc check` probes the command's
 * confinement, and why avp-run contains this module. It has no weaker mode: every program goes
 * through the plan's `confine`.
 *
 * A request is written to /proc/1/fd/AVP_INSPECTOR_FD. Landlock denies that path to every confined
 * process, and a process that can open it already has more rights than a request can give it.
 */
#pragma once

#include "runtime/launch/core/plan.h"

constexpr int AVP_INSPECTOR_FD = 63;
constexpr int AVP_INSPECTOR_ARGUMENT_LIMIT = 64;

/* At most PIPE_BUF bytes, so that a write is atomic. */
struct avp_inspector_request {
	char input[32], output[32]; /* the paths of two pipes, in /proc */
	/* The command's arguments, each zero-terminated. With none, the output is the loaded
	 * bundle. */
	uint32_t argument_count;
	char arguments[4096 - 68];
};

/* The output ends with the command's wait status as an int, or with this if it did not start. */
#define AVP_INSPECTOR_NOT_STARTED (-1)

/* Returns the descriptor for requests, or -1 unless `pid` is a container's first process. */
int avp_inspector_open(const struct avp_plan *plan, int pid);
/* Serves one request in a new process, which the caller reaps. Expects every signal blocked. */
void avp_inspector_serve(const struct avp_plan *plan, int requests);
