/* Enforces `turn_disk` and `user_disk` while calls run. Runs on the event loop's thread. The
 * monitor owns its timerfd. */
#pragma once

#include <event2/event.h>

#include "runtime/servers/sandbox/usage.h"

struct sandbox_core;
struct turn;

struct disk_account {
	uint64_t bytes;
	/* An upper bound on unmeasured usage: the file system's growth while the turn ran, since
	 * the start of its last completed measurement and of its latest one. */
	uint64_t unaccounted, unaccounted_since_latest;
	bool is_paused;
	uint64_t spent_turn_disk, spent_user_disk; /* from struct sandbox_probe_options */
	bool is_due; /* needs a measurement */
	bool is_incomplete; /* as in struct usage */
	bool is_pending; /* the current reconciliation needs its measurement */
};

struct disk_monitor {
	struct event *ticks;
	bool is_ticking;
	unsigned ticks_waited;
	/* The file system's last reading, and its total growth since measurements were last
	 * requested. */
	struct file_system_usage {
		int64_t bytes, inodes;
	} last;
	uint64_t growth;

	/* A reconciliation compares the file system's usage with the sum of the accounts, once
	 * `pending_count` more turns have been measured. */
	size_t pending_count;
	int64_t used_at_reconciliation;
	/* That difference when no turn had unmeasurable usage: other programs' files, and
	 * overhead. */
	int64_t baseline_bytes;
};

/* Fails with errno set. */
bool disk_monitor_open(struct sandbox_core *core);
void disk_monitor_close(struct disk_monitor *monitor);
/* Call this before each call starts. The timer stops itself when no call is running. */
void disk_monitor_start(struct sandbox_core *core);

void disk_begin_measurement(struct turn *turn);
/* Records `usage`, and stops each turn that is now known to exceed a limit. */
void disk_record(struct turn *turn, const struct usage *usage);
/* Call this once the workspace of `turn` is empty or removed. */
void disk_close_account(struct turn *turn);
