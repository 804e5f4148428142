/* Bodies are streamed. A side is read only while the other's output buffer is below
 * BACKLOG_LIMIT. */
#include "runtime/servers/egress/exchange.h"

#include <errno.h>
#include <string.h>

#include "runtime/servers/egress/gate.h"
#include "runtime/servers/egress/memory.h"
#include "runtime/servers/egress/message.h"
#include "runtime/servers/egress/tls.h"

constexpr int BACKLOG_LIMIT = 64 << 10;

struct exchange {
	struct bufferevent *client, *upstream;
	struct message *reply;
	struct evbuffer *request_body, *reply_body; /* content that has yet to be framed */
	uint64_t request_size;
	bool is_connected; /* the upstream is reached and verified */
	bool is_replying; /* the reply's head is written, so it is too late to refuse */
	bool chunks_reply;
	bool is_finished; /* all that the client will get is written */
	int write_error; /* errno of a failed write to the upstream, or 0 */
};

void exchange_end(struct connection *connection)
{
	struct exchange *exchange = connection->exchange;
	if (!exchange)
		return;
	/* It is freed later, and by then its socket may be closed. */
	bufferevent_disable(exchange->client, EV_READ | EV_WRITE);
	bufferevent_free(exchange->client);
	bufferevent_free(exchange->upstream);
	evbuffer_free(exchange->request_body);
	evbuffer_free(exchange->reply_body);
	message_free(&exchange->reply);
	free(exchange);
	connection->exchange = nullptr;
}

static size_t get_backlog(struct bufferevent *stream)
{
	return evbuffer_get_length(bufferevent_get_output(stream));
}

static void finish_when_sent(struct connection *connection)
{
	struct exchange *exchange = connection->exchange;
	exchange->is_finished = true;
	bufferevent_setcb(exchange->upstream, nullptr, nullptr, nullptr, nullptr);
	bufferevent_disable(exchange->upstream, EV_READ | EV_WRITE);
	bufferevent_enable(exchange->client, EV_READ);
	if (!get_backlog(exchange->client))
		connection_finish(connection);
}

static void fail_exchange(struct connection *connection, struct decision decision)
{
	const struct exchange *exchange = connection->exchange;
	if (!exchange->is_replying) {
		connection_refuse(connection, decision);
		return;
	}
	decision_log(connection, decision);
	/* The framing shows that the reply is truncated. Without any, only a reset can. */
	bool is_framed = exchange->chunks_reply || exchange->reply->length != UNKNOWN_LENGTH;
	if (is_framed && decision.rule != RULE_IDLE_TIME)
		finish_when_sent(connection);
	else
		connection_abort(connection);
}

static void fail_reply(struct connection *connection, const char *detail)
{
	fail_exchange(connection,
		      (struct decision){ RULE_BAD_REPLY, connection->listener->record, detail });
}

static void on_idle(int, short, void *connection)
{
	fail_exchange(connection,
		      make_limit_decision(connection, RULE_IDLE_TIME, AVP_EGRESS_IDLE_TIME));
}

static void reset_idle_timer(struct connection *connection)
{
	connection_set_timer(connection, connection->egress->idle_timeout, on_idle);
}

static void write_content(struct bufferevent *to, struct evbuffer *content, size_t size,
			  bool is_chunked, bool is_last)
{
	struct evbuffer *output = bufferevent_get_output(to);
	if (size && is_chunked)
		evbuffer_add_printf(output, "%zx\r\n", size);
	/* A copy, so that many small pieces do not each hold a block of memory. */
	if (size)
		evbuffer_add(output, evbuffer_pullup(content, (ssize_t)size), size);
	evbuffer_drain(content, size);
	if (is_chunked)
		evbuffer_add_printf(output, "%s%s", size ? "\r\n" : "", is_last ? "0\r\n\r\n" : "");
}

