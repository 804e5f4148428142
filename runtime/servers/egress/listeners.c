#include "runtime/servers/egress/listeners.h"

#include <errno.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "runtime/launch/libavp/message.h"
#include "runtime/servers/common/log.h"
#include "runtime/servers/egress/memory.h"

/* The last eighth of the connections is reserved for clients that have at most 1/64 of
 * them. */
constexpr int RESERVE_DIVISOR = 8;
constexpr int LIGHT_CLIENT_DIVISOR = 64;
constexpr int PAUSE_MILLISECONDS = 100;

static bool exceeds_connection_limit(const struct connection *connection)
{
	const struct egress *egress = connection->egress;
	uint64_t limit = egress_get_limit(egress, AVP_EGRESS_CONNECTIONS);
	bool is_only_client = egress->rules.listener_count == 1 &&
			      connection->listener->client_count <= 1 &&
			      listener_admits_client(connection->listener, connection->client);
	bool is_light_client = connection->client->connections <= 1 + limit / LIGHT_CLIENT_DIVISOR;
	return egress->connection_count >
	       limit - (is_only_client || is_light_client ? 0 : limit / RESERVE_DIVISOR);
}

static void on_accept(struct evconnlistener *, int socket, struct sockaddr *from, int,
		      void *context)
{
	struct listener *listener = context;
	struct connection *connection = connection_new(listener, socket, from);
	if (exceeds_connection_limit(connection))
		connection_refuse(connection, make_limit_decision(connection, RULE_CONNECTIONS,
								  AVP_EGRESS_CONNECTIONS));
	else if (listener->kind == LISTENER_RELAY)
		relay_serve(connection);
	else
		request_read(connection);
}

static void resume_accepting(int, short, void *context)
{
	struct listener *listener = context;
	if (listener->acceptor)
		evconnlistener_enable(listener->acceptor);
}

/* The system is out of descriptors or memory. The connection is still in the backlog, so an
 * immediate retry would spin. */
static void on_accept_error(struct evconnlistener *acceptor, void *context)
{
	struct listener *listener = context;
	struct timeval pause = convert_to_timeval(PAUSE_MILLISECONDS);
	log_line(STDOUT_FILENO, json_pack("{ss ss ss}", "event", "paused", "detail",
					  strerror(errno), "door", avp_get_name(listener->record)));
	evconnlistener_disable(acceptor);
	event_base_once(listener->egress->events, -1, EV_TIMEOUT, resume_accepting, listener,
			&pause);
}

static int create_listening_socket(const struct in6_addr *address, uint16_t port,
				   struct avp_error *error)
{
	union socket_address local;
	socklen_t size = address_to_socket(address, port, &local);
	int fd = socket(local.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd >= 0 && evutil_make_listen_socket_reuseable(fd) == 0 &&
	    bind(fd, &local.any, size) == 0 && listen(fd, SOMAXCONN) == 0)
		return fd;
	int result = avp_fail(error, errno, "cannot listen on port %u of %s: %m", port,
			      address_format(address).text);
	if (fd >= 0)
		close(fd);
	return result;
}

static int check_listening(int socket, struct avp_error *error)
{
	int is_listening = 0;
	getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, &is_listening,
		   &(socklen_t){ sizeof(is_listening) });
	return is_listening
		       ? socket
		       : avp_fail(error, EINVAL, "descriptor %d is not a listening socket", socket);
}

int listener_open(struct listener *listener, const struct in6_addr *address, int socket,
		  struct avp_error *error)
{
	socket = socket < 0 ? create_listening_socket(address, listener->record->key, error)
			    : check_listening(socket, error);
	if (socket < 0)
		return socket;
	evutil_make_socket_nonblocking(socket);
	/* Each connection inherits this. */
	setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	listener->acceptor = check_allocation(evconnlistener_new(
		listener->egress->events, on_accept, listener, LEV_OPT_CLOSE_ON_FREE, 0, socket));
	evconnlistener_set_error_cb(listener->acceptor, on_accept_error);
	return 0;
}

void listener_close(struct listener *listener)
{
	if (listener->acceptor)
		evconnlistener_free(listener->acceptor);
	listener->acceptor = nullptr;
}
