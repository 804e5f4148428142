/* Drops the descriptors, capabilities and signal actions that the supervisor inherited, and opens
 * the descriptors that it needs. */
#include <linux/capability.h>
#include <linux/close_range.h>
#include <linux/prctl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "runtime/launch/namespaces/namespaces.h"
#include "runtime/launch/supervisor/supervisor.h"
#include "runtime/launch/supervisor/tree.h"

uint64_t avp_get_forwarded_signals(void)
{
	return ~(AVP_SIGNAL_BIT(SIGCHLD) | AVP_SIGNAL_BIT(SIGIO) | AVP_SIGNAL_BIT(SIGALRM) |
		 AVP_SIGNAL_BIT(SIGPIPE) | AVP_SIGNAL_BIT(SIGXFSZ) | AVP_SIGNAL_BIT(SIGXCPU) |
		 AVP_SIGNAL_BIT(SIGTTIN) | AVP_SIGNAL_BIT(SIGTTOU));
}

/* Only CAP_SETPCAP can shrink the bounding set. Without it, no_new_privs keeps that set unused. */
static long drop_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct current[2] = { 0 }, empty[2] = { 0 };
	long result = SYS(capget, &header, current);
	if (result == 0 && current[0].effective & 1 << CAP_SETPCAP) {
		long capability = 0;
		while ((result = SYS(prctl, PR_CAPBSET_DROP, capability)) == 0)
			capability++;
		/* Every kernel with Landlock knows this one. */
		result = result == -EINVAL && capability > CAP_CHECKPOINT_RESTORE ? 0 : result;
	}
	return result < 0 ? result : SYS(capset, &header, empty);
}

/* The command inherits these actions. A signal that the launcher ignores, as under nohup, is not
 * forwarded. */
static long set_up_signals(struct avp_supervisor *supervisor)
{
	uint64_t ignored;
	long result = avp_reset_signals(&ignored);
	if (result < 0)
		return result;
	uint64_t handled =
		supervisor->launcher_fd >= 0 ? 0 : avp_get_forwarded_signals() & ~ignored;
	handled |= AVP_SIGNAL_BIT(SIGCHLD) | AVP_SIGNAL_BIT(SIGIO);
	supervisor->signal_fd =
		(int)SYS(signalfd4, -1, &handled, sizeof(handled), O_CLOEXEC | O_NONBLOCK);
	return supervisor->signal_fd < 0 ? supervisor->signal_fd : avp_relay_set_up();
}

/* Closes every descriptor from `first` up, except those in `kept`. */
static long close_other_descriptors(int first, int *const *kept, size_t count)
{
	for (;;) {
		int next = INT32_MAX;
		for (size_t i = 0; i < count; i++)
			next = *kept[i] >= first && *kept[i] < next ? *kept[i] : next;
		long result = first < next ? SYS(close_range, first, next - 1, 0) : 0;
		if (result < 0 || next == INT32_MAX)
			return result;
		first = next + 1;
	}
}

/* Moves the ruleset to AVP_RULESET_FD, and the other needed descriptors above it. 0 to 2 are
 * temporary copies of the ruleset, so that no later open returns them. */
static long arrange_descriptors(struct avp_supervisor *supervisor)
{
	struct avp_plan *plan = &supervisor->plan;
	int *const kept[] = { &plan->streams[0],	&plan->streams[1],  &plan->streams[2],
			      &plan->workdir,		&plan->ruleset,	    &supervisor->status_fd,
			      &supervisor->launcher_fd, &plan->door.channel };
	long result = close_other_descriptors(AVP_FIRST_FREE_FD, kept, AVP_COUNT(kept));
	for (size_t i = 0; i < AVP_COUNT(kept) && result >= 0; i++) {
		if (*kept[i] < 0 || *kept[i] >= AVP_FIRST_FREE_FD)
			continue;
		result = SYS(fcntl, *kept[i], F_DUPFD_CLOEXEC, AVP_FIRST_FREE_FD);
		*kept[i] = result < 0 ? *kept[i] : (int)result;
	}
	if (result >= 0)
		result = SYS(close_range, AVP_FIRST_FREE_FD, INT32_MAX, CLOSE_RANGE_CLOEXEC);
	for (int fd = 0; fd <= AVP_RULESET_FD && result >= 0; fd++)
		result = SYS(dup3, plan->ruleset, fd, O_CLOEXEC);
	return result;
}

