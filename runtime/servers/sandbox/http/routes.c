#include "runtime/servers/sandbox/http/routes.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/strings.h"
#include "runtime/launch/libavp/message.h"
#include "runtime/servers/common/json_reader.h"
#include "runtime/servers/common/json_writer.h"
#include "runtime/servers/common/log.h"

/* The state of one request, until send_reply() frees it. */
struct exchange {
	struct http_frontend *frontend;
	struct evhttp_request *request;
	char key[64];
	struct call *call;
	struct event *hangup_event;
};

static int add_to_buffer(const char *bytes, size_t size, void *buffer)
{
	return evbuffer_add(buffer, bytes, size);
}

/* Steals the reference to `body`, and frees `exchange`. */
static void send_reply(struct exchange *exchange, int status, json_t *body)
{
	struct evhttp_request *request = exchange->request;
	struct evbuffer *output = evhttp_request_get_output_buffer(request);
	if (exchange->hangup_event) {
		int fd = event_get_fd(exchange->hangup_event);
		event_free(exchange->hangup_event);
		close(fd);
	}
	free(exchange);
	if (status != HTTP_NOCONTENT) {
		evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
				  "application/json");
		if (json_write(body, add_to_buffer, output) < 0)
			status = HTTP_INTERNAL;
		evbuffer_add(output, "\n", 1);
	}
	evhttp_send_reply(request, status, nullptr, nullptr);
	json_decref(body);
}

static void reply_error(struct exchange *exchange, int status, const char *name,
			const char *message)
{
	log_line(exchange->frontend->log_fd,
		 json_pack("{ss si ss ss}", "event", "refused", "status", status, "error", name,
			   "message", message));
	send_reply(exchange, status, json_pack("{ss ss}", "error", name, "message", message));
}

static void add_header(const struct exchange *exchange, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(exchange->request), name, value);
}

static void reply_request_error(struct exchange *exchange,
				const struct request_error *request_error)
{
	static const struct {
		int status;
		const char *name;
	} responses[] = {
		[REQUEST_ERROR_BAD_REQUEST] = { 400, "bad_request" },
		[REQUEST_ERROR_MALFORMED_KEY] = { 400, "malformed_key" },
		[REQUEST_ERROR_OTHER_OWNER] = { 403, "other_owner" },
		[REQUEST_ERROR_UNKNOWN_TOOL] = { 404, "unknown_tool" },
		[REQUEST_ERROR_UNKNOWN_TURN] = { 404, "unknown_turn" },
		[REQUEST_ERROR_TURN_ENDED] = { 410, "turn_ended" },
		[REQUEST_ERROR_BUSY] = { 429, "busy" },
		[REQUEST_ERROR_SYSTEM] = { 500, "system_error" },
	};
	if (request_error->code == REQUEST_ERROR_BUSY)
		add_header(exchange, "Retry-After", "1");
	reply_error(exchange, responses[request_error->code].status,
		    responses[request_error->code].name, request_error->error.message);
}

/* Like json_unpack(). The caller releases the body. */
static json_t *unpack_body(const struct exchange *exchange, struct request_error *request_error,
			   const char *format, ...)
{
	struct evbuffer *input = evhttp_request_get_input_buffer(exchange->request);
	size_t size = evbuffer_get_length(input);
	struct json_parse_status status;
	char *text = size ? (char *)evbuffer_pullup(input, -1) : (char[]){ 0 };
	json_t *body = json_parse_in_place(text, size, JSON_REJECT_DUPLICATES, &status);
	json_error_t json_error = status.error;
	evbuffer_drain(input, size);
	request_error->code = REQUEST_ERROR_BAD_REQUEST;
	if (!body) {
		avp_fail(&request_error->error, 0, "the body is not JSON: %s (line %d, column %d)",
			 json_error.text, json_error.line, json_error.column);
		return nullptr;
	}
	va_list arguments;
	va_start(arguments, format);
	int result = json_vunpack_ex(body, &json_error, 0, format, arguments);
	va_end(arguments);

	/* A zero byte or a replaced surrogate would make two names read as one. */
	const char *name;
	json_t *value;
	json_object_foreach(body, name, value) {
		const char *string = json_get_c_string(value);
		if (!json_is_string(value) &&
		    (strings_equal(name, "owner") || strings_equal(name, "tool")))
			result = -snprintf(json_error.text, sizeof(json_error.text),
					   "`%s` must be a string", name);
		else if (json_is_string(value) && !string)
			result = -snprintf(json_error.text, sizeof(json_error.text),
					   "`%s` has a zero byte", name);
		else if (string && status.has_replacements && strstr(string, "\uFFFD"))
			result = -snprintf(json_error.text, sizeof(json_error.text),
					   "`%s` has an unpaired surrogate", name);
	}
	if (result == 0)
		return body;
	avp_fail(&request_error->error, 0, "the body is wrong: %s", json_error.text);
	json_decref(body);
	return nullptr;
}

