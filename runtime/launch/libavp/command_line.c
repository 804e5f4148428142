#include "runtime/launch/libavp/command_line.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "runtime/launch/libavp/call.h"
#include "runtime/launch/libavp/outcome.h"
#include "runtime/launch/libavp/planner.h"
#include "runtime/launch/supervisor/supervisor.h"

/* A parent may read our output only after we have exited. */
constexpr uint64_t MIN_WRITE_TIMEOUT_MS = 200;
constexpr uint64_t MAX_MESSAGE_TIMEOUT_MS = 2000;

struct invocation {
	struct avp_request request;
	/* One more than the limit, so that too many settings are still an error. */
	const char *settings[AVP_PARAMETER_LIMIT + 2];
	int status_fd, message_fd;
	const struct avp_door *door;
	uint64_t time_limit_ms;
	unsigned orphans_killed;
};

/* Returns the value of "--name VALUE" or "--name=VALUE" and advances to its last argument; nullptr
 * for any other argument. */
static const char *parse_option(char ***arguments, const char *name)
{
	size_t length = strlen(name);
	const char *argument = **arguments;
	if (strncmp(argument, name, length) != 0)
		return nullptr;
	if (argument[length] == '=')
		return argument + length + 1;
	return !argument[length] && (*arguments)[1] ? *++*arguments : nullptr;
}

static int parse_status_fd(const char *string, int *ret_fd, struct avp_error *error)
{
	char *end;
	long fd = strtol(string, &end, 10);
	int flags =
		end > string && !*end && fd >= 0 && fd <= INT_MAX ? fcntl((int)fd, F_GETFL) : -1;
	if (flags < 0 || (flags & 3) == O_RDONLY)
		return avp_fail(error, EBADF,
				"--status-fd %.100s is not a descriptor that is open for writing",
				string);
	*ret_fd = (int)fd;
	return 0;
}

/* Continues after an error, so that a later --status-fd can still report it. */
static int parse_invocation(char **arguments, struct invocation *ret_invocation,
			    struct avp_error *error)
{
	struct avp_request *request = &ret_invocation->request;
	*ret_invocation = (struct invocation){ .status_fd = -1, .message_fd = STDERR_FILENO };
	request->settings = ret_invocation->settings;
	request->environment = (const char *const *)environ;
	for (int fd = 0; fd < 3; fd++)
		request->streams[fd] = SYS(fcntl, fd, F_GETFD) == -EBADF ? -1 : fd;

	int result = 0;
	size_t count = 0;
	if (*arguments && **arguments != '-')
		request->profile = *arguments++;
	else
		result = avp_fail(error, EINVAL, "the profile's name is missing");
	for (const char *value; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
		if ((value = parse_option(&arguments, "--set"))) {
			if (count <= AVP_PARAMETER_LIMIT)
				ret_invocation->settings[count++] = value;
		} else if ((value = parse_option(&arguments, "--status-fd"))) {
			if (parse_status_fd(value, &ret_invocation->status_fd, error) < 0)
				result = -EBADF;
		} else if (result == 0) {
			result = avp_fail(error, EINVAL,
					  "unexpected '%.200s'; after the profile come "
					  "[--set NAME=VALUE]... [--status-fd N] -- COMMAND...",
					  *arguments);
		}
	}
	if (result == 0 && (!*arguments || !arguments[1]))
		return avp_fail(error, EINVAL, "the command is missing; it comes after --");
	request->argv = (const char *const *)arguments + 1;
	return result;
}

/* Waits up to `timeout_ms`, but at least MIN_WRITE_TIMEOUT_MS, for a slow reader. SIGINT and
 * SIGTERM interrupt the wait. */
static void write_line(int fd, char *line, uint64_t timeout_ms)
{
	struct pollfd writable = { .fd = fd, .events = POLLOUT };
	timeout_ms = MAX(timeout_ms, MIN_WRITE_TIMEOUT_MS);
	struct timespec timeout = { (time_t)(timeout_ms / 1000),
				    (long)(timeout_ms % 1000) * 1'000'000 };
	uint64_t mask = ~(AVP_SIGNAL_BIT(SIGINT) | AVP_SIGNAL_BIT(SIGTERM));
	avp_set_signal_mask(UINT64_MAX, nullptr);
	if (fd < 0)
		return;
	if (SYS(ppoll, &writable, 1, &timeout, &mask, sizeof(mask)) > 0)
		SYS(write, fd, line, strlen(line));
	/* A pipe with no free page does not poll as writable, but its last page may have space. */
	else if (avp_relay_set_up() >= 0 &&
		 avp_set_signal_mask(~AVP_SIGNAL_BIT(SIGALRM), nullptr) >= 0)
		avp_transfer(__NR_write, fd, S_IFIFO, line, strlen(line));
}

static int report_outcome(const struct invocation *invocation, const char *program_name,
			  const struct avp_outcome *outcome, int status)
{
	char line[2 * AVP_MESSAGE_SIZE + 256];
	if (*outcome->message) {
		/* After a normal exit the message is the only sign of a failure. */
		uint64_t limit_ms = outcome->ending == AVP_EXITED ? invocation->time_limit_ms : 0;
		uint64_t remaining_ms = limit_ms - MIN(limit_ms, outcome->duration_ns / 1'000'000);
		snprintf(line, sizeof(line), "%s: %s\n", program_name, outcome->message);
		write_line(invocation->message_fd, line, MIN(remaining_ms, MAX_MESSAGE_TIMEOUT_MS));
	}
	if (invocation->status_fd < 0)
		return status;

	char *end =
		line +
		snprintf(line, sizeof(line),
			 "{\"outcome\":\"%s\",\"code\":%d,\"status\":%d,\"output_bytes\":%" PRIu64
			 ",\"duration_ns\":%" PRIu64 ",\"orphans_killed\":%u,\"message\":\"",
			 avp_ending_name(outcome->ending), outcome->code, status,
			 outcome->output_bytes, outcome->duration_ns, invocation->orphans_killed);
	/* A message is valid UTF-8 with no control character. */
	for (const char *next = outcome->message; *next; *end++ = *next++)
		if (*next == '"' || *next == '\\')
			*end++ = '\\';
	stpcpy(end, "\"}\n");
	bool was_terminated = outcome->ending == AVP_TIME_LIMIT ||
			      outcome->ending == AVP_CANCELED || outcome->ending == AVP_SIGNALED;
	write_line(invocation->status_fd, line, was_terminated ? 0 : AVP_NO_LIMIT);
	return status;
}

