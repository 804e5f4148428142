/* avp-sandbox: which files the outbox returns. */
#include <unistd.h>

#include "base/buffer.h"
#include "tests/support/sandbox.h"

#define STATEMENTS \
	"outbox csv, png, svg, pdf\n" \
	"limit outbox_file_size 100, outbox_call_files 3, outbox_turn_files 5, outbox_turn_size " \
	"250"
#define PNG_HEAD "\\x89PNG\\r\\n\\x1a\\n\\0\\0\\0\\rIHDR"
#define PNG_TAIL "\\0\\0\\0\\0IEND\\xaeB\\x60\\x82"

/* As "name=media_type ... name!reason ...". */
static const char *summarize_files(const json_t *result)
{
	struct buffer text = { .arena = get_test_arena() };
	const json_t *files = json_object_get(result, "files");
	const json_t *refused = json_object_get(result, "refused_files");
	assert_member(result, "exit_code", "0");
	for (size_t i = 0; i < json_array_size(files); i++)
		buffer_join(&text, " ",
			    FORMAT("%s=%s", get_member_string(json_array_get(files, i), "name"),
				   get_member_string(json_array_get(files, i), "media_type")));
	for (size_t i = 0; i < json_array_size(refused); i++)
		buffer_join(&text, " ",
			    FORMAT("%s!%s", get_member_string(json_array_get(refused, i), "name"),
				   get_member_string(json_array_get(refused, i), "reason")));
	return buffer_get_string(&text);
}

static const char *write_outbox_file(struct test_turn turn, const char *script)
{
	return summarize_files(call_bash(turn, FORMAT("set -e; cd $VESSEL_OUTBOX; %s", script)));
}

static const struct row {
	const char *name, *script, *expected;
} rows[] = {
	{ "csv", "printf '\\xef\\xbb\\xbfa,é\\r\\n1,\\t2' >'My table.CSV'; : >empty.csv",
	  "My table.CSV=text/csv empty.csv=text/csv" },
	{ "png and pdf",
	  "printf '" PNG_HEAD "data" PNG_TAIL "' >a.png; printf '%%PDF-1.7\\n%%%%EOF\\n' >b.pdf",
	  "a.png=image/png b.pdf=application/pdf" },
	{ "svg",
	  "echo '<svg/>' >a.svg\n"
	  "echo '<?xml version=\"1.0\"?> <!-- > --><!DOCTYPE svg [<!ENTITY a \"b\">]>\n<svg "
	  "x=\"\">' >b.svg",
	  "a.svg=image/svg+xml b.svg=image/svg+xml" },
	{ "another type", "echo x | tee a.html a.csv.exe csv >/dev/null",
	  "a.csv.exe!type a.html!type csv!type" },
	{ "not text", "printf 'a\\0b' >a.csv; printf '\\xff' >b.csv; printf '\\e[2J' >c.csv",
	  "a.csv!content b.csv!content c.csv!content" },
	{ "content that does not match the extension",
	  "echo '<html><svg/>' | tee a.pdf a.png >a.svg; echo '<svgx>' >b.svg; echo '<!-- <svg>' "
	  ">c.svg",
	  "a.pdf!content a.png!content a.svg!content b.svg!content c.svg!content" },
	{ "cut short", "printf '" PNG_HEAD "%040d' 0 >a.png; echo %PDF-1.7 >b.pdf; : >c.png",
	  "a.png!content b.pdf!content c.png!content" },
	{ "names that are not plain",
	  "for name in .a -a $'a\\nb' 'a;b' $'\\xff'; do : >./\"$name.csv\"; done",
	  "-a.csv!name .a.csv!name a\nb.csv!name a;b.csv!name \xef\xbf\xbd.csv!name" },
	{ "links", "ln -s /run/secrets/box.token a.csv; echo x >../f; ln ../f b.csv",
	  "a.csv!link b.csv!link" },
	{ "a FIFO and a directory", "mkfifo a.csv; mkdir b.csv; : >b.csv/c.csv",
	  "a.csv!not_a_file b.csv!not_a_file" },
	{ "a locked file", "echo x >a.csv; chmod 0 a.csv", "a.csv!unreadable" },
	{ "a locked outbox", "echo x >a.csv; chmod 0 .", "outbox!unreadable" },
	{ "a locked workspace", "echo x >a.csv; chmod 0 ..", "a.csv=text/csv" },
	{ "an outbox that is a FIFO", "cd ..; rmdir outbox; mkfifo outbox", "outbox!not_a_folder" },
	{ "no outbox", "rmdir $PWD", "" },
	{ "size", "printf %0100d 0 >a.csv; printf %0101d 0 >b.csv",
	  "a.csv=text/csv b.csv!outbox_file_size" },
	{ "files in a call", "touch {a..d}.csv",
	  "a.csv=text/csv b.csv=text/csv c.csv=text/csv d.csv!outbox_call_files" },
};

