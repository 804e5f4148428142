#include "runtime/servers/sandbox/http/listener.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/launch/libavp/message.h"
#include "runtime/servers/common/log.h"

constexpr int BACKLOG = 4096;
constexpr int ACCEPT_RETRY_DELAY_US = 100'000;

/* libevent passes its evhttp, not the caller's context, to a listener's error callback. */
static struct listener *active_listener;

static void resume_accepting(evutil_socket_t, short, void *)
{
	if (active_listener && active_listener->connections < active_listener->limit)
		evconnlistener_enable(active_listener->socket);
}

/* After EMFILE, ENFILE or ENOMEM the client stays in the backlog, so an immediate retry spins. */
static void pause_accepting(struct evconnlistener *socket, void *)
{
	log_line(STDOUT_FILENO, json_pack("{ss ss}", "event", "paused", "detail", strerror(errno)));
	if (event_base_once(active_listener->loop, -1, EV_TIMEOUT, resume_accepting, nullptr,
			    &(struct timeval){ .tv_usec = ACCEPT_RETRY_DELAY_US }) == 0)
		evconnlistener_disable(socket);
}

static void handle_connection_close(struct evhttp_connection *, void *context)
{
	struct listener *listener = context;
	if (listener->connections-- == listener->limit && listener->socket)
		evconnlistener_enable(listener->socket);
}

struct new_connection {
	struct listener *listener;
	struct bufferevent *stream;
};

/* libevent 2.1 exposes a connection only with its first request, which an idle client never sends.
 * By now it is the argument of the bufferevent's callbacks, or nullptr if it has closed. */
static void track_connection(evutil_socket_t, short, void *context)
{
	struct new_connection *accepted = context;
	void *connection;
	bufferevent_getcb(accepted->stream, nullptr, nullptr, nullptr, &connection);
	if (connection)
		evhttp_connection_set_closecb(connection, handle_connection_close,
					      accepted->listener);
	else
		handle_connection_close(nullptr, accepted->listener);
	bufferevent_decref(accepted->stream);
	free(accepted);
}

static struct bufferevent *accept_connection(struct event_base *loop, void *context)
{
	struct listener *listener = context;
	struct bufferevent *stream = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
	struct new_connection *accepted = stream ? malloc(sizeof(*accepted)) : nullptr;
	if (!accepted ||
	    event_base_once(loop, -1, EV_TIMEOUT, track_connection, accepted, nullptr) < 0) {
		free(accepted);
		return stream;
	}
	*accepted = (struct new_connection){ listener, stream };
	bufferevent_incref(stream);
	if (++listener->connections == listener->limit)
		evconnlistener_disable(listener->socket);
	return stream;
}

/* evutil_parse_sockaddr_port() rejects port 0. */
static bool parse_address(const char *string, struct sockaddr_storage *ret_address, int *ret_size)
{
	char host[INET6_ADDRSTRLEN + sizeof("[]")], *end;
	const char *colon = strrchr(string, ':');
	if (!colon || colon[1] < '0' || colon[1] > '9' || colon - string >= (ptrdiff_t)sizeof(host))
		return false;
	unsigned long port = strtoul(colon + 1, &end, 10);
	snprintf(host, sizeof(host), "%.*s", (int)(colon - string), string);
	*ret_size = sizeof(*ret_address);
	if (*end || port > UINT16_MAX || (*host != '[' && strchr(host, ':')) ||
	    evutil_parse_sockaddr_port(host, (struct sockaddr *)ret_address, ret_size) < 0)
		return false;
	/* The port has the same offset in sockaddr_in and sockaddr_in6. */
	((struct sockaddr_in *)ret_address)->sin_port = htons((uint16_t)port);
	return true;
}

static int bind_socket(struct listener *listener, const char *string, struct avp_error *error)
{
	struct sockaddr_storage address;
	int size, on = 1;
	if (!parse_address(string, &address, &size))
		return avp_fail(error, EINVAL, "'%.100s' is not IPV4:PORT or [IPV6]:PORT", string);
	listener->socket = evconnlistener_new_bind(listener->loop, nullptr, nullptr,
						   LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC |
							   LEV_OPT_REUSEABLE,
						   BACKLOG, (struct sockaddr *)&address, size);
	if (!listener->socket || !evhttp_bind_listener(listener->http, listener->socket))
		return avp_fail(error, errno, "cannot listen on %.100s: %m", string);

	active_listener = listener;
	evconnlistener_set_error_cb(listener->socket, pause_accepting);

	int fd = evconnlistener_get_fd(listener->socket);
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) });
	snprintf(listener->address, sizeof(listener->address), "%.*s:%u",
		 (int)(strrchr(string, ':') - string), string,
		 ntohs(((struct sockaddr_in *)&address)->sin_port));
	return 0;
}

int http_listener_open(struct listener *listener, struct event_base *loop, const char *address,
		       const struct sandbox_settings *settings, struct avp_error *error)
{
	const uint64_t *limits = settings->limits;
	uint64_t idle = limits[AVP_SANDBOX_IDLE_TIME];
	*listener = (struct listener){ loop, evhttp_new(loop),
				       .limit = limits[AVP_SANDBOX_CONNECTIONS] };
	if (!listener->http)
		return avp_fail(error, ENOMEM, "cannot serve HTTP: %m");
	evhttp_set_max_headers_size(listener->http, (ev_ssize_t)limits[AVP_SANDBOX_HEAD_SIZE]);
	evhttp_set_max_body_size(listener->http, (ev_ssize_t)limits[AVP_SANDBOX_BODY_SIZE]);
	/* Otherwise a client that is still sending would get a TCP reset instead of the error
	 * response. */
	evhttp_set_flags(listener->http, EVHTTP_SERVER_LINGERING_CLOSE);
	evhttp_set_timeout_tv(
		listener->http,
		&(struct timeval){ (time_t)(idle / 1000), (suseconds_t)(idle % 1000 * 1000) });
	/* Excludes HEAD, for which libevent would send the body of an error response. */
	evhttp_set_allowed_methods(listener->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST |
							   EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE);
	evhttp_set_bevcb(listener->http, accept_connection, listener);
	return bind_socket(listener, address, error);
}

void http_listener_close(struct listener *listener)
{
	active_listener = nullptr;
	listener->socket = nullptr;
	if (!listener->http)
		return;
	evhttp_free(listener->http);
	/* libevent frees bufferevents in a deferred callback. */
	event_base_loop(listener->loop, EVLOOP_NONBLOCK);
}
