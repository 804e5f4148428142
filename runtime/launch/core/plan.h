/* The plan, which the launcher builds and frees, and the report, which the supervisor fills. The
 * launcher may use libc; the supervisor may not, and never allocates. */
#pragma once

#include <linux/filter.h>
#include <stdatomic.h>

#include "runtime/launch/api/avp.h"
#include "runtime/launch/bundle/mounts.h"
#include "runtime/launch/bundle/reader.h"
#include "runtime/launch/core/files.h"

#define AVP_NO_LIMIT UINT64_MAX

/* A denied path beneath a grant, or an ancestor directory of one. */
struct avp_guarded_path {
	char *path; /* has no symlink */
	struct avp_identity identity;
	bool is_directory, is_placeholder;
	/* For an ancestor: dnotify reports its changes; it cannot be renamed or removed. */
	bool is_watched, is_pinned;
	/* For the denied path: a mount removes the `lost` rights; or it is missing, the call cannot
	 * create it, and it must stay missing. */
	bool is_carved, is_missing;
	uint64_t lost;
};

struct avp_command;

/* A profile with a request applied to it: nothing is left to look up or decide. */
struct avp_plan {
	const struct avp_header *bundle;
	const struct avp_record *profile, *filter;
	/* Runs in the command's process before execve(). Only probe/ sets it to anything but
	 * avp_confine_command(). */
	bool (*confine)(struct avp_command *command);
	int landlock_abi;
	uint64_t handled[AVP_CLASS_COUNT];
	uint64_t limits[AVP_LIMIT_COUNT];

	char **argv, **environment;
	const char *search_path;

	/* Descriptors, or -1. The supervisor takes ownership. */
	int ruleset, workdir, streams[3];
	unsigned stream_modes[3];
	bool outputs_are_same_file;

	/* The grants with AVP_ACCESS_METADATA, sorted. */
	struct avp_identity *metadata_grants;
	size_t metadata_grant_count;

	unsigned privates; /* AVP_PRIVATE_BITs */
	bool has_terminal;
	/* The CLONE_NEW flags that the supervisor starts with. The members below are set only if
	 * this is not 0. */
	unsigned long namespaces;
	unsigned user, group;
	char *workdir_path;
	struct avp_identity workdir_identity;
	struct avp_door door; /* its channel is -1 if there is none */
	struct avp_guarded_path *guarded_paths;
	size_t guarded_path_count;
	/* Used only by the launcher: the locked placeholders of missing denied paths. */
	struct avp_placeholder *placeholders;
};

static inline bool avp_is_container(const struct avp_plan *plan)
{
	return plan->profile->flags & AVP_CONTAINER;
}

static inline bool avp_has_private(const struct avp_plan *plan, enum avp_private kind)
{
	return plan->privates & AVP_PRIVATE_BIT(kind);
}

/* Whether `record` lies in a private directory. The supervisor opens such a path after mounting
 * it. */
static inline bool avp_is_private_path(const struct avp_plan *plan, const struct avp_record *record)
{
	return plan->privates && !record->key &&
	       avp_find_private_mount(plan->privates, avp_get_string(record)) != AVP_PRIVATE_COUNT;
}

struct avp_open_files {
	size_t count; /* exceeds the capacity of `identities` after an overflow */
	struct avp_identity identities[64];
};

/* True for every `identity` after an overflow. */
static inline bool avp_may_contain_file(const struct avp_open_files *files,
					struct avp_identity identity)
{
	bool is_found = files->count > AVP_COUNT(files->identities);
	for (size_t i = 0; !is_found && i < files->count; i++)
		is_found = avp_compare_identities(files->identities[i], identity) == 0;
	return is_found;
}

/* How the call ended. The launcher turns `step`, `path` and `error` into a message. */
struct avp_report {
	bool complete;
	enum avp_ending ending;
	int code;
	const char *step, *path;
	int error;
	uint64_t output_bytes, duration_ns;

	/* The processes that outlived the command and were killed, and whether any was active. */
	unsigned orphans_killed;
	bool orphans_interrupted;
	struct avp_open_files orphan_files; /* that they had open for writing when signaled */

	/* Evidence that a resource limit was hit; see runtime/launch/libavp/limit_hints.h. */
	uint64_t orphan_signals; /* the AVP_SIGNAL_BITs that reaped orphans died of */
	uint64_t cpu_seconds; /* of the command and the children that it reaped */
	char full_file[256];
	char stderr_tail[2048]; /* a ring buffer, of `stderr_size` bytes written in total */
	uint64_t stderr_size;
};

/* Records a failed step, unless an earlier one is recorded. Returns whether `result` is a
 * success. */
static inline bool avp_check_path_step(struct avp_report *report, long result, const char *step,
				       const char *path)
{
	if (result < 0 && !report->step) {
		report->step = step;
		report->path = path;
		report->error = (int)-result;
	}
	return result >= 0;
}

static inline bool avp_check_step(struct avp_report *report, long result, const char *step)
{
	return avp_check_path_step(report, result, step, nullptr);
}
