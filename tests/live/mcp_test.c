/* `avpc mcp` and `mcp_server`, under the official TypeScript client. */
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/confined.h"

#define POLICY_HINT \
	"The sandbox's policy limits this tool, and trying again will not help. It can write: " \
	"the workspace."

/* Holds client.mjs and the npm packages, where the test user can read them. */
static const char *get_client_directory(void)
{
	static const char *directory;
	const char *installed = get_source_path("build/mcp/node_modules");
	if (access(installed, F_OK) != 0)
		SKIP("the MCP client is not installed; `make setup` does that");
	if (!directory) {
		directory = create_scratch_directory();
		assert_status(RUN("cp", "-r", installed, get_source_path("tests/mcp/client.mjs"),
				  directory),
			      0);
	}
	return directory;
}

/* client.mjs describes the modes. */
#define CLIENT(mode, calls, ...) \
	RUN_WITH( \
		((struct run_options){ .unprivileged = true, \
				       .environment = ARGUMENTS(FORMAT("MCP_CLIENT=%s", mode)) }), \
		"node", FORMAT("%s/client.mjs", get_client_directory()), calls, __VA_ARGS__)

static const char *run_session(const char *mode, const char *policy, const char *workspace,
			       const char *calls)
{
	get_program_path("avp-sandbox");
	struct run_result result = CLIENT(mode, calls, get_program_path("avpc"), "mcp", policy,
					  "coder", "--workspace", workspace);
	assert_status(result, 0);
	return result.out;
}

static const char *run_default_session(const char *policy, const char *workspace, const char *calls)
{
	return run_session("2026-07-28", policy, workspace, calls);
}

static const char *get_example_path(void)
{
	return write_file(create_scratch_directory(), "tools.avpol",
			  read_file(get_source_path("examples/mcp/tools.avpol"), nullptr));
}

static const char *write_coder_policy(const char *directory, const char *statements)
{
	return write_file(
		directory, "p.avpol",
		FORMAT("avpol 1\nuse \"std/tools\"\ndeployment d { sandbox coder {\n%s\n} }\n",
		       statements));
}

static void tools_have_descriptions_and_schemas(void **)
{
	assert_string_equal(run_default_session(get_example_path(), create_scratch_directory(),
						"[[\"count\"]]"),
			    "Counts the lines, words and bytes of files. "
			    "only_lines:boolean,files:array required files\n");
}

static void the_workspace_persists(void **)
{
	use_unsanitized("avp-sandbox");
	const char *workspace = create_scratch_directory();
	assert_string_equal(run_default_session(get_example_path(), workspace,
						"[[\"bash\", {\"command\": \"seq 3 >'a b'\"}]]"),
			    "ok \n");
	assert_string_equal(
		run_default_session(get_example_path(), workspace,
				    "[[\"read\", {\"path\": \"a b\", \"offset\": 3}], [\"count\", "
				    "{\"files\": [\"a b\"], \"only_lines\": true}]]"),
		"ok 3\nok 3 a b\n");
	assert_string_equal(RUN("ls", "-A", workspace).out, "a b\n");
}

static void a_denial_comes_with_a_reason(void **)
{
	use_unsanitized("avp-sandbox");
	const char *outside = write_file(create_scratch_directory(), "secret", "hidden");
	assert_string_equal(
		RUN_WITH((struct run_options){ .unprivileged = true }, "cat", outside).out,
		"hidden");
	const char *out = run_default_session(
		get_example_path(), create_scratch_directory(),
		FORMAT("[[\"read\", {\"path\": \"%s\"}], [\"bash\", {\"command\": \"exit 3\"}]]",
		       outside));
	assert_contains(out,
			FORMAT("error %s: Permission denied (EACCES) | Exit status 1. " POLICY_HINT,
			       outside));
	assert_contains(out, "It has no network.\nerror Exit status 3.\n");
}

static void invalid_calls_are_rejected(void **)
{
	assert_string_equal(
		run_default_session(
			get_example_path(), create_scratch_directory(),
			"[[\"rm\", {}], [\"count\", {}], [\"count\", {\"files\": \"a\"}],"
			" [\"count\", {\"files\": [\"--files0-from=a\"]}], [\"bash\", "
			"{\"command\": \"true\", \"arguments\": []}]]"),
		"refused -32602\nerror `count` needs `files`\n"
		"error `files` must be an array of strings with no zero byte\n"
		"error `files` cannot start with `-`\nerror `bash` takes no `arguments`\n");
}

