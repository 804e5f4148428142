/* avp-sandbox: the result of a call, and its termination. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/sandbox.h"

static const char statements[] =
	"tool echo runs \"/usr/bin/printf\", \"[%s]\" as sealed_call\n"
	"tool cat runs \"/bin/cat\" as sealed_call\n"
	"tool missing runs \"/bin/nothing-here\" as sealed_call\n"
	"tool data runs \"/etc/passwd\" as sealed_call\n"
	"tool brief runs \"/bin/bash\", \"-c\" as sealed_call { limit time 500ms }\n"
	"tool terse runs \"/bin/bash\", \"-c\" as sealed_call { limit output 4, file_size 1KiB }\n"
	"tool endless runs \"/bin/bash\", \"-c\" as sealed_call { limit output none }\n"
	"tool unready runs \"/bin/true\" as sealed_call { allow read on \"/opt/not-here\" }\n"
	"env GREETING = \"hello\"\n";

static struct test_turn create_turn(void)
{
	use_sandbox(statements);
	return begin_turn("owner");
}

static const struct row {
	const char *name, *tool, *input;
	const char *expected; /* members of the result */
} rows[] = {
#define SCRIPT(text) "{\"arguments\":[\"" text "\"]}"
	{ "streams and status are separate", "bash", SCRIPT("echo out; echo err >&2; exit 7"),
	  "{\"outcome\":\"exited\",\"exit_code\":7,\"signal\":null,\"stdout\":\"out\\n\","
	  "\"stderr\":\"err\\n\",\"message\":\"\",\"truncated\":false}" },
	{ "exit 126 is not a launch failure", "bash",
	  SCRIPT("echo 'avp-run: not confined' >&2; exit 126"),
	  "{\"outcome\":\"exited\",\"exit_code\":126,\"message\":\"\"}" },
	{ "exit 124 is not a timeout", "bash", SCRIPT("exit 124"),
	  "{\"outcome\":\"exited\",\"exit_code\":124}" },
	{ "a built-in tool's status means nothing in another", "bash", SCRIPT("exit 3"),
	  "{\"exit_code\":3,\"truncated\":false}" },
	{ "printed JSON stays text", "echo", SCRIPT("\\\",\\\"outcome\\\":\\\"time_limit"),
	  "{\"outcome\":\"exited\",\"stdout\":\"[\\\",\\\"outcome\\\":\\\"time_limit]\"}" },
	{ "a signal", "bash", SCRIPT("kill -USR1 $$"),
	  "{\"outcome\":\"signaled\",\"signal\":10,\"exit_code\":null}" },
	{ "arguments arrive as they are", "echo", "{\"arguments\":[\"a b\",\"\",\"$(x)*\",\"é\"]}",
	  "{\"stdout\":\"[a b][][$(x)*][é]\"}" },
	{ "stdin", "cat", "{\"stdin\":\"a\\u0000b\\r\\n\"}", "{\"stdout\":\"a\\u0000b\\r\\n\"}" },
	{ "no stdin is an empty one", "cat", "{\"stdin\":null}",
	  "{\"exit_code\":0,\"stdout\":\"\"}" },
	{ "bytes that are not UTF-8", "bash",
	  SCRIPT("printf 'é\\\\377\\\\300\\\\200z'; printf '\\\\355\\\\240\\\\200\\\\303' >&2"),
	  "{\"stdout\":\"é\\ufffd\\ufffd\\ufffdz\",\"stdout_base64\":\"w6n/wIB6\","
	  "\"stderr\":\"\\ufffd\\ufffd\\ufffd\\ufffd\",\"stderr_base64\":\"7aCAww==\"}" },
	{ "a time limit keeps the output so far", "brief", SCRIPT("echo so far; sleep 60"),
	  "{\"outcome\":\"time_limit\",\"exit_code\":null,\"stdout\":\"so far\\n\"}" },
	{ "an output limit", "terse", SCRIPT("yes"),
	  "{\"outcome\":\"output_limit\",\"stdout\":\"y\\ny\\n\",\"truncated\":true}" },
	{ "a file size limit", "terse", SCRIPT("exec head -c 2000 /dev/zero >f"),
	  "{\"outcome\":\"resource_limit\",\"signal\":25}" },
	{ "a child that holds the pipe does not stall the call", "bash",
	  SCRIPT("sleep 60 & echo done"), "{\"outcome\":\"exited\",\"stdout\":\"done\\n\"}" },
	{ "a process substitution finishes", "bash", SCRIPT("seq 200000 > >(sort | wc -l)"),
	  "{\"stdout\":\"200000\\n\",\"orphans_killed\":0,\"message\":\"\"}" },
	{ "killed orphans are counted", "bash", SCRIPT("sleep 60 & sleep 60 &"),
	  "{\"exit_code\":0,\"orphans_killed\":2,"
	  "\"message\":\"killed 2 idle processes that outlived the command\"}" },
	{ "the file size limit of a child is named", "terse", SCRIPT("exec 2>&-; yes >f; true"),
	  "{\"exit_code\":0,\"message\":\"the file_size limit of 1024 bytes was reached, so the "
	  "file 'f' may be truncated\"}" },
	{ "a missing program", "missing", "{}", "{\"outcome\":\"not_found\",\"exit_code\":null}" },
	{ "a file that is no program", "data", "{}", "{\"outcome\":\"not_executable\"}" },
	{ "a profile that cannot be applied", "unready", "{}",
	  "{\"outcome\":\"not_confined\",\"exit_code\":null,"
	  "\"message\":\"cannot open '/opt/not-here': No such file or directory\"}" },
	{ "the environment is the profile's", "bash", SCRIPT("env | cut -d= -f1 | sort | xargs"),
	  "{\"stdout\":\"GREETING HOME LANG PATH PWD SHLVL TMPDIR VESSEL_OUTBOX _\\n\"}" },
	{ "no descriptor of the server is inherited", "bash",
	  SCRIPT("for fd in {0..99}; do [ -e /dev/fd/$fd ] && printf $fd; done; :"),
	  "{\"stdout\":\"012\"}" },
};

