/* avp-sandbox: the disk limits, against each way in which a call can fill scratch. */
#include <sys/statvfs.h>
#include <unistd.h>

#include "tests/support/confined.h"
#include "tests/support/sandbox.h"

constexpr int MIB = 1 << 20;
constexpr int TURN_DISK = 4 * MIB;

#define STATEMENTS \
	"limit turn_disk 4MiB, user_disk 6MiB\n" \
	"tool python runs \"/usr/bin/python3\", \"-ISc\" as sealed_call"

static const struct row {
	const char *name;
	const char *function; /* of fill_disk.py */
} rows[] = {
	{ "plain files", "write_plain_files" },
	{ "a directory of mode 000", "write_in_unreadable_directory" },
	{ "empty files", "create_empty_files" },
	{ "hard links", "create_hard_links" },
	{ "beyond PATH_MAX", "write_beyond_path_max" },
	{ "space that is only reserved", "preallocate_files" },
	{ "extended attributes", "set_extended_attributes" },
	{ "unlinked but open", "hold_unlinked_files" },
	{ "never linked", "hold_tmpfiles" },
	{ "held by a thread's grandchild", "hold_in_grandchild_of_thread" },
	{ "held only by a mapping", "hold_in_mappings" },
	{ "held only by a socket's queue", "hold_in_socket_queue" },
	{ "held by a process that is not dumpable", "hold_while_not_dumpable" },
};

static int send_python(struct test_turn turn, const char *function, const char *mebibytes)
{
	return send_call(
		turn, "python",
		JSON("{s[sss]}", "arguments", load_script("fill_disk.py"), function, mebibytes));
}

static uint64_t get_scratch_usage(void)
{
	struct statvfs status;
	assert_int_equal(statvfs(get_sandbox_scratch(), &status), 0);
	return (status.f_blocks - status.f_bfree) * status.f_frsize;
}

/* The control is the same function within the limit. It runs concurrently, and is released
 * afterwards. */
static void is_stopped_while_it_runs(void **state)
{
	const struct row *row = *state;
	require_program("/usr/bin/python3");
	use_sandbox(STATEMENTS);
	struct test_turn within_limit = begin_turn("modest"), over_limit = begin_turn("greedy");
	int control = send_python(within_limit, row->function, "1");
	WAIT_FOR_SANDBOX(has_file(within_limit, "ready") || is_readable_within(control, 0));
	if (!has_file(within_limit, "ready"))
		fail_msg("the control failed: %s",
			 get_member_string(receive_call_result(control), "stderr"));

	json_t *result = receive_call_result(send_python(over_limit, row->function, "12"));
	assert_member(result, "outcome", "disk_limit");
	assert_contains(get_member_string(result, "message"), "turn_disk limit of 4194304 bytes");
	assert_int_equal(count_entries(over_limit.workspace), 0);
	assert_string_equal(get_bash_output(over_limit, "echo *"), "outbox\n");

	/* Hidden usage cannot be attributed to a turn, so a control that hides its files is stopped
	 * too. */
	bool is_opaque = strstr(row->name, "only by") || strstr(row->name, "dumpable");
	write_file(within_limit.workspace, "go", "");
	result = receive_call_result(control);
	if (!is_opaque)
		assert_member(result, "exit_code", "0");
	end_turn(within_limit);
	end_turn(over_limit);
	WAIT_FOR_SANDBOX(get_scratch_usage() == 0);
}

static void opaque_turn_is_not_charged_for_other_turns(void **)
{
	require_program("/usr/bin/python3");
	use_sandbox(STATEMENTS);
	struct test_turn opaque_turn = begin_turn("hiding"), others[3];
	int socket = send_python(opaque_turn, rows[ARRAY_LEN(rows) - 1].function, "1");
	WAIT_FOR_SANDBOX(has_file(opaque_turn, "ready"));
	for (size_t i = 0; i < ARRAY_LEN(others); i++) {
		others[i] = begin_turn(FORMAT("other %zu", i));
		get_bash_output(others[i], "head -c 3M /dev/zero >f; sleep 0.1");
	}
	assert_member(call_bash(others[0], "head -c 3M /dev/zero >g; sleep 9"), "outcome",
		      "disk_limit");
	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		end_turn(others[i]);
	write_file(opaque_turn.workspace, "go", "");
	assert_member(receive_call_result(socket), "exit_code", "0");
	end_turn(opaque_turn);
}

static void usage_is_checked_before_the_response(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn turn = begin_turn("quick");
	assert_member(call_bash(turn, "fallocate -l 4190208 f"), "disk_bytes", "4192256");
	assert_member(call_bash(turn, ": >a; : >b"), "disk_bytes", "4194304");
	json_t *result = call_bash(turn, "echo so far; : >c");
	assert_member(result, "outcome", "disk_limit");
	assert_member(result, "stdout", "so far\n");
	assert_false(has_file(turn, "f"));
}

