/* Runs a call under a separate supervisor process that shares the caller's memory. */
#include "runtime/launch/libavp/call.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/launch/libavp/outcome.h"
#include "runtime/launch/libavp/planner.h"
#include "runtime/launch/supervisor/supervisor.h"

/* Several times the deepest chain of frames and the largest signal frame together. */
constexpr int STACK_SIZE = 128 << 10;
constexpr int WAIT_FOR_PIDFD = 3; /* P_PIDFD */

#define STOP_SIGNALS \
	(AVP_SIGNAL_BIT(SIGSTOP) | AVP_SIGNAL_BIT(SIGTSTP) | AVP_SIGNAL_BIT(SIGTTIN) | \
	 AVP_SIGNAL_BIT(SIGTTOU))

struct avp_call {
	/* The supervisor's pidfd; if the launch failed, a descriptor that is always readable. */
	int fd;
	bool failed, reaped;
	struct avp_error error;
	/* Kept to restore the terminal if the supervisor is killed; or -1. */
	int terminal;
	struct avp_supervisor supervisor;
	struct memory {
		alignas(16) char stack[STACK_SIZE];
		alignas(16) char blocks[AVP_BLOCK_COUNT][AVP_BLOCK_SIZE];
	} *memory;
};

/* No exit signal, so the caller's SIGCHLD handler and waitpid(-1) never see the supervisor. Signals
 * are blocked, so none of the caller's handlers runs in it. */
static long start_supervisor(struct avp_call *call)
{
	call->memory = malloc(sizeof(*call->memory));
	if (!call->memory)
		return -ENOMEM;
	call->supervisor.blocks = call->memory->blocks;
	call->supervisor.status_fd = -1;
	int launcher = call->supervisor.launcher_fd = (int)SYS(pidfd_open, getpid(), 0);
	if (launcher < 0)
		return launcher;

	uint64_t mask = 0;
	long result = avp_set_signal_mask(UINT64_MAX, &mask);
	if (result >= 0) {
		result = avp_clone(CLONE_VM | CLONE_PIDFD | call->supervisor.plan.namespaces,
				   call->memory->stack + STACK_SIZE, &call->fd,
				   avp_supervise_and_exit, &call->supervisor);
		avp_set_signal_mask(mask, nullptr);
	}
	avp_close(&launcher);
	return result;
}

/* Returns a negative errno only when the system is out of processes, memory or descriptors. */
static long start_unless_failed(struct avp_call *call)
{
	const struct avp_plan *plan = &call->supervisor.plan;
	if (!call->failed && plan->has_terminal)
		call->terminal = (int)SYS(fcntl, plan->streams[0], F_DUPFD_CLOEXEC, 0);
	long result = call->failed ? 0 : start_supervisor(call);
	if (result < 0 && plan->namespaces && result != -ENOMEM && result != -EAGAIN &&
	    result != -EMFILE && result != -ENFILE) {
		call->failed = true;
		avp_report_namespace_error(plan, (int)-result, &call->error);
	}
	if (call->failed)
		result = call->fd = (int)SYS(eventfd2, 1, O_CLOEXEC);
	return result;
}

static void free_call(struct avp_call *call)
{
	avp_terminal_restore(&call->supervisor.terminal, call->terminal);
	avp_close(&call->terminal);
	avp_plan_free(&call->supervisor.plan);
	free(call->memory);
	free(call);
}

int avp_start_with_planner(const struct avp_bundle *bundle, const struct avp_request *request,
			   avp_plan_function *make_plan, const void *context,
			   struct avp_call **ret_call, struct avp_error *error)
{
	struct avp_call *call = calloc(1, sizeof(*call));
	if (!call)
		return avp_fail(error, ENOMEM, "cannot start a call: %m");
	struct avp_plan *plan = &call->supervisor.plan;
	call->terminal = -1;
	call->failed = make_plan(bundle, request, context, plan, &call->error) < 0;

	/* The supervisor gets copies of these, and is free to renumber the plan's. */
	int ruleset = plan->ruleset, workdir = plan->workdir;
	long result = start_unless_failed(call);
	avp_close(&ruleset);
	avp_close(&workdir);
	if (result < 0) {
		free_call(call);
		return avp_fail(error, (int)-result, "cannot start a supervisor: %m");
	}
	*ret_call = call;
	return 0;
}

