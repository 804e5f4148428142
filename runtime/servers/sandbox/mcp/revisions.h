/* Protocol revisions. Up to 2025-11-25 `initialize` negotiates one; from 2026-07-28 the protocol is
 * stateless, and each request names its revision in `_meta`. */
#pragma once

#include <jansson.h>

/* The revision with which to answer `initialize`. `requested` may be nullptr. */
const char *negotiate_revision(const char *requested);
json_t *list_supported_revisions(void);

/* Returns the JSON-RPC error object for an invalid `meta`, or nullptr. `meta` may be nullptr. */
json_t *validate_request_meta(const json_t *meta, bool *ret_is_stateless);
/* Adds the members that every result of a stateless revision has. */
void add_stateless_members(json_t *result, json_t *server_info);
