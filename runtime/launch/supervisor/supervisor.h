/* The process that starts one call, monitors it and terminates it. The launcher owns this struct
 * and its `blocks`; while the supervisor runs, another process may write only the atomic
 * members. */
#pragma once

#include "runtime/launch/core/command.h"
#include "runtime/launch/supervisor/orphans.h"
#include "runtime/launch/terminal/terminal.h"

constexpr size_t AVP_BLOCK_COUNT = 4;

struct avp_supervisor {
	struct avp_plan plan;
	struct avp_report report;
	struct avp_command command;

	/* A pidfd of the launcher, or -1 when the launcher is itself the supervisor and forwards
	 * its own signals. */
	int launcher_fd;
	/* Requests from the launcher, which sets them and then sends SIGCHLD. */
	_Atomic uint64_t signals_to_send;
	atomic_bool canceled;

	/* The launcher's descriptor to keep open, or -1. Like the plan's, its number may change. */
	int status_fd;

	int pid;
	int signal_fd, children_fd, inspector_fd;
	uint64_t signals_sent;
	struct avp_input input;
	struct avp_output outputs[2];
	struct avp_terminal terminal;

	/* Some process of the call may be alive. With `command_ended`, only orphans. */
	bool running, command_ended;
	struct avp_orphans orphans;
	/* While `running`, the time limit. Afterwards, when undelivered output is discarded, and
	 * the ending in that case. */
	uint64_t deadline_ns;
	enum avp_ending ending_at_deadline;

	/* AVP_BLOCK_COUNT blocks, aligned to 16 bytes: one for each output, one for temporary use,
	 * and the stack of the session leader. */
	char (*blocks)[AVP_BLOCK_SIZE];
};

/* Expects every signal to be blocked. Returns when no process of the call is left. */
void avp_supervise(struct avp_supervisor *supervisor);
/* The same, as the body of a new process. */
void avp_supervise_and_exit(void *supervisor);
/* Prepares the calling process to supervise, and puts the command's streams at 0 to 2. */
bool avp_supervisor_set_up(struct avp_supervisor *supervisor);

/* Returns the mask of signals that a launcher forwards to its command. */
uint64_t avp_get_forwarded_signals(void);
