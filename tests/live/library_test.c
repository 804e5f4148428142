/* libavp inside a program: load once, launch many, and leave the program as it was. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/launch/api/avp.h"
#include "tests/support/confined.h"

static struct avp_bundle *bundle;
static const char *workspace, *settings[2];

static int load_bundle(void **)
{
	struct avp_error error;
	const char *policy =
		build_test_policy("sealed_call", "allow syscall setsid\nenv KEPT inherit\n"
						 "param data path = \"/usr\"\nallow read on $data");
	const char *path = compile_confinement(policy, "test").bundle;
	/* Root's calls have no capabilities, so they need a directory that root owns. */
	workspace = FORMAT("%s/ws", create_scratch_directory());
	assert_status(RUN("mkdir", workspace), 0);
	settings[0] = FORMAT("workspace=%s", workspace);
	return avp_bundle_open(path, &bundle, &error);
}

static int close_bundle(void **)
{
	avp_bundle_close(bundle);
	return 0;
}

#define SHELL(script, output) \
	(&(struct avp_request){ "test", ARGUMENTS("sh", "-c", script), settings, \
				.streams = { -1, output, -1 } })

static size_t count_open_descriptors(void)
{
	size_t count = 0;
	DIR *directory = opendir("/proc/self/fd");
	assert_non_null(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static void assert_no_children(void)
{
	assert_int_equal(waitpid(-1, nullptr, WNOHANG | __WALL), -1);
	assert_int_equal(errno, ECHILD);
}

static bool wait_until_readable(int fd, int milliseconds)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, milliseconds) == 1;
}

static struct avp_call *start_call(const struct avp_request *request)
{
	struct avp_call *call;
	struct avp_error error;
	assert_int_equal(avp_start(bundle, request, &call, &error), 0);
	return call;
}

/* Reads the number that a call prints, and returns a pidfd of that process. */
static int open_printed_pid(int pipe)
{
	char text[32] = "";
	assert_true(wait_until_readable(pipe, 10000));
	assert_true(read(pipe, text, sizeof(text) - 1) > 0);
	int process = pidfd_open((pid_t)strtol(text, nullptr, 10), 0);
	assert_true(process >= 0);
	assert_false(wait_until_readable(process, 0));
	return process;
}

#define SPAWN_ORPHAN "(setsid sh -c 'echo $$; exec sleep 100' &); sleep 100"

static void runs_a_command(void **)
{
	struct avp_outcome outcome;
	int input = memfd_create("input", 0), output = memfd_create("output", 0);
	assert_int_equal(pwrite(input, "in ", 3, 0), 3);
	struct avp_request request = {
		"test",
		ARGUMENTS("sh", "-c",
			  "cat; echo $KEPT$LOST; touch f; chmod 600 f; stat -c %a f; exit 3"),
		settings,
		ARGUMENTS("KEPT=kept", "LOST=lost"),
		{ input, output, output },
	};
	avp_run(bundle, &request, &outcome);
	assert_string_equal(read_file(FORMAT("/proc/self/fd/%d", output), nullptr),
			    "in kept\n600\n");
	assert_int_equal(outcome.ending, AVP_EXITED);
	assert_int_equal(avp_exit_status(&outcome), 3);
	assert_int_equal(outcome.output_bytes, 12);
	assert_int_equal(close(input) | close(output), 0);
}

static void a_failed_launch_has_an_outcome(void **)
{
	struct avp_outcome outcome;
	size_t descriptors = count_open_descriptors();
	struct avp_call *call = start_call(SHELL("true", 999));
	assert_true(wait_until_readable(avp_call_fd(call), 10000));
	assert_int_equal(avp_cancel(call), 0);
	avp_wait(call, &outcome);
	assert_int_equal(outcome.ending, AVP_NOT_CONFINED);
	assert_string_equal(outcome.message, "cannot use stdout: Bad file descriptor");

	struct avp_request request = *SHELL("touch ran", -1);
	request.settings = ARGUMENTS("workspace=/no/such");
	avp_run(bundle, &request, &outcome);
	assert_contains(outcome.message, "cannot open '/no/such'");
	request.settings = ARGUMENTS(settings[0], "data=/no/data");
	avp_run(bundle, &request, &outcome);
	assert_contains(outcome.message, "cannot open '/no/data'");
	assert_int_equal(access(FORMAT("%s/ran", workspace), F_OK), -1);
	avp_run(bundle, &(struct avp_request){ .profile = "test" }, &outcome);
	assert_int_equal(avp_exit_status(&outcome), 126);
	assert_int_equal(count_open_descriptors(), descriptors);
}