static void forward_request_body(struct connection *connection, const void *bytes, size_t size)
{
	struct exchange *exchange = connection->exchange;
	struct message *request = connection->request;
	if (!size || request->is_complete || exchange->is_finished || exchange->write_error)
		return;
	if (!message_add_body(request, bytes, size, exchange->request_body)) {
		fail_exchange(connection,
			      (struct decision){ RULE_MALFORMED, .detail = request->error });
		return;
	}
	size = evbuffer_get_length(exchange->request_body);
	exchange->request_size += size;
	if (exchange->request_size > egress_get_limit(connection->egress, AVP_EGRESS_BODY_SIZE)) {
		fail_exchange(connection, make_limit_decision(connection, RULE_BODY_SIZE,
							      AVP_EGRESS_BODY_SIZE));
		return;
	}
	write_content(exchange->upstream, exchange->request_body, size, request->is_chunked,
		      request->is_complete);
	reset_idle_timer(connection);
	if (get_backlog(exchange->upstream) > BACKLOG_LIMIT)
		bufferevent_disable(exchange->client, EV_READ);
}

/* A `size` of 0 means that the upstream has closed. */
static void forward_reply_body(struct connection *connection, const void *bytes, size_t size)
{
	struct exchange *exchange = connection->exchange;
	struct message *reply = exchange->reply;
	bool is_valid = message_add_body(reply, bytes, size, exchange->reply_body);
	size = mask_stream(&connection->listener->gate->mask, exchange->reply_body,
			   reply->is_complete);
	write_content(exchange->client, exchange->reply_body, size, exchange->chunks_reply,
		      reply->is_complete);
	if (!is_valid)
		fail_reply(connection, reply->error);
	else if (reply->is_complete)
		finish_when_sent(connection);
	else if (get_backlog(exchange->client) > BACKLOG_LIMIT)
		bufferevent_disable(exchange->upstream, EV_READ);
}

static void begin_reply(struct connection *connection)
{
	struct exchange *exchange = connection->exchange;
	struct message *reply = exchange->reply;
	struct evbuffer *output = bufferevent_get_output(exchange->client);
	struct decision decision = gate_write_reply(connection, reply, output);
	if (!decision_allows(decision)) {
		fail_exchange(connection, decision);
		return;
	}
	exchange->is_replying = true;
	exchange->chunks_reply = reply->length == UNKNOWN_LENGTH && !reply->is_complete &&
				 connection->request->parser.http_minor == 1;
	write_end_of_head(output, reply->length, exchange->chunks_reply);
	if (reply->is_complete || reply->size > reply->head_size)
		forward_reply_body(connection, reply->bytes + reply->head_size,
				   reply->size - reply->head_size);
}

/* Replies such as "103 Early Hints" come before the final one, and are dropped. */
static enum head_state add_to_final_head(struct exchange *exchange, const void *bytes, size_t size,
					 uint64_t limit)
{
	enum head_state state = message_add_head(exchange->reply, bytes, size, limit);
	while (state == HEAD_COMPLETE && exchange->reply->parser.status_code < HTTP_STATUS_OK) {
		struct message *interim = exchange->reply;
		if (interim->parser.status_code == HTTP_STATUS_SWITCHING_PROTOCOLS)
			return HEAD_MALFORMED;
		exchange->reply = message_new(HTTP_RESPONSE);
		state = message_add_head(exchange->reply, interim->bytes + interim->head_size,
					 interim->size - interim->head_size, limit);
		message_free(&interim);
	}
	return state;
}

static void forward_reply(struct connection *connection, const void *bytes, size_t size)
{
	struct exchange *exchange = connection->exchange;
	reset_idle_timer(connection);
	if (exchange->is_replying) {
		forward_reply_body(connection, bytes, size);
		return;
	}
	switch (add_to_final_head(exchange, bytes, size, REPLY_HEAD_LIMIT)) {
	case HEAD_PARTIAL:
		break;
	case HEAD_COMPLETE:
		begin_reply(connection);
		break;
	case HEAD_MALFORMED:
		fail_reply(connection, exchange->reply->error);
		break;
	case HEAD_TOO_LARGE:
		fail_reply(connection, "its head is too large");
		break;
	}
}

static void on_readable(struct bufferevent *stream, void *context)
{
	struct connection *connection = context;
	/* A stream lasts until its callback returns, even if the connection does not. */
	struct evbuffer *input = bufferevent_get_input(stream);
	size_t size = evbuffer_get_length(input);
	if (!size)
		return;
	if (stream == connection->exchange->client)
		forward_request_body(connection, evbuffer_pullup(input, -1), size);
	else
		forward_reply(connection, evbuffer_pullup(input, -1), size);
	evbuffer_drain(input, size);
}

