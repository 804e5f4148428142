/* Forwards bytes in both directions between a client and its upstream, until both have finished.
 * The connection owns the state. */
#pragma once

#include "runtime/servers/egress/egress.h"

struct bytes {
	const char *start;
	size_t size;
};

struct tunnel_plan {
	struct bytes for_client, for_upstream; /* sent first */
	bool discards_client; /* forward only the client's end of stream, not its bytes */
	bool has_no_idle_timeout;
};

/* Frees the connection's request, which the plan may point into. */
void tunnel_start(struct connection *connection, struct tunnel_plan plan);
void tunnel_end(struct connection *connection);
