/*
 * avp-ready: paces a container's readiness check. An engine has one interval for its checks, and a
 * short one would keep it busy for ever. So the interval is short, and the waiting is done here.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char help[] =
	"Usage: avp-ready MARKER DELAY TIMEOUT PROGRAM [ARGUMENT]...\n"
	"\n"
	"Runs PROGRAM until it succeeds, for at most TIMEOUT milliseconds. A success creates the\n"
	"file MARKER, and a run that finds it first sleeps for DELAY milliseconds.\n";

constexpr int INITIAL_RETRY_MS = 20;
constexpr int MAX_RETRY_MS = 1000;

static long get_time_ms(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static struct timespec convert_to_timespec(long milliseconds)
{
	return (struct timespec){ milliseconds / 1000, milliseconds % 1000 * 1000000 };
}

static void sleep_ms(long milliseconds)
{
	struct timespec time = convert_to_timespec(milliseconds);
	nanosleep(&time, nullptr);
}

static bool run_check(char **command, long deadline)
{
	sigset_t child_ended;
	sigemptyset(&child_ended);
	sigaddset(&child_ended, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_ended, nullptr);
	pid_t child;
	int status = posix_spawn(&child, command[0], nullptr, nullptr, command, environ);
	if (status != 0) {
		dprintf(STDERR_FILENO, "avp-ready: %s: %s\n", command[0], strerror(status));
		return false;
	}
	pid_t reaped;
	while ((reaped = waitpid(child, &status, WNOHANG)) == 0) {
		struct timespec remaining = convert_to_timespec(MAX(deadline - get_time_ms(), 0));
		if (sigtimedwait(&child_ended, nullptr, &remaining) < 0 && errno == EAGAIN) {
			dprintf(STDERR_FILENO, "avp-ready: the check did not end in time\n");
			kill(child, SIGKILL);
			waitpid(child, nullptr, 0);
			return false;
		}
	}
	return reaped == child && status == 0;
}

/* Returns a negative value if `string` is not a number. */
static long parse_milliseconds(const char *string)
{
	char *end;
	long value = strtol(string, &end, 10);
	return end == string || *end ? -1 : MIN(value, 1L << 60);
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--help") == 0)
		return fputs(help, stdout) < 0;
	if (argc == 2 && strcmp(argv[1], "--version") == 0)
		return puts("avp-ready " AVPOL_VERSION) < 0;
	if (argc < 5 || parse_milliseconds(argv[2]) < 0 || parse_milliseconds(argv[3]) < 0) {
		fputs(help, stderr);
		return 2;
	}

	if (unlink(argv[1]) == 0)
		sleep_ms(parse_milliseconds(argv[2]));
	long deadline = get_time_ms() + parse_milliseconds(argv[3]);
	for (long retry_ms = INITIAL_RETRY_MS; !run_check(argv + 4, deadline);
	     retry_ms = MIN(retry_ms * 3 / 2, MAX_RETRY_MS)) {
		/* The last attempt gets at least `retry_ms` to run. */
		if (get_time_ms() + 2 * retry_ms >= deadline)
			return 1;
		sleep_ms(retry_ms);
	}
	if (creat(argv[1], 0600) >= 0)
		return 0;
	dprintf(STDERR_FILENO, "avp-ready: cannot make %s: %s\n", argv[1], strerror(errno));
	return 1;
}
