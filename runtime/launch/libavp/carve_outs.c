/*
 * Landlock cannot exclude a path from a grant above it. This walks down to each denied path, and
 * where an ancestor is granted, lists what the supervisor must mount, pin and watch instead.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/launch/libavp/planner.h"

constexpr int GUARDED_PATH_LIMIT = 1024;

struct path_walk {
	struct avp_planner *planner;
	const struct avp_record *denial;
	/* The prefix of the denied path that has been resolved, and its file. */
	char path[AVP_PATH_SIZE];
	int fd;
	struct avp_guarded_path current;
	/* Accumulated from that file and its ancestors. */
	uint64_t granted;
	bool is_replaced;
};

static int fail_denial(const struct path_walk *walk, int error_number, const char *cause)
{
	return avp_fail(walk->planner->error, error_number, "cannot enforce the denial on '%s': %s",
			avp_format_path_expression(walk->planner, walk->denial).text,
			cause ? cause : strerror(error_number));
}

static int add_guarded_path(const struct path_walk *walk, struct avp_guarded_path entry)
{
	struct avp_planner *planner = walk->planner;
	struct avp_plan *plan = planner->plan;
	bool is_ancestor = !entry.is_carved && !entry.is_missing;
	for (size_t i = 0; i < plan->guarded_path_count && is_ancestor; i++)
		if (plan->guarded_paths[i].is_watched &&
		    strcmp(plan->guarded_paths[i].path, walk->path) == 0)
			return 0;
	if (plan->guarded_path_count == GUARDED_PATH_LIMIT)
		return fail_denial(walk, E2BIG,
				   "more than 1024 paths and directories would be guarded");
	if (!avp_grow_array(&plan->guarded_paths, sizeof(entry), plan->guarded_path_count,
			    &planner->guarded_path_capacity) ||
	    !(entry.path = strdup(walk->path)))
		return fail_denial(walk, ENOMEM, nullptr);
	plan->guarded_paths[plan->guarded_path_count++] = entry;
	return 0;
}

static bool may_change_directory(const struct path_walk *walk)
{
	return walk->granted & AVP_FS_MAKE_DIR;
}

/* `fd` is the result of an open, and may be a negative errno. */
static int set_current_file(struct path_walk *walk, int fd, bool is_placeholder)
{
	struct avp_file file;
	int result = fd < 0 ? fd : avp_stat_file(fd, "", &file);
	if (result < 0)
		return result;
	avp_close(&walk->fd);
	walk->fd = fd;
	walk->current = (struct avp_guarded_path){ .identity = file.identity,
						   .is_directory = S_ISDIR(file.mode),
						   .is_placeholder = is_placeholder,
						   .is_pinned = may_change_directory(walk) };
	uint64_t private_rights = avp_get_marked_rights(walk->planner, file.identity, AVP_REPLACED);
	walk->is_replaced |= private_rights != 0;
	walk->granted |=
		private_rights | avp_get_marked_rights(walk->planner, file.identity, AVP_GRANTED);
	return 0;
}

/* Returns the errno of the open, with no message. */
static int open_component(struct path_walk *walk, const char *name)
{
	bool is_placeholder = false;
	bool create = may_change_directory(walk) && walk->granted & walk->denial->value &&
		      !walk->is_replaced && !avp_is_container(walk->planner->plan);
	if (strcmp(name, "..") == 0 || strcmp(name, ".") == 0 || !*name)
		return -EINVAL;
	int fd = avp_open_or_lock_placeholder(walk->planner->plan, walk->fd, name, create,
					      &is_placeholder);
	/*
	 * A placeholder that was created but not locked would look like the user's content, and its
	 * parent placeholder would never be removed. The launch is refused, and the next one
	 * removes them all.
	 */
	if (fd < 0 && create && walk->current.is_placeholder)
		avp_abandon_placeholders(walk->planner->plan);
	return set_current_file(walk, fd, is_placeholder);
}

/* `open_result` is 0 at the denied path, or the errno that stopped the walk. */
static int guard_denied_path(struct path_walk *walk, const char *path, int open_result)
{
	uint64_t denied = walk->denial->value;
	struct avp_guarded_path entry = walk->current;
	entry.is_pinned = false;
	entry.lost = avp_get_carved_rights(denied, walk->granted);
	if (avp_is_container(walk->planner->plan))
		return fail_denial(walk, ENOTSUP, "it lies beneath a grant, in a container");
	if (walk->is_replaced)
		return fail_denial(walk, ENOTSUP,
				   "it lies in a directory that is private to the call");
	if (avp_strip_path_prefix(path, "/proc"))
		return fail_denial(walk, ENOTSUP, "nothing can be carved out of /proc");
	if (denied & walk->granted & ~entry.lost)
		return fail_denial(walk, ENOTSUP,
				   "no mount takes just these rights from a wider grant");

	if (open_result == 0) {
		if (entry.lost &
		    avp_get_marked_rights(walk->planner, entry.identity, AVP_AT_OR_ABOVE_GRANT))
			return fail_denial(walk, EACCES,
					   "its mount would also undo a grant inside it");
		entry.is_carved = true;
		int result = avp_check_denied_tree(walk->planner, path, entry.lost);
		return result < 0 ? result : add_guarded_path(walk, entry);
	}
	if (avp_is_absent(open_result) && !may_change_directory(walk)) {
		stpcpy(walk->path, path);
		return add_guarded_path(walk, (struct avp_guarded_path){ .is_missing = true });
	}
	if (open_result != -ENOTDIR || entry.is_directory)
		return fail_denial(walk, -open_result, nullptr);
	/*
	 * A component that would have to be a directory is a file, and must stay one. It may
	 * contain that directory's path, as a worktree's .git does, so a write denial applies to it
	 * too.
	 */
	uint64_t own_rights = avp_get_marked_rights(walk->planner, entry.identity, AVP_GRANTED);
	uint64_t lost =
		avp_get_carved_rights(denied & AVP_FS_WRITE_FILE & ~own_rights, walk->granted);
	int result = lost ? avp_check_denied_tree(walk->planner, walk->path, lost) : 0;
	return result < 0 ? result
			  : add_guarded_path(walk,
					     (struct avp_guarded_path){ .identity = entry.identity,
									.is_carved = true,
									.lost = lost });
}

