/* avp-sandbox: startup, shutdown and request validation. */
#include <errno.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/launch/bundle/reader.h"
#include "tests/support/bundles.h"
#include "tests/support/confined.h"
#include "tests/support/sandbox.h"

static struct reply send_raw(const char *text)
{
	int socket = sandbox_connect();
	send_text(socket, text);
	return receive_final_reply(socket);
}

static void requests_require_the_token(void **)
{
	use_sandbox("");
	const char *const invalid_request[] = {
		"X: y",
		"Authorization: Bearer",
		"Authorization: " SANDBOX_TOKEN,
		"Authorization: Basic " SANDBOX_TOKEN,
		"Authorization: Bearer " SANDBOX_TOKEN "0",
		FORMAT("Authorization: Bearer %.31s", SANDBOX_TOKEN),
		FORMAT("Authorization: Bearer %.31s0", SANDBOX_TOKEN)
	};
	const char *const requests[] = { "GET /v1/status", "GET /v1/tools", "POST /v1/calls",
					 "GET /nothing",
					 FORMAT("DELETE %s", generate_turn_path()) };
	for (size_t i = 0; i < ARRAY_LEN(invalid_request); i++)
		for (size_t j = 0; j < ARRAY_LEN(requests); j++)
			assert_refused(send_raw(FORMAT("%s HTTP/1.1\r\n%s\r\n\r\n", requests[j],
						       invalid_request[i])),
				       401, "unauthorized");
	assert_int_equal(send_raw("GET /v1/status HTTP/1.1\r\nauthorization: bearer  " SANDBOX_TOKEN
				  "\r\n\r\n")
				 .status,
			 200);
	assert_int_equal(send_raw("GET /healthz HTTP/1.1\r\n\r\n").status, 200);
}

static void an_invalid_request_gets_a_specific_error(void **)
{
	use_sandbox("");
#define CALL(tool, input) "{\"owner\":\"o\",\"tool\":\"" tool "\",\"input\":" input "}"
	const char *const rows[][2] = {
		{ "", "not JSON" },
		{ "{\n\"owner\": }", "line 2, column 10" },
		{ "[]", "Expected object" },
		{ "{\"owner\":\"\xff\"}", "not JSON" },
		{ memset(FORMAT("%09000d", 0), '[', 9000), "maximum parsing depth" },
		{ "{\"owner\":\"o\",\"owner\":\"p\",\"tool\":\"list\"}", "duplicate" },
		{ "{\"owner\":\"o\",\"tool\":\"list\",\"profile\":\"box\"}", "profile" },
		{ CALL("bash\\u0000x", "{}"), "`tool` has a zero byte" },
		{ "{\"owner\":\"\\ud800\",\"tool\":\"list\"}",
		  "`owner` has an unpaired surrogate" },
		{ CALL("read", "{\"path\":\"f\",\"limit\":100000000000000000000}"),
		  "`limit` must be an integer" },
		{ "{\"owner\":\"o\",\"tool\":null}", "`tool` must be a string" },
		{ CALL("bash", "[]"), "`input` must be an object" },
		{ CALL("bash", "{\"command\":\"ls\"}"), "`bash` takes no `command`" },
		{ CALL("bash", "{\"arguments\":\"ls\"}"),
		  "`arguments` must be an array of strings" },
		{ CALL("bash", "{\"arguments\":[\"a\\u0000b\"]}"), "no zero byte" },
		{ CALL("read", "{}"), "`read` needs `path`" },
		{ CALL("read", "{\"path\":\"f\",\"limit\":0}"),
		  "`limit` must be an integer from 1 up" },
	};
	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		struct reply reply = send_sandbox_request("POST", "/v1/calls", rows[i][0]);
		assert_refused(reply, 400, "bad_request");
		assert_contains(get_member_string(reply.body, "message"), rows[i][1]);
	}
	assert_member(send_sandbox_request(
			      "POST", "/v1/calls",
			      CALL("bash", "{\"arguments\":[\"cat\"],\"stdin\":\"a\\ud800\"}"))
			      .body,
		      "stdout", "a\uFFFD");
	static const char *const tools[] = { CALL("sh", "{}"), CALL("/bin/bash", "{}"),
					     CALL("files", "{}"), CALL("self-test", "{}"),
					     CALL("", "{}") };
	for (size_t i = 0; i < ARRAY_LEN(tools); i++)
		assert_refused(send_sandbox_request("POST", "/v1/calls", tools[i]), 404,
			       "unknown_tool");
	assert_refused(send_sandbox_request("GET", "/v1/statuses", nullptr), 404, "unknown_path");
	struct reply reply = send_sandbox_request("GET", generate_turn_path(), nullptr);
	assert_refused(reply, 405, "wrong_method");
	assert_contains(reply.head, "Allow: PUT, DELETE");
	assert_int_equal(send_raw("nonsense\r\n\r\n").status, 400);
}

