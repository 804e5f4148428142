#include "runtime/servers/sandbox/mcp/revisions.h"

#include "base/strings.h"
#include "runtime/servers/common/json_reader.h"
#include "runtime/servers/common/json_rpc.h"
#include "runtime/servers/common/lossy_string.h"

#define STATELESS_REVISION "2026-07-28"
#define VERSION_KEY "io.modelcontextprotocol/protocolVersion"
#define CAPABILITIES_KEY "io.modelcontextprotocol/clientCapabilities"

constexpr int UNSUPPORTED_PROTOCOL_VERSION = -32022;
constexpr int ECHOED_VERSION_SIZE_LIMIT = 100;

/* Newest first. The features that this server uses are identical in all of them. */
static const char *const handshake_revisions[] = { "2025-11-25", "2025-06-18", "2025-03-26",
						   "2024-11-05" };

const char *negotiate_revision(const char *requested)
{
	for (size_t i = 0; i < ARRAY_LEN(handshake_revisions); i++)
		if (strings_equal(requested, handshake_revisions[i]))
			return handshake_revisions[i];
	return handshake_revisions[0];
}

json_t *list_supported_revisions(void)
{
	json_t *revisions = json_pack("[s]", STATELESS_REVISION);
	for (size_t i = 0; i < ARRAY_LEN(handshake_revisions); i++)
		json_array_append_new(revisions, json_string(handshake_revisions[i]));
	return revisions;
}

json_t *validate_request_meta(const json_t *meta, bool *ret_is_stateless)
{
	const json_t *version = json_object_get(meta, VERSION_KEY);
	const json_t *capabilities = json_object_get(meta, CAPABILITIES_KEY);
	const char *requested = json_get_c_string(version);
	*ret_is_stateless = strings_equal(requested, STATELESS_REVISION);
	if (!version && !capabilities)
		return nullptr;
	if (!requested)
		return rpc_create_error(RPC_INVALID_PARAMS,
					"`" VERSION_KEY "` in `_meta` must be a string");
	if (*ret_is_stateless && !json_is_object(capabilities))
		return rpc_create_error(RPC_INVALID_PARAMS,
					"`" CAPABILITIES_KEY "` in `_meta` must be an object");
	if (*ret_is_stateless || strings_equal(requested, negotiate_revision(requested)))
		return nullptr;
	json_t *error =
		rpc_create_error(UNSUPPORTED_PROTOCOL_VERSION, "unsupported protocol version");
	json_object_set_new(
		error, "data",
		json_pack("{so so}", "supported", list_supported_revisions(), "requested",
			  json_create_lossy_string(requested,
						   strnlen(requested, ECHOED_VERSION_SIZE_LIMIT))));
	return error;
}

void add_stateless_members(json_t *result, json_t *server_info)
{
	json_t *members = json_pack("{ss s{sO}}", "resultType", "complete", "_meta",
				    "io.modelcontextprotocol/serverInfo", server_info);
	json_object_update_recursive(result, members);
	json_decref(members);
}
