#include "runtime/servers/sandbox/mcp/mcp.h"

#include <errno.h>
#include <sys/queue.h>

#include "base/strings.h"
#include "runtime/launch/libavp/message.h"
#include "runtime/servers/common/json_reader.h"
#include "runtime/servers/sandbox/mcp/revisions.h"
#include "runtime/servers/sandbox/mcp/transport.h"

static const struct timeval progress_interval = { .tv_sec = 1 };

struct request {
	LIST_ENTRY(request) in_session;
	struct session *session;
	json_t *message;
	char id[RPC_ID_SIZE_LIMIT + 1];
	bool is_stateless;

	/* Only for `tools/call`. */
	struct call *call;
	bool is_canceled;
	struct event *progress_timer;
	json_int_t elapsed_seconds;
};

struct session {
	const struct sandbox_options *options;
	struct sandbox_core *core;
	struct turn *turn;
	json_t *server_info;
	struct transport transport;
	LIST_HEAD(, request) requests;
};

/* Takes ownership of `result`. */
static void send_result(const struct request *request, json_t *result)
{
	if (request->is_stateless)
		add_stateless_members(result, request->session->server_info);
	transport_send_response(&request->session->transport, request->id, "result", result);
}

static void reply_error(struct session *session, const char *id, int code,
			const char *error_message)
{
	transport_send_response(&session->transport, id, "error",
				rpc_create_error(code, error_message));
}

/* Takes ownership of `parameters`. */
static void send_notification(struct session *session, const char *method, json_t *parameters)
{
	transport_send_message(
		&session->transport,
		json_pack("{ss ss so}", "jsonrpc", "2.0", "method", method, "params", parameters));
}

static json_t *get_parameter(const json_t *message, const char *name)
{
	return json_object_get(json_object_get(message, "params"), name);
}

static json_t *describe_capabilities(void)
{
	return json_pack("{s{}}", "tools");
}

static json_t *build_initialize_result(const struct session *session, const json_t *message)
{
	const char *requested = json_get_c_string(get_parameter(message, "protocolVersion"));
	return json_pack("{ss so sO}", "protocolVersion", negotiate_revision(requested),
			 "capabilities", describe_capabilities(), "serverInfo",
			 session->server_info);
}

static json_t *build_tool_list(const struct session *session)
{
	json_t *tools = sandbox_list_tools(session->core), *list = json_array(), *tool;
	size_t i;
	json_array_foreach(tools, i, tool)
		json_array_append_new(
			list, json_pack("{sO sO sO s{sO}}", "name", json_object_get(tool, "name"),
					"description", json_object_get(tool, "description"),
					"inputSchema", json_object_get(tool, "input_schema"),
					"annotations", "readOnlyHint",
					json_object_get(tool, "built_in")));
	json_decref(tools);
	return json_pack("{so}", "tools", list);
}

/* A client's cache can outlive this process, and the next one may serve a different policy. */
static void send_uncacheable_result(const struct request *request, json_t *result)
{
	if (request->is_stateless)
		json_object_update_new(result,
				       json_pack("{si ss}", "ttlMs", 0, "cacheScope", "private"));
	send_result(request, result);
}

/* The tool list never changes, so a subscription is acknowledged as empty and then closed. */
static void handle_subscription(const struct request *request)
{
	json_t *meta = json_pack("{sO}", "io.modelcontextprotocol/subscriptionId",
				 json_object_get(request->message, "id"));
	send_notification(request->session, "notifications/subscriptions/acknowledged",
			  json_pack("{sO s{}}", "_meta", meta, "notifications"));
	send_result(request, json_pack("{so}", "_meta", meta));
}

static json_t *get_progress_token(const struct request *request)
{
	json_t *token = json_object_get(get_parameter(request->message, "_meta"), "progressToken");
	return json_is_string(token) || json_is_integer(token) ? token : nullptr;
}

