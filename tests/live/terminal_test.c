/* Interactive use, on a real pseudo-terminal that simulates the user's. */
#include <libgen.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "tests/support/confined.h"

#define INNER_SHELL "env PS1='inner> ' bash --norc"

/* An unconfined shell that reads the terminal, and whatever it starts. */
struct pty_fixture {
	int master;
	pid_t shell;
	const char *directory;
	struct buffer screen;
	size_t seen;
};

static void send_keys(const struct pty_fixture *pty_fixture, const char *keys)
{
	assert_int_equal(write(pty_fixture->master, keys, strlen(keys)), strlen(keys));
}

/* Waits for `text` to appear after the previous match. */
static void wait_for_output(struct pty_fixture *pty_fixture, const char *text)
{
	const char *found;
	while (!(found = strstr(buffer_get_string(&pty_fixture->screen) + pty_fixture->seen,
				text))) {
		char block[4096];
		ssize_t size =
			poll(&(struct pollfd){ pty_fixture->master, POLLIN, 0 }, 1, 20000) > 0
				? read(pty_fixture->master, block, sizeof(block))
				: 0;
		if (size <= 0)
			fail_msg("timed out waiting for `%s` in:\n%s", text,
				 buffer_get_string(&pty_fixture->screen));
		buffer_add(&pty_fixture->screen, block, (size_t)size);
	}
	pty_fixture->seen = (size_t)(found - pty_fixture->screen.bytes) + strlen(text);
}

static void send_and_expect(struct pty_fixture *pty_fixture, const char *keys, const char *reply)
{
	send_keys(pty_fixture, keys);
	wait_for_output(pty_fixture, reply);
}

/* dash never touches the terminal's modes, so it hides no failure to restore them. */
static int set_up_pty(void **state)
{
	struct pty_fixture *pty_fixture =
		NEW(get_test_arena(), struct pty_fixture, .directory = create_scratch_directory(),
		    .screen.arena = get_test_arena());
	const char *path =
		FORMAT("PATH=%s:/usr/bin:/bin", dirname(FORMAT("%s", get_program_path("avpc"))));
	uid_t user = get_test_user();
	pty_fixture->shell =
		forkpty(&pty_fixture->master, nullptr, nullptr, &(struct winsize){ 30, 100, 0, 0 });
	if (pty_fixture->shell == 0) {
		for (int number = 1; number < NSIG; number++)
			signal(number, SIG_DFL);
		if (chdir(pty_fixture->directory) == 0 &&
		    (geteuid() != 0 || (!setgid(user) && !setuid(user))))
			execle("/bin/dash", "dash", "-i", nullptr,
			       ARGUMENTS(path, "PS1=outer> ", "TERM=xterm"));
		_exit(99);
	}
	*state = pty_fixture;
	return pty_fixture->shell < 0;
}

static int tear_down_pty(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	if (pty_fixture->master >= 0)
		close(pty_fixture->master);
	return waitpid(pty_fixture->shell, nullptr, 0) != pty_fixture->shell;
}

static void start_launcher(struct pty_fixture *pty_fixture, const char *profile,
			   const char *command)
{
	require_landlock_abi(6);
	require_user_namespaces();
	wait_for_output(pty_fixture, "outer> ");
	send_and_expect(pty_fixture, "modes=$(stty -g)\n", "outer> ");
	send_keys(pty_fixture, FORMAT("sh -c 'echo $$ >pid; exec \"$@\"' - avpc run std/tools %s "
				      "--set workspace=. "
				      "-- %s\n",
				      profile, command));
	wait_for_output(pty_fixture, "workspace=.");
	wait_for_output(pty_fixture, "\n");
}

static pid_t get_launcher_pid(const struct pty_fixture *pty_fixture)
{
	return (pid_t)strtol(read_file(FORMAT("%s/pid", pty_fixture->directory), nullptr), nullptr,
			     10);
}

