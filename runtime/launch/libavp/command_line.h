/* avp-run's command line after the bundle is loaded. `avpc run` links this too, so both behave
 * alike. */
#pragma once

#include "runtime/launch/api/avp.h"

/*
 * `argv` is PROFILE [--set NAME=VALUE]... [--status-fd N] -- COMMAND..., ending in nullptr. Returns
 * the exit status, and the caller must then exit: the process itself becomes the supervisor, so it
 * must have no other thread, and it loses its capabilities and its descriptors.
 * `door` is for a profile with host rules, and otherwise nullptr.
 */
int avp_run_command_line(const struct avp_bundle *bundle, const struct avp_door *door,
			 const char *program_name, char **argv);
/* Reports a failure that came before there was a bundle, in the same way: on stderr, and on the
 * status descriptor if `argv` names one. Returns the exit status. */
int avp_report_launch_error(const struct avp_error *error, const char *program_name, char **argv);
/* For a program that has printed its own error and will exit with `status`: reports that nothing
 * ran, on the status descriptor only. */
void avp_report_not_started(int status, char **argv);