static void requests_are_limited_in_size(void **)
{
	use_sandbox("limit head_size 1KiB, body_size 64KiB");
	static const char form[] = CALL("bash", "{\"arguments\":[\"wc -c\"],\"stdin\":\"%0*d\"}");
	assert_member(send_sandbox_request("POST", "/v1/calls", FORMAT(form, 65000, 0)).body,
		      "stdout", "65000\n");
	assert_int_equal(send_sandbox_request("POST", "/v1/calls", FORMAT(form, 65536, 0)).status,
			 413);
	assert_int_equal(send_sandbox_request("POST", "/v1/calls", FORMAT(form, 9000000, 0)).status,
			 413);
	assert_int_equal(send_raw(FORMAT("GET /healthz HTTP/1.1\r\nX: %0900d\r\n\r\n", 0)).status,
			 200);
	assert_int_equal(send_raw(FORMAT("GET /healthz HTTP/1.1\r\nX: %01100d\r\n\r\n", 0)).status,
			 400);
}

static void connections_beyond_the_limit_wait(void **)
{
	use_sandbox("limit connections 2");
	/* Every kind of disconnect must release its connection slot. */
	for (int round = 0; round < 6; round++) {
		tcp_reset(sandbox_connect());
		close(sandbox_connect());
		send_raw("nonsense\r\n\r\n");
	}
	int silent = sandbox_connect(), served = sandbox_connect(), late = sandbox_connect();
	send_text(late, format_request("GET", "/healthz", nullptr));
	send_text(served, format_request("GET", "/healthz", nullptr));
	assert_int_equal(receive_reply(served).status, 200);
	assert_false(is_readable_within(late, 100));
	close(silent);
	assert_int_equal(receive_final_reply(late).status, 200);
	close(served);
}

static void an_idle_connection_is_closed_but_a_waiting_one_is_not(void **)
{
	use_sandbox("limit idle_time 200ms");
	int idle = sandbox_connect();
	assert_string_equal(get_bash_output(begin_turn("owner"), "sleep 0.5; echo late"), "late\n");
	assert_int_equal(wait_for_close(idle), 0);
}

static void the_status_names_the_bundle_and_the_self_test(void **)
{
	use_sandbox("outbox png; limit grep_hits 5000, max_read_lines 9");
	const struct avp_header *header = (const void *)read_file(get_sandbox_bundle(), nullptr);
	const char *sum = RUN("sh", "-c",
			      FORMAT("head -c %u $0 | tail -c +25 | sha256sum", header->map_offset),
			      get_sandbox_bundle())
				  .out;
	json_t *status = send_sandbox_request("GET", "/v1/status", nullptr).body,
	       *limits = json_object_get(status, "limits");
	assert_member(status, "digest", FORMAT("%.64s", sum));
	assert_member(status, "confined", "true");
	assert_member(status, "own_profile", IS_SANITIZED ? "false" : "true");
	assert_member(status, "outbox_types", "[\"png\"]");
	assert_contains(get_member_string(status, "self_test"),
			"{\"check\":\"read_token\",\"passed\":true,\"result\":\"EACCES\"}");
	assert_int_equal(json_array_size(json_object_get(status, "self_test")), 7);
	assert_member(limits, "turn_disk", "67108864");
	assert_member(limits, "max_grep_hits", "5000");
	assert_member(limits, "read_lines", "9");
}

static void replies_conform_to_the_openapi_file(void **)
{
	if (RUN("/usr/bin/python3", "-c", "import jsonschema, yaml").status != 0)
		SKIP("python3-jsonschema or python3-yaml is missing");
	use_sandbox("outbox csv");
	struct test_turn turn = begin_turn("owner");
	json_t *tools =
		json_object_get(send_sandbox_request("GET", "/v1/tools", nullptr).body, "tools");
	json_t *samples =
		JSON("{s[O] s[O] s[OOO] s[O] sO}", "Status",
		     send_sandbox_request("GET", "/v1/status", nullptr).body, "Turn",
		     send_sandbox_request("PUT", turn.path, "{\"owner\":\"owner\"}").body, "Result",
		     call_bash(turn, "touch outbox/a.{csv,exe}; printf '\\377'"),
		     call_bash(turn, "kill $$"), call_tool(turn, "list", nullptr), "Refusal",
		     send_sandbox_request("GET", "/", nullptr).body, "Tool", tools);
	struct run_result result = RUN_WITH(
		(struct run_options){ .input = get_member_string(JSON("{sO}", "", samples), "") },
		"/usr/bin/python3", "-c", load_script("check_openapi.py"),
		get_source_path("docs/reference/sandbox.openapi.yaml"));
	assert_status(result, 0);
	assert_string_equal(result.out, "read list glob grep bash ");
}

