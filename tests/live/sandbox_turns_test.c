/* avp-sandbox: the lifecycle of a turn and of its workspace. */
#include <unistd.h>

#include "tests/support/sandbox.h"

#define OWNER "{\"owner\":\"owner\"}"

static void calls_share_a_workspace_that_ends_with_the_turn(void **)
{
	use_sandbox("");
	struct test_turn turn = begin_turn("owner");
	assert_string_equal(get_bash_output(turn, "echo kept >file; pwd"),
			    FORMAT("%s\n", turn.workspace));
	assert_member(send_sandbox_request("PUT", turn.path, OWNER).body, "workspace",
		      turn.workspace);
	assert_string_equal(get_bash_output(turn, "cat file"), "kept\n");
	assert_null(strstr(turn.workspace, basename(turn.path)));
	end_turn(turn);
	assert_false(has_file(turn, "."));
}

static void no_other_turn_can_read_or_change_it(void **)
{
	use_sandbox("");
	struct test_turn first = begin_turn("owner"), second = begin_turn("owner");
	static const char *const attempts[] = { "cat $w/file",	       "ls $w",
						"echo x >>$w/file",    "touch $w/new",
						"chmod 0 $w/file",     "chmod 0 $w",
						"mv $w/file $w/moved", "ln -sf $w/file l; cat l" };
	get_bash_output(first, "echo kept >file");
	for (size_t i = 0; i < ARRAY_LEN(attempts); i++) {
		const char *script = FORMAT("w=%s; %s", first.workspace, attempts[i]);
		assert_contains(get_member_string(call_bash(second, script), "stderr"),
				"Permission denied");
		get_bash_output(second, FORMAT("mkdir %zu; w=$PWD/%zu; touch $w/file; %s", i, i,
					       attempts[i]));
	}
	assert_string_equal(get_bash_output(first, "cat file; echo *"), "kept\nfile outbox\n");
}

static void a_turn_belongs_to_its_owner(void **)
{
	use_sandbox("");
	struct test_turn turn = begin_turn("first"), other = { turn.path, .owner = "second" };
	const char *calls = FORMAT("%s/calls", turn.path);
	assert_refused(receive_final_reply(send_bash(other, "touch ran")), 403, "other_owner");
	assert_refused(send_sandbox_request("PUT", turn.path, OWNER), 403, "other_owner");
	static const char *const bodies[] = { "{\"tool\":\"list\"}",
					      "{\"tool\":\"list\",\"owner\":\"\"}",
					      "{\"tool\":\"list\",\"owner\":null}",
					      "{\"tool\":\"list\",\"owner\":\"first\\u0000x\"}" };
	for (size_t i = 0; i < ARRAY_LEN(bodies); i++) {
		assert_refused(send_sandbox_request("POST", calls, bodies[i]), 400, "bad_request");
		assert_refused(send_sandbox_request("POST", "/v1/calls", bodies[i]), 400,
			       "bad_request");
	}
	assert_refused(send_sandbox_request("PUT", generate_turn_path(), "{}"), 400, "bad_request");
	assert_refused(send_sandbox_request("PUT", generate_turn_path(),
					    FORMAT("{\"owner\":\"%0257d\"}", 0)),
		       400, "bad_request");
	begin_turn(FORMAT("%0256d", 0));
	assert_string_equal(get_bash_output(turn, "ls"), "outbox\n");
}

static void a_malformed_key_is_refused(void **)
{
	use_sandbox("");
	const char *const keys[] = { "",
				     "..",
				     "%2e%2e%2f",
				     FORMAT("%031d", 0),
				     FORMAT("%033d", 0),
				     FORMAT("%031dA", 0),
				     FORMAT("%031dg", 0),
				     FORMAT("%032d%%00", 0),
				     FORMAT("%0500d", 0) };
	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		struct test_turn turn = { FORMAT("/v1/turns/%s", keys[i]), .owner = "owner" };
		assert_refused(send_sandbox_request("PUT", turn.path, OWNER), 400, "malformed_key");
		assert_refused(send_sandbox_request("DELETE", turn.path, nullptr), 400,
			       "malformed_key");
		assert_refused(receive_final_reply(send_bash(turn, "true")), 400, "malformed_key");
	}
}

static void ending_a_turn_stops_its_calls(void **)
{
	use_sandbox("limit calls 1");
	struct test_turn turn = begin_turn("owner");
	int running = send_bash(turn, "echo so far; while :; do : >file$((i++ % 9)); done");
	WAIT_FOR_SANDBOX(has_file(turn, "file0"));
	int waiting = send_bash(turn, "echo ran");
	WAIT_FOR_SANDBOX(*get_member_string(send_sandbox_request("GET", "/v1/status", nullptr).body,
					    "queued_calls") == '1');
	end_turn(turn);
	assert_false(has_file(turn, "."));
	assert_int_equal(count_sandbox_children(), 0);
	json_t *stopped = receive_call_result(running), *dropped = receive_call_result(waiting);
	assert_member(stopped, "outcome", "turn_ended");
	assert_member(stopped, "stdout", "so far\n");
	assert_member(dropped, "outcome", "turn_ended");
	assert_member(dropped, "stdout", "");
}

