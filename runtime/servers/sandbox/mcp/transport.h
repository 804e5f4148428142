/* The stdio transport: one JSON-RPC message per line. No operation blocks the event loop. */
#pragma once

#include <event2/event.h>

#include "runtime/servers/common/json_rpc.h"

struct transport {
	void (*handle_message)(void *context, const struct rpc_message *message);
	void *context;
	struct rpc_reader reader;
	struct evbuffer *output;
	struct event *readable, *writable, *disconnect, *hangup_signal;
	int stdout_flags; /* to restore */
	int disconnect_fd, parent_fd;
	bool has_input_ended;
	/* stdout has no reader, the parent process has exited, or SIGHUP arrived. */
	bool is_disconnected;
};

/* Returns 0 or a negative errno. Call transport_close() in either case. */
[[nodiscard]] int transport_open(struct transport *transport, struct event_base *loop,
				 void (*handle_message)(void *, const struct rpc_message *),
				 void *context);
void transport_close(struct transport *transport);

/* These take ownership of the JSON value. An empty `id` is omitted; see struct rpc_message. */
void transport_send_message(struct transport *transport, json_t *message);
void transport_send_response(struct transport *transport, const char *id, const char *member,
			     json_t *value);

/* Reads no further requests. Responses are still written. */
void transport_stop_input(struct transport *transport);
bool transport_has_pending_output(const struct transport *transport);