static void get_health(struct exchange *exchange)
{
	send_reply(exchange, HTTP_OK, json_object());
}

static void get_status(struct exchange *exchange)
{
	send_reply(exchange, HTTP_OK, sandbox_get_status(exchange->frontend->core));
}

static void get_tools(struct exchange *exchange)
{
	send_reply(exchange, HTTP_OK,
		   json_pack("{so}", "tools", sandbox_list_tools(exchange->frontend->core)));
}

static void put_turn(struct exchange *exchange)
{
	struct request_error request_error;
	const char *owner;
	json_t *body = unpack_body(exchange, &request_error, "{ss!}", "owner", &owner);
	struct turn *turn =
		body ? turn_begin(exchange->frontend->core, exchange->key, owner, &request_error)
		     : nullptr;
	json_decref(body);
	if (turn)
		send_reply(exchange, HTTP_OK, turn_describe(turn));
	else
		reply_request_error(exchange, &request_error);
}

static void reply_no_content(void *exchange)
{
	send_reply(exchange, HTTP_NOCONTENT, nullptr);
}

static void delete_turn(struct exchange *exchange)
{
	struct request_error request_error;
	if (!turn_end(exchange->frontend->core, exchange->key, reply_no_content, exchange,
		      &request_error))
		reply_request_error(exchange, &request_error);
}

static void check_client(evutil_socket_t fd, short, void *context)
{
	struct exchange *exchange = context;
	/* Readable data may be a pipelined request; only a hang-up cancels the call. */
	if (poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, 0) > 0)
		call_cancel(exchange->call);
}

/* libevent does not poll a connection while its request is pending. A duplicate descriptor lets
 * this event be edge-triggered without affecting libevent's own. */
static bool watch_client(struct exchange *exchange, struct request_error *request_error)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(exchange->request);
	int fd = fcntl(bufferevent_getfd(evhttp_connection_get_bufferevent(connection)),
		       F_DUPFD_CLOEXEC, 0);
	if (fd >= 0)
		exchange->hangup_event =
			event_new(exchange->frontend->loop, fd, EV_READ | EV_ET | EV_PERSIST,
				  check_client, exchange);
	if (exchange->hangup_event && event_add(exchange->hangup_event, nullptr) == 0)
		return true;
	request_error->code = REQUEST_ERROR_SYSTEM;
	avp_fail(&request_error->error, errno, "cannot watch the connection: %m");
	return false;
}

static void reply_result(void *exchange, json_t *result)
{
	send_reply(exchange, HTTP_OK, result);
}

/* A probe can do anything that a tool's profile allows, which is more than the tool's command does.
 * So besides the token, the caller must be inside the container, where no tool can read the
 * token. */
static bool parse_probe_options(const struct exchange *exchange, json_t *probe,
				struct sandbox_probe_options *ret_options,
				struct request_error *request_error)
{
	char *peer = nullptr;
	ev_uint16_t port;
	evhttp_connection_get_peer(evhttp_request_get_connection(exchange->request), &peer, &port);
	json_int_t spent[4] = { 0 };
	int landlock_alone = false;
	request_error->code = REQUEST_ERROR_BAD_REQUEST;
	if (!exchange->frontend->is_in_container || !strings_equal(peer, "127.0.0.1"))
		return !avp_fail(&request_error->error, EPERM,
				 "`probe` is only for the container itself");
	if (json_unpack(probe, "{s?b s?I s?I s?I s?I!}", "landlock_alone", &landlock_alone,
			"spent_time", &spent[0], "spent_output", &spent[1], "spent_turn_disk",
			&spent[2], "spent_user_disk", &spent[3]) < 0 ||
	    (spent[0] | spent[1] | spent[2] | spent[3]) < 0)
		return !avp_fail(&request_error->error, EINVAL, "`probe` is malformed");
	*ret_options = (struct sandbox_probe_options){
		{ landlock_alone ? AVP_LANDLOCK_ALONE : AVP_ALL_LAYERS, (uint64_t)spent[0],
		  (uint64_t)spent[1], nullptr },
		(uint64_t)spent[2],
		(uint64_t)spent[3]
	};
	return true;
}