static int make_plan_with_door(const struct avp_bundle *bundle, const struct avp_request *request,
			       const void *door, struct avp_plan *ret_plan, struct avp_error *error)
{
	int result = avp_plan_make(bundle, request, ret_plan, error);
	return result < 0 ? result : avp_plan_proxy_endpoint(ret_plan, door, error);
}

int avp_start(const struct avp_bundle *bundle, const struct avp_request *request,
	      struct avp_call **ret_call, struct avp_error *error)
{
	return avp_start_with_planner(bundle, request, make_plan_with_door, nullptr, ret_call,
				      error);
}

int avp_start_with_door(const struct avp_bundle *bundle, const struct avp_request *request,
			const struct avp_door *door, struct avp_call **ret_call,
			struct avp_error *error)
{
	return avp_start_with_planner(bundle, request, make_plan_with_door, door, ret_call, error);
}

int avp_call_fd(const struct avp_call *call)
{
	return call->fd;
}

static int wake_supervisor(const struct avp_call *call)
{
	long result = call->failed ? 0 : SYS(pidfd_send_signal, call->fd, SIGCHLD);
	return result == -ESRCH ? 0 : (int)result;
}

int avp_signal(struct avp_call *call, int signal_number)
{
	if (signal_number < 1 || signal_number > AVP_LAST_SIGNAL)
		return -EINVAL;
	/* Pending signals are sent in numerical order, which would leave the call stopped. */
	if (signal_number == SIGCONT)
		atomic_fetch_and(&call->supervisor.signals_to_send, ~STOP_SIGNALS);
	atomic_fetch_or(&call->supervisor.signals_to_send, AVP_SIGNAL_BIT(signal_number));
	return wake_supervisor(call);
}

int avp_cancel(struct avp_call *call)
{
	atomic_store(&call->supervisor.canceled, true);
	return wake_supervisor(call);
}

static void wait_until_cleared(int *tid_word)
{
	for (int pid; (pid = __atomic_load_n(tid_word, __ATOMIC_ACQUIRE)) != 0;)
		SYS(futex, tid_word, FUTEX_WAIT, pid, 0);
}

static void wait_for_supervisor(struct avp_call *call)
{
	if (call->failed || call->reaped)
		return;
	call->reaped = true;
	siginfo_t status;
	struct pollfd ended = { .fd = call->fd, .events = POLLIN };
	/* poll() covers a supervisor that is not this process's to reap. */
	long result;
	while ((result = SYS(waitid, WAIT_FOR_PIDFD, call->fd, &status, WEXITED | __WALL)) < 0)
		if (result != -EINTR && SYS(ppoll, &ended, 1, 0) > 0)
			break;

	/* If the supervisor was killed, its child may still be on the stack that is about to be
	 * freed. */
	wait_until_cleared(&call->supervisor.command.leader_tid_word);
	wait_until_cleared(&call->supervisor.command.command_tid_word);
}

struct avp_call_details avp_wait_for_details(struct avp_call *call)
{
	const struct avp_supervisor *supervisor = &call->supervisor;
	wait_for_supervisor(call);
	return (struct avp_call_details){ supervisor->report.orphans_killed,
					  supervisor->report.orphans_interrupted,
					  supervisor->plan.limits[AVP_LIMIT_TIME],
					  &supervisor->report.orphan_files };
}

unsigned avp_count_killed_orphans(struct avp_call *call)
{
	return avp_wait_for_details(call).orphans_killed;
}

void avp_wait(struct avp_call *call, struct avp_outcome *ret_outcome)
{
	if (call->failed) {
		avp_convert_error_to_outcome(&call->error, ret_outcome);
	} else {
		wait_for_supervisor(call);
		avp_convert_report_to_outcome(&call->supervisor.plan, &call->supervisor.report,
					      ret_outcome);
		/* Processes may have outlived a killed supervisor, and still need their mounts. */
		if (!call->supervisor.report.complete)
			avp_abandon_placeholders(&call->supervisor.plan);
	}
	avp_close(&call->fd);
	free_call(call);
}

void avp_run(const struct avp_bundle *bundle, const struct avp_request *request,
	     struct avp_outcome *ret_outcome)
{
	struct avp_call *call = nullptr;
	struct avp_error error;
	avp_start(bundle, request, &call, &error);
	if (call)
		avp_wait(call, ret_outcome);
	else
		avp_convert_error_to_outcome(&error, ret_outcome);
}
