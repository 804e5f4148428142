/* Waits for the head of a client's request. */
#include <errno.h>

#include "runtime/servers/egress/listeners.h"
#include "runtime/servers/egress/message.h"

static void refuse_malformed(struct connection *connection, const char *detail)
{
	connection_refuse(connection, (struct decision){ RULE_MALFORMED, .detail = detail });
}

static void dispatch_request(struct connection *connection)
{
	connection->method = llhttp_method_name(connection->request->parser.method);
	if (connection->listener->kind == LISTENER_PROXY)
		proxy_serve(connection);
	else
		gate_serve(connection);
}

static void add_to_head(struct connection *connection, size_t size)
{
	struct egress *egress = connection->egress;
	if (!connection->request)
		connection->request = message_new(HTTP_REQUEST);
	switch (message_add_head(connection->request, egress->scratch, size,
				 egress_get_limit(egress, AVP_EGRESS_HEAD_SIZE))) {
	case HEAD_PARTIAL:
		break;
	case HEAD_COMPLETE:
		dispatch_request(connection);
		break;
	case HEAD_MALFORMED:
		refuse_malformed(connection, connection->request->error);
		break;
	case HEAD_TOO_LARGE:
		connection_refuse(connection, make_limit_decision(connection, RULE_HEAD_SIZE,
								  AVP_EGRESS_HEAD_SIZE));
		break;
	}
}

/* A client that sends nothing, as a readiness check does, is closed without a logged decision. */
static void on_readable(int socket, short, void *context)
{
	struct connection *connection = context;
	const struct listener *listener = connection->listener;
	ssize_t size = recv(socket, connection->egress->scratch, SCRATCH_SIZE, 0);
	if (size < 0 && errno == EAGAIN)
		return;
	if (size > 0 && listener_admits_client(listener, connection->client))
		add_to_head(connection, (size_t)size);
	else if (size > 0)
		connection_refuse(connection, (struct decision){ RULE_UNKNOWN_CLIENT,
								 .record = listener->record });
	else if (connection->request)
		refuse_malformed(connection, "the head is cut short");
	else
		connection_close(connection);
}

static void on_timeout(int, short, void *context)
{
	struct connection *connection = context;
	if (connection->request)
		connection_refuse(connection, make_limit_decision(connection, RULE_HEAD_TIME,
								  AVP_EGRESS_CONNECT_TIME));
	else
		connection_close(connection);
}

void request_read(struct connection *connection)
{
	connection_await_client(connection, on_readable);
	connection_set_timer(connection, connection->egress->connect_timeout, on_timeout);
}
