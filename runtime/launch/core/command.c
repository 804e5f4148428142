#include "runtime/launch/core/command.h"

#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "runtime/launch/core/filter.h"

static bool set_limits(const struct avp_plan *plan, struct avp_report *report)
{
	static const struct {
		enum avp_limit limit;
		int resource;
	} resources[] = {
		{ AVP_LIMIT_OPEN_FILES, RLIMIT_NOFILE }, { AVP_LIMIT_FILE_SIZE, RLIMIT_FSIZE },
		{ AVP_LIMIT_MEMORY, RLIMIT_AS },	 { AVP_LIMIT_STACK, RLIMIT_STACK },
		{ AVP_LIMIT_CORE_SIZE, RLIMIT_CORE },	 { AVP_LIMIT_CPU_TIME, RLIMIT_CPU },
		{ AVP_LIMIT_PROCESSES, RLIMIT_NPROC },
	};
	for (size_t i = 0; i < AVP_COUNT(resources); i++) {
		uint64_t soft = plan->limits[resources[i].limit];
		struct rlimit limit = { 0 };
		if (soft == AVP_NO_LIMIT)
			continue;
		if (!avp_check_step(report, SYS(prlimit64, 0, resources[i].resource, 0, &limit),
				    "read a resource limit"))
			return false;
		/* At the hard limit the kernel sends SIGKILL, which would not identify the
		 * cause. */
		uint64_t hard = soft + (resources[i].resource == RLIMIT_CPU);
		limit.rlim_max = hard < limit.rlim_max ? hard : limit.rlim_max;
		limit.rlim_cur = soft < limit.rlim_max ? soft : limit.rlim_max;
		if (!avp_check_step(report, SYS(prlimit64, 0, resources[i].resource, &limit, 0),
				    "set a resource limit"))
			return false;
	}
	return true;
}

/* When one end of a pipe closes, the kernel signals the owner of the other. Both ends are armed,
 * because a dying process closes them in an unspecified order. */
static long arm_kill_pipe(const int pipe[2], long owner)
{
	long result = 0;
	for (int end = 0; end < 2 && result >= 0; end++) {
		result = SYS(fcntl, pipe[end], F_SETOWN, owner);
		if (result >= 0)
			result = SYS(fcntl, pipe[end], F_SETSIG, SIGKILL);
		if (result >= 0)
			result = SYS(fcntl, pipe[end], F_SETFL, O_ASYNC);
	}
	return result;
}

/* A container's command stays in the session of the container's terminal. */
static bool enter_session(const struct avp_command *command)
{
	bool container = avp_is_container(command->plan);
	bool has_terminal = command->plan->has_terminal;
	int pid = (int)(container || has_terminal ? SYS(getpid) : SYS(setsid));
	return avp_check_step(command->report, pid, "start a session") &&
	       avp_check_step(command->report, has_terminal ? SYS(setpgid, 0, 0) : 0,
			      "start the command's process group") &&
	       avp_check_step(command->report, has_terminal ? SYS(ioctl, 0, TIOCSPGRP, &pid) : 0,
			      "give the command its terminal") &&
	       avp_check_step(command->report,
			      arm_kill_pipe(command->kill_pipe, container ? pid : -pid),
			      "tie the command to its supervisor");
}