static void submit_call(struct exchange *exchange, bool in_turn)
{
	struct sandbox_core *core = exchange->frontend->core;
	struct call_request request = { .done = reply_result, .context = exchange };
	struct request_error request_error;
	const char *owner;
	struct sandbox_probe_options probe_options;
	json_t *probe = nullptr;
	json_t *body = unpack_body(exchange, &request_error, "{ss ss s?o s?o!}", "owner", &owner,
				   "tool", &request.tool, "input", &request.input, "probe", &probe);
	request.probe_options = probe ? &probe_options : nullptr;
	if (body &&
	    (!probe || parse_probe_options(exchange, probe, &probe_options, &request_error)) &&
	    watch_client(exchange, &request_error)) {
		struct turn *turn =
			in_turn ? turn_find(core, exchange->key, owner, &request_error) : nullptr;
		if (turn)
			exchange->call = call_submit(turn, &request, &request_error);
		else if (!in_turn)
			exchange->call =
				call_submit_without_turn(core, owner, &request, &request_error);
	}
	json_decref(body);
	if (!exchange->call)
		reply_request_error(exchange, &request_error);
}

static void post_call(struct exchange *exchange)
{
	submit_call(exchange, true);
}

static void post_single_call(struct exchange *exchange)
{
	submit_call(exchange, false);
}

static const struct route {
	enum evhttp_cmd_type method;
	const char *path; /* * is the key */
	const char *methods; /* the Allow header for `path` */
	void (*serve)(struct exchange *exchange);
} routes[] = {
	{ EVHTTP_REQ_POST, "/v1/turns/*/calls", "POST", post_call },
	{ EVHTTP_REQ_POST, "/v1/calls", "POST", post_single_call },
	{ EVHTTP_REQ_PUT, "/v1/turns/*", "PUT, DELETE", put_turn },
	{ EVHTTP_REQ_DELETE, "/v1/turns/*", "PUT, DELETE", delete_turn },
	{ EVHTTP_REQ_GET, "/v1/status", "GET", get_status },
	{ EVHTTP_REQ_GET, "/v1/tools", "GET", get_tools },
	{ EVHTTP_REQ_GET, "/healthz", "GET", get_health },
};

/* Copies the key to `exchange`. An overlong key is truncated to a length that is still invalid. */
static bool match_route(const struct route *route, const char *path, struct exchange *exchange)
{
	size_t prefix_length = strcspn(route->path, "*");
	if (!route->path[prefix_length])
		return strings_equal(route->path, path);
	if (strncmp(route->path, path, prefix_length) != 0)
		return false;
	size_t length = strcspn(path + prefix_length, "/");
	snprintf(exchange->key, sizeof(exchange->key), "%.*s", (int)length, path + prefix_length);
	return strings_equal(route->path + prefix_length + 1, path + prefix_length + length);
}

void serve_request(struct evhttp_request *request, void *frontend)
{
	struct exchange *exchange = malloc(sizeof(*exchange));
	if (!exchange) {
		evhttp_send_error(request, HTTP_INTERNAL, nullptr);
		return;
	}
	*exchange = (struct exchange){ .frontend = frontend, .request = request };
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
	enum evhttp_cmd_type method = evhttp_request_get_command(request);
	const struct route *route = nullptr;
	for (size_t i = 0; path && i < ARRAY_LEN(routes) && !(route && route->method == method);
	     i++)
		if (match_route(&routes[i], path, exchange))
			route = &routes[i];

	const char *authorization =
		evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
	if (!(route && route->serve == get_health) &&
	    !credential_is_bearer(&exchange->frontend->token, authorization)) {
		add_header(exchange, "WWW-Authenticate", "Bearer");
		reply_error(exchange, 401, "unauthorized", "the Bearer token is missing or wrong");
	} else if (!route) {
		reply_error(exchange, HTTP_NOTFOUND, "unknown_path",
			    "nothing is served at this path");
	} else if (route->method != method) {
		add_header(exchange, "Allow", route->methods);
		reply_error(exchange, HTTP_BADMETHOD, "wrong_method",
			    "this path takes another method");
	} else {
		route->serve(exchange);
	}
}
