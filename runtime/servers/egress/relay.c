/* Forwards a TCP port to one fixed upstream, whatever the protocol. */
#include <netinet/tcp.h>
#include <sys/param.h>

#include "runtime/servers/egress/dial.h"
#include "runtime/servers/egress/listeners.h"
#include "runtime/servers/egress/tunnel.h"

/* A database connection can be idle for days. So the idle timeout starts TCP keepalive probes, and
 * only a dead peer loses its connection. */
static void enable_keepalive(const struct egress *egress, int socket)
{
	int seconds =
		(int)MIN(egress_get_limit(egress, AVP_EGRESS_IDLE_TIME) / 1000 + 1, INT16_MAX);
	setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
	setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof(seconds));
}

static void on_upstream_connected(struct connection *connection)
{
	enable_keepalive(connection->egress, connection->client_socket);
	enable_keepalive(connection->egress, connection->upstream_socket);
	decision_log(connection, connection->allow_decision);
	tunnel_start(connection, (struct tunnel_plan){ .has_no_idle_timeout = true });
}

void relay_serve(struct connection *connection)
{
	const struct listener *listener = connection->listener;
	if (!listener_admits_client(listener, connection->client)) {
		connection_refuse(connection, (struct decision){ RULE_UNKNOWN_CLIENT,
								 .record = listener->record });
		return;
	}
	connection->allow_decision = (struct decision){ RULE_RELAY, .record = listener->record };
	dial_upstream(connection, on_upstream_connected);
}