static void a_turn_expires(void **)
{
	use_sandbox("limit turn_time 400ms");
	struct test_turn idle = begin_turn("owner"), busy = begin_turn("owner");
	json_t *result = call_bash(busy, "sleep 60");
	assert_member(result, "outcome", "turn_ended");
	assert_contains(get_member_string(result, "message"), "turn_time limit of 400 ms");
	WAIT_FOR_SANDBOX(!has_file(idle, "."));
	assert_refused(receive_final_reply(send_bash(idle, "true")), 410, "turn_ended");
}

static void a_late_call_does_not_recreate_the_workspace(void **)
{
	start_sandbox((struct sandbox_config){ 0 });
	const char *root = FORMAT("%s/avp-sandbox.box", get_sandbox_scratch());
	struct test_turn turn = begin_turn("owner"),
			 overtaken = { generate_turn_path(), .owner = "owner" };
	end_turn(turn);
	end_turn(turn);
	end_turn(overtaken);
	assert_refused(receive_final_reply(send_bash(turn, "true")), 410, "turn_ended");
	assert_refused(send_sandbox_request("PUT", turn.path, OWNER), 410, "turn_ended");
	assert_refused(send_sandbox_request("PUT", overtaken.path, OWNER), 410, "turn_ended");

	/* Until the server has forgotten the key. */
	int socket = sandbox_connect();
	for (int batch = 0; batch < 128; batch++) {
		for (int i = 0; i < 128; i++)
			send_text(socket, format_request("DELETE", generate_turn_path(), nullptr));
		send_text(socket, format_request("GET", "/healthz", nullptr));
		for (char seen[16384] = ""; !strchr(seen, '}');)
			assert_true(read(socket, memset(seen, 0, sizeof(seen)), sizeof(seen) - 1) >
				    0);
	}
	close(socket);
	assert_refused(receive_final_reply(send_bash(turn, "true")), 404, "unknown_turn");
	assert_int_equal(count_entries(root), 0);
}

static void open_turns_are_limited(void **)
{
	use_sandbox("limit turns 2");
	struct test_turn first = begin_turn("a");
	begin_turn("b");
	assert_refused(send_sandbox_request("PUT", generate_turn_path(), OWNER), 429, "busy");
	end_turn(first);
	begin_turn("c");
}

static void a_single_call_has_a_workspace_of_its_own(void **)
{
	start_sandbox((struct sandbox_config){ 0 });
	struct test_turn none = { "/v1", .owner = "owner" };
	assert_string_equal(get_bash_output(none, "touch mine; echo *"), "mine outbox\n");
	assert_string_equal(get_bash_output(none, "echo *"), "outbox\n");
	assert_refused(receive_final_reply(send_call(none, "undeclared", nullptr)), 404,
		       "unknown_tool");
	WAIT_FOR_SANDBOX(count_entries(FORMAT("%s/avp-sandbox.box", get_sandbox_scratch())) == 0);
}

static void whatever_a_call_leaves_is_removed(void **)
{
	use_sandbox("");
	const char *outside = create_scratch_directory();
	write_file(outside, "precious", "");
	struct test_turn turn = begin_turn("owner");
	get_bash_output(
		turn, FORMAT("mkdir -p a/b; touch a/b/f; mkfifo p; ln -s %s link; chmod 0 a/b a\n"
			     "(n=$(printf %%0200d 0); for i in {1..30}; do mkdir $n; cd $n; done)\n"
			     "chmod 0 .",
			     outside));
	assert_string_equal(get_bash_output(turn, "stat -c %a a"), "0\n");
	end_turn(turn);
	assert_false(has_file(turn, "."));
	assert_int_equal(count_entries(outside), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_share_a_workspace_that_ends_with_the_turn),
		cmocka_unit_test(no_other_turn_can_read_or_change_it),
		cmocka_unit_test(a_turn_belongs_to_its_owner),
		cmocka_unit_test(a_malformed_key_is_refused),
		cmocka_unit_test(whatever_a_call_leaves_is_removed),
		cmocka_unit_test(ending_a_turn_stops_its_calls),
		cmocka_unit_test(a_turn_expires),
		cmocka_unit_test(a_late_call_does_not_recreate_the_workspace),
		cmocka_unit_test(open_turns_are_limited),
		cmocka_unit_test(a_single_call_has_a_workspace_of_its_own),
		cmocka_unit_test(sandbox_stops_cleanly),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
