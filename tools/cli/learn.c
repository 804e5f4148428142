#include "tools/learn/learn.h"

#include <errno.h>
#include <jansson.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"
#include "tools/cli/cli.h"
#include "tools/cli/launch.h"

/* Waits for the tracer to attach. Redirects stdout to stderr, since the policy goes to stdout. */
[[noreturn]] static void run_launcher(const struct learn_state *state, const struct launch *launch,
				      int channel)
{
	struct arena *arena = state->suggester->arena;
	LIST(char *) arguments = { 0 };
	PUSH(arena, &arguments, "watched");
	PUSH(arena, &arguments, arena_format(arena, "--set=workspace=%s", state->workspace));
	PUSH(arena, &arguments, arena_format(arena, "--status-fd=%d", channel));
	PUSH(arena, &arguments, "--");
	for (char *const *argument = state->command; *argument; argument++)
		PUSH(arena, &arguments, *argument);
	PUSH(arena, &arguments, nullptr);
	char start_byte;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0 ||
	    read(channel, &start_byte, 1) != 1)
		_exit(EXIT_ERROR);
	_exit(launch_run_command(launch, arguments.items));
}

static void read_outcome(struct learn_state *state, int channel)
{
	json_t *outcome = json_loadfd(channel, JSON_DISABLE_EOF_CHECK, nullptr);
	state->output_bytes =
		(uint64_t)json_integer_value(json_object_get(outcome, "output_bytes"));
	state->duration_ms =
		(uint64_t)json_integer_value(json_object_get(outcome, "duration_ns")) / 1000000;
	json_decref(outcome);
}

/* Returns the command's exit status, or a negative errno. */
static int trace_run(struct learn_state *state, const struct launch *launch,
		     const struct confinement *traced)
{
	int channel[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
		return -errno;
	struct observer observer = learn_create_observer(state, traced);
	pid_t launcher = fork();
	int result = launcher < 0 ? -errno : 0;
	close(channel[launcher == 0 ? 0 : 1]);
	if (launcher == 0)
		run_launcher(state, launch, channel[1]);
	result = result < 0 ? result : trace_attach(launcher);
	if (result == 0 && write(channel[0], "", 1) == 1) {
		result = trace_follow(launcher, &observer);
		trace_release(launcher);
		read_outcome(state, channel[0]);
	}
	close(channel[0]);
	if (launcher > 0)
		waitpid(launcher, nullptr, 0);
	return result;
}

static int trace_command(struct learn_state *state)
{
	struct compilation *compilation = compile_policy(
		(struct policy_input){ "learn", .text = learn_build_tracing_policy(state) },
		WITHOUT_EXPORTS);
	struct launch launch;
	int status = launch_prepare(compilation, "learn", PROXY_LEARNS, &launch);
	int result = status == EXIT_YES
			     ? trace_run(state, &launch, compilation->confinements.items[0])
			     : 0;
	struct arena *arena = state->suggester->arena;
	char *hosts = host_proxy_read_final_log(arena, &launch.proxy);
	for (const char *host; (host = strsep(&hosts, "\n")) && *host;)
		PUSH(arena, &state->hosts, string_quote(arena, host));
	launch_end(&launch);
	compilation_free(compilation);
	if (result < 0)
		return cli_fail("cannot trace the command: %s", strerror(-result));
	if (result == 0)
		return status;
	cli_fail("the command exited with status %d, so nothing is learned. It inherited few "
		 "environment variables; "
		 "--env NAME adds one",
		 result);
	return EXIT_NO;
}

static int print_policy(struct learn_state *state)
{
	struct strings gaps;
	const char *policy = learn_build_policy(state, &gaps);
	struct compilation *compilation = compile_policy(
		(struct policy_input){ "(learned)", .text = policy }, WITHOUT_EXPORTS);
	int status = cli_report(compilation, "(learned)");
	compilation_free(compilation);
	if (status != EXIT_YES)
		return status;
	fputs(policy, stdout);
	FOR_EACH(gap, &gaps)
		cli_fail("left out: %s", *gap);
	return gaps.count ? EXIT_NO : EXIT_YES;
}

static int run_with_arena(struct arena *arena, const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "workspace", required_argument, nullptr, 'w' },
						 { "env", required_argument, nullptr, 'e' },
						 { "hosts", no_argument, nullptr, 'h' },
						 { 0 } };
	const char *directory = ".";
	struct strings variables = { 0 };
	bool uses_proxy = false;
	for (int option;
	     (option = cli_get_next_option(command, argc, argv, "+:", options)) != -1;) {
		if (option == 'w')
			directory = optarg;
		else if (option == 'h')
			uses_proxy = true;
		else if (getenv(optarg))
			PUSH(arena, &variables, optarg);
		else
			return cli_fail_usage(command, "no variable is named `%s`", optarg);
	}
	if (optind == argc)
		return cli_fail_usage(command, "name a command");
	const char *workspace = path_resolve(arena, directory);
	if (!workspace)
		return cli_fail("cannot find the workspace %s: %s", directory, strerror(errno));
	if (path_contains_home(arena, workspace))
		return cli_fail(
			"the workspace %s would open the whole home directory; name another with "
			"--workspace",
			workspace);

	struct learn_state *state = learn_state_new(workspace, argv + optind);
	state->variables = variables;
	state->uses_proxy = uses_proxy;
	int status = trace_command(state);
	if (status == EXIT_YES)
		status = print_policy(state);
	compilation_free(state->suggester->compilation);
	return status;
}

static int run(const struct command *command, int argc, char **argv)
{
	struct arena arena = { 0 };
	int status = run_with_arena(&arena, command, argc, argv);
	arena_free(&arena);
	return status;
}

const struct command learn_command = {
	"learn",
	"[--workspace DIR] [--env NAME]... [--hosts] -- COMMAND...",
	"Run a trusted command unconfined, and print a profile that allows what it did",
	"  --workspace DIR  where it starts, and may always write; the default is this directory\n"
	"  --env NAME       pass this variable on, in the run and in the profile\n"
	"  --hosts          connect only through a proxy, and learn host rules instead of "
	"ports\n\n"
	"The profile is named `learned`. The command's own output goes to stderr. The status is 1\n"
	"if the command fails, or if the profile has to leave something out.\n",
	run,
};