static void inputs_become_arguments_and_stdin(void **)
{
	const char *policy = write_coder_policy(
		create_scratch_directory(),
		"tool t runs \"/bin/sh\", \"-c\", \"printf '[%s]' \\\"$@\\\"; cat\", "
		"\"sh\" as sealed_call {\n"
		"input n integer \"N\" as \"-n\" optional; input tag texts \"T\" as "
		"\"--tag\" optional\n"
		"input word text \"W\"; input body text \"B\" as stdin optional }");
	assert_string_equal(
		run_default_session(policy, create_scratch_directory(),
				    "[[\"t\", {\"word\": \"$(id) ;\", \"body\": \"in\", \"tag\": "
				    "[\"-a\", \"\"], \"n\": -2}], [\"t\", {\"word\": \"w\"}]]"),
		"ok [-n][-2][--tag][-a][--tag][][$(id) ;]in\nok [w]\n");
}

static void a_canceled_call_ends_and_a_limit_is_named(void **)
{
	const char *policy = write_coder_policy(
		create_scratch_directory(), "limit time 3s; tool sh runs \"/bin/sh\", \"-c\" as "
					    "sealed_call { input line text \"L\" }");
	const char *out = run_default_session(
		policy, create_scratch_directory(),
		"[[\"sh\", {\"line\": \"sleep 2; touch late\"}, {\"timeout\": 200}], [\"sh\", "
		"{\"line\": \"echo so far; sleep 9\"}], [\"list\", {}]]");
	assert_contains(out, "refused REQUEST_TIMEOUT\nerror so far | Outcome: time_limit");
	assert_null(strstr(out, "late"));
}

static void mounts_and_their_denials_move_to_the_host(void **)
{
	const char *directory = create_scratch_directory();
	assert_status(RUN("mkdir", FORMAT("%s/agent", directory), FORMAT("%s/private", directory)),
		      0);
	assert_int_equal(
		chmod(write_file(directory, "agent/show", "#!/bin/sh\ncat \"$@\"\n"), 0755), 0);
	write_file(directory, "agent/note", "shown");
	write_file(directory, "private/note", "hidden");
	const char *policy = write_coder_policy(
		directory,
		"mount \"agent\" at \"/agent\"; mount \"private\" at \"/srv/private\"\n"
		"tool open runs \"/agent/show\", \"/agent/note\", \"/srv/private/note\" as "
		"sealed_call\n"
		"tool shut runs \"/agent/show\", \"/srv/private/note\" as sealed_call { "
		"deny read on \"/srv\" }");
	const char *out = run_default_session(policy, create_scratch_directory(),
					      "[[\"open\", {}], [\"shut\", {}]]");
	assert_contains(out, "ok shownhidden\nerror cat: ");
	assert_contains(out, "private/note: Permission denied");
}

static void tools_can_have_what_no_container_allows(void **)
{
	use_unsanitized("avp-sandbox");
	const char *workspace = create_scratch_directory();
	write_file(workspace, ".env", "KEY=1");
	const char *policy =
		write_coder_policy(create_scratch_directory(),
				   "tool sh runs \"/bin/sh\", \"-c\" as dev_tools {\n"
				   "input line text \"L\"; deny read on $workspace / \".env\" }");
	const char *out = run_default_session(
		policy, workspace,
		"[[\"sh\", {\"line\": \"cp /bin/echo e; ./e built\"}], [\"sh\", "
		"{\"line\": \"cat .env\"}], [\"read\", {\"path\": \".env\"}]]");
	assert_contains(out, "ok built\nerror cat: .env: Permission denied");
	assert_contains(out, "Denied: ./.env");
	assert_contains(out, "error .env: Permission denied (EACCES)");
}

static void the_server_survives_invalid_lines(void **)
{
	get_program_path("avp-sandbox");
	struct run_options options = {
		.input =
			"{\r\n\r\n[]\n{\"id\":1,\"method\":\"x\"}\r\n{\"id\":2,\"method\":\"ping\"}"
	};
	struct run_result result =
		RUN_WITH(options, get_program_path("avpc"), "mcp", get_example_path(), "coder",
			 "--workspace", create_scratch_directory());
	assert_status(result, 0);
	assert_contains(result.out, "\"2.0\",\"error\":{\"code\":-32700");
	assert_contains(result.out, "\"2.0\",\"error\":{\"code\":-32600");
	assert_contains(result.out, "\"id\":1,\"error\":{\"code\":-32601");
	assert_contains(result.out, "\"id\":2,\"result\":{}");
	assert_contains(
		RUN(get_program_path("avpc"), "mcp", get_example_path(), "codr", "--workspace", "/")
			.err,
		"the policy has coder");
	result = RUN(get_program_path("avpc"), "mcp", get_example_path(), "coder", "--workspace",
		     "/no/such/directory");
	assert_status(result, 126);
	assert_contains(result.err, "/no/such/directory: ");
}

