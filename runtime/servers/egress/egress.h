/*
 * The server, and a connection from accept to close. One thread serves all connections.
 *
 *   relay:  accept -------------------------> dial -> tunnel
 *   proxy:  accept -> request -> its rules -> dial -> tunnel
 *   gate:   accept -> request -> its rules -> dial -> exchange
 *
 * Any step may end the connection and free it, so its caller must not use it afterwards.
 * A connection owns its sockets and the state of each step.
 */
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>
#include <sys/queue.h>

#include "runtime/servers/egress/decision.h"
#include "runtime/servers/egress/origins.h"
#include "runtime/servers/egress/pipes.h"
#include "runtime/servers/egress/rules.h"

constexpr int SCRATCH_SIZE = 32 << 10;

struct egress {
	struct rules rules;
	struct origins origins;
	struct event_base *events;
	struct evdns_base *resolver;
	struct ssl_ctx_st *tls; /* nullptr when no gate needs it */
	const struct timeval *connect_timeout, *idle_timeout;
	LIST_HEAD(, connection) connections;
	size_t connection_count;
	struct pipes pipes;
	char scratch[SCRATCH_SIZE]; /* for bytes that are forwarded immediately */
};

static inline uint64_t egress_get_limit(const struct egress *egress, enum avp_egress_limit limit)
{
	return egress->rules.limits[limit]->value;
}

static inline struct timeval convert_to_timeval(uint64_t milliseconds)
{
	return (struct timeval){ (time_t)(milliseconds / 1000),
				 (long)(milliseconds % 1000 * 1000) };
}

struct connection {
	LIST_ENTRY(connection) link;
	struct egress *egress;
	struct listener *listener;
	struct client *client;
	struct in6_addr from;
	int client_socket, upstream_socket; /* -1: none */
	struct event client_ready, timer;

	/* The request, as far as it has been parsed. */
	const char *method;
	char host[HOST_LIMIT + 1];
	uint16_t port;
	char *path; /* at a gate; without the query */
	struct in6_addr address;
	bool has_address;
	struct decision allow_decision; /* logged once the upstream is connected */

	/* The state of each step, while it lasts. */
	struct message *request;
	struct dial *dial;
	struct tunnel *tunnel;
	struct exchange *exchange;
};

/* Takes ownership of `socket`. */
struct connection *connection_new(struct listener *listener, int socket,
				  const struct sockaddr *from);
void connection_close(struct connection *connection);
/* Resets both sockets, so that neither peer mistakes a truncated stream for a complete one. */
void connection_abort(struct connection *connection);
/* Closes after the client does, or after a timeout: closing with unread bytes would reset the
 * connection, and the client might lose the reply. */
void connection_finish(struct connection *connection);
/* Logs the decision, sends an HTTP error unless the listener is a relay, and ends the
 * connection. */
void connection_refuse(struct connection *connection, struct decision decision);

/* Each replaces its previous callback. The callback's context is `connection`. */
void connection_await_client(struct connection *connection, event_callback_fn callback);
void connection_set_timer(struct connection *connection, const struct timeval *timeout,
			  event_callback_fn callback);
/* Cancels both callbacks. */
void connection_stop_waiting(struct connection *connection);

static inline struct decision make_limit_decision(const struct connection *connection,
						  enum rule rule, enum avp_egress_limit limit)
{
	return (struct decision){ rule, .record = connection->egress->rules.limits[limit] };
}