constexpr int THREADS = 8;
constexpr int CALLS_EACH = 25;

/* Stores in `*number` the count of calls that returned the expected output and status. */
static void *launch_many(void *number)
{
	int first = *(int *)number, correct_count = 0;
	for (int i = first; i < first + CALLS_EACH; i++) {
		char script[64], text[16] = "";
		struct avp_outcome outcome;
		int output = memfd_create("output", 0);
		snprintf(script, sizeof(script), "touch %d && echo %d; exit %d", i, i, i);
		avp_run(bundle, SHELL(script, output), &outcome);
		correct_count += pread(output, text, sizeof(text) - 1, 0) > 0 &&
				 strtol(text, nullptr, 10) == i && outcome.ending == AVP_EXITED &&
				 outcome.code == i;
		close(output);
	}
	*(int *)number = correct_count;
	return nullptr;
}

static void threads_launch_at_once_and_leak_nothing(void **)
{
	pthread_t threads[THREADS];
	int numbers[THREADS];
	size_t descriptors = count_open_descriptors();
	for (int i = 0; i < THREADS; i++) {
		numbers[i] = i * CALLS_EACH;
		assert_int_equal(pthread_create(&threads[i], nullptr, launch_many, &numbers[i]), 0);
	}
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_join(threads[i], nullptr), 0);
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(numbers[i], CALLS_EACH);
	assert_int_equal(count_open_descriptors(), descriptors);
	assert_no_children();
}

static void *start_call_and_exit_thread(void *ret_call)
{
	char *script = strdup("sleep 0.2; touch late; exit 5");
	struct avp_error error;
	avp_start(bundle, SHELL(script, -1), ret_call, &error);
	free(script);
	return nullptr;
}

static void a_call_outlives_its_thread_and_its_request(void **)
{
	enum {
		STACK_SIZE = 1 << 20
	};
	struct avp_call *call = nullptr;
	struct avp_outcome outcome;
	pthread_t thread;
	pthread_attr_t attributes;
	/* This also holds the thread-local storage, so a supervisor that used it would crash. */
	void *stack = mmap(nullptr, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, STACK_SIZE);
	assert_int_equal(pthread_create(&thread, &attributes, start_call_and_exit_thread, &call),
			 0);
	assert_int_equal(pthread_join(thread, nullptr), 0);
	assert_int_equal(mprotect(stack, STACK_SIZE, PROT_NONE), 0);
	assert_non_null(call);
	avp_wait(call, &outcome);
	assert_int_equal(avp_exit_status(&outcome), 5);
	pthread_attr_destroy(&attributes);
	munmap(stack, STACK_SIZE);
}

static void the_supervisor_is_invisible_to_the_host_program(void **)
{
	sigset_t child_signal, pending;
	struct avp_outcome outcome;
	int other[2];
	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_signal, nullptr);
	assert_int_equal(pipe(other), 0);

	struct avp_call *call = start_call(SHELL("sleep 100", -1));
	close(other[1]);
	assert_true(wait_until_readable(other[0], 10000));
	assert_false(wait_until_readable(avp_call_fd(call), 0));
	assert_int_equal(avp_cancel(call), 0);
	assert_true(wait_until_readable(avp_call_fd(call), 10000));
	assert_int_equal(waitpid(-1, nullptr, WNOHANG), -1);
	avp_wait(call, &outcome);

	sigpending(&pending);
	assert_false(sigismember(&pending, SIGCHLD));
	sigprocmask(SIG_UNBLOCK, &child_signal, nullptr);
	close(other[0]);
}