static const char *format_bash_call(const char *command)
{
	return FORMAT("[\"bash\", {\"command\": \"%s\"}]", command);
}

static const struct client_mode {
	const char *name;
} client_modes[] = { { "2026-07-28" }, { "auto" }, { "legacy" }, { "v1" } };

static void test_client_gets_every_response(void **state)
{
	const struct client_mode *mode = *state;
	const char *policy =
		write_coder_policy(create_scratch_directory(),
				   "tool bash runs \"/bin/bash\", \"-c\" as sealed_call {\n"
				   "limit output 2MiB\n"
				   "input command text \"C\"; input n integer \"N\" optional }");
	const char *calls =
		FORMAT("[%s, %s, %s, [\"bash\", {\"command\": \"true\", \"n\": 1e20}],"
		       " [\"bash\", {\"command\": \"echo hi; sleep 2\"}, "
		       "{\"resetTimeoutOnProgress\": true}]]",
		       format_bash_call("printf %s '\\ud800' | od -An -tx1"),
		       format_bash_call("printf '\\\\0out'; printf '\\\\0EPERM' >&2; exit 1"),
		       /* Escaped, both streams are 12 MB of JSON. */
		       format_bash_call("head -c 999000 /dev/zero; head -c 999000 /dev/zero >&2"));
	const char *out = run_session(mode->name, policy, create_scratch_directory(), calls);
	assert_contains(out, "ok ef bf bd\nerror \\0out | \\0EPERM | Exit status 1. " POLICY_HINT);
	assert_contains(out, "\\0 | [974000 of 999000 bytes of stdout omitted here");
	assert_contains(out, "\\0 | [974000 of 999000 bytes of stderr omitted here");
	assert_contains(out, "\nerror `n` must be an integer from -2^63 to 2^63 - 1\n");
	assert_contains(out, "\nprogress 1 running; ");
	assert_contains(out, " bytes of output\nok hi\n");
}

static void test_errno_name_inside_a_word_is_not_a_denial(void **)
{
	const char *calls = FORMAT("[%s]", format_bash_call("echo filepermissions FILEACCESS >&2"));
	assert_string_equal(
		run_default_session(get_example_path(), create_scratch_directory(), calls),
		"ok filepermissions FILEACCESS\n");
}

static void test_orphans_finish_or_are_reported(void **)
{
	const char *calls = FORMAT("[%s, %s]", format_bash_call("seq 200000 > >(sort | wc -l)"),
				   format_bash_call("sleep 60 &"));
	assert_string_equal(
		run_default_session(get_example_path(), create_scratch_directory(), calls),
		"ok 200000\nok Note: killed 1 idle process that outlived the command.\n");
}

static void test_subscription_is_acknowledged_and_closed(void **)
{
	assert_string_equal(
		run_default_session(get_example_path(), create_scratch_directory(),
				    "[[\"subscriptions/listen\", {\"toolsListChanged\": true}]]"),
		"coder {} graceful\n");
}

