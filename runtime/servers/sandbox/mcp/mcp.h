/* The Model Context Protocol frontend of the core, with one JSON-RPC message per line. Returned
 * JSON values are new references. */
#pragma once

#include "runtime/servers/sandbox/sandbox.h"

/* Serves stdin and stdout, with every call in `workspace`. It ends at a signal, when the client
 * disconnects, or once stdin has ended and each call is answered. It closes the core. Returns 0 or
 * a negative errno. */
int mcp_serve(const struct sandbox_options *options, struct sandbox_core *core,
	      const char *workspace, const bool *stopping, struct avp_error *error);

/* Converts the core's `result` to an MCP tool result, with output truncated to suit a model's
 * context. */
json_t *mcp_build_result(const struct avp_bundle *bundle, const char *tool, const json_t *input,
			 const json_t *result);
json_t *mcp_build_text_result(const char *text, bool is_error);
