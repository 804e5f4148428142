#include <errno.h>
#include <unistd.h>

#include "runtime/servers/egress/dial.h"
#include "runtime/servers/egress/egress.h"
#include "runtime/servers/egress/exchange.h"
#include "runtime/servers/egress/memory.h"
#include "runtime/servers/egress/message.h"
#include "runtime/servers/egress/tunnel.h"

struct connection *connection_new(struct listener *listener, int socket,
				  const struct sockaddr *from)
{
	struct connection *connection = ALLOCATE(struct connection, 1);
	struct egress *egress = listener->egress;
	connection->egress = egress;
	connection->listener = listener;
	connection->from = address_from_socket(from);
	connection->client = listener_find_client(listener, &connection->from);
	connection->client_socket = socket;
	connection->upstream_socket = -1;
	event_assign(&connection->client_ready, egress->events, -1, 0, nullptr, nullptr);
	event_assign(&connection->timer, egress->events, -1, 0, nullptr, nullptr);
	LIST_INSERT_HEAD(&egress->connections, connection, link);
	egress->connection_count++;
	connection->client->connections++;
	return connection;
}

void connection_stop_waiting(struct connection *connection)
{
	event_del(&connection->client_ready);
	event_del(&connection->timer);
}

void connection_await_client(struct connection *connection, event_callback_fn callback)
{
	event_del(&connection->client_ready);
	event_assign(&connection->client_ready, connection->egress->events,
		     connection->client_socket, EV_READ | EV_PERSIST, callback, connection);
	event_add(&connection->client_ready, nullptr);
}

void connection_set_timer(struct connection *connection, const struct timeval *timeout,
			  event_callback_fn callback)
{
	event_del(&connection->timer);
	evtimer_assign(&connection->timer, connection->egress->events, callback, connection);
	event_add(&connection->timer, timeout);
}

/* Releases everything but the client's socket. */
static void free_step_state(struct connection *connection)
{
	connection_stop_waiting(connection);
	dial_end(connection);
	tunnel_end(connection);
	exchange_end(connection);
	message_free(&connection->request);
	if (connection->upstream_socket >= 0)
		close(connection->upstream_socket);
	connection->upstream_socket = -1;
}

void connection_close(struct connection *connection)
{
	free_step_state(connection);
	close(connection->client_socket);
	connection->client->connections--;
	connection->egress->connection_count--;
	LIST_REMOVE(connection, link);
	free(connection->path);
	free(connection);
}

void connection_abort(struct connection *connection)
{
	static const struct linger reset = { .l_onoff = 1 };
	setsockopt(connection->client_socket, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	if (connection->upstream_socket >= 0)
		setsockopt(connection->upstream_socket, SOL_SOCKET, SO_LINGER, &reset,
			   sizeof(reset));
	connection_close(connection);
}

static void discard_or_close(int socket, short what, void *context)
{
	struct connection *connection = context;
	ssize_t size =
		what & EV_READ ? recv(socket, connection->egress->scratch, SCRATCH_SIZE, 0) : 0;
	if (size == 0 || (size < 0 && errno != EAGAIN))
		connection_close(connection);
}

void connection_finish(struct connection *connection)
{
	free_step_state(connection);
	shutdown(connection->client_socket, SHUT_WR);
	connection_await_client(connection, discard_or_close);
	connection_set_timer(connection, connection->egress->connect_timeout, discard_or_close);
}

void connection_refuse(struct connection *connection, struct decision decision)
{
	decision_log(connection, decision);
	if (connection->listener->kind == LISTENER_RELAY) {
		connection_abort(connection);
		return;
	}
	decision_reply(connection, decision);
	/* A connection over the limit is closed at once, without waiting for the client to read the
	 * reply. */
	if (decision.rule == RULE_CONNECTIONS) {
		recv(connection->client_socket, connection->egress->scratch, SCRATCH_SIZE, 0);
		connection_close(connection);
	} else {
		connection_finish(connection);
	}
}