static bool install_filter(struct avp_command *command)
{
	const struct avp_record *filter = command->plan->filter;
	struct sock_fprog program = { (unsigned short)(filter->size / sizeof(struct sock_filter)),
				      (struct sock_filter *)avp_get_payload(filter) };
	unsigned long flags = filter->flags & AVP_NOTIFIES ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0;
	/* A signal must not restart a system call that the supervisor is performing. The flag came
	 * with the same kernel as ABI 2. */
	if (flags && command->plan->landlock_abi >= 2)
		flags |= SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;

	long result = SYS(seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
	if (flags && result >= 0)
		command->listener = (int)result;
	return avp_check_step(command->report, result,
			      result == -EBUSY ? "supervise a call inside another supervised call"
					       : "install the seccomp filter");
}

bool avp_prepare_process(const struct avp_command *command)
{
	const struct avp_plan *plan = command->plan;
	struct avp_report *report = command->report;
	return enter_session(command) &&
	       avp_check_step(report, plan->workdir < 0 ? 0 : SYS(fchdir, plan->workdir),
			      "enter the working directory") &&
	       avp_check_step(report, SYS(prctl, PR_SET_NO_NEW_PRIVS, 1), "set no_new_privs");
}

bool avp_finish_process(const struct avp_command *command)
{
	struct avp_report *report = command->report;
	return avp_check_step(report, SYS(close, AVP_RULESET_FD), "close the Landlock ruleset") &&
	       set_limits(command->plan, report) &&
	       avp_check_step(report, avp_set_signal_mask(0, nullptr), "unblock signals");
}

bool avp_confine_command(struct avp_command *command)
{
	return avp_prepare_process(command) &&
	       avp_check_step(command->report, SYS(landlock_restrict_self, AVP_RULESET_FD),
			      "enforce the Landlock ruleset") &&
	       avp_finish_process(command) && install_filter(command);
}

/* Searches `plan->search_path` as a shell does. Returns only on failure, with the most specific
 * errno. */
static long execute_command(const struct avp_plan *plan, char path[AVP_PATH_SIZE])
{
	const char *name = plan->argv[0], *directory = plan->search_path;
	size_t name_length = avp_strlen(name);
	long failure = -ENOENT;
	for (size_t length = 0; name_length > 0; directory += length + 1) {
		for (length = 0; directory[length] && directory[length] != ':';)
			length++;
		if (length + 1 + name_length < AVP_PATH_SIZE) {
			avp_memcpy(path, directory, length);
			avp_append(avp_append(path + length, length ? "/" : ""), name);
			long result = SYS(execve, path, plan->argv, plan->environment);
			if (result == -EACCES)
				failure = result;
			else if (result != -ENOENT && result != -ENOTDIR)
				return result;
		}
		if (!directory[length])
			break;
	}
	return failure;
}

/* Shares the supervisor's memory and descriptors, and the supervisor sleeps meanwhile. */
static void run_command_process(void *argument)
{
	struct avp_command *command = argument;
	const struct avp_plan *plan = command->plan;
	struct avp_report *report = command->report;
	char path[AVP_PATH_SIZE];
	path[0] = '\0';

	/* Checked in advance: a process that its filter killed here, or that could not exit, would
	 * dump the launcher's memory into the workspace. */
	bool can_execute =
		avp_filter_allows(plan->filter, __NR_execve, path, plan->argv, plan->environment);
	bool can_exit = avp_filter_allows(plan->filter, __NR_exit_group, nullptr, nullptr, nullptr);
	if (avp_check_step(report, can_execute ? 0 : -EPERM, "start: the profile refuses execve") &&
	    avp_check_step(report, can_exit ? 0 : -EPERM,
			   "start: the profile refuses exit_group") &&
	    plan->confine(command)) {
		command->executing = true;
		long result = execute_command(plan, path);
		command->executing = false;
		report->ending = result == -ENOENT ? AVP_NOT_FOUND : AVP_NOT_EXECUTABLE;
		avp_check_step(report, result, "execute");
	}
	SYS(exit_group, 0);
}

constexpr unsigned long SHARED_CLONE_FLAGS =
	CLONE_VM | CLONE_FILES | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD;

static void clone_command(struct avp_command *command, unsigned long flags)
{
	command->pid = (int)avp_clone(SHARED_CLONE_FLAGS | CLONE_VFORK | flags, nullptr,
				      &command->command_tid_word, run_command_process, command);
	avp_check_step(command->report, command->pid, "make the command's process");
}

/*
 * When the leader of a terminal's session exits, the kernel sends SIGHUP to the foreground group,
 * which would kill orphans that are still working. So this process leads the session instead of the
 * command, and stays stopped until the call ends.
 */
static void lead_session(void *argument)
{
	struct avp_command *command = argument;
	struct avp_report *report = command->report;
	if (!avp_check_step(report, SYS(prctl, PR_SET_PDEATHSIG, SIGKILL),
			    "set PR_SET_PDEATHSIG") ||
	    SYS(getppid) != command->supervisor_pid)
		SYS(exit_group, 0);
	if (avp_check_step(report, SYS(setsid), "start a session") &&
	    avp_check_step(report, SYS(ioctl, 0, TIOCSCTTY, 0), "set the controlling terminal"))
		clone_command(command, CLONE_PARENT);
	long pid = SYS(getpid);
	while (SYS(kill, pid, SIGSTOP) == 0)
		continue;
	SYS(exit_group, 0);
}

static void start_session_leader(struct avp_command *command, void *stack_top)
{
	command->supervisor_pid = (int)SYS(getpid);
	long pid = avp_clone(SHARED_CLONE_FLAGS, stack_top, &command->leader_tid_word, lead_session,
			     command);
	if (!avp_check_step(command->report, pid, "make the session leader's process"))
		return;
	command->session_leader = (int)pid;
	while (SYS(wait4, pid, 0, WUNTRACED) == -EINTR)
		continue;
}

bool avp_command_start(struct avp_command *command, void *leader_stack_top)
{
	struct avp_report *report = command->report;
	if (!avp_check_step(report, SYS(pipe2, command->kill_pipe, O_CLOEXEC), "make a pipe"))
		return false;
	if (command->plan->has_terminal)
		start_session_leader(command, leader_stack_top);
	else
		clone_command(command, 0);
	return avp_check_step(report, command->executing ? 0 : -EINTR,
			      "confine the command's process");
}

void avp_command_kill(struct avp_command *command)
{
	avp_close(&command->kill_pipe[0]);
}