static void expect_exit(struct pty_fixture *pty_fixture, int status)
{
	wait_for_output(pty_fixture, "outer> ");
	send_and_expect(pty_fixture,
			"echo status $?; test $modes = $(stty -g) && echo as $((1+1)) before\n",
			FORMAT("status %d\r\nas 2 before", status));
}

static void check_interactive_shell(struct pty_fixture *pty_fixture, const char *profile)
{
	start_launcher(pty_fixture, profile, INNER_SHELL);
	wait_for_output(pty_fixture, "inner> ");
	send_and_expect(pty_fixture, "stty size >/dev/stderr; echo $TERM >/dev/tty\n",
			"30 100\r\nxterm");
	send_and_expect(pty_fixture, "sh -c 'echo up$((0+1)); exec sleep 50'\n", "up1");
	send_and_expect(pty_fixture, "\003", "inner> ");
	send_and_expect(pty_fixture, "echo status $?\n", "status 130");
	send_and_expect(pty_fixture, "sh -c 'echo up$((0+2)); exec cat'\n", "up2");
	send_and_expect(pty_fixture, "\032", "Stopped");
	wait_for_output(pty_fixture, "inner> ");
	send_and_expect(pty_fixture, "fg\n", "cat'");
	send_and_expect(pty_fixture, "again\n", "again\r\nagain");
	send_and_expect(pty_fixture, "\004", "inner> ");
	send_keys(pty_fixture, "exit 7\n");
	expect_exit(pty_fixture, 7);
}

static void a_shell_has_ctrl_c_and_job_control(void **state)
{
	check_interactive_shell(*state, "dev_tools");
}

static void job_control_works_without_namespaces(void **state)
{
	check_interactive_shell(*state, "basic_tools");
}

static void an_editor_saves_a_file(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	require_program("/usr/bin/vim");
	start_launcher(pty_fixture, "dev_tools", "vim --clean notes");
	wait_for_output(pty_fixture, "[New]");
	send_and_expect(pty_fixture, "ihello", "hello");
	send_keys(pty_fixture, "\033:wq\r");
	expect_exit(pty_fixture, 0);
	assert_string_equal(read_file(FORMAT("%s/notes", pty_fixture->directory), nullptr),
			    "hello\n");
}

static void a_resize_is_forwarded(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	start_launcher(pty_fixture, "dev_tools",
		       "sh -c 'trap \"stty size; exit\" WINCH; echo ready; sleep 50 & wait'");
	wait_for_output(pty_fixture, "ready");
	assert_int_equal(ioctl(pty_fixture->master, TIOCSWINSZ, &(struct winsize){ 40, 90, 0, 0 }),
			 0);
	wait_for_output(pty_fixture, "40 90");
}

static void the_call_never_holds_the_outer_terminal(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	const char *name = ptsname(pty_fixture->master);
	start_launcher(pty_fixture, "basic_tools",
		       FORMAT("sh -c 'test $(tty) != %s && echo own; echo >%s; stty raw -echo'",
			      name, name));
	wait_for_output(pty_fixture, "own\r\n");
	wait_for_output(pty_fixture, "Permission denied");
	expect_exit(pty_fixture, 0);
}

static void a_large_paste_arrives_whole(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	start_launcher(pty_fixture, "dev_tools",
		       "sh -c 'stty raw -echo; echo ready; sleep 0.2; head -c 100000 | wc -c'");
	wait_for_output(pty_fixture, "ready");
	send_and_expect(pty_fixture, FORMAT("%*s", 100000, ""), "100000");
}

static void redirected_output_means_no_terminal(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	start_launcher(pty_fixture, "dev_tools", "sh -c 'test -t 0 || echo piped' | cat");
	wait_for_output(pty_fixture, "piped");
	expect_exit(pty_fixture, 0);
}

static void a_background_job_gets_no_terminal(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	start_launcher(pty_fixture, "dev_tools", "sh -c 'test -t 1 || echo piped' & wait");
	wait_for_output(pty_fixture, "piped");
	expect_exit(pty_fixture, 0);
}