static void classifies_files(void **state)
{
	const struct row *row = *state;
	use_sandbox(STATEMENTS);
	struct test_turn turn = begin_turn("owner");
	assert_string_equal(write_outbox_file(turn, row->script), row->expected);
	assert_string_equal(write_outbox_file(turn, "test -z \"$(ls -A)\"; : >next.csv"),
			    "next.csv=text/csv");
}

static void content_arrives_exactly(void **)
{
	use_sandbox(STATEMENTS);
	json_t *result = call_bash(begin_turn("owner"),
				   "printf '" PNG_HEAD "\\xff" PNG_TAIL "' >outbox/a.png");
	json_t *file = json_array_get(json_object_get(result, "files"), 0);
	assert_member(file, "size", "29");
	assert_member(file, "content_base64", "iVBORw0KGgoAAAANSUhEUv8AAAAASUVORK5CYII=");
}

static void a_turn_has_limits_of_its_own(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn turn = begin_turn("owner");
	write_outbox_file(turn, "touch {a..c}.csv");
	assert_string_equal(write_outbox_file(turn, "touch {d..f}.csv"),
			    "d.csv=text/csv e.csv=text/csv f.csv!outbox_turn_files");
	turn = begin_turn("owner");
	write_outbox_file(turn, "printf %0100d 0 | tee a.csv >b.csv");
	assert_string_equal(write_outbox_file(turn, "printf %051d 0 >c.csv; printf %050d 0 >d.csv"),
			    "d.csv=text/csv c.csv!outbox_turn_size");
}

static void a_swapped_outbox_exposes_and_removes_nothing(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn victim = begin_turn("victim"), turn = begin_turn("owner");
	get_bash_output(victim, "echo secret >data.csv");
	assert_string_equal(write_outbox_file(turn, FORMAT("cd ..; rmdir outbox; ln -s %s outbox",
							   victim.workspace)),
			    "outbox!not_a_folder");
	assert_string_equal(write_outbox_file(turn, FORMAT("ln -s %s inner", victim.workspace)),
			    "inner!link");
	end_turn(turn);
	assert_string_equal(get_bash_output(victim, "cat data.csv"), "secret\n");
}

static void a_file_is_not_collected_while_a_call_writes_it(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn turn = begin_turn("owner");
	int writer = send_bash(
		turn, "exec >outbox/a.csv; echo a; until [ -e go ]; do sleep 0.01; done; echo b");
	WAIT_FOR_SANDBOX(has_file(turn, "outbox/a.csv"));
	assert_string_equal(write_outbox_file(turn, "touch {b..d}.csv"), "");
	write_file(turn.workspace, "go", "");
	json_t *result = receive_call_result(writer);
	assert_string_equal(summarize_files(result),
			    "a.csv=text/csv b.csv=text/csv c.csv=text/csv d.csv=text/csv");
	assert_member(json_array_get(json_object_get(result, "files"), 0), "content_base64",
		      "YQpiCg==");
}

/* Returns the connection of a call that has written half of a.csv. */
static int start_partial_write(struct test_turn turn)
{
	int socket = send_bash(turn, "echo a >outbox/a.csv; : >started; sleep 60");
	WAIT_FOR_SANDBOX(has_file(turn, "started"));
	return socket;
}

static void wait_for_running_calls(const char *count)
{
	WAIT_FOR_SANDBOX(
		strcmp(get_member_string(send_sandbox_request("GET", "/v1/status", nullptr).body,
					 "running_calls"),
		       count) == 0);
}

static void test_canceled_call_leaves_no_partial_file(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn turn = begin_turn("owner");
	close(start_partial_write(turn));
	wait_for_running_calls("0");
	assert_string_equal(write_outbox_file(turn, "echo b >b.csv"),
			    "b.csv=text/csv a.csv!interrupted");
	assert_string_equal(write_outbox_file(turn, ":"), "");
}

static void test_queued_retry_does_not_append_to_partial_file(void **)
{
	use_sandbox(STATEMENTS "\nlimit calls 1");
	struct test_turn turn = begin_turn("owner");
	int canceled = start_partial_write(turn), retry = send_bash(turn, "echo b >>outbox/a.csv");
	WAIT_FOR_SANDBOX(
		strcmp(get_member_string(send_sandbox_request("GET", "/v1/status", nullptr).body,
					 "queued_calls"),
		       "1") == 0);
	close(canceled);
	json_t *result = receive_call_result(retry);
	assert_string_equal(summarize_files(result), "a.csv=text/csv");
	assert_member(json_array_get(json_object_get(result, "files"), 0), "content_base64",
		      "Ygo=");
}