static void check_result(void **state)
{
	const struct row *row = *state;
	json_t *input = retain_json(json_loads(row->input, JSON_ALLOW_NUL, nullptr));
	json_t *expected = retain_json(json_loads(row->expected, JSON_ALLOW_NUL, nullptr)), *value;
	assert_non_null(input);
	assert_non_null(expected);
	json_t *result = call_tool(create_turn(), row->tool, input);
	const char *name;
	json_object_foreach(expected, name, value)
		if (!json_equal(value, json_object_get(result, name)))
			fail_msg("%s is %s, expected %s", name, get_member_string(result, name),
				 get_member_string(expected, name));
	if (!json_object_get(expected, "stdout_base64"))
		assert_member(result, "stdout_base64", "absent");
}

static void large_streams_pass_whole(void **)
{
	const char *text = FORMAT("%0999999d\n", 7);
	assert_true(strcmp(get_member_string(
				   call_tool(create_turn(), "cat", JSON("{ss}", "stdin", text)),
				   "stdout"),
			   text) == 0);
}

static void the_server_bounds_output_that_no_profile_does(void **)
{
	json_t *result = call_tool(create_turn(), "endless",
				   JSON("{s[s]}", "arguments", "tr '\\0' y </dev/zero"));
	assert_member(result, "outcome", "output_limit");
	assert_in_range(strlen(get_member_string(result, "stdout")), 31 << 20, 32 << 20);
}

static void a_call_cannot_touch_the_server(void **)
{
	struct test_turn turn = create_turn();
	const char *const attempts[][2] = {
		{ "cat /run/secrets/box.token", "Permission denied" },
		{ "chmod 0 ..", "Permission denied" },
		{ "ls ..", "Permission denied" },
		{ FORMAT("cat /proc/%d/environ", get_sandbox_pid()), "Permission denied" },
		{ FORMAT("kill -0 %d", get_sandbox_pid()), "Operation not permitted" },
		{ FORMAT("prlimit --pid %d --nofile=8", get_sandbox_pid()),
		  "Operation not permitted" },
	};
	assert_string_equal(
		get_bash_output(turn, "chmod 700 . && ls && kill -0 $$ && prlimit --nofile=8 true"),
		"outbox\n");
	for (size_t i = 0; i < ARRAY_LEN(attempts); i++)
		assert_contains(get_member_string(call_bash(turn, attempts[i][0]), "stderr"),
				attempts[i][1]);
}

static pid_t start_sleeper(struct test_turn turn, int *ret_socket)
{
	*ret_socket = send_bash(turn, "sleep 60 & echo $! >new; mv new pid; wait");
	WAIT_FOR_SANDBOX(has_file(turn, "pid"));
	pid_t pid =
		(pid_t)strtol(read_file(FORMAT("%s/pid", turn.workspace), nullptr), nullptr, 10);
	assert_int_equal(kill(pid, 0), 0);
	return pid;
}

