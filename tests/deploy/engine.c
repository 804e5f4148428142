#include "tests/deploy/engine.h"

#include <spawn.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
	TIMEOUT_SECONDS = 60,
	PAUSE_MICROSECONDS = 50000
};

void reexecute_under(const char *const *wrapper, char **argv)
{
	LIST(const char *) arguments = { 0 };
	while (*wrapper)
		PUSH(get_test_arena(), &arguments, *wrapper++);
	size_t wrapper_length = arguments.count;
	PUSH(get_test_arena(), &arguments, "--check");
	PUSH(get_test_arena(), &arguments, nullptr);
	struct run_result check = run_argv((struct run_options){ 0 }, arguments.items);
	if (check.status != 0) {
		printf("SKIP: %s", check.err);
		exit(0);
	}
	arguments.count = wrapper_length;
	do
		PUSH(get_test_arena(), &arguments, *argv);
	while (*argv++);
	execv(arguments.items[0], (char *const *)arguments.items);
	perror(arguments.items[0]);
	exit(1);
}

void enter_private_engine(char **argv)
{
	if (!getenv("PRIVATE_ENGINE"))
		reexecute_under(ARGUMENTS(get_source_path("scripts/with-docker")), argv);
}

const char *get_output(struct run_result result)
{
	assert_status(result, 0);
	size_t length = strlen(result.out);
	return arena_copy_substring(get_test_arena(), result.out,
				    length - (length && result.out[length - 1] == '\n'));
}

void make_image(const char *image, const char *kind, const char *directory)
{
	assert_status(RUN(get_source_path("scripts/make-image"), image, kind, directory), 0);
}

void add_mock_address(const char *address)
{
	assert_status(RUN("ip", "address", "replace", address, "dev", "lo"), 0);
}

pid_t start_mock_server(const char *const *argv)
{
	pid_t pid;
	assert_int_equal(
		posix_spawnp(&pid, argv[0], nullptr, nullptr, (char *const *)argv, environ), 0);
	return pid;
}

void sleep_or_time_out(unsigned tries, const char *condition)
{
	static time_t first_try;
	if (tries == 0)
		first_try = time(nullptr);
	if (time(nullptr) - first_try > TIMEOUT_SECONDS)
		fail_msg("this never became true: %s", condition);
	usleep(PAUSE_MICROSECONDS);
}
