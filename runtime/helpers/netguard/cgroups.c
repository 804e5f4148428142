#include "runtime/helpers/netguard/cgroups.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "runtime/launch/libavp/message.h"

struct path {
	char text[PATH_MAX + sizeof(struct slice_name) + NAME_MAX];
};

static struct path format_cgroup_path(const struct cgroups *cgroups, const char *container,
				      const char *file)
{
	struct path path;
	snprintf(path.text, sizeof(path.text), "%s/%s/%s", cgroups->path,
		 container ? netguard_format_slice(cgroups->deployment, container).text : ".",
		 file);
	return path;
}

static int make_directory(const char *path, mode_t mode, struct avp_error *error)
{
	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return 0;
	return avp_fail(error, errno, "cannot make %s: %m", path);
}

/* Only its owner can open the directory, so no other user can hold the lock. */
static int acquire_lock(struct avp_error *error)
{
	int result = make_directory(NETGUARD_MARKERS, 0700, error);
	if (result < 0)
		return result;
	int directory = open(NETGUARD_MARKERS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0 || flock(directory, LOCK_EX) != 0)
		return avp_fail(error, errno, "cannot lock " NETGUARD_MARKERS ": %m");
	return 0;
}

/* The list of mounts includes those that a later mount hides. */
static bool is_hierarchy(const struct mntent *mount, const char *type, long magic)
{
	struct statfs status;
	return strcmp(mount->mnt_type, type) == 0 && statfs(mount->mnt_dir, &status) == 0 &&
	       status.f_type == magic;
}

int cgroups_locate(const char *deployment, struct cgroups *ret_cgroups, struct avp_error *error)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	if (!mounts)
		return avp_fail(error, errno, "cannot read /proc/self/mounts: %m");
	const struct mntent *mount;
	do
		mount = getmntent(mounts);
	while (mount && !is_hierarchy(mount, "cgroup2", CGROUP2_SUPER_MAGIC));
	if (mount)
		snprintf(ret_cgroups->path, sizeof(ret_cgroups->path), "%s/%s", mount->mnt_dir,
			 netguard_format_slice(deployment, nullptr).text);
	endmntent(mounts);
	if (!mount)
		return avp_fail(error, ENOENT, "no cgroup2 file system is mounted");

	ret_cgroups->deployment = deployment;
	snprintf(ret_cgroups->marker, sizeof(ret_cgroups->marker), NETGUARD_MARKERS "/%s",
		 deployment);
	return acquire_lock(error);
}

int cgroups_create(const struct cgroups *cgroups, const char *container, struct avp_error *error)
{
	if (container && !netguard_name_is_valid(container))
		return avp_fail(error, EINVAL, "`%.200s` is not a container's name", container);
	return make_directory(container ? format_cgroup_path(cgroups, container, "").text
					: cgroups->path,
			      0755, error);
}

uint64_t cgroups_get_id(const struct cgroups *cgroups, const char *container)
{
	struct stat status;
	return stat(format_cgroup_path(cgroups, container, "").text, &status) == 0 ? status.st_ino
										   : 0;
}

bool cgroups_have_processes(const struct cgroups *cgroups, const char *container)
{
	FILE *events = fopen(format_cgroup_path(cgroups, container, "cgroup.events").text, "re");
	if (!events)
		return false;
	char line[64];
	bool populated = false;
	while (fgets(line, sizeof(line), events))
		populated |= strcmp(line, "populated 1\n") == 0;
	fclose(events);
	return populated;
}

int cgroups_mark(const struct cgroups *cgroups, struct avp_error *error)
{
	return make_directory(cgroups->marker, 0555, error);
}

static int remove_if_directory(const char *path, const struct stat *, int type, struct FTW *)
{
	return type == FTW_DP ? rmdir(path) : 0;
}

static int remove_tree(const char *path)
{
	enum {
		OPEN_DIRECTORIES = 8
	};
	int result =
		nftw(path, remove_if_directory, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	return result == 0 || errno == ENOENT ? 0 : -errno;
}

int compare_cgroup_ids(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return (a > b) - (a < b);
}

void cgroups_prune(const struct cgroups *cgroups, const uint64_t *kept, size_t count)
{
	DIR *directory = opendir(cgroups->path);
	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		uint64_t id = entry->d_ino;
		if (entry->d_type == DT_DIR && entry->d_name[0] != '.' &&
		    !bsearch(&id, kept, count, sizeof(id), compare_cgroup_ids))
			remove_tree(format_cgroup_path(cgroups, nullptr, entry->d_name).text);
	}
	closedir(directory);
}

/* On a hybrid host the engine repeats our path in each version 1 hierarchy, and leaves it there. */
static void remove_version_1_copies(const char *deployment)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	if (!mounts)
		return;
	for (const struct mntent *mount; (mount = getmntent(mounts));) {
		struct path path;
		snprintf(path.text, sizeof(path.text), "%s/%s", mount->mnt_dir,
			 netguard_format_slice(deployment, nullptr).text);
		if (is_hierarchy(mount, "cgroup", CGROUP_SUPER_MAGIC))
			remove_tree(path.text);
	}
	endmntent(mounts);
}

int cgroups_remove(const struct cgroups *cgroups, struct avp_error *error)
{
	if (cgroups_have_processes(cgroups, nullptr))
		return avp_fail(error, EBUSY,
				"processes of `%s` still run, so its rules stay; stop them first",
				cgroups->deployment);
	if (rmdir(cgroups->marker) != 0 && errno != ENOENT)
		return avp_fail(error, errno, "cannot remove %s: %m", cgroups->marker);
	int result = remove_tree(cgroups->path);
	if (result < 0)
		return avp_fail(error, -result, "cannot remove %s: %m", cgroups->path);
	remove_version_1_copies(cgroups->deployment);
	return 0;
}