static void test_overlapping_call_returns_only_complete_files(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn turn = begin_turn("owner");
	int survivor = send_bash(turn, "echo 1 >outbox/before.csv; sleep 0.05; : >ready\n"
				       "until [ -e go ]; do sleep 0.01; done\n"
				       "sleep 0.05; echo 2 >outbox/after.csv");
	WAIT_FOR_SANDBOX(has_file(turn, "ready"));
	close(start_partial_write(turn));
	wait_for_running_calls("1");
	write_file(turn.workspace, "go", "");
	assert_string_equal(summarize_files(receive_call_result(survivor)),
			    "after.csv=text/csv before.csv=text/csv a.csv!interrupted");
}

static void test_killed_call_returns_no_partial_file(void **)
{
	start_sandbox((struct sandbox_config){
		STATEMENTS "\ntool limited runs \"/bin/bash\", \"-c\" as limited",
		.profiles = "profile limited extends sealed_call { limit time 1s, output 1KiB }" });
	static const char *const cases[][2] = { { "sleep 60", "time_limit" },
						{ "yes", "output_limit" },
						{ "kill -9 $$", "signaled" } };
	struct test_turn turn = begin_turn("owner");
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		json_t *result = call_tool(turn, "limited",
					   JSON("{s[s]}", "arguments",
						FORMAT("echo a >outbox/a.csv; %s", cases[i][0])));
		assert_member(result, "outcome", cases[i][1]);
		assert_member(result, "files", "[]");
		assert_member(result, "refused_files",
			      "[{\"name\":\"a.csv\",\"reason\":\"interrupted\"}]");
		assert_string_equal(write_outbox_file(turn, ":"), "");
	}
}

static void test_only_working_orphan_interrupts_files(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn turn = begin_turn("owner");
	assert_string_equal(write_outbox_file(turn, "sleep 60 & echo a >a.csv"), "a.csv=text/csv");
	int socket = send_bash(turn, "(echo a >outbox/a.csv; while :; do :; done) &");
	assert_true(is_readable_within(socket, 30'000));
	assert_string_equal(summarize_files(receive_call_result(socket)), "a.csv!interrupted");
}

static void test_idle_orphan_interrupts_its_open_file(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn turn = begin_turn("owner");
	assert_string_equal(write_outbox_file(turn, "echo a >a.csv; sleep 60 <a.csv >../log &"),
			    "a.csv=text/csv");
	assert_string_equal(write_outbox_file(turn, "(echo a; sleep 60; echo b) >a.csv &"),
			    "a.csv!interrupted");
}

static void a_large_outbox_gives_a_bounded_response(void **)
{
	use_sandbox(STATEMENTS);
	json_t *result =
		call_bash(begin_turn("owner"), "for i in {1..3000}; do : >outbox/$i; done");
	assert_int_equal(json_array_size(json_object_get(result, "refused_files")), 32);
}

static void only_allowed_types_are_returned(void **)
{
	use_sandbox("outbox svg");
	assert_string_equal(
		write_outbox_file(begin_turn("owner"), "echo '<svg/>' | tee a.csv >b.svg"),
		"b.svg=image/svg+xml a.csv!type");
	use_sandbox("");
	assert_string_equal(write_outbox_file(begin_turn("owner"), "echo a >a.csv"), "a.csv!type");
}

int main(void)
{
	ROW_TESTS(kinds, rows, classifies_files);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(content_arrives_exactly),
		cmocka_unit_test(a_turn_has_limits_of_its_own),
		cmocka_unit_test(a_swapped_outbox_exposes_and_removes_nothing),
		cmocka_unit_test(a_file_is_not_collected_while_a_call_writes_it),
		cmocka_unit_test(test_canceled_call_leaves_no_partial_file),
		cmocka_unit_test(test_overlapping_call_returns_only_complete_files),
		cmocka_unit_test(test_queued_retry_does_not_append_to_partial_file),
		cmocka_unit_test(test_killed_call_returns_no_partial_file),
		cmocka_unit_test(test_idle_orphan_interrupts_its_open_file),
		cmocka_unit_test(test_only_working_orphan_interrupts_files),
		cmocka_unit_test(a_large_outbox_gives_a_bounded_response),
		cmocka_unit_test(only_allowed_types_are_returned),
		cmocka_unit_test(sandbox_stops_cleanly),
	};
	return cmocka_run_group_tests(kinds, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
