/* Describes a sandbox's tools, and converts a request to a command line. An invocation points into
 * the given arena and the bundle. */
#pragma once

#include "base/arena.h"
#include "runtime/servers/sandbox/sandbox.h"

struct invocation {
	const char *tool, *profile;
	const char *const *argv;
	const char *stdin_bytes;
	size_t stdin_size;
	bool built_in;
	bool takes_workspace; /* the profile has that parameter */
	const struct sandbox_probe_options *probe_options; /* or nullptr */
};

json_t *tools_describe(const struct sandbox_settings *settings);
bool tools_invoke(const struct sandbox_core *core, struct arena *arena,
		  const struct call_request *request, struct invocation *ret_invocation,
		  struct request_error *request_error);
/* Invokes this executable under the built-in tools' profile. The nullptr-terminated `arguments`
 * follow `name`. */
struct invocation create_built_in_invocation(const struct sandbox_core *core, struct arena *arena,
					     const char *name, const char *const *arguments);