static long connect_input(struct avp_supervisor *supervisor)
{
	const struct avp_plan *plan = &supervisor->plan;
	struct avp_input *input = &supervisor->input;
	input->source = plan->streams[0];
	input->mode = plan->stream_modes[0];
	input->block = supervisor->blocks[2];
	int fd = input->source;
	if (plan->has_terminal)
		fd = avp_terminal_open(&supervisor->terminal, plan);
	else if (!avp_is_container(plan) || fd < 0)
		fd = avp_input_open(input, supervisor->pid);
	return fd < 0 ? fd : SYS(dup3, fd, 0, 0);
}

static long connect_output(struct avp_supervisor *supervisor, int stream)
{
	const struct avp_plan *plan = &supervisor->plan;
	struct avp_output *output = &supervisor->outputs[stream - 1];
	output->destination = plan->streams[stream];
	output->mode = plan->stream_modes[stream];
	output->block = supervisor->blocks[stream - 1];
	if (avp_is_container(plan) && output->destination >= 0 &&
	    plan->limits[AVP_LIMIT_OUTPUT] == AVP_NO_LIMIT)
		return SYS(dup3, output->destination, stream, 0);
	/* One pipe keeps the two in order. */
	if (stream == 2 && plan->outputs_are_same_file)
		return SYS(dup3, 1, 2, 0);
	if (stream == 1 && plan->has_terminal) {
		output->pipe = (int)SYS(fcntl, supervisor->terminal.master, F_DUPFD_CLOEXEC, 0);
		return output->pipe < 0 ? output->pipe : SYS(dup3, 0, 1, 0);
	}

	int fd = avp_output_open(output);
	long result = fd < 0 ? fd : SYS(dup3, fd, stream, 0);
	avp_close(&fd);
	return result;
}

/* A group of its own lets the supervisor clean up after the launcher's whole group is killed. It
 * cannot have one if it is to read a terminal. */
static long create_process_group(struct avp_supervisor *supervisor)
{
	if (supervisor->launcher_fd < 0)
		return 0;
	int group;
	bool reads_terminal = S_ISCHR(supervisor->plan.stream_modes[0]) &&
			      SYS(ioctl, supervisor->plan.streams[0], TIOCGPGRP, &group) == 0;
	return reads_terminal ? 0 : SYS(setpgid, 0, 0);
}

static long become_subreaper(struct avp_supervisor *supervisor)
{
	supervisor->pid = (int)SYS(getpid);
	supervisor->children_fd = avp_open_children(supervisor->pid);
	return supervisor->children_fd < 0 ? supervisor->children_fd
					   : SYS(prctl, PR_SET_CHILD_SUBREAPER, 1);
}

bool avp_supervisor_set_up(struct avp_supervisor *supervisor)
{
	struct avp_report *report = &supervisor->report;
	return avp_check_step(report, arrange_descriptors(supervisor),
			      "close inherited descriptors") &&
	       avp_set_up_namespaces(&supervisor->plan, report) &&
	       avp_check_step(report, drop_capabilities(), "drop capabilities") &&
	       avp_check_step(report, set_up_signals(supervisor), "take over signals") &&
	       avp_check_step(report, create_process_group(supervisor), "start a process group") &&
	       avp_check_step(report, become_subreaper(supervisor),
			      "follow the call's processes in /proc") &&
	       avp_check_step(report, connect_input(supervisor), "connect stdin") &&
	       avp_check_step(report, connect_output(supervisor, 1), "connect stdout") &&
	       avp_check_step(report, connect_output(supervisor, 2), "connect stderr");
}
