#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/strings.h"
#include "runtime/launch/core/relay.h"
#include "runtime/launch/libavp/command_line.h"
#include "tools/cli/cli.h"
#include "tools/cli/launch.h"
#include "tools/learn/why.h"

enum why_mode {
	WHY_OFF,
	WHY_LIKELY,
	WHY_ALL
};

struct observer_options {
	struct compilation *compilation;
	char **arguments; /* of the launch, after PROFILE */
	const struct host_proxy *proxy;
	bool shows_all;
};

/* Removes --why and --why=all from the part of `argv` before "--". */
static enum why_mode extract_why_option(int *argc, char **argv)
{
	enum why_mode why_mode = WHY_OFF;
	for (char **argument = argv; *argument && !strings_equal(*argument, "--");) {
		if (!strings_equal(*argument, "--why") && !strings_equal(*argument, "--why=all")) {
			argument++;
			continue;
		}
		why_mode = strings_equal(*argument, "--why") ? WHY_LIKELY : WHY_ALL;
		memmove(argument, argument + 1,
			(size_t)(argv + (*argc)-- - argument) * sizeof(*argument));
	}
	return why_mode;
}

static void add_denied_hosts(struct denial_log *log, const struct host_proxy *proxy)
{
	char *lines = host_proxy_read_log(log->suggester->arena, proxy);
	for (char *cause; (cause = strsep(&lines, "\n")) && *cause;) {
		const char *target = strsep(&cause, " ");
		struct denial *denial = denial_log_add(
			log, arena_format(log->suggester->arena, "connect https %s", target));
		if (denial) {
			denial->layer = "the proxy refused";
			denial->fix = cause;
		}
	}
}

/*
 * The launcher cannot be killed or reaped while in its ptrace exit stop, so a full stderr may delay
 * it only briefly. The rest of the report is written after detaching, unless the call timed out or
 * ended by a signal.
 */
static void write_report(char *report, size_t size, pid_t launcher, int status)
{
	/* avp_transfer() blocks for up to 10 ms. */
	constexpr int MAX_WRITE_COUNT = 20;
	avp_relay_set_up();
	for (int count = 0; size > 0 && count < MAX_WRITE_COUNT; count++) {
		long written = avp_transfer(__NR_write, STDERR_FILENO, 0, report, size);
		if (written < 0 && written != -EAGAIN)
			return;
		if (written < 0)
			poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, 1);
		report += MAX(written, 0);
		size -= (size_t)MAX(written, 0);
	}
	if (size == 0 || status == 124 || status > 128)
		return;
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	close_range(STDERR_FILENO + 1, ~0U, 0);
	trace_release(launcher);
	fwrite(report, 1, size, stderr);
}

/* The launcher stays stopped at its exit, so that the report precedes the shell's next output. */
[[noreturn]] static void run_observer(const struct observer_options *options, int channel)
{
	/* Signals to the process group, such as Ctrl-C, are for the command. */
	sigset_t all, saved_mask;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &saved_mask);
	pid_t launcher = getppid();
	int result = read(channel, &result, 1) == 1 ? trace_attach(launcher) : -ESRCH;
	if (write(channel, &result, sizeof(result)) < 0 || result < 0)
		_exit(EXIT_ERROR);

	struct denial_log log = { .suggester = suggestion_context_new(options->compilation) };
	suggestion_set_parameters(log.suggester, options->arguments);
	struct observer observer = denial_log_create_observer(&log);
	int status = trace_follow(launcher, &observer);
	while (sigtimedwait(&all, nullptr, &(struct timespec){ 0 }) > 0)
		continue;
	sigprocmask(SIG_SETMASK, &saved_mask, nullptr);
	add_denied_hosts(&log, options->proxy);
	char *report;
	size_t size;
	FILE *stream = open_memstream(&report, &size);
	if (!stream)
		_exit(EXIT_ERROR);
	denial_log_print(&log, status, options->shows_all, stream);
	if (fclose(stream) == 0)
		write_report(report, size, launcher, status);
	_exit(EXIT_YES);
}

/*
 * The observer is the child process, so the launcher keeps its PID, signals and exit status.
 * Returns 0 once the launcher is traced, or a negative errno.
 */
static int start_observer(const struct observer_options *options)
{
	int channel[2], result = -ECHILD;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
		return -errno;
	pid_t observer = fork();
	if (observer < 0)
		result = -errno;
	close(channel[observer == 0 ? 0 : 1]);
	if (observer == 0)
		run_observer(options, channel[1]);
	if (observer > 0) {
		/* Required by Yama; fails harmlessly on kernels without it. */
		prctl(PR_SET_PTRACER, observer);
		if (write(channel[0], "", 1) != 1 || read(channel[0], &result, sizeof(result)) <= 0)
			result = -ECHILD;
	}
	close(channel[0]);
	return result;
}

static int enable_denial_tracing(const struct observer_options *options)
{
	/* When PID 1 exits, the kernel kills the observer with the rest of the namespace. */
	if (getpid() == 1)
		return cli_fail(
			"--why cannot be a container's first process; start it from a shell");
	int result = start_observer(options);
	return result < 0 ? cli_fail("--why cannot trace the command: %s", strerror(-result))
			  : EXIT_YES;
}

static int run(const struct command *command, int argc, char **argv)
{
	/* The other options are avp-run's, and come after PROFILE. */
	enum why_mode why_mode = extract_why_option(&argc, argv);
	if (argc > 1 && (strings_equal(argv[1], "--help") || strings_equal(argv[1], "-h")))
		return cli_print_help(command);
	if (argc < 4 || argv[1][0] == '-' || argv[2][0] == '-')
		return cli_fail_usage(command, "name a policy, a profile and a command");

	struct compilation *compilation = compile_policy(
		(struct policy_input){ argv[1], .profile = argv[2] }, WITHOUT_EXPORTS);
	struct launch launch;
	int status = launch_prepare(compilation, argv[1], PROXY_ENFORCES, &launch);
	if (status == EXIT_YES && why_mode != WHY_OFF && !launch.kernel_is_too_old)
		status = enable_denial_tracing(&(struct observer_options){
			compilation, argv + 3, &launch.proxy, why_mode == WHY_ALL });
	compilation_free(compilation);
	if (status == EXIT_YES)
		status = launch_run_command(&launch, argv + 2);
	else
		avp_report_not_started(status, argv + 2);
	launch_end(&launch);
	/* LeakSanitizer, which runs at exit, cannot work in a traced process. */
	if (why_mode != WHY_OFF)
		_exit(status);
	return status;
}

const struct command run_command = {
	"run",
	"FILE|std/MODULE PROFILE [--why] [--set NAME=VALUE]... [--status-fd N] -- COMMAND...",
	"Compile one profile and run a command under it",
	"  --why[=all]       afterwards, say what was denied and which line would allow it\n"
	"  --set NAME=VALUE  fill a parameter of the profile\n"
	"  --status-fd N     write the true outcome to this descriptor, as JSON\n\n"
	"Once the policy has compiled, the exit status is the command's, or 124 for the time "
	"limit,\n"
	"125 for another limit, 126 for confinement not applied, 127 for not found, 128+N for a "
	"signal.\n",
	run,
};