static void send_progress(evutil_socket_t, short, void *context)
{
	struct request *request = context;
	request->elapsed_seconds += progress_interval.tv_sec;
	/* Notifications would accumulate without bound for a client that is not reading. */
	if (request->is_canceled || transport_has_pending_output(&request->session->transport))
		return;
	struct call_progress progress = call_get_progress(request->call);
	json_t *description = progress.is_queued ? json_string("queued until another call ends")
						 : json_sprintf("running; %zu bytes of output",
								progress.output_size);
	send_notification(request->session, "notifications/progress",
			  json_pack("{sO sI so}", "progressToken", get_progress_token(request),
				    "progress", request->elapsed_seconds, "message", description));
}

static void free_request(struct request *request)
{
	if (request->progress_timer)
		event_free(request->progress_timer);
	json_decref(request->message);
	free(request);
}

static void finish_call(void *context, json_t *result)
{
	struct request *request = context;
	/* The protocol has no answer to a canceled request. */
	if (!request->is_canceled)
		send_result(
			request,
			mcp_build_result(request->session->options->bundle,
					 json_string_value(get_parameter(request->message, "name")),
					 get_parameter(request->message, "arguments"), result));
	json_decref(result);
	LIST_REMOVE(request, in_session);
	free_request(request);
}

/* Copies `source` to the heap and starts its progress timer. nullptr if memory is exhausted. */
static struct request *create_pending_request(const struct request *source)
{
	struct request *request = malloc(sizeof(*request));
	if (!request)
		return nullptr;
	*request = *source;
	json_incref(request->message);
	if (!get_progress_token(request))
		return request;
	request->progress_timer =
		event_new(request->session->options->loop, -1, EV_PERSIST, send_progress, request);
	if (request->progress_timer && event_add(request->progress_timer, &progress_interval) == 0)
		return request;
	free_request(request);
	return nullptr;
}

static void start_call(const struct request *source)
{
	struct session *session = source->session;
	struct request *request = create_pending_request(source);
	if (!request) {
		reply_error(session, source->id, RPC_INTERNAL_ERROR, "out of memory");
		return;
	}
	struct call_request call = { json_get_c_string(get_parameter(request->message, "name")),
				     get_parameter(request->message, "arguments"), finish_call,
				     .context = request };
	struct request_error request_error = { REQUEST_ERROR_UNKNOWN_TOOL,
					       { "the request names no tool" } };
	if (call.tool && (request->call = call_submit(session->turn, &call, &request_error))) {
		LIST_INSERT_HEAD(&session->requests, request, in_session);
		return;
	}
	/* Report invalid input as a tool error: clients show those to the model, but not protocol
	 * errors. */
	if (request_error.code == REQUEST_ERROR_UNKNOWN_TOOL)
		reply_error(session, request->id, RPC_INVALID_PARAMS, request_error.error.message);
	else
		send_result(request, mcp_build_text_result(request_error.error.message, true));
	free_request(request);
}

static void cancel_call(struct session *session, const json_t *id)
{
	struct request *request;
	LIST_FOREACH(request, &session->requests, in_session)
	{
		if (json_equal(json_object_get(request->message, "id"), id)) {
			request->is_canceled = true;
			call_cancel(request->call);
			return;
		}
	}
}

static void dispatch_request(struct request *request, const char *method)
{
	struct session *session = request->session;
	json_t *error = validate_request_meta(get_parameter(request->message, "_meta"),
					      &request->is_stateless);
	if (error)
		transport_send_response(&session->transport, request->id, "error", error);
	else if (strings_equal(method, "tools/call"))
		start_call(request);
	else if (strings_equal(method, "tools/list"))
		send_uncacheable_result(request, build_tool_list(session));
	else if (strings_equal(method, "server/discover") && request->is_stateless)
		send_uncacheable_result(request,
					json_pack("{so so}", "supportedVersions",
						  list_supported_revisions(), "capabilities",
						  describe_capabilities()));
	else if (strings_equal(method, "server/discover"))
		reply_error(session, request->id, RPC_INVALID_PARAMS,
			    "`server/discover` requires a stateless protocol version in `_meta`");
	else if (strings_equal(method, "subscriptions/listen") && request->is_stateless)
		handle_subscription(request);
	else if (strings_equal(method, "initialize") && !request->is_stateless)
		send_result(request, build_initialize_result(session, request->message));
	else if (strings_equal(method, "ping") && !request->is_stateless)
		send_result(request, json_object());
	else
		reply_error(session, request->id, RPC_METHOD_NOT_FOUND, "no such method");
}

