/* Opens each listener's socket, and dispatches the connections that it accepts. */
#pragma once

#include "runtime/launch/api/avp.h"
#include "runtime/servers/egress/egress.h"

/* Listens on the listener's port at `address`; or, if `socket` is not -1, takes ownership of that
 * listening socket. */
int listener_open(struct listener *listener, const struct in6_addr *address, int socket,
		  struct avp_error *error);
void listener_close(struct listener *listener);

/* Each takes ownership of a connection that is within the connection limit. */
void relay_serve(struct connection *connection);
void request_read(struct connection *connection);
/* Each takes ownership of a connection from a known client, whose request head is complete and
 * valid. */
void proxy_serve(struct connection *connection);
void gate_serve(struct connection *connection);