static void works_with_sigchld_ignored(void **)
{
	struct avp_outcome outcome;
	signal(SIGCHLD, SIG_IGN);
	avp_run(bundle, SHELL("exit 9", -1), &outcome);
	signal(SIGCHLD, SIG_DFL);
	assert_int_equal(avp_exit_status(&outcome), 9);
}

static void killed_orphans_are_counted(void **)
{
	struct avp_outcome outcome;
	struct avp_call *call = start_call(SHELL("sleep 100 & sleep 100 & exit 3", -1));
	assert_int_equal(avp_count_killed_orphans(call), 2);
	avp_wait(call, &outcome);
	assert_int_equal(avp_exit_status(&outcome), 3);
	assert_string_equal(outcome.message, "killed 2 idle processes that outlived the command");
}

/* Signal 0 stands for avp_cancel(). */
static struct avp_outcome terminate_call(int signal_number)
{
	struct avp_outcome outcome;
	int output[2];
	assert_int_equal(pipe(output), 0);
	struct avp_call *call = start_call(SHELL(SPAWN_ORPHAN, output[1]));
	int orphan = open_printed_pid(output[0]);
	assert_int_equal(avp_signal(call, 65), -EINVAL);
	assert_int_equal(signal_number ? avp_signal(call, signal_number) : avp_cancel(call), 0);
	avp_wait(call, &outcome);
	assert_true(wait_until_readable(orphan, 0));
	assert_int_equal(close(orphan) | close(output[0]) | close(output[1]), 0);
	return outcome;
}

/* The supervisor is stopped, so that it receives all three requests at once. */
static void a_request_to_continue_undoes_an_earlier_one_to_stop(void **)
{
	int output[2];
	assert_int_equal(pipe(output), 0);
	struct avp_call *call = start_call(SHELL("trap 'exit 20' TSTP; trap 'exit 30' PWR; echo; "
						 "while :; do sleep 0.01; done",
						 output[1]));
	assert_true(wait_until_readable(output[0], 10000));
	int supervisor = avp_call_fd(call);
	assert_int_equal(pidfd_send_signal(supervisor, SIGSTOP, nullptr, 0), 0);
	assert_int_equal(waitid(P_PIDFD, (id_t)supervisor, &(siginfo_t){ 0 }, WSTOPPED | __WALL),
			 0);
	assert_int_equal(avp_signal(call, SIGTSTP), 0);
	assert_int_equal(avp_signal(call, SIGCONT), 0);
	assert_int_equal(avp_signal(call, SIGPWR), 0);
	assert_int_equal(pidfd_send_signal(supervisor, SIGCONT, nullptr, 0), 0);
	struct avp_outcome outcome;
	avp_wait(call, &outcome);
	assert_int_equal(outcome.code, 30);
	assert_int_equal(close(output[0]) | close(output[1]), 0);
}

static void cancel_and_signals_end_the_whole_tree(void **)
{
	assert_int_equal(terminate_call(0).ending, AVP_CANCELED);
	struct avp_outcome outcome = terminate_call(SIGTERM);
	assert_int_equal(outcome.ending, AVP_SIGNALED);
	assert_int_equal(outcome.code, SIGTERM);
	assert_int_equal(terminate_call(SIGKILL).code, SIGKILL);
}

static void a_call_ends_with_its_launchers_whole_group(void **)
{
	int output[2];
	assert_int_equal(pipe(output), 0);
	pid_t launcher = fork();
	assert_true(launcher >= 0);
	if (launcher == 0) {
		struct avp_outcome outcome;
		setpgid(0, 0);
		avp_run(bundle, SHELL(SPAWN_ORPHAN, output[1]), &outcome);
		_exit(1);
	}
	int orphan = open_printed_pid(output[0]);
	assert_int_equal(killpg(launcher, SIGKILL), 0);
	assert_int_equal(waitpid(launcher, nullptr, 0), launcher);
	assert_true(wait_until_readable(orphan, 10000));
	assert_int_equal(close(orphan) | close(output[0]) | close(output[1]), 0);
}

