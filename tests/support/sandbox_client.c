/* The HTTP client functions of sandbox.h. */
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/sandbox.h"

json_t *retain_json(json_t *value)
{
	static LIST(json_t *) values;
	PUSH(get_test_arena(), &values, value);
	return value;
}

static const char *serialize_json(const json_t *value)
{
	size_t flags = JSON_COMPACT | JSON_ENCODE_ANY, size = json_dumpb(value, nullptr, 0, flags);
	char *text = NEW_ARRAY(get_test_arena(), char, size + 1);
	json_dumpb(value, text, size, flags);
	return text;
}

const char *get_member_string(const json_t *object, const char *name)
{
	const json_t *value = json_object_get(object, name);
	return !value		       ? "absent"
	       : json_is_string(value) ? json_string_value(value)
				       : serialize_json(value);
}

int sandbox_connect(void)
{
	return tcp_connect(nullptr, "127.0.0.1", 8710);
}

const char *format_request(const char *method, const char *path, const char *body)
{
	return FORMAT("%s %s HTTP/1.1\r\nHost: box\r\nAuthorization: Bearer " SANDBOX_TOKEN
		      "\r\nContent-Length: %zu\r\n\r\n%s",
		      method, path, body ? strlen(body) : 0, body ? body : "");
}

struct reply receive_reply(int socket)
{
	static const char field[] = "Content-Length: ";
	const char *head = receive_until(socket, "\r\n\r\n"), *length = strstr(head, field);
	size_t size = length ? strtoul(length + strlen(field), nullptr, 10) : 0;
	char *body = NEW_ARRAY(get_test_arena(), char, size + 1);
	if (size > 0)
		assert_int_equal(recv(socket, body, size, MSG_WAITALL), size);
	return (struct reply){ (int)strtol(head + strlen("HTTP/1.1 "), nullptr, 10), head,
			       retain_json(json_loadb(body, size, JSON_ALLOW_NUL, nullptr)) };
}

struct reply receive_final_reply(int socket)
{
	struct reply reply = receive_reply(socket);
	close(socket);
	return reply;
}

static int send_on_new_connection(const char *text)
{
	int socket = sandbox_connect();
	send_text(socket, text);
	return socket;
}

struct reply send_sandbox_request(const char *method, const char *path, const char *body)
{
	return receive_final_reply(send_on_new_connection(format_request(method, path, body)));
}

const char *generate_turn_path(void)
{
	static unsigned count;
	return FORMAT("/v1/turns/%016x%016x", (unsigned)getpid(), ++count);
}

struct test_turn begin_turn(const char *owner)
{
	const char *path = generate_turn_path();
	struct reply reply =
		send_sandbox_request("PUT", path, serialize_json(JSON("{ss}", "owner", owner)));
	assert_int_equal(reply.status, 200);
	return (struct test_turn){ path, owner, get_member_string(reply.body, "workspace") };
}

void end_turn(struct test_turn turn)
{
	assert_int_equal(send_sandbox_request("DELETE", turn.path, nullptr).status, 204);
}

const char *format_call_request(struct test_turn turn, const char *tool, json_t *input)
{
	return format_request("POST", FORMAT("%s/calls", turn.path),
			      serialize_json(JSON("{ss ss sO*}", "owner", turn.owner, "tool", tool,
						  "input", input)));
}

int send_call(struct test_turn turn, const char *tool, json_t *input)
{
	return send_on_new_connection(format_call_request(turn, tool, input));
}

int send_bash(struct test_turn turn, const char *script)
{
	return send_call(turn, "bash", JSON("{s[s]}", "arguments", script));
}

json_t *receive_call_result(int socket)
{
	struct reply reply = receive_final_reply(socket);
	if (reply.status != 200)
		fail_msg("status %d: %s", reply.status, get_member_string(reply.body, "message"));
	return reply.body;
}

json_t *call_tool(struct test_turn turn, const char *tool, json_t *input)
{
	return receive_call_result(send_call(turn, tool, input));
}

json_t *call_bash(struct test_turn turn, const char *script)
{
	return receive_call_result(send_bash(turn, script));
}

const char *get_bash_output(struct test_turn turn, const char *script)
{
	json_t *result = call_bash(turn, script);
	if (strcmp(get_member_string(result, "exit_code"), "0") != 0)
		fail_msg("%s gave %s", script, serialize_json(result));
	return get_member_string(result, "stdout");
}

bool has_file(struct test_turn turn, const char *name)
{
	return access(FORMAT("%s/%s", turn.workspace, name), F_OK) == 0;
}