static void on_a_host_it_listens_on_loopback(void **)
{
	start_sandbox((struct sandbox_config){ "listen 9000", .on_host = true });
	assert_contains(read_sandbox_log(), "\"address\":\"127.0.0.1:9000\"");
	const char *token =
		write_file(create_scratch_directory(), "token", "\xef\xbb\xbfsaved\r\n");
	start_sandbox((struct sandbox_config){
		.options = ARGUMENTS("--listen", "[::1]:0", "--token-file", token),
		.on_host = true });
	uint16_t port = (uint16_t)strtoul(strstr(read_sandbox_log(), "[::1]:") + strlen("[::1]:"),
					  nullptr, 10);
	int socket = tcp_connect(nullptr, "::1", port);
	send_text(socket, "GET /v1/status HTTP/1.1\r\nAuthorization: Bearer saved\r\n\r\n");
	assert_member(receive_final_reply(socket).body, "own_profile", "false");
}

static void expect_startup_failure(struct sandbox_config config, const char *cause)
{
	config.on_host = true;
	const char *const *command = build_sandbox_command(config);
	struct run_result result = run_argv(
		(struct run_options){ .unprivileged = true, .before_exec = config.before_exec },
		command);
	assert_status(result, 126);
	assert_contains(result.err, cause);
	assert_null(strstr(result.out, "listening"));
}

#define OPTIONS(...) ((struct sandbox_config){ .options = ARGUMENTS(__VA_ARGS__) })

static void it_does_not_start_when_misconfigured(void **)
{
	use_sandbox("");
	expect_startup_failure((struct sandbox_config){ 0 }, "another server is using");
	expect_startup_failure(OPTIONS("--scratch", create_scratch_directory()),
			       "cannot listen on 127.0.0.1:8710: Address already");
	get_bash_output(begin_turn("owner"), "true");
	sandbox_stops_cleanly(nullptr);

	const char *directory = create_scratch_directory(), *linked = create_scratch_directory();
	expect_startup_failure(OPTIONS("--listen", "localhost"), "'localhost' is not IPV4:PORT");
	expect_startup_failure(OPTIONS("--scratch", "/nothing"),
			       "cannot use /nothing as scratch: No such file");
	expect_startup_failure(OPTIONS("--token-file", "/nothing"), "cannot open /nothing");
	expect_startup_failure(OPTIONS("--token-file", write_file(directory, "empty", "\n")),
			       "is empty");
	expect_startup_failure(OPTIONS("--token-file", write_file(directory, "two", "a\nb\n")),
			       "is not one line");
	assert_int_equal(symlink(directory, FORMAT("%s/avp-sandbox.box", linked)), 0);
	expect_startup_failure(OPTIONS("--scratch", linked), "Not a directory");
	assert_int_equal(count_entries(directory), 2);

	struct run_result result =
		RUN(get_program_path("avp-sandbox"), compile_sealed_call("").bundle);
	assert_status(result, 126);
	assert_contains(result.err, "describes no sandbox");
	assert_status(RUN(get_program_path("avp-sandbox"), get_sandbox_bundle(), "--un"), 2);
}

static void no_tool_may_reach_scratch_or_the_token(void **)
{
	const char *directory = FORMAT("%s/inner", SANDBOX_DATA),
		   *alias = FORMAT("%s/alias", create_scratch_directory());
	struct sandbox_config config = {
		"tool wide runs \"/bin/true\" as reader(data = \"/run\")",
		"profile reader extends sealed_call { param data path; allow "
		"read on $data / \"data\" }",
		.options = ARGUMENTS("--scratch", alias)
	};
	build_sandbox_command(config);
	assert_status(RUN("install", "-d", "-m", "777", directory), 0);
	assert_int_equal(symlink(directory, alias), 0);
	expect_startup_failure(config,
			       "'box.wide' grants /run/data, which holds every turn's workspace");
	config.options = ARGUMENTS("--token-file", write_file(directory, "token", "token"));
	expect_startup_failure(config, "'box.wide' grants /run/data, which holds the token");
	config.options = nullptr;
	start_sandbox(config);
	sandbox_stops_cleanly(nullptr);
}

static void stub_syscall(int call, unsigned error)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), call, 0) < 0 ||
	    seccomp_load(filter) < 0)
		_exit(99);
}

static void hide_landlock(void)
{
	stub_syscall(SCMP_SYS(landlock_create_ruleset), ENOSYS);
}

static void stub_enforcement(void)
{
	stub_syscall(SCMP_SYS(landlock_restrict_self), 0);
}

