/* Connects to a connection's host and port: one DNS lookup, then each address in turn. The
 * connection owns the state, and dial_end() frees it. */
#pragma once

#include "runtime/servers/egress/egress.h"

/* Calls `on_connect` with the upstream socket connected and the connect timer still running; or
 * refuses the connection. A proxy connects to none of the addresses unless all are public. */
void dial_start(struct connection *connection, void (*on_connect)(struct connection *));
/* The same, to the fixed upstream of a gate or a relay. */
void dial_upstream(struct connection *connection, void (*on_connect)(struct connection *));
void dial_end(struct connection *connection);

/* Either file may be absent. */
struct evdns_base *dial_resolver_new(const struct egress *egress, const char *resolv_conf,
				     const char *hosts);