/* Whether the walk failed above a grant that was opened earlier. The denial must not be dropped
 * because a directory has since become inaccessible or missing. */
static bool stopped_above_grant(const struct path_walk *walk, const char *path)
{
	const struct avp_planner *planner = walk->planner;
	for (size_t i = 0; i < planner->listed_grant_count; i++) {
		const struct avp_located_rule *grant = &planner->grants[i];
		if (grant->record->value & walk->denial->value & ~walk->granted &&
		    avp_strip_path_prefix(path, grant->path) &&
		    (walk->fd < 0 || !avp_strip_path_prefix(walk->path, grant->path)))
			return true;
	}
	return false;
}

static int plan_carve_out(void *context, const char *path)
{
	struct path_walk *walk = context;
	struct avp_plan *plan = walk->planner->plan;
	size_t previous_count = plan->guarded_path_count;
	walk->granted = walk->is_replaced = 0;
	stpcpy(walk->path, "/");
	int result = 0,
	    open_result = set_current_file(walk, avp_open_without_links(AT_FDCWD, "/", 0), false);

	for (const char *rest = path + 1; *rest && open_result == 0 && result == 0;
	     rest += *rest == '/') {
		char name[AVP_PATH_SIZE];
		size_t length = strcspn(rest, "/");
		*(char *)mempcpy(name, rest, length) = '\0';
		struct avp_guarded_path directory = walk->current;
		/* dnotify needs read permission on the directory. */
		directory.is_watched = directory.is_directory && walk->granted &&
				       SYS(faccessat, walk->fd, ".", R_OK) != -EACCES;
		if (directory.is_directory && (directory.is_watched || directory.is_pinned))
			result = add_guarded_path(walk, directory);
		rest += length;
		if (result == 0 && (open_result = open_component(walk, name)) == 0)
			*(char *)mempcpy(walk->path, path, (size_t)(rest - path)) = '\0';
	}
	if (result == 0 && open_result < 0 &&
	    ((!avp_is_absent(open_result) && open_result != -EINVAL) ||
	     stopped_above_grant(walk, path)))
		result = fail_denial(walk, -open_result, nullptr);
	if (result == 0 && walk->granted & walk->denial->value)
		result = guard_denied_path(walk, path, open_result);
	else
		while (plan->guarded_path_count > previous_count)
			free(plan->guarded_paths[--plan->guarded_path_count].path);
	avp_close(&walk->fd);
	return result;
}

/* Paths beneath a hidden path are unreachable, and need no guarding. */
static void clear_hidden_entries(struct avp_plan *plan)
{
	struct avp_guarded_path *end = plan->guarded_paths + plan->guarded_path_count;
	for (const struct avp_guarded_path *hidden = plan->guarded_paths; hidden < end; hidden++) {
		if (!hidden->is_carved || hidden->lost != AVP_LOST_WHEN_HIDDEN)
			continue;
		for (struct avp_guarded_path *entry = plan->guarded_paths; entry < end; entry++)
			if (entry != hidden && avp_strip_path_prefix(entry->path, hidden->path))
				*entry = (struct avp_guarded_path){ .path = entry->path };
	}
}

int avp_plan_carve_outs(struct avp_planner *planner)
{
	if (planner->denial_count == 0)
		return 0;
	char *mount_table = avp_read_mount_table();
	if (!mount_table)
		return avp_fail(planner->error, errno, "cannot read /proc/self/mountinfo: %m");
	int result = 0;
	for (size_t i = 0; i < planner->denial_count && result == 0; i++) {
		struct path_walk walk = { planner, planner->denials[i].record, .fd = -1 };
		*planner->error->message = '\0';
		result = avp_visit_aliases(mount_table, planner->denials[i].path, plan_carve_out,
					   &walk);
		if (result < 0 && !*planner->error->message)
			fail_denial(&walk, -result, nullptr);
	}
	free(mount_table);
	if (planner->plan->guarded_path_count > 0)
		clear_hidden_entries(planner->plan);
	return result;
}
