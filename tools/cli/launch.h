/* Launches a command under a compiled profile, for `avpc run` and `avpc learn`. */
#pragma once

#include "tools/proxy/proxy.h"

/* Owns the bundle and the proxy. A zero-initialized launch is valid and unprepared. */
struct launch {
	struct avp_bundle *bundle;
	struct host_proxy proxy;
	bool kernel_is_too_old;
};

/*
 * Prepares a launch of the compilation's only profile. Prints the diagnostics and returns an exit
 * status. The caller always calls launch_end(), and may free the compilation first.
 */
int launch_prepare(struct compilation *compilation, const char *path, enum proxy_mode mode,
		   struct launch *ret_launch);
/* Takes the same `arguments` and returns the same status as avp_run_command_line(). */
int launch_run_command(const struct launch *launch, char **arguments);
void launch_end(struct launch *launch);