static void modes_are_restored_after_a_failed_launch(void **state)
{
	start_launcher(*state, "dev_tools", "nope");
	wait_for_output(*state, "command not found\r\n");
	expect_exit(*state, 127);
}

static void modes_are_restored_after_a_signal(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	start_launcher(pty_fixture, "dev_tools", "sh -c 'echo ready; exec sleep 50'");
	wait_for_output(pty_fixture, "ready");
	assert_int_equal(kill(get_launcher_pid(pty_fixture), SIGTERM), 0);
	expect_exit(pty_fixture, 128 + SIGTERM);
}

static void modes_are_restored_after_the_supervisor_is_killed(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	start_launcher(pty_fixture, "dev_tools", "sh -c 'echo ready; exec sleep 50'");
	wait_for_output(pty_fixture, "ready");
	pid_t launcher = get_launcher_pid(pty_fixture);
	long supervisor =
		strtol(read_file(FORMAT("/proc/%d/task/%d/children", launcher, launcher), nullptr),
		       nullptr, 10);
	assert_true(supervisor > 1);
	assert_int_equal(kill((pid_t)supervisor, SIGKILL), 0);
	expect_exit(pty_fixture, 128 + SIGKILL);
}

static void modes_are_restored_after_the_launcher_is_killed(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	start_launcher(pty_fixture, "dev_tools", "sh -c 'echo ready; exec sleep 50'");
	wait_for_output(pty_fixture, "ready");
	assert_int_equal(kill(get_launcher_pid(pty_fixture), SIGKILL), 0);
	struct termios modes = { 0 };
	for (int i = 0; i < 2000 && !(modes.c_lflag & ICANON); i++, usleep(5000))
		assert_int_equal(tcgetattr(pty_fixture->master, &modes), 0);
	expect_exit(pty_fixture, 128 + SIGKILL);
}

static void a_stopped_launcher_releases_and_reacquires_the_terminal(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	start_launcher(pty_fixture, "dev_tools", INNER_SHELL);
	wait_for_output(pty_fixture, "inner> ");
	assert_int_equal(kill(get_launcher_pid(pty_fixture), SIGSTOP), 0);
	wait_for_output(pty_fixture, "outer> ");
	send_and_expect(pty_fixture, "stty $modes; echo mine $((1+1))\n", "mine 2");
	send_and_expect(pty_fixture, "fg\n", "avpc");
	send_and_expect(pty_fixture, "echo back $((1+2)); exit\n", "back 3");
	expect_exit(pty_fixture, 0);
}

static void a_hang_up_ends_the_call(void **state)
{
	struct pty_fixture *pty_fixture = *state;
	start_launcher(pty_fixture, "dev_tools", "flock lock sh -c 'echo ready; exec sleep 50'");
	wait_for_output(pty_fixture, "ready");
	close(pty_fixture->master);
	pty_fixture->master = -1;
	assert_status(RUN("flock", "-w", "10", FORMAT("%s/lock", pty_fixture->directory), "true"),
		      0);
}

#define PTY_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_pty, tear_down_pty)

int main(void)
{
	const struct CMUnitTest tests[] = {
		PTY_TEST(a_shell_has_ctrl_c_and_job_control),
		PTY_TEST(job_control_works_without_namespaces),
		PTY_TEST(an_editor_saves_a_file),
		PTY_TEST(a_resize_is_forwarded),
		PTY_TEST(the_call_never_holds_the_outer_terminal),
		PTY_TEST(a_large_paste_arrives_whole),
		PTY_TEST(redirected_output_means_no_terminal),
		PTY_TEST(a_background_job_gets_no_terminal),
		PTY_TEST(modes_are_restored_after_a_failed_launch),
		PTY_TEST(modes_are_restored_after_a_signal),
		PTY_TEST(modes_are_restored_after_the_supervisor_is_killed),
		PTY_TEST(modes_are_restored_after_the_launcher_is_killed),
		PTY_TEST(a_stopped_launcher_releases_and_reacquires_the_terminal),
		PTY_TEST(a_hang_up_ends_the_call),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