static void links_and_holes_are_not_counted_as_copies(void **)
{
	use_sandbox(STATEMENTS);
	get_bash_output(begin_turn("linking"),
			"head -c 3M /dev/zero >f; ln f g; ln f h; truncate -s 4M s\n"
			"exec 3<f 4<g; rm f g h; sleep 0.3");
}

static void an_owners_turns_share_a_limit(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn first = begin_turn("one"), second = begin_turn("one");
	const char *fill = "head -c 3500K /dev/zero >f";
	get_bash_output(first, fill);
	get_bash_output(begin_turn("another"), fill);
	json_t *result = call_bash(second, FORMAT("%s; sleep 60", fill));
	assert_member(result, "outcome", "disk_limit");
	assert_contains(get_member_string(result, "message"), "user_disk limit of 6291456 bytes");
	assert_member(call_bash((struct test_turn){ "/v1", .owner = "one" }, fill), "outcome",
		      "disk_limit");
	assert_true(has_file(first, "f"));
	end_turn(first);
	get_bash_output(second, fill);
}

static void every_call_of_the_turn_is_stopped(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn turn = begin_turn("several");
	int other_call = send_bash(turn, "touch begun; sleep 60");
	WAIT_FOR_SANDBOX(has_file(turn, "begun"));
	assert_member(call_bash(turn, "cat /dev/zero >f"), "outcome", "disk_limit");
	assert_member(receive_call_result(other_call), "outcome", "disk_limit");
}

/* The writer adds 64 KiB and then sleeps for 4 ms, so at most 16 KiB a millisecond. The stated
 * overshoot is a 32nd of the limit and what is written until the server reacts: here 100 ms. */
static void the_overshoot_is_as_stated(void **)
{
	require_program("/usr/bin/python3");
	use_sandbox(STATEMENTS);
	json_t *result =
		receive_call_result(send_python(begin_turn("steady"), "write_at_fixed_rate", "0"));
	assert_member(result, "outcome", "disk_limit");
	assert_in_range(strlen(get_member_string(result, "stdout")) * 65536, TURN_DISK - 2 * 65536,
			TURN_DISK + TURN_DISK / 32 + 100 * 16384);
}

#define CREATE_LINKS(count) "mkdir d; : >d/f; perl -e 'link q(d/f), qq(d/$_) for 1.." #count "'"

/* If it kept running while all those links are counted, the writer would fill the scratch file
 * system. */
static void a_turn_is_paused_during_a_slow_measurement(void **)
{
	use_sandbox("limit turn_disk 64MiB");
	struct test_turn turn = begin_turn("crowded");
	get_bash_output(turn, CREATE_LINKS(55000));
	/* It is never over its limit here, but the server cannot know that without pausing it. */
	assert_string_equal(
		get_bash_output(turn, "trap 'paused=yes' CONT; until [ $paused ]; do\n"
				      "fallocate -l 8M f; sleep 0.005; rm f; done; echo resumed"),
		"resumed\n");
	json_t *result =
		call_bash(turn, "while dd if=/dev/zero of=$((i++)) bs=1M count=8; do :; done");
	assert_member(result, "outcome", "disk_limit");
	assert_null(strstr(get_member_string(result, "stderr"), "No space"));
}

/* On the event loop's thread, the deletion would finish before any other request was served. */
static void deleting_a_large_workspace_blocks_no_other_turn(void **)
{
	use_sandbox("limit turn_disk 128MiB");
	struct test_turn large_turn = begin_turn("crowded"), other = begin_turn("other");
	get_bash_output(large_turn, CREATE_LINKS(100000));
	int ending = sandbox_connect();
	send_text(ending, format_request("DELETE", large_turn.path, nullptr));
	assert_refused(receive_final_reply(send_bash(large_turn, "true")), 410, "turn_ended");
	assert_int_equal(send_sandbox_request("PUT", other.path, "{\"owner\":\"other\"}").status,
			 200);
	assert_true(has_file(large_turn, "."));
	assert_int_equal(receive_final_reply(ending).status, 204);
	assert_false(has_file(large_turn, "."));
}

int main(void)
{
	ROW_TESTS(fill_tests, rows, is_stopped_while_it_runs);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(opaque_turn_is_not_charged_for_other_turns),
		cmocka_unit_test(usage_is_checked_before_the_response),
		cmocka_unit_test(links_and_holes_are_not_counted_as_copies),
		cmocka_unit_test(an_owners_turns_share_a_limit),
		cmocka_unit_test(every_call_of_the_turn_is_stopped),
		cmocka_unit_test(the_overshoot_is_as_stated),
		cmocka_unit_test(a_turn_is_paused_during_a_slow_measurement),
		cmocka_unit_test(deleting_a_large_workspace_blocks_no_other_turn),
		cmocka_unit_test(sandbox_stops_cleanly),
	};
	return cmocka_run_group_tests(fill_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
