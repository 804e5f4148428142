/* A direction reads only when all that it last read has been sent, which gives backpressure. Small
 * messages are copied, which is cheapest; a stream is spliced, and never enters this process. */
#include "runtime/servers/egress/tunnel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "runtime/servers/egress/memory.h"
#include "runtime/servers/egress/message.h"

constexpr int SPLICE_THRESHOLD = 8 << 10; /* a read of this size switches to splice() */
constexpr int NO_PIPE = -1;

struct direction {
	struct connection *connection;
	struct direction *opposite;
	int from, to;
	struct event readable, writable;
	bool discards, is_stream, has_ended;
	/* What is still to be sent: in the pipe if there is one, else at `next`. */
	size_t unsent;
	struct pipe pipe;
	const char *next;
	char *copy; /* what `next` points into while it waits */
};

struct tunnel {
	struct direction up, down;
	bool has_no_idle_timeout, is_broken;
};

static void drop_unsent(struct direction *direction)
{
	if (direction->pipe.in != NO_PIPE)
		pipes_release(&direction->connection->egress->pipes, direction->pipe,
			      direction->unsent == 0);
	direction->pipe.in = NO_PIPE;
	free(direction->copy);
	direction->copy = nullptr;
	direction->unsent = 0;
}

static void stop_direction(struct direction *direction)
{
	event_del(&direction->readable);
	event_del(&direction->writable);
	drop_unsent(direction);
	direction->has_ended = true;
}

static void reset_idle_timer(struct connection *connection)
{
	if (!connection->tunnel->has_no_idle_timeout)
		event_add(&connection->timer, connection->egress->idle_timeout);
}

static void wait_to_send(struct direction *direction)
{
	if (direction->pipe.in == NO_PIPE && !direction->copy) {
		direction->copy = check_allocation(malloc(direction->unsent));
		direction->next = memcpy(direction->copy, direction->next, direction->unsent);
	}
	event_del(&direction->readable);
	event_add(&direction->writable, nullptr);
}

/* Returns false if the destination can no longer be written. */
static bool send_unsent(struct direction *direction)
{
	bool is_piped = direction->pipe.in != NO_PIPE;
	ssize_t size = !direction->unsent ? 0
		       : is_piped ? splice(direction->pipe.out, nullptr, direction->to, nullptr,
					   direction->unsent, SPLICE_F_NONBLOCK)
				  : send(direction->to, direction->next, direction->unsent, 0);
	if (size < 0 && errno != EAGAIN)
		return false;
	if (size > 0) {
		direction->unsent -= (size_t)size;
		if (!is_piped)
			direction->next += size;
	}
	if (direction->unsent) {
		wait_to_send(direction);
	} else {
		drop_unsent(direction);
		event_del(&direction->writable);
		event_add(&direction->readable, nullptr);
	}
	return true;
}

static void forward_bytes(struct direction *direction)
{
	struct connection *connection = direction->connection;
	reset_idle_timer(connection);
	if (send_unsent(direction))
		return;
	/* The destination has closed, but the bytes that it sent earlier must still be
	 * forwarded. */
	stop_direction(direction);
	connection->tunnel->is_broken = true;
	if (direction->opposite->has_ended)
		connection_abort(connection);
}

static void on_writable(int, short, void *direction)
{
	forward_bytes(direction);
}

static ssize_t receive_bytes(struct direction *direction)
{
	struct egress *egress = direction->connection->egress;
	if (direction->is_stream && pipes_acquire(&egress->pipes, &direction->pipe)) {
		ssize_t size = splice(direction->from, nullptr, direction->pipe.in, nullptr,
				      PIPE_SIZE, SPLICE_F_NONBLOCK);
		/* splice() stops at urgent data as if there were nothing more; recv() distinguishes
		 * the two. */
		if (size > 0 || (size < 0 && errno != EAGAIN))
			return size;
		drop_unsent(direction);
	}
	direction->next = egress->scratch;
	return recv(direction->from, egress->scratch, SCRATCH_SIZE, 0);
}

static void forward_end_of_stream(struct direction *direction)
{
	struct connection *connection = direction->connection;
	stop_direction(direction);
	if (!direction->opposite->has_ended)
		shutdown(direction->to, SHUT_WR);
	else if (connection->tunnel->is_broken)
		connection_abort(connection);
	else
		connection_close(connection);
}

static void on_readable(int, short, void *context)
{
	struct direction *direction = context;
	ssize_t size = receive_bytes(direction);
	if (size == 0) {
		forward_end_of_stream(direction);
	} else if (size < 0) {
		if (errno != EAGAIN)
			connection_abort(direction->connection);
	} else if (!direction->discards) {
		direction->unsent = (size_t)size;
		direction->is_stream = size >= SPLICE_THRESHOLD;
		forward_bytes(direction);
	}
}

static void on_idle(int, short, void *connection)
{
	decision_log(connection,
		     make_limit_decision(connection, RULE_IDLE_TIME, AVP_EGRESS_IDLE_TIME));
	connection_abort(connection);
}

static void init_direction(struct direction *direction, struct connection *connection, int from,
			   int to, struct bytes initial)
{
	struct event_base *events = connection->egress->events;
	direction->connection = connection;
	direction->from = from;
	direction->to = to;
	direction->pipe.in = NO_PIPE;
	direction->next = initial.start;
	direction->unsent = initial.size;
	event_assign(&direction->readable, events, from, EV_READ | EV_PERSIST, on_readable,
		     direction);
	event_assign(&direction->writable, events, to, EV_WRITE | EV_PERSIST, on_writable,
		     direction);
}

void tunnel_start(struct connection *connection, struct tunnel_plan plan)
{
	struct tunnel *tunnel = connection->tunnel = ALLOCATE(struct tunnel, 1);
	int client = connection->client_socket, upstream = connection->upstream_socket;
	init_direction(&tunnel->up, connection, client, upstream, plan.for_upstream);
	init_direction(&tunnel->down, connection, upstream, client, plan.for_client);
	tunnel->up.opposite = &tunnel->down;
	tunnel->down.opposite = &tunnel->up;
	tunnel->up.discards = plan.discards_client;
	tunnel->has_no_idle_timeout = plan.has_no_idle_timeout;

	connection_stop_waiting(connection);
	if (!plan.has_no_idle_timeout)
		connection_set_timer(connection, connection->egress->idle_timeout, on_idle);
	if (send_unsent(&tunnel->up) && send_unsent(&tunnel->down))
		message_free(&connection->request);
	else
		connection_abort(connection);
}

void tunnel_end(struct connection *connection)
{
	if (!connection->tunnel)
		return;
	stop_direction(&connection->tunnel->up);
	stop_direction(&connection->tunnel->down);
	free(connection->tunnel);
	connection->tunnel = nullptr;
}