static void supervise_in_process(const struct avp_bundle *bundle, struct invocation *invocation,
				 struct avp_outcome *ret_outcome)
{
	alignas(16) static char blocks[AVP_BLOCK_COUNT][AVP_BLOCK_SIZE];
	struct avp_supervisor supervisor = { .launcher_fd = -1,
					     .status_fd = invocation->status_fd,
					     .blocks = blocks };
	struct avp_error error;
	int result = avp_plan_make(bundle, &invocation->request, &supervisor.plan, &error);
	if (result == 0 && (result = (int)avp_set_signal_mask(UINT64_MAX, nullptr)) < 0)
		avp_fail(&error, -result, "cannot block signals: %m");
	if (result < 0) {
		avp_convert_error_to_outcome(&error, ret_outcome);
	} else {
		avp_supervise(&supervisor);
		avp_convert_report_to_outcome(&supervisor.plan, &supervisor.report, ret_outcome);
		invocation->time_limit_ms = supervisor.plan.limits[AVP_LIMIT_TIME];
		invocation->orphans_killed = supervisor.report.orphans_killed;
		invocation->status_fd = supervisor.status_fd;
		invocation->message_fd = supervisor.plan.streams[2];
	}
	avp_plan_free(&supervisor.plan);
}

/* Returns a descriptor that receives the signals to forward, or a negative errno. */
static int intercept_signals(void)
{
	uint64_t ignored = 0;
	long result = avp_set_signal_mask(UINT64_MAX, nullptr);
	if (result >= 0)
		result = avp_reset_signals(&ignored);
	uint64_t forwarded = avp_get_forwarded_signals() & ~ignored;
	return (int)(result < 0 ? result
				: SYS(signalfd4, -1, &forwarded, sizeof(forwarded), O_CLOEXEC));
}

static void supervise_in_child(const struct avp_bundle *bundle, struct invocation *invocation,
			       struct avp_outcome *ret_outcome)
{
	struct avp_call *call = nullptr;
	struct avp_error error;
	int signals = intercept_signals();
	if (signals < 0)
		avp_fail(&error, -signals, "cannot take over signals: %m");
	else
		avp_start_with_door(bundle, &invocation->request, invocation->door, &call, &error);
	if (!call) {
		avp_convert_error_to_outcome(&error, ret_outcome);
		return;
	}
	struct pollfd events[] = { { avp_call_fd(call), POLLIN, 0 }, { signals, POLLIN, 0 } };
	struct signalfd_siginfo received;
	while (SYS(ppoll, events, 2) > 0 && !events[0].revents)
		if (read(signals, &received, sizeof(received)) > 0)
			avp_signal(call, (int)received.ssi_signo);
	struct avp_call_details details = avp_wait_for_details(call);
	invocation->orphans_killed = details.orphans_killed;
	invocation->time_limit_ms = details.time_limit_ms;
	avp_wait(call, ret_outcome);
}

/* A shell may leave us children that are not the call's, as for `> >(tee log)`. A supervisor would
 * treat them as orphans. Those of a container's first process end with it anyway. */
static bool has_other_children(void)
{
	siginfo_t status;
	return SYS(waitid, P_ALL, 0, &status, WEXITED | WNOHANG | WNOWAIT | __WALL) != -ECHILD &&
	       getpid() != 1;
}

int avp_run_command_line(const struct avp_bundle *bundle, const struct avp_door *door,
			 const char *program_name, char **argv)
{
	struct invocation invocation;
	struct avp_outcome outcome;
	struct avp_error error;
	int result = parse_invocation(argv, &invocation, &error);
	invocation.door = door;
	if (result < 0)
		avp_convert_error_to_outcome(&error, &outcome);
	else if (avp_needs_own_supervisor(bundle, invocation.request.profile) ||
		 has_other_children())
		supervise_in_child(bundle, &invocation, &outcome);
	else
		supervise_in_process(bundle, &invocation, &outcome);
	return report_outcome(&invocation, program_name, &outcome, avp_exit_status(&outcome));
}

int avp_report_launch_error(const struct avp_error *error, const char *program_name, char **argv)
{
	struct invocation invocation;
	struct avp_outcome outcome;
	struct avp_error ignored;
	parse_invocation(argv, &invocation, &ignored);
	avp_convert_error_to_outcome(error, &outcome);
	return report_outcome(&invocation, program_name, &outcome, avp_exit_status(&outcome));
}

void avp_report_not_started(int status, char **argv)
{
	struct invocation invocation;
	struct avp_outcome outcome;
	struct avp_error error;
	parse_invocation(argv, &invocation, &error);
	invocation.message_fd = -1;
	avp_fail(&error, EINVAL, "the policy was not compiled or applied; stderr says why");
	avp_convert_error_to_outcome(&error, &outcome);
	report_outcome(&invocation, "", &outcome, status);
}