static void disconnecting_cancels_the_call(void **)
{
	for (int method = 0; method < 3; method++) {
		int socket;
		pid_t sleeper = start_sleeper(create_turn(), &socket);
		if (method == 2)
			send_text(socket, "GET /heal");
		if (method == 1)
			tcp_reset(socket);
		else
			close(socket);
		WAIT_FOR_SANDBOX(kill(sleeper, 0) < 0);
	}
	int socket;
	start_sleeper(create_turn(), &socket);
	shutdown(socket, SHUT_WR);
	assert_member(receive_call_result(socket), "outcome", "canceled");
}

static void a_pipelined_request_is_not_a_disconnect(void **)
{
	struct test_turn turn = create_turn();
	int socket = send_bash(turn, "touch begun; sleep 0.1; echo whole");
	WAIT_FOR_SANDBOX(has_file(turn, "begun"));
	send_text(socket, FORMAT("%s%s", format_request("DELETE", turn.path, nullptr),
				 format_request("GET", "/healthz", nullptr)));
	assert_member(receive_reply(socket).body, "stdout", "whole\n");
	assert_int_equal(receive_reply(socket).status, 204);
	assert_int_equal(receive_final_reply(socket).status, 200);
}

static void each_call_is_logged(void **)
{
	use_sandbox(statements);
	const char *digest = get_member_string(
		send_sandbox_request("GET", "/v1/status", nullptr).body, "digest");
	struct test_turn turn = begin_turn("a\"b\n\033[2Jé");
	size_t before = strlen(read_sandbox_log());
	call_bash(turn, "echo private; sleep 60 & exit 4");
	const char *text = read_sandbox_log() + before;
	json_t *line = retain_json(json_loads(text, 0, nullptr));
	assert_ptr_equal(strpbrk(text, "\n\033\xc3"), strchr(text, '\0') - 1);
	assert_member(line, "tool", "bash");
	assert_member(line, "owner", turn.owner);
	assert_member(line, "outcome", "exited");
	assert_member(line, "exit_code", "4");
	assert_member(line, "orphans_killed", "1");
	assert_member(line, "digest", digest);
	assert_true(json_integer_value(json_object_get(line, "duration_us")) > 0);
	assert_null(strstr(read_sandbox_log(), "private"));
	assert_null(strstr(read_sandbox_log(), SANDBOX_TOKEN));
}

static const char *count_occurrences(const char *what)
{
	return get_member_string(send_sandbox_request("GET", "/v1/status", nullptr).body, what);
}

static void calls_beyond_the_limit_are_queued_then_rejected(void **)
{
	use_sandbox("limit calls 2, queued_calls 2");
	struct test_turn turn = begin_turn("owner");
	int sockets[4];
	for (int i = 0; i < 4; i++) {
		sockets[i] = send_bash(turn,
				       FORMAT("touch %d; until [ -e go ]; do sleep 0.01; done", i));
		WAIT_FOR_SANDBOX(i < 2 ? has_file(turn, FORMAT("%d", i))
				       : *count_occurrences("queued_calls") == '0' + i - 1);
	}
	struct reply reply = receive_final_reply(send_bash(turn, "touch refused"));
	assert_refused(reply, 429, "busy");
	assert_contains(reply.head, "Retry-After: 1");
	assert_string_equal(count_occurrences("running_calls"), "2");
	assert_false(has_file(turn, "2"));

	close(sockets[2]);
	WAIT_FOR_SANDBOX(*count_occurrences("queued_calls") == '1');
	write_file(turn.workspace, "go", "");
	for (int i = 0; i < 4; i++)
		if (i != 2)
			assert_member(receive_call_result(sockets[i]), "exit_code", "0");
	assert_string_equal(get_bash_output(turn, "echo *"), "0 1 3 go outbox\n");
}

int main(void)
{
	ROW_TESTS(results, rows, check_result);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(large_streams_pass_whole),
		cmocka_unit_test(the_server_bounds_output_that_no_profile_does),
		cmocka_unit_test(a_call_cannot_touch_the_server),
		cmocka_unit_test(disconnecting_cancels_the_call),
		cmocka_unit_test(a_pipelined_request_is_not_a_disconnect),
		cmocka_unit_test(each_call_is_logged),
		cmocka_unit_test(calls_beyond_the_limit_are_queued_then_rejected),
		cmocka_unit_test(sandbox_stops_cleanly),
	};
	return cmocka_run_group_tests(results, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
