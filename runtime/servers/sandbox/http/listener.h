/* An HTTP server with a connection limit. Further clients wait in the listen backlog. The listener
 * owns its evhttp and socket, and a process has only one. */
#pragma once

#include <event2/http.h>

#include "runtime/servers/sandbox/sandbox.h"

struct listener {
	struct event_base *loop;
	struct evhttp *http;
	struct evconnlistener *socket;
	uint64_t connections, limit;
	char address[64]; /* includes the bound port */
};

/* `address` is "IPV4:PORT" or "[IPV6]:PORT". Returns 0 or a negative errno. Call
 * http_listener_close() in either case. */
[[nodiscard]] int http_listener_open(struct listener *listener, struct event_base *loop,
				     const char *address, const struct sandbox_settings *settings,
				     struct avp_error *error);
void http_listener_close(struct listener *listener);