/* Answers each request of the batch, so that the client waits for none of them. */
static void reject_batch(struct session *session, const json_t *batch)
{
	json_t *error = rpc_create_error(RPC_INVALID_REQUEST,
					 "batches are not supported; send one request per line");
	json_t *responses = json_array(), *element;
	size_t index;
	json_array_foreach(batch, index, element) {
		json_t *id = json_object_get(element, "id");
		if (json_is_string(id) || json_is_number(id))
			json_array_append_new(responses, json_pack("{ss sO sO}", "jsonrpc", "2.0",
								   "id", id, "error", error));
	}
	if (json_array_size(responses) > 0)
		transport_send_message(&session->transport, json_incref(responses));
	else
		transport_send_response(&session->transport, "", "error", json_incref(error));
	json_decref(responses);
	json_decref(error);
}

static void handle_message(void *context, const struct rpc_message *message)
{
	struct session *session = context;
	const char *method = json_get_c_string(json_object_get(message->body, "method"));
	if (message->error_code) {
		reply_error(session, message->id, message->error_code, message->error_message);
	} else if (json_is_array(message->body)) {
		reject_batch(session, message->body);
	} else if (!method) {
		reply_error(session, message->id, RPC_INVALID_REQUEST,
			    "expected one object with a method");
	} else if (*message->id) {
		struct request request = { .session = session, .message = message->body };
		stpcpy(request.id, message->id);
		dispatch_request(&request, method);
	} else if (strings_equal(method, "notifications/cancelled")) {
		cancel_call(session, get_parameter(message->body, "requestId"));
	}
}

static bool is_session_finished(const struct session *session)
{
	const struct transport *transport = &session->transport;
	return transport->is_disconnected ||
	       (transport->has_input_ended && LIST_EMPTY(&session->requests) &&
		!transport_has_pending_output(transport));
}

static int run_session(struct session *session, const bool *stopping, struct avp_error *error)
{
	int result = 0;
	while (result == 0 && !*stopping && !is_session_finished(session))
		if (event_base_loop(session->options->loop, EVLOOP_ONCE) < 0)
			result = avp_fail(error, errno, "cannot wait for requests: %m");
	/* sandbox_close() runs the loop, and no call may start meanwhile. */
	transport_stop_input(&session->transport);
	return result;
}

int mcp_serve(const struct sandbox_options *options, struct sandbox_core *core,
	      const char *workspace, const bool *stopping, struct avp_error *error)
{
	struct request_error request_error;
	struct session session = { options, core,
				   .turn = turn_adopt(core, workspace, "mcp", &request_error) };
	if (!session.turn) {
		sandbox_close(core);
		return avp_fail(error, EINVAL, "%.300s: %s", workspace,
				request_error.error.message);
	}
	json_t *status = sandbox_get_status(core);
	session.server_info = json_pack("{sO ss}", "name", json_object_get(status, "sandbox"),
					"version", AVPOL_VERSION);
	json_decref(status);

	int result = transport_open(&session.transport, options->loop, handle_message, &session);
	result = result < 0 ? avp_fail(error, -result, "cannot serve stdin and stdout: %m")
			    : run_session(&session, stopping, error);
	sandbox_close(core);
	transport_close(&session.transport);
	json_decref(session.server_info);
	return result;
}
