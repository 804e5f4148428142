/* The lifecycle of a call as its launcher sees it: input, output, exit status and cleanup. */
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "tests/support/confined.h"

static struct confined compile_call(const char *rules)
{
	require_landlock_abi(6);
	return compile_sealed_call(rules);
}

static void expect_outcome(const char *line, const char *termination, int status)
{
	json_t *outcome = json_loads(line, 0, nullptr);
	assert_non_null(outcome);
	assert_string_equal(json_string_value(json_object_get(outcome, "outcome")), termination);
	assert_int_equal(json_integer_value(json_object_get(outcome, "status")), status);
	json_decref(outcome);
}

static const struct termination_row {
	const char *name, *rules, *script;
	int status;
	const char *termination, *out;
} terminations[] = {
	{ "success", "", "echo done", 0, "exited", "done\n" },
	{ "a status", "", "exit 7", 7, "exited", "" },
	{ "a status that looks like a launch failure", "", "exit 126", 126, "exited", "" },
	{ "a status that looks like a timeout", "", "exit 124", 124, "exited", "" },
	{ "a signal", "", "kill -TERM $$", 128 + SIGTERM, "signaled", "" },
	{ "the time limit keeps the output so far", "limit time 500ms",
	  "trap '' TERM; echo early; sleep 30", 124, "time_limit", "early\n" },
	{ "the output limit keeps the output so far", "limit output 6", "yes", 125, "output_limit",
	  "y\ny\ny\n" },
	{ "output up to the limit is fine", "limit output 6", "echo 12345", 0, "exited",
	  "12345\n" },
	{ "stderr counts as output", "limit output 6", "yes >&2", 125, "output_limit", "" },
	{ "the file size limit", "limit file_size 1KiB", "exec yes >file", 125, "resource_limit",
	  "" },
	{ "the CPU time limit", "limit cpu_time 1s", "while :; do :; done", 125, "resource_limit",
	  "" },
	{ "a forged outcome is ignored", "",
	  "for fd in {3..64}; do echo forged >&$fd; done 2>/dev/null; exit 3", 3, "exited", "" },
};

static void check_termination(void **state)
{
	const struct termination_row *row = *state;
	struct confined call = compile_call(row->rules);
	const char *outcome;
	struct run_result result =
		run_confined(&call, ARGUMENTS("bash", "-c", row->script), &outcome);
	assert_status(result, row->status);
	assert_string_equal(result.out, row->out);
	expect_outcome(outcome, row->termination, row->status);
}

static void output_is_capped_at_a_million_bytes(void **)
{
	struct confined call = compile_call("");
	struct run_result result = RUN_CONFINED(&call, "yes");
	assert_int_equal(result.status, 125);
	assert_int_equal(strlen(result.out), 1000000);
}

static void a_missing_command_gives_127(void **)
{
	struct confined call = compile_call("");
	const char *outcome;
	struct run_result result = run_confined(&call, ARGUMENTS("no-such-command"), &outcome);
	assert_status(result, 127);
	assert_contains(result.err, "no-such-command");
	expect_outcome(outcome, "not_found", 127);
}

static void streams_are_relayed_separately(void **)
{
	struct confined call = compile_call("");
	call.options.input = "in\n";
	struct run_result result = RUN_CONFINED(&call, "sh", "-c", "cat; echo err >&2");
	assert_status(result, 0);
	assert_string_equal(result.out, "in\n");
	assert_string_equal(result.err, "err\n");
}

/* Runs a script unconfined, in the workspace. In it, "$@" COMMAND runs a command confined. */
static struct run_result launch_from_shell(const struct confined *call, const char *script)
{
	struct run_options options = { .unprivileged = true, .directory = call->workspace };
	return RUN_WITH(options, "timeout", "20", "bash", "-c", script, "bash",
			get_program_path("avp-run"), call->bundle, call->profile, "--set",
			"workspace=.", "--");
}

static void signals_are_forwarded(void **)
{
	struct confined call = compile_call("");
	struct run_result result = launch_from_shell(
		&call,
		"\"$@\" bash -c 'trap \"echo caught; exit 9\" TERM; touch up; sleep 30 & wait' &"
		"until [ -e up ]; do sleep 0.01; done; kill -TERM $!; wait $!");
	assert_status(result, 9);
	assert_string_equal(result.out, "caught\n");
}

static void stderr_can_be_reopened_whatever_it_is(void **)
{
	struct confined call = compile_call("");
	const char *log = write_file(create_scratch_directory(), "log", "before\n");
	struct run_result result =
		launch_from_shell(&call, FORMAT("set -- \"$@\" bash -c 'echo hi >/dev/stderr';"
						"\"$@\" 2>&1 | cat; \"$@\" 2>>%s",
						log));
	assert_status(result, 0);
	assert_string_equal(result.out, "hi\n");
	assert_string_equal(read_file(log, nullptr), "before\nhi\n");
}

static pid_t get_orphan_pid(const char *line)
{
	assert_memory_equal(line, "ok ", strlen("ok "));
	pid_t pid = (pid_t)strtol(line + strlen("ok "), nullptr, 10);
	assert_true(pid > 1);
	return pid;
}

static void expect_process_exited(pid_t pid)
{
	assert_int_equal(kill(pid, 0), -1);
	assert_int_equal(errno, ESRCH);
}

