/* The outbox: the workspace subdirectory through which calls return files. No call may be running
 * in the workspace. The caller owns the JSON arrays of `struct outbox_contents`. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <time.h>

#define OUTBOX_NAME "outbox"

/* The remaining quota for returned files. */
struct outbox_quota {
	unsigned types;
	uint64_t file_size, call_files, turn_files, turn_size;
};

struct outbox_contents {
	json_t *files, *refused; /* arrays, or nullptr */
	uint64_t bytes;
};

/* In nanoseconds of CLOCK_REALTIME, inclusive. */
struct time_range {
	int64_t start_ns, end_ns;
};

static inline int64_t timespec_to_ns(struct timespec time)
{
	return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

bool outbox_is_empty(const char *workspace);
/* Reads the files that fit `quota`, lists the others as refused, and removes the outbox. */
struct outbox_contents outbox_collect(const char *workspace, struct outbox_quota quota);
/* Removes each entry whose ctime is in `range`, and appends its name to the array `names`. If that
 * fails it removes the whole outbox. */
void outbox_discard_range(const char *workspace, struct time_range range, json_t *names);
/* Lists `names` as refused, except those that were written again and are in `contents->files`. */
void outbox_report_interrupted(struct outbox_contents *contents, const json_t *names);