static void test_large_output_keeps_head_and_tail(void **)
{
	const char *policy = write_coder_policy(
		create_scratch_directory(),
		"limit output 20MiB\n"
		"tool bash runs \"/bin/bash\", \"-c\" as sealed_call { input command text \"C\" }");
	const char *out = run_default_session(
		policy, create_scratch_directory(),
		FORMAT("[%s]", format_bash_call("seq 1000001 2500000; echo warning >&2; exit 2")));
	assert_true(strlen(out) < 51'000);
	assert_contains(out, "error 1000001\n1000002\n");
	assert_contains(out,
			"\n1003124 | [11950016 of 12000000 bytes of stdout omitted here, in lines "
			"3125 to 1496876. To see them, filter the output or write it to a file.] | "
			"2496877\n");
	assert_contains(out, "\n2500000 | warning | Exit status 2.\n");
}

static void test_excerpt_counts_original_bytes_and_splits_no_character(void **)
{
	const char *out =
		run_default_session(get_example_path(), create_scratch_directory(),
				    FORMAT("[%s, %s, %s]", format_bash_call("printf %050000d 7"),
					   format_bash_call("printf '€%.0s' {1..20000}"),
					   format_bash_call("printf '\\\\377%.0s' {1..60001}")));
	assert_contains(out, FORMAT("ok %050000d\n", 7));
	assert_contains(out, "€ | [10002 of 60000 bytes of stdout omitted here, in lines 1 to 1.");
	assert_contains(out, "file.] | €");
	assert_contains(out, "€\nok \uFFFD");
	assert_contains(out, "\uFFFD | [10001 of 60001 bytes of stdout omitted here");
	assert_contains(out, "\uFFFD | Bytes of stdout that are not UTF-8 appear as U+FFFD.\n");
}

static void test_file_tool_names_the_offset_of_omitted_lines(void **)
{
	use_unsanitized("avp-sandbox");
	const char *out = run_default_session(
		get_example_path(), create_scratch_directory(),
		FORMAT("[%s, [\"read\", {\"path\": \"f\", \"offset\": 101}],"
		       " [\"read\", {\"path\": \"f\", \"offset\": 126, \"limit\": 1}],"
		       " [\"read\", {\"path\": \"g\"}]]",
		       format_bash_call("seq -f %0999g 300 >f; printf %060000d 0 >g")));
	assert_contains(out,
			"0125 | [150000 of 200000 bytes of stdout omitted here, in lines 126 to "
			"275. To see them, call again with `offset` 126 and a smaller `limit`.]");
	assert_contains(out, FORMAT("0300\nok %0999d | ", 126));
	assert_contains(out, "in lines 1 to 1. The line is too long for this tool.]");
}

/* The server's arguments allow both directories, but the profile allows only one. */
static void the_official_filesystem_server_is_confined(void **)
{
	const char *workspace = create_scratch_directory(), *outside = create_scratch_directory();
	const char *server =
		FORMAT("%s/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js",
		       get_client_directory());
	const char *calls = FORMAT("[[\"write_file\", {\"path\": \"%s/a\", \"content\": "
				   "\"mine\"}], [\"read_text_file\", {\"path\": \"%s/a\"}],"
				   " [\"read_text_file\", {\"path\": \"%s\"}]]",
				   workspace, workspace, write_file(outside, "secret", "hidden"));
	assert_contains(CLIENT("legacy", calls, "node", server, workspace, outside).out,
			"\nok mine\nok hidden\n");
	struct run_result confined =
		CLIENT("legacy", calls, get_program_path("avpc"), "run", get_example_path(),
		       "node_server", "--set", FORMAT("workspace=%s", workspace), "--set",
		       FORMAT("server=%s", get_client_directory()), "--", "node", server, workspace,
		       outside);
	assert_status(confined, 0);
	assert_contains(confined.out, "\nok mine\nerror EACCES: permission denied");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tools_have_descriptions_and_schemas),
		cmocka_unit_test(test_errno_name_inside_a_word_is_not_a_denial),
		cmocka_unit_test(test_orphans_finish_or_are_reported),
		cmocka_unit_test(invalid_calls_are_rejected),
		cmocka_unit_test(inputs_become_arguments_and_stdin),
		cmocka_unit_test(a_canceled_call_ends_and_a_limit_is_named),
		cmocka_unit_test(mounts_and_their_denials_move_to_the_host),
		cmocka_unit_test(the_server_survives_invalid_lines),
		cmocka_unit_test(the_official_filesystem_server_is_confined),
		cmocka_unit_test(test_subscription_is_acknowledged_and_closed),
		cmocka_unit_test(test_large_output_keeps_head_and_tail),
		cmocka_unit_test(test_excerpt_counts_original_bytes_and_splits_no_character),
		/* Last, since they leave the server unsanitized. */
		cmocka_unit_test(the_workspace_persists),
		cmocka_unit_test(a_denial_comes_with_a_reason),
		cmocka_unit_test(tools_can_have_what_no_container_allows),
		cmocka_unit_test(test_file_tool_names_the_offset_of_omitted_lines),
	};
	ROW_TESTS(client_tests, client_modes, test_client_gets_every_response);
	int failure_count = cmocka_run_group_tests(client_tests, nullptr, nullptr);
	return failure_count + cmocka_run_group_tests(tests, nullptr, nullptr);
}