static void orphans_are_killed(void **)
{
	pid_t control = get_orphan_pid(run_avp_probe(nullptr, "stray 30 session"));
	assert_int_equal(kill(control, SIGKILL), 0);

	/* The orphan keeps stdout open, which must not block the call until its time limit. */
	struct confined call = compile_call("allow syscall setsid; limit time 10s");
	struct run_result result =
		RUN_CONFINED(&call, get_program_path("avp-probe"), "stray", "30");
	assert_status(result, 0);
	expect_process_exited(get_orphan_pid(result.out));
	expect_process_exited(get_orphan_pid(run_avp_probe(&call, "stray 30 session")));
}

static void orphans_are_killed_at_the_time_limit(void **)
{
	struct confined call = compile_call("allow syscall setsid; limit time 500ms");
	struct run_result result = RUN_CONFINED(&call, "sh", "-c", "$0 stray 30 session; sleep 30",
						get_program_path("avp-probe"));
	assert_status(result, 124);
	expect_process_exited(get_orphan_pid(result.out));
}

static void only_named_variables_are_inherited(void **)
{
	struct confined call = compile_call("");
	call.options.environment = ARGUMENTS("SECRET=x", "TERM=dumb");
	assert_string_equal(run_avp_probe(&call, "environment"),
			    "ok HOME LANG PATH TMPDIR VESSEL_OUTBOX");

	struct confined inheriting = compile_call("env TERM inherit");
	inheriting.options = call.options;
	assert_string_equal(run_avp_probe(&inheriting, "variable TERM"), "ok dumb");
	assert_string_equal(run_avp_probe(&inheriting, "variable SECRET"), "ENOENT getenv");
}

static void no_descriptor_is_inherited(void **)
{
	struct confined call = compile_call("");
	int file = open(write_file(create_scratch_directory(), "secret", ""), O_RDWR);
	int high = fcntl(file, F_DUPFD, 900);
	assert_contains(run_avp_probe(nullptr, "descriptors"), FORMAT(" %d", high));
	assert_string_equal(run_avp_probe(&call, "descriptors"), "ok 0 1 2");
	close(file);
	close(high);
}

static void root_loses_every_capability(void **)
{
	require_root("start a call with capabilities");
	struct confined call = compile_call("");
	call.options.unprivileged = false;
	assert_int_equal(chmod(call.workspace, 0777), 0);
	const char *private = write_file(call.workspace, "private", "");
	assert_int_equal(chmod(private, 0600), 0);

	assert_string_equal(RUN(get_program_path("avp-probe"), "read", private).out, "ok\n");
	assert_string_equal(run_avp_probe(&call, "capabilities"),
			    "ok effective=0 permitted=0 inheritable=0 ambient=0 bounding=0");
	assert_string_equal(run_avp_probe(&call, "read private"), "EACCES open");
	/* The supervisor has no capabilities to use for the command either. */
	assert_string_equal(run_avp_probe(&call, "chmod private 0666"), "EPERM chmod");
}

/* sealed_call grants write on /dev/null, which root owns. This uses a node of the test's own. */
static void write_on_a_device_does_not_cover_its_mode(void **)
{
	require_root("make a device node");
	const char *node = FORMAT("%s/null", create_scratch_directory());
	assert_int_equal(mknod(node, S_IFCHR | 0666, makedev(1, 3)), 0);
	assert_int_equal(chown(node, get_test_user(), -1), 0);
	struct confined call = compile_call(FORMAT("allow read, write on \"%s\"", node));
	assert_string_equal(run_avp_probe(&call, FORMAT("chmod %s 0", node)), "EACCES chmod");
	assert_string_equal(run_avp_probe(nullptr, FORMAT("chmod %s 0", node)), "ok");
}

static int terminal;

static void set_controlling_terminal(void)
{
	if (setsid() < 0 || ioctl(terminal, TIOCSCTTY, 0) < 0 || dup2(terminal, STDIN_FILENO) < 0)
		_exit(99);
}

static void terminal_input_cannot_be_injected(void **)
{
	struct confined call = compile_call("allow syscall ioctl");
	int master, waiting;
	assert_int_equal(openpty(&master, &terminal, nullptr, nullptr, nullptr), 0);
	call.options.before_exec = set_controlling_terminal;
	const char *const *argv = ARGUMENTS(get_program_path("avp-probe"), "syscall", "ioctl", "0",
					    "TIOCSTI", "text:\n");

	assert_string_equal(run_confined(&call, argv, nullptr).out, "EPERM ioctl\n");
	assert_int_equal(ioctl(terminal, FIONREAD, &waiting), 0);
	assert_int_equal(waiting, 0);

	const char *control = run_argv(call.options, argv).out;
	close(master);
	close(terminal);
	if (strcmp(control, "EIO ioctl\n") == 0)
		SKIP("this host has switched TIOCSTI off for everyone");
	assert_string_equal(control, "ok 0\n");
}

int main(void)
{
	ROW_TESTS(ending_tests, terminations, check_termination);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(output_is_capped_at_a_million_bytes),
		cmocka_unit_test(a_missing_command_gives_127),
		cmocka_unit_test(streams_are_relayed_separately),
		cmocka_unit_test(signals_are_forwarded),
		cmocka_unit_test(stderr_can_be_reopened_whatever_it_is),
		cmocka_unit_test(orphans_are_killed),
		cmocka_unit_test(orphans_are_killed_at_the_time_limit),
		cmocka_unit_test(only_named_variables_are_inherited),
		cmocka_unit_test(no_descriptor_is_inherited),
		cmocka_unit_test(root_loses_every_capability),
		cmocka_unit_test(write_on_a_device_does_not_cover_its_mode),
		cmocka_unit_test(terminal_input_cannot_be_injected),
	};
	return cmocka_run_group_tests(ending_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