static void killing_the_supervisor_kills_the_command(void **)
{
	struct avp_outcome outcome;
	int output[2];
	assert_int_equal(pipe(output), 0);
	struct avp_call *call = start_call(SHELL("sleep 100 & echo $!; wait", output[1]));
	int child = open_printed_pid(output[0]);
	assert_int_equal(pidfd_send_signal(avp_call_fd(call), SIGKILL, nullptr, 0), 0);
	avp_wait(call, &outcome);
	assert_int_equal(outcome.ending, AVP_CANCELED);
	assert_contains(outcome.message, "supervisor was killed");
	assert_true(wait_until_readable(child, 10000));
	assert_int_equal(close(child) | close(output[0]) | close(output[1]), 0);
}

static void the_supervisor_needs_nothing_from_libc(void **)
{
	const char *script = "cd \"$0\"/objects/runtime/launch && nm -uj "
			     "{core,namespaces,mediation,terminal,supervisor}/*.o "
			     "probe/unconfined.o";
	struct run_result result = RUN("bash", "-c", script, BUILD_DIRECTORY);
	assert_status(result, 0);
	assert_contains(result.out, "avp_syscall");
	for (char *rest = FORMAT("%s", result.out), *name; (name = strsep(&rest, "\n"));)
		if (*name && !strchr(name, ':') && strcmp(name, "_GLOBAL_OFFSET_TABLE_") != 0)
			assert_contains(name, "avp_");
}

static void the_shared_library_exports_only_its_interface(void **)
{
	const char *header = read_file(get_source_path("runtime/launch/api/avp.h"), nullptr);
	struct run_result result =
		RUN("nm", "-Dj", "--defined-only", FORMAT("%s/lib/libavp.so", BUILD_DIRECTORY));
	assert_contains(result.out, "avp_start\n");
	for (char *rest = FORMAT("%s", result.out), *name; (name = strsep(&rest, "\n")) && *name;)
		assert_contains(header, FORMAT("%s(", name));
}

static void only_the_static_library_has_the_probe_launch_modes(void **)
{
	const char *archive = RUN("nm", "-j", FORMAT("%s/lib/libavp.a", BUILD_DIRECTORY)).out;
	const char *const binaries[] = { "bin/avp-run", "lib/libavp.so" };
	const char *const symbols[] = { "avp_start_probe", "avp_skip_confinement" };
	for (size_t i = 0; i < ARRAY_LEN(binaries); i++) {
		struct run_result result =
			RUN("nm", "-j", FORMAT("%s/%s", BUILD_DIRECTORY, binaries[i]));
		assert_contains(result.out, "avp_confine_command");
		for (size_t j = 0; j < ARRAY_LEN(symbols); j++) {
			assert_contains(archive, symbols[j]);
			assert_null(strstr(result.out, symbols[j]));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(runs_a_command),
		cmocka_unit_test(killed_orphans_are_counted),
		cmocka_unit_test(a_failed_launch_has_an_outcome),
		cmocka_unit_test(threads_launch_at_once_and_leak_nothing),
		cmocka_unit_test(a_call_outlives_its_thread_and_its_request),
		cmocka_unit_test(the_supervisor_is_invisible_to_the_host_program),
		cmocka_unit_test(works_with_sigchld_ignored),
		cmocka_unit_test(a_request_to_continue_undoes_an_earlier_one_to_stop),
		cmocka_unit_test(cancel_and_signals_end_the_whole_tree),
		cmocka_unit_test(a_call_ends_with_its_launchers_whole_group),
		cmocka_unit_test(killing_the_supervisor_kills_the_command),
		cmocka_unit_test(the_supervisor_needs_nothing_from_libc),
		cmocka_unit_test(the_shared_library_exports_only_its_interface),
		cmocka_unit_test(only_the_static_library_has_the_probe_launch_modes),
	};
	return cmocka_run_group_tests(tests, load_bundle, close_bundle);
}
