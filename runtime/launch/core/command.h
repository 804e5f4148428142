/* Starts the command's process, which confines itself and calls execve(). It shares the
 * supervisor's memory and descriptors until then. */
#pragma once

#include "runtime/launch/core/plan.h"

/* The ruleset's descriptor, which the seccomp listener then reuses: by that time
 * RLIMIT_NOFILE may forbid any higher number. */
constexpr int AVP_RULESET_FD = 3;
constexpr int AVP_FIRST_FREE_FD = 4;

struct avp_command {
	const struct avp_plan *plan;
	struct avp_report *report;
	/* The kernel zeroes these once the command's process, or the session leader, no longer
	 * shares the supervisor's memory. */
	int command_tid_word, leader_tid_word;
	bool executing;
	int pid;
	/* With a terminal, the process that leads the command's session; otherwise 0. */
	int session_leader, supervisor_pid;
	int listener; /* -1 unless the filter notifies */
	/* Closing these kills the command's process group, even when the supervisor is killed. */
	int kill_pipe[2];
};

/*
 * Expects the command's streams at 0 to 2 and every signal blocked. Returns false if it did not
 * start: the report has the cause, and there may be a process to reap. `leader_stack_top` is used
 * only with a terminal.
 */
bool avp_command_start(struct avp_command *command, void *leader_stack_top);
/* Kills the command's whole process group atomically. */
void avp_command_kill(struct avp_command *command);

/* These run in the command's process. Each returns false with the failed step in the report. */

/* Calls the two functions below, with Landlock between them and seccomp after them. */
[[nodiscard]] bool avp_confine_command(struct avp_command *command);
/* Sets the session, the working directory and no_new_privs. */
[[nodiscard]] bool avp_prepare_process(const struct avp_command *command);
/* Closes AVP_RULESET_FD, sets the resource limits and unblocks signals. */
[[nodiscard]] bool avp_finish_process(const struct avp_command *command);
