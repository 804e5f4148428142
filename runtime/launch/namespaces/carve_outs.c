/* Removes denied paths from the grants above them with mounts, and detects when one is undone. */
#include <linux/mount.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "runtime/launch/namespaces/namespaces.h"

/*
 * Mounts that must be unreachable are stacked here, then covered with a clone of the original
 * mount. Every supervisor needs this directory, so it exists.
 */
#define STAGING_DIRECTORY "/proc"

/* These are mounted over hidden paths. Their mode is 0, so opening one needs a capability. */
#define EMPTY_FILE STAGING_DIRECTORY "/file"
#define EMPTY_DIRECTORY STAGING_DIRECTORY "/directory"

static int clone_mount_tree(int directory, const char *path)
{
	return (int)SYS(open_tree, directory, path,
			OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH);
}

/* Closes `tree`, which is the result of clone_mount_tree() and may be a negative errno. */
static long attach_mount_tree(int tree, uint64_t attributes, int directory, const char *path)
{
	/* So that no later mount of the host's appears inside, without the attributes. */
	struct mount_attr change = { .attr_set = attributes, .propagation = MS_PRIVATE };
	long result = tree < 0 ? tree
			       : SYS(mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change,
				     sizeof(change));
	if (result >= 0)
		result = SYS(move_mount, tree, "", directory, path,
			     MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
	avp_close(&tree);
	return result;
}

/* The descriptor stays open: it delivers dnotify signals, and keeps a placeholder from being
 * removed. */
static long lock_and_watch(const struct avp_guarded_path *entry, int fd)
{
	int open_fd = (int)SYS(openat, fd, ".", O_RDONLY | O_CLOEXEC);
	if (open_fd < 0)
		return open_fd;
	long result = entry->is_placeholder ? SYS(flock, open_fd, LOCK_SH | LOCK_NB) : 0;
	if (result >= 0 && entry->is_watched)
		result = SYS(fcntl, open_fd, F_NOTIFY,
			     DN_CREATE | DN_DELETE | DN_RENAME | DN_MULTISHOT);
	return result;
}

/*
 * A directory cannot be moved or removed while it is a mount point anywhere in the namespace. The
 * next mount on STAGING_DIRECTORY makes it one, while at the command's path it stays an ordinary
 * directory that files can be renamed into.
 */
static long pin_directory(const struct avp_guarded_path *entry, int fd)
{
	long result = entry->is_watched || entry->is_placeholder ? lock_and_watch(entry, fd) : 0;
	if (result >= 0 && entry->is_pinned)
		result =
			attach_mount_tree(clone_mount_tree(fd, ""), 0, AT_FDCWD, STAGING_DIRECTORY);
	return result;
}

static long restrict_rights(const struct avp_guarded_path *entry, int fd)
{
	uint64_t attributes = (entry->lost & AVP_FS_WRITE_FILE ? MOUNT_ATTR_RDONLY : 0) |
			      (entry->lost & AVP_FS_EXECUTE ? MOUNT_ATTR_NOEXEC : 0);
	return attach_mount_tree(clone_mount_tree(fd, ""), attributes, fd, "");
}

static long hide_path(const struct avp_guarded_path *entry, int fd)
{
	const char *source = entry->is_directory ? EMPTY_DIRECTORY : EMPTY_FILE;
	return attach_mount_tree(clone_mount_tree(AT_FDCWD, source),
				 MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOEXEC, fd, "");
}

static bool needs_pin(const struct avp_guarded_path *entry)
{
	return entry->is_pinned || entry->is_watched || entry->is_placeholder;
}

static bool needs_restricting(const struct avp_guarded_path *entry)
{
	return entry->is_carved && entry->lost != AVP_LOST_WHEN_HIDDEN;
}

static bool needs_hiding(const struct avp_guarded_path *entry)
{
	return entry->is_carved && entry->lost == AVP_LOST_WHEN_HIDDEN;
}

/* Fails with ESTALE unless each path still has the identity that the launcher recorded. */
static bool visit_guarded_paths(const struct avp_plan *plan, struct avp_report *report,
				bool (*applies)(const struct avp_guarded_path *entry),
				long (*apply)(const struct avp_guarded_path *entry, int fd))
{
	for (const struct avp_guarded_path *entry = plan->guarded_paths;
	     entry < plan->guarded_paths + plan->guarded_path_count; entry++) {
		if (!applies(entry))
			continue;
		struct avp_file file;
		int fd = avp_open_without_links(AT_FDCWD, entry->path, 0);
		long result = fd < 0 ? fd : avp_stat_file(fd, "", &file);
		if (result >= 0)
			result = avp_compare_identities(file.identity, entry->identity) == 0
					 ? apply(entry, fd)
					 : -ESTALE;
		avp_close(&fd);
		if (!avp_check_path_step(report, result, "enforce a denial at", entry->path))
			return false;
	}
	return true;
}

static long create_empty_sources(void)
{
	long result = SYS(mount, "tmpfs", STAGING_DIRECTORY, "tmpfs", MS_NOSUID | MS_NODEV, 0);
	if (result >= 0)
		result = SYS(mknodat, AT_FDCWD, EMPTY_FILE, S_IFREG, 0);
	return result < 0 ? result : SYS(mkdirat, AT_FDCWD, EMPTY_DIRECTORY, 0);
}

/* A clone includes the mounts beneath it, so the order within one pass does not matter. */
bool avp_mount_carve_outs(const struct avp_plan *plan, struct avp_report *report)
{
	const char *step = "make mounts for the denials";
	if (plan->guarded_path_count == 0)
		return true;
	int original = clone_mount_tree(AT_FDCWD, STAGING_DIRECTORY);
	return avp_check_step(report, original, step) &&
	       visit_guarded_paths(plan, report, needs_pin, pin_directory) &&
	       visit_guarded_paths(plan, report, needs_restricting, restrict_rights) &&
	       avp_check_step(report, create_empty_sources(), step) &&
	       visit_guarded_paths(plan, report, needs_hiding, hide_path) &&
	       avp_check_step(report, attach_mount_tree(original, 0, AT_FDCWD, STAGING_DIRECTORY),
			      step) &&
	       avp_check_step(report, avp_find_broken_carve_out(plan) ? -ESTALE : 0, step);
}

/* Outside the namespace a mount point is an ordinary file, and replacing it undoes the mount. */
const char *avp_find_broken_carve_out(const struct avp_plan *plan)
{
	for (const struct avp_guarded_path *entry = plan->guarded_paths;
	     entry < plan->guarded_paths + plan->guarded_path_count; entry++) {
		struct avp_file file;
		if (!entry->is_carved && !entry->is_missing)
			continue;
		int result = avp_stat_file(AT_FDCWD, entry->path, &file);
		if (entry->is_missing ? !avp_is_absent(result) : result < 0 || !file.is_mount_root)
			return entry->path;
	}
	return nullptr;
}