static void on_sent(struct bufferevent *stream, void *context)
{
	struct connection *connection = context;
	struct exchange *exchange = connection->exchange;
	if (!exchange->is_connected)
		return;
	reset_idle_timer(connection);
	if (exchange->is_finished)
		finish_when_sent(connection);
	else
		bufferevent_enable(stream == exchange->client ? exchange->upstream
							      : exchange->client,
				   EV_READ);
}

/* The key is sent only here, after the upstream has been verified. */
static void send_request(struct connection *connection)
{
	static const char continue_reply[] = "HTTP/1.1 100 Continue\r\n\r\n";
	struct exchange *exchange = connection->exchange;
	const struct message *request = connection->request;
	exchange->is_connected = true;
	decision_log(connection, connection->allow_decision);
	reset_idle_timer(connection);
	gate_write_request(connection, bufferevent_get_output(exchange->upstream));
	if (message_find_header(request, "Expect") && request->parser.http_minor == 1)
		send(connection->client_socket, continue_reply, strlen(continue_reply), 0);
	bufferevent_enable(exchange->client, EV_READ);
	forward_request_body(connection, request->bytes + request->head_size,
			     request->size - request->head_size);
}

/* An upstream may reply and close before it has read the request body. The reply is still in the
 * socket's receive queue, so reading continues and the rest of the request body is discarded. */
static void handle_write_error(struct exchange *exchange, int error)
{
	exchange->write_error = error ? error : EPIPE;
	bufferevent_disable(exchange->upstream, EV_WRITE);
	bufferevent_enable(exchange->upstream, EV_READ);
	bufferevent_enable(exchange->client, EV_READ);
}

static void on_upstream_event(struct bufferevent *stream, short what, void *context)
{
	struct connection *connection = context;
	struct exchange *exchange = connection->exchange;
	/* After a write has consumed ECONNRESET, a read reports the reset as an ordinary EOF. */
	bool is_clean_eof = what & BEV_EVENT_EOF && exchange->write_error != ECONNRESET;
	if (what & BEV_EVENT_CONNECTED)
		send_request(connection);
	else if (!exchange->is_connected)
		fail_exchange(connection, (struct decision){ RULE_TLS, connection->listener->record,
							     tls_get_error(stream) });
	else if (what & BEV_EVENT_WRITING && !exchange->write_error)
		handle_write_error(exchange, errno);
	else if (is_clean_eof && exchange->is_replying)
		forward_reply_body(connection, nullptr, 0);
	else
		fail_reply(connection, "the connection was lost");
}

/* A client that hangs up ends the request upstream too, which stops the model's work. */
static void on_client_event(struct bufferevent *, short, void *connection)
{
	connection_close(connection);
}

void exchange_start(struct connection *connection)
{
	struct egress *egress = connection->egress;
	struct exchange *exchange = connection->exchange = ALLOCATE(struct exchange, 1);
	bool uses_tls = connection->listener->gate->uses_tls;
	/* With deferred callbacks, the last bytes of a TLS stream are reported before its end. */
	int options = BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS;
	int socket = connection->upstream_socket;
	connection->upstream_socket = -1;
	exchange->upstream =
		uses_tls
			? tls_connect(egress->events, egress->tls, socket, connection->host,
				      options)
			: check_allocation(bufferevent_socket_new(egress->events, socket, options));
	exchange->client = check_allocation(
		bufferevent_socket_new(egress->events, connection->client_socket, 0));
	exchange->reply = message_new(HTTP_RESPONSE);
	exchange->request_body = check_allocation(evbuffer_new());
	exchange->reply_body = check_allocation(evbuffer_new());
	bufferevent_setcb(exchange->client, on_readable, on_sent, on_client_event, connection);
	bufferevent_setcb(exchange->upstream, on_readable, on_sent, on_upstream_event, connection);
	bufferevent_enable(exchange->upstream, EV_READ);
	if (!uses_tls)
		send_request(connection);
}