static void it_does_not_start_where_it_cannot_confine(void **)
{
	expect_startup_failure((struct sandbox_config){ .before_exec = hide_landlock },
			       "Landlock is not available");
	expect_startup_failure((struct sandbox_config){ .before_exec = stub_enforcement },
			       "the self-test failed: read_token gave ok");

	/* One tool's minimum ABI is enough to prevent startup. */
	const char *const *command =
		build_sandbox_command((struct sandbox_config){ .on_host = true });
	struct buffer bundle = { .arena = get_test_arena() };
	bundle.bytes = read_file(get_sandbox_bundle(), &bundle.size);
	const struct avp_header *header = (const void *)bundle.bytes;
	((struct avp_record *)avp_find_named(avp_get_enforced_records(header), AVP_RECORD_PROFILE,
					     "box.bash"))
		->value = 99;
	bundle.size = header->map_offset;
	struct run_result result = RUN(command[0], save_bundle(&bundle), command[2], command[3]);
	assert_status(result, 126);
	assert_contains(result.err, "'box.bash' needs Landlock ABI 99");
}

static void unconfined_mode_warns_and_is_reported(void **)
{
	start_sandbox((struct sandbox_config){ "limit time 500ms",
					       .options = ARGUMENTS("--unconfined"),
					       .on_host = true, .before_exec = hide_landlock });
	assert_contains(take_sandbox_errors(), "TOOLS ARE NOT CONFINED");
	json_t *status = send_sandbox_request("GET", "/v1/status", nullptr).body;
	assert_member(status, "confined", "false");
	assert_member(status, "landlock_abi", "0");
	assert_contains(get_member_string(status, "self_test"),
			"\"read_token\",\"passed\":false,\"result\":\"ok\"");
	struct test_turn turn = begin_turn("owner");
	assert_string_equal(get_bash_output(turn, "cat /run/secrets/box.token"),
			    SANDBOX_TOKEN "\n");
	assert_member(call_bash(turn, "sleep 60"), "outcome", "time_limit");
}

static bool is_alive(pid_t pid)
{
	const char *state = RUN("cat", FORMAT("/proc/%d/stat", pid)).out;
	return *state && !strstr(state, ") Z ");
}

static void after_a_kill_no_call_survives_and_a_restart_is_clean(void **)
{
	start_sandbox((struct sandbox_config){ .on_host = true });
	struct test_turn turn = begin_turn("owner");
	int socket = send_bash(
		turn,
		"trap '' TERM HUP; mkdir -p a/b; chmod 0 a; (sleep 60 & echo $! $$ $PPID >n)\n"
		"mv n pids; while :; do : >file$((i++ % 99)); done");
	WAIT_FOR_SANDBOX(has_file(turn, "pids"));
	char *pids = read_file(FORMAT("%s/pids", turn.workspace), nullptr);
	assert_true(is_alive((pid_t)strtol(pids, nullptr, 10)));
	kill_sandbox();
	for (int i = 0; i < 3; i++) {
		pid_t pid = (pid_t)strtol(pids, &pids, 10);
		WAIT_FOR_SANDBOX(!is_alive(pid));
	}
	close(socket);
	assert_true(has_file(turn, "pids"));
	start_sandbox((struct sandbox_config){ .on_host = true });
	assert_false(has_file(turn, "."));
	assert_refused(receive_final_reply(send_bash(turn, "true")), 404, "unknown_turn");
}

static void shutdown_responds_to_running_calls(void **state)
{
	use_sandbox("");
	struct test_turn turn = begin_turn("owner");
	int socket = send_bash(turn, "touch begun; sleep 60");
	WAIT_FOR_SANDBOX(has_file(turn, "begun"));
	sandbox_stops_cleanly(state);
	assert_member(receive_call_result(socket), "outcome", "turn_ended");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(requests_require_the_token),
		cmocka_unit_test(an_invalid_request_gets_a_specific_error),
		cmocka_unit_test(requests_are_limited_in_size),
		cmocka_unit_test(connections_beyond_the_limit_wait),
		cmocka_unit_test(an_idle_connection_is_closed_but_a_waiting_one_is_not),
		cmocka_unit_test(the_status_names_the_bundle_and_the_self_test),
		cmocka_unit_test(replies_conform_to_the_openapi_file),
		cmocka_unit_test(on_a_host_it_listens_on_loopback),
		cmocka_unit_test(it_does_not_start_when_misconfigured),
		cmocka_unit_test(no_tool_may_reach_scratch_or_the_token),
		cmocka_unit_test(it_does_not_start_where_it_cannot_confine),
		cmocka_unit_test(unconfined_mode_warns_and_is_reported),
		cmocka_unit_test(after_a_kill_no_call_survives_and_a_restart_is_clean),
		cmocka_unit_test(shutdown_responds_to_running_calls),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
