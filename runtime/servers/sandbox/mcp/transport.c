#include "runtime/servers/sandbox/mcp/transport.h"

#include <errno.h>
#include <event2/buffer.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/servers/common/json_writer.h"

constexpr int MESSAGE_SIZE_LIMIT = 16 << 20;
/* Above this many unwritten bytes, no further requests are read. */
constexpr int OUTPUT_HIGH_WATERMARK = 16 << 20;

bool transport_has_pending_output(const struct transport *transport)
{
	return evbuffer_get_length(transport->output) > 0;
}

static void set_event_enabled(struct transport *transport, struct event *event, bool is_enabled)
{
	if ((is_enabled ? event_add(event, nullptr) : event_del(event)) < 0)
		transport->is_disconnected = true;
}

static void update_events(struct transport *transport)
{
	bool is_connected = !transport->is_disconnected;
	set_event_enabled(transport, transport->writable,
			  is_connected && transport_has_pending_output(transport));
	set_event_enabled(transport, transport->readable,
			  is_connected && !transport->has_input_ended &&
				  evbuffer_get_length(transport->output) <= OUTPUT_HIGH_WATERMARK);
}

void transport_stop_input(struct transport *transport)
{
	transport->has_input_ended = true;
	update_events(transport);
}

static void flush_output(struct transport *transport)
{
	while (transport_has_pending_output(transport)) {
		if (evbuffer_write(transport->output, STDOUT_FILENO) < 0 && errno != EINTR) {
			transport->is_disconnected |= errno != EAGAIN;
			break;
		}
	}
	update_events(transport);
}

static void handle_writable(evutil_socket_t, short, void *transport)
{
	flush_output(transport);
}

static int append_output(const char *bytes, size_t size, void *output)
{
	return evbuffer_add(output, bytes, size);
}

/* After an allocation failure the stream holds a partial message, so the session cannot continue.
 */
static void finish_line(struct transport *transport, json_t *value, const char *suffix)
{
	if (json_write(value, append_output, transport->output) < 0 ||
	    evbuffer_add_printf(transport->output, "%s\n", suffix) < 0)
		transport->is_disconnected = true;
	json_decref(value);
	flush_output(transport);
}

void transport_send_message(struct transport *transport, json_t *message)
{
	finish_line(transport, message, "");
}

void transport_send_response(struct transport *transport, const char *id, const char *member,
			     json_t *value)
{
	if (evbuffer_add_printf(transport->output, "{\"jsonrpc\":\"2.0\"%s%s,\"%s\":",
				*id ? ",\"id\":" : "", id, member) < 0)
		transport->is_disconnected = true;
	finish_line(transport, value, "}");
}

static void dispatch_line(struct transport *transport)
{
	struct rpc_message message = rpc_reader_finish(&transport->reader);
	if (message.body || message.error_code)
		transport->handle_message(transport->context, &message);
	json_decref(message.body);
}

static void handle_readable(evutil_socket_t fd, short, void *context)
{
	struct transport *transport = context;
	char block[65536];
	ssize_t size = read(fd, block, sizeof(block));
	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (size <= 0) {
		dispatch_line(transport);
		transport_stop_input(transport);
		return;
	}
	for (const char *next = block, *end = block + size; next < end;) {
		const char *newline = memchr(next, '\n', (size_t)(end - next));
		rpc_reader_append(&transport->reader, next, (size_t)((newline ?: end) - next));
		if (newline)
			dispatch_line(transport);
		next = newline ? newline + 1 : end;
	}
}

static void handle_disconnect(evutil_socket_t, short, void *context)
{
	struct transport *transport = context;
	transport->is_disconnected = true;
	update_events(transport);
}

/* Makes `disconnect_fd` readable once the client is gone. libevent cannot wait for POLLERR or
 * POLLHUP alone, whereas epoll reports them for an empty event mask. */
static bool watch_client(struct transport *transport)
{
	int epoll_fd = transport->disconnect_fd = epoll_create1(EPOLL_CLOEXEC);
	/* EPERM means a regular file or /dev/null, which has no reader to lose. */
	if (epoll_fd < 0 ||
	    (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, STDOUT_FILENO, &(struct epoll_event){}) < 0 &&
	     errno != EPERM))
		return false;
	/* The client's other children may keep its pipes open after it exits. A parent outside this
	 * PID namespace has pid 0 and cannot be watched. */
	pid_t parent_pid = getppid();
	if (parent_pid == 0)
		return true;
	transport->parent_fd = (int)syscall(SYS_pidfd_open, parent_pid, 0);
	return transport->parent_fd >= 0 &&
	       epoll_ctl(epoll_fd, EPOLL_CTL_ADD, transport->parent_fd,
			 &(struct epoll_event){ .events = EPOLLIN }) == 0;
}

int transport_open(struct transport *transport, struct event_base *loop,
		   void (*handle_message)(void *, const struct rpc_message *), void *context)
{
	*transport = (struct transport){
		.handle_message = handle_message,
		.context = context,
		.reader = { MESSAGE_SIZE_LIMIT, .parse_flags = JSON_REJECT_DUPLICATES },
		.stdout_flags = fcntl(STDOUT_FILENO, F_GETFL),
		.disconnect_fd = -1,
		.parent_fd = -1,
	};
	if (transport->stdout_flags < 0 ||
	    fcntl(STDOUT_FILENO, F_SETFL, transport->stdout_flags | O_NONBLOCK) < 0 ||
	    !watch_client(transport))
		return -errno;
	transport->output = evbuffer_new();
	transport->readable =
		event_new(loop, STDIN_FILENO, EV_READ | EV_PERSIST, handle_readable, transport);
	transport->writable =
		event_new(loop, STDOUT_FILENO, EV_WRITE | EV_PERSIST, handle_writable, transport);
	transport->disconnect =
		event_new(loop, transport->disconnect_fd, EV_READ, handle_disconnect, transport);
	transport->hangup_signal = evsignal_new(loop, SIGHUP, handle_disconnect, transport);
	if (!transport->output || !transport->readable || !transport->writable ||
	    !transport->disconnect || !transport->hangup_signal ||
	    event_add(transport->readable, nullptr) < 0 ||
	    event_add(transport->disconnect, nullptr) < 0 ||
	    event_add(transport->hangup_signal, nullptr) < 0)
		return -ENOMEM;
	return 0;
}

void transport_close(struct transport *transport)
{
	struct event *events[] = { transport->readable, transport->writable, transport->disconnect,
				   transport->hangup_signal };
	for (size_t i = 0; i < ARRAY_LEN(events); i++)
		if (events[i])
			event_free(events[i]);
	if (transport->output)
		evbuffer_free(transport->output);
	if (transport->disconnect_fd >= 0)
		close(transport->disconnect_fd);
	if (transport->parent_fd >= 0)
		close(transport->parent_fd);
	if (transport->stdout_flags >= 0)
		fcntl(STDOUT_FILENO, F_SETFL, transport->stdout_flags);
	rpc_reader_reset(&transport->reader);
}
