#include "runtime/launch/supervisor/supervisor.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>

#include "runtime/launch/mediation/mediation.h"
#include "runtime/launch/namespaces/namespaces.h"
#include "runtime/launch/supervisor/file_size.h"
#include "runtime/launch/supervisor/inspector.h"
#include "runtime/launch/supervisor/tree.h"

constexpr int NS_PER_MS = 1000000;
constexpr int NS_PER_SECOND = 1000 * NS_PER_MS;
/* How long a slow reader has for the last output of a call that has timed out. */
constexpr int OUTPUT_GRACE_NS = 200 * NS_PER_MS;

/* A terminal sends these to a whole group, and shells rely on that. SIGSTOP pairs with SIGCONT. */
#define GROUP_SIGNALS \
	(AVP_SIGNAL_BIT(SIGINT) | AVP_SIGNAL_BIT(SIGQUIT) | AVP_SIGNAL_BIT(SIGWINCH) | \
	 AVP_SIGNAL_BIT(SIGTSTP) | AVP_SIGNAL_BIT(SIGSTOP) | AVP_SIGNAL_BIT(SIGCONT))
#define TERMINATING_SIGNALS \
	(AVP_SIGNAL_BIT(SIGINT) | AVP_SIGNAL_BIT(SIGQUIT) | AVP_SIGNAL_BIT(SIGHUP) | \
	 AVP_SIGNAL_BIT(SIGTERM) | AVP_SIGNAL_BIT(SIGKILL))

static uint64_t add_duration_saturating(uint64_t time, uint64_t amount, uint64_t unit)
{
	return amount < (UINT64_MAX - time) / unit ? time + amount * unit : UINT64_MAX;
}

/* Kills the call's processes. Their output may still be undelivered, and an ending that reports
 * lost output overrides the command's own. */
static void stop_call(struct avp_supervisor *supervisor, enum avp_ending ending, int code)
{
	struct avp_report *report = &supervisor->report;
	if (supervisor->running || report->ending == AVP_EXITED || report->ending == AVP_SIGNALED) {
		report->ending = ending;
		report->code = code;
	}
	if (!supervisor->running)
		return;
	supervisor->running = false;
	avp_close(&supervisor->inspector_fd);
	avp_command_kill(&supervisor->command);
	avp_kill_tree(supervisor->children_fd);
	avp_close(&supervisor->command.listener);
	avp_input_finish(&supervisor->input);
	supervisor->terminal.is_paused = true;

	uint64_t min_deadline_ns = avp_get_time_ns() + OUTPUT_GRACE_NS;
	supervisor->deadline_ns = supervisor->deadline_ns > min_deadline_ns
					  ? supervisor->deadline_ns
					  : min_deadline_ns;
}

static void shorten_deadline(struct avp_supervisor *supervisor)
{
	uint64_t deadline_ns = avp_get_time_ns() + OUTPUT_GRACE_NS;
	if (deadline_ns < supervisor->deadline_ns) {
		supervisor->deadline_ns = deadline_ns;
		supervisor->ending_at_deadline = AVP_CANCELED;
	}
}

static void cancel_call(struct avp_supervisor *supervisor)
{
	if (supervisor->running)
		stop_call(supervisor, AVP_CANCELED, 0);
	shorten_deadline(supervisor);
}

static void fail_on_error(struct avp_supervisor *supervisor, long result, const char *step)
{
	if (!avp_check_step(&supervisor->report, result, step))
		stop_call(supervisor, AVP_RELAY_FAILED, 0);
}

