/* Measures a turn's disk usage: its workspace, and deleted files that its processes hold open. The
 * caller frees the measurement's arena. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/map.h"

/* The minimum bytes charged per directory entry, because scratch has one inode per KiB. */
constexpr int ENTRY_CHARGE = 1024;

struct usage {
	uint64_t bytes;
	/* `bytes` may be too low: a directory or process was unreadable, or a deleted file is only
	 * mapped or in transit on a socket. */
	bool is_incomplete;
};

struct measurement {
	/* The measurement stops once it exceeds either limit. */
	uint64_t byte_limit, entry_limit;

	struct usage usage;
	uint64_t entries;
	dev_t device;
	/* The inodes already counted, so that a hard link or a rename is not counted twice. */
	struct map counted;
	struct arena arena;
};

void measure_workspace(struct measurement *measurement, const char *workspace);
/* Adds the descendants of `supervisor`. Call it after measure_workspace(), for each running
 * call. */
void measure_processes(struct measurement *measurement, pid_t supervisor);
