/* Tool calls, through the sandbox's own server. */
#include <sys/random.h>
#include <unistd.h>

#include "compiler/emit/json.h"
#include "probes/check/runner/target.h"

constexpr int STATUS_BUSY = 429;
constexpr int BUSY_ATTEMPT_LIMIT = 50;
constexpr int BUSY_PAUSE_MICROSECONDS = 200000;

const char *generate_turn_key(struct probe_target *target)
{
	unsigned char bytes[16];
	if (getentropy(bytes, sizeof(bytes)) != 0)
		abort();
	return string_encode_hex(&target->arena, bytes, sizeof(bytes));
}

struct http_reply sandbox_send_request(struct probe_target *target, enum execution_context context,
				       const char *method, const char *path, json_t *body)
{
	const struct container *container = target->container;
	const char *token = snapshot_get_file(
		target, container_find_secret_binding(container, container->sandbox.token)->path);
	struct http_request request = { FORMAT(target, LOOPBACK ":%u",
					       container->endpoints.items[0].port),
					method, path, .token = token };
	struct http_reply reply = { .status = STATUS_BUSY };
	for (int attempt_count = 0;
	     reply.status == STATUS_BUSY && attempt_count < BUSY_ATTEMPT_LIMIT; attempt_count++) {
		if (attempt_count)
			usleep(BUSY_PAUSE_MICROSECONDS);
		request.body = json_incref(body);
		reply = http_send_request(target, context, request);
	}
	json_decref(body);
	return reply;
}

struct turn turn_open(struct probe_target *target, const char *owner)
{
	struct turn turn = {
		generate_turn_key(target),
		.owner = owner ? owner : FORMAT(target, "avpc-check-%s", generate_turn_key(target))
	};
	const char *path = FORMAT(target, "/v1/turns/%s", turn.key);
	sandbox_send_request(target, CONTEXT_ON_CLOSE, "DELETE", path, nullptr);
	struct http_reply reply = sandbox_send_request(target, CONTEXT_UNCONFINED, "PUT", path,
						       json_pack("{ss}", "owner", turn.owner));
	turn.workspace = json_get_string_member(reply.body, "workspace");
	if (!turn.workspace)
		turn.failure = FORMAT(target, "no turn could begin: %s", reply.summary);
	return turn;
}

struct http_reply turn_close(struct probe_target *target, struct turn *turn)
{
	return sandbox_send_request(target, CONTEXT_UNCONFINED, "DELETE",
				    FORMAT(target, "/v1/turns/%s", turn->key), nullptr);
}

struct http_reply turn_call(struct probe_target *target, const struct turn *turn, const char *tool,
			    json_t *input, json_t *probe)
{
	return sandbox_send_request(target, CONTEXT_UNCONFINED, "POST",
				    FORMAT(target, "/v1/turns/%s/calls", turn->key),
				    json_pack("{ss ss so so*}", "owner", turn->owner, "tool", tool,
					      "input", input, "probe", probe));
}

static struct call_result parse_call_result(struct probe_target *target, struct http_reply reply)
{
	const char *outcome = json_get_string_member(reply.body, "outcome"),
		   *output = json_get_string_member(reply.body, "stdout");
	if (!outcome || !output)
		return (struct call_result){ .line = FORMAT(target, "the sandbox answered %s",
							    reply.summary) };
	int code = (int)json_integer_value(json_object_get(reply.body, "exit_code")),
	    signal = (int)json_integer_value(json_object_get(reply.body, "signal"));
	const char *line =
		strings_equal(outcome, "exited") || signal
			? parse_result_line(target, code << 8 | signal, output, strlen(output))
			: FORMAT(target, "%s: %s", outcome,
				 json_get_string_member(reply.body, "message"));
	return (struct call_result){ line, outcome, strlen(output), reply.body };
}

struct call_result send_tool_request(struct subject *subject, struct probe_request request)
{
	const struct turn *turn = request.turn ? request.turn : &subject->turn;
	if (turn->failure)
		return (struct call_result){ .line = turn->failure };
	json_t *arguments = json_array();
	for (const char *const *argument = request.arguments; *argument; argument++)
		json_array_append_new(arguments, json_string(*argument));
	json_t *probe = json_pack("{sb sI sI sI sI}", "landlock_alone",
				  request.options.layers == AVP_LANDLOCK_ALONE, "spent_time",
				  (json_int_t)request.options.spent_milliseconds, "spent_output",
				  (json_int_t)request.options.spent_output, "spent_turn_disk",
				  (json_int_t)request.spent_turn_disk, "spent_user_disk",
				  (json_int_t)request.spent_user_disk);
	json_t *input = json_pack("{so ss*}", "arguments", arguments, "stdin", request.input);
	return parse_call_result(subject->target,
				 turn_call(subject->target, turn, subject->tool, input, probe));
}