static void record_exit(struct avp_supervisor *supervisor, int status, const struct rusage *usage)
{
	struct avp_report *report = &supervisor->report;
	int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	supervisor->command_ended = true;
	report->code = signal_number ? signal_number : WEXITSTATUS(status);
	report->ending = signal_number == SIGXCPU || signal_number == SIGXFSZ ? AVP_RESOURCE_LIMIT
			 : signal_number				      ? AVP_SIGNALED
									      : AVP_EXITED;
	report->cpu_seconds =
		(uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec +
			   (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1'000'000);
	if (signal_number && supervisor->signals_sent & AVP_SIGNAL_BIT(signal_number))
		shorten_deadline(supervisor);
}

static void reap_children(struct avp_supervisor *supervisor)
{
	struct avp_report *report = &supervisor->report;
	while (supervisor->running) {
		int status = 0;
		struct rusage usage = { 0 };
		long pid = SYS(wait4, -1, &status, WNOHANG | __WALL, &usage);
		if (pid == -ECHILD && supervisor->command_ended) {
			if (!supervisor->orphans.sigterm_sent) {
				supervisor->orphans.count = supervisor->orphans.early_count;
				supervisor->orphans.interrupted = false;
			}
			stop_call(supervisor, report->ending, report->code);
		}
		if (pid <= 0)
			return;
		/* A child that made us its tracer reports stops too. */
		if (pid == supervisor->command.pid && !supervisor->command_ended &&
		    !WIFSTOPPED(status)) {
			record_exit(supervisor, status, &usage);
			continue;
		}
		if (WIFSIGNALED(status))
			report->orphan_signals |= AVP_SIGNAL_BIT(WTERMSIG(status));
		if (avp_get_time_ns() >= supervisor->deadline_ns)
			return;
	}
}

static void forward_signal(struct avp_supervisor *supervisor, int signal_number)
{
	int pid = supervisor->command.pid;
	bool to_group = GROUP_SIGNALS & AVP_SIGNAL_BIT(signal_number) &&
			!avp_is_container(&supervisor->plan);
	supervisor->signals_sent |= AVP_SIGNAL_BIT(signal_number);
	bool has_command = supervisor->running && !supervisor->command_ended;
	if (!has_command && TERMINATING_SIGNALS & AVP_SIGNAL_BIT(signal_number))
		shorten_deadline(supervisor);
	else if (has_command && !avp_terminal_handle_signal(&supervisor->terminal, signal_number))
		SYS(kill, to_group ? -pid : pid, signal_number);
}

static void handle_launcher_requests(struct avp_supervisor *supervisor)
{
	uint64_t requested = atomic_exchange(&supervisor->signals_to_send, 0);
	for (; requested; requested &= requested - 1)
		forward_signal(supervisor, __builtin_ctzll(requested) + 1);
	if (atomic_load(&supervisor->canceled))
		cancel_call(supervisor);
}

static void check_carve_outs(struct avp_supervisor *supervisor)
{
	const char *path =
		supervisor->running ? avp_find_broken_carve_out(&supervisor->plan) : nullptr;
	if (path) {
		avp_check_path_step(&supervisor->report, -ESTALE, "keep a denial at", path);
		stop_call(supervisor, AVP_CANCELED, 0);
	}
}

static void handle_signals(struct avp_supervisor *supervisor)
{
	struct signalfd_siginfo received[4];
	long size = SYS(read, supervisor->signal_fd, received, sizeof(received));
	reap_children(supervisor);
	for (long i = 0; i < size / (long)sizeof(*received); i++) {
		int signal_number = (int)received[i].ssi_signo;
		/* A container's command receives its terminal's signals directly. */
		bool already_delivered = avp_is_container(&supervisor->plan) &&
					 received[i].ssi_code == SI_KERNEL &&
					 signal_number != SIGHUP;
		if (signal_number == SIGIO)
			check_carve_outs(supervisor);
		else if (signal_number != SIGCHLD && !already_delivered)
			forward_signal(supervisor, signal_number);
	}
	handle_launcher_requests(supervisor);
}

static void record_stderr(struct avp_report *report, const char *bytes, size_t size)
{
	size_t capacity = sizeof(report->stderr_tail);
	for (size_t i = size > capacity ? size - capacity : 0; i < size; i++)
		report->stderr_tail[report->stderr_size++ % capacity] = bytes[i];
}

static void relay_output(struct avp_supervisor *supervisor, struct avp_output *output)
{
	if (avp_output_is_pending(output)) {
		fail_on_error(supervisor, avp_output_deliver(output),
			      output == supervisor->outputs ? "write stdout" : "write stderr");
		return;
	}
	uint64_t allowance =
		supervisor->plan.limits[AVP_LIMIT_OUTPUT] - supervisor->report.output_bytes;
	size_t size = avp_output_collect(output, allowance, !supervisor->running);
	supervisor->report.output_bytes += size < allowance ? size : allowance;
	if (output == &supervisor->outputs[supervisor->plan.outputs_are_same_file ? 0 : 1])
		record_stderr(&supervisor->report, output->block, size);
	if (size > allowance) {
		stop_call(supervisor, AVP_OUTPUT_LIMIT, 0);
		avp_close(&output->pipe);
	}
}

/* The call ends with its processes, not at a pipe's end of file, since outside processes may also
 * hold the pipe. */
static bool has_work(struct avp_supervisor *supervisor)
{
	bool work = supervisor->running;
	for (struct avp_output *output = supervisor->outputs;
	     !supervisor->running && output < supervisor->outputs + 2; output++) {
		while (output->pipe >= 0 && !avp_output_is_pending(output))
			relay_output(supervisor, output);
		work |= avp_output_is_pending(output);
	}
	return work;
}

/* Returns false if ppoll() fails. */
static bool handle_events(struct avp_supervisor *supervisor, uint64_t timeout_ns)
{
	enum {
		SIGNALS,
		LAUNCHER,
		LISTENER,
		INPUT,
		TERMINAL,
		INSPECTOR,
		OUTPUTS
	};
	struct pollfd events[] = {
		[SIGNALS] = { .fd = supervisor->signal_fd, .events = POLLIN },
		[LAUNCHER] = { .fd = supervisor->launcher_fd, .events = POLLIN },
		[LISTENER] = { .fd = supervisor->command.listener, .events = POLLIN },
		[INPUT] = avp_input_get_event(&supervisor->input),
		[INSPECTOR] = { .fd = supervisor->inspector_fd, .events = POLLIN },
		[TERMINAL] = avp_terminal_get_event(&supervisor->terminal),
		[OUTPUTS] = avp_output_get_event(&supervisor->outputs[0]),
		[OUTPUTS + 1] = avp_output_get_event(&supervisor->outputs[1]),
	};
	if (supervisor->input.retry_ns && timeout_ns > AVP_INPUT_RETRY_NS)
		timeout_ns = AVP_INPUT_RETRY_NS;
	struct timespec timeout = { (time_t)(timeout_ns / NS_PER_SECOND),
				    (long)(timeout_ns % NS_PER_SECOND) };
	long result = SYS(ppoll, events, AVP_COUNT(events), &timeout);
	if (result < 0 && result != -EINTR) {
		fail_on_error(supervisor, result, "wait for the command");
		return false;
	}

	if (events[LISTENER].revents & POLLIN)
		avp_mediate(&supervisor->plan, supervisor->command.listener, supervisor->blocks[2]);
	else if (events[LISTENER].revents)
		avp_close(&supervisor->command.listener);
	if (events[INPUT].revents)
		fail_on_error(supervisor,
			      avp_input_forward(&supervisor->input, events[INPUT].revents),
			      "read stdin");
	if (events[TERMINAL].revents)
		avp_terminal_relay(&supervisor->terminal);
	if (events[TERMINAL].revents & POLLHUP)
		forward_signal(supervisor, SIGHUP);
	for (int i = 0; i < 2; i++)
		if (events[OUTPUTS + i].revents)
			relay_output(supervisor, &supervisor->outputs[i]);
	if (events[INSPECTOR].revents && supervisor->running)
		avp_inspector_serve(&supervisor->plan, supervisor->inspector_fd);
	if (events[SIGNALS].revents)
		handle_signals(supervisor);
	if (events[LAUNCHER].revents) {
		avp_close(&supervisor->launcher_fd);
		cancel_call(supervisor);
	}
	return true;
}

static void check_orphans(struct avp_supervisor *supervisor)
{
	if (!avp_check_orphans(supervisor))
		stop_call(supervisor, supervisor->report.ending, supervisor->report.code);
}

/* Returns false when the remaining output is to be abandoned. */
static bool handle_deadline(struct avp_supervisor *supervisor)
{
	struct avp_report *report = &supervisor->report;
	bool was_running = supervisor->running, had_command = !supervisor->command_ended;
	reap_children(supervisor);
	if (was_running && !supervisor->running)
		return true;
	if (was_running && had_command && supervisor->command_ended)
		check_orphans(supervisor);
	/* A command that died of a forwarded signal keeps that ending. */
	if (report->ending == AVP_SIGNALED && supervisor->ending_at_deadline == AVP_CANCELED)
		stop_call(supervisor, report->ending, report->code);
	else
		stop_call(supervisor, supervisor->ending_at_deadline, 0);
	return was_running;
}

static void run_event_loop(struct avp_supervisor *supervisor)
{
	if (supervisor->command.listener >= 0)
		avp_mediation_begin(supervisor->command.listener);
	supervisor->inspector_fd = avp_inspector_open(&supervisor->plan, supervisor->pid);
	supervisor->running = true;
	/* Resetting SIGCHLD discarded any that announced an early request. */
	handle_launcher_requests(supervisor);

	while (has_work(supervisor)) {
		uint64_t now = avp_get_time_ns(), wake_ns = supervisor->deadline_ns;
		bool has_orphans = supervisor->running && supervisor->command_ended;
		if (has_orphans && supervisor->orphans.next_check_ns < wake_ns)
			wake_ns = supervisor->orphans.next_check_ns;
		if (now < wake_ns) {
			if (!handle_events(supervisor, wake_ns - now))
				return;
		} else if (wake_ns < supervisor->deadline_ns) {
			check_orphans(supervisor);
			/* Serve blocked orphans before the next check, however late this runs. */
			if (supervisor->running && !handle_events(supervisor, 0))
				return;
		} else if (!handle_deadline(supervisor)) {
			return;
		}
	}
}

void avp_supervise(struct avp_supervisor *supervisor)
{
	struct avp_report *report = &supervisor->report;
	uint64_t start = avp_get_time_ns();
	supervisor->deadline_ns =
		add_duration_saturating(start, supervisor->plan.limits[AVP_LIMIT_TIME], NS_PER_MS);
	supervisor->ending_at_deadline = AVP_TIME_LIMIT;
	supervisor->command = (struct avp_command){ &supervisor->plan, report, .listener = -1,
						    .kill_pipe = { -1, -1 } };
	supervisor->terminal.outer = supervisor->terminal.master = -1;
	supervisor->input.pipe[0] = supervisor->input.pipe[1] = -1;
	supervisor->outputs[0].pipe = supervisor->outputs[1].pipe = -1;
	report->ending = AVP_NOT_CONFINED;

	if (avp_check_step(report, start ? 0 : -EIO, "read the clock") &&
	    avp_supervisor_set_up(supervisor) &&
	    avp_command_start(&supervisor->command, supervisor->blocks[3] + AVP_BLOCK_SIZE))
		run_event_loop(supervisor);
	else if (supervisor->command.pid > 0 || supervisor->command.session_leader > 0)
		avp_kill_tree(supervisor->children_fd);
	avp_terminal_restore(&supervisor->terminal, supervisor->terminal.outer);
	report->duration_ns = avp_get_time_ns() - start;
	report->orphans_killed = supervisor->orphans.count;
	report->orphans_interrupted = report->orphans_killed && supervisor->orphans.interrupted;
	if (supervisor->command_ended)
		avp_find_full_file(&supervisor->plan, report);
	report->complete = true;
}

void avp_supervise_and_exit(void *supervisor)
{
	avp_supervise(supervisor);
	SYS(exit_group, 0);
}
