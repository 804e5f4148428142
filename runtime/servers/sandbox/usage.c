#include "runtime/servers/sandbox/usage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "runtime/servers/sandbox/tree.h"

typedef LIST(pid_t) pid_list;

static bool is_finished(const struct measurement *measurement)
{
	return measurement->usage.bytes > measurement->byte_limit ||
	       measurement->entries > measurement->entry_limit;
}

/* On tmpfs, extended attributes use inode space and are not included in st_blocks. */
static uint64_t measure_attributes(const char *path, bool follow)
{
	char names[4096];
	ssize_t size = (follow ? listxattr : llistxattr)(path, names, sizeof(names));
	if (size < 0 && (errno == ERANGE || errno == E2BIG))
		return UINT32_MAX;
	uint64_t sum = 0;
	for (const char *name = names; name < names + size; name += strlen(name) + 1) {
		if (strncmp(name, "user.", strlen("user.")) != 0)
			continue;
		ssize_t value = (follow ? getxattr : lgetxattr)(path, name, nullptr, 0);
		sum += strlen(name) + (value < 0 ? XATTR_SIZE_MAX : (uint64_t)value);
	}
	return sum;
}

/* Returns whether the file is new to this measurement. */
static bool charge_file(struct measurement *measurement, const struct stat *status,
			const char *path, bool follow)
{
	bool is_new = map_add(&measurement->arena, &measurement->counted, &status->st_ino,
			      sizeof(status->st_ino));
	uint64_t bytes =
		is_new ? (uint64_t)status->st_blocks * 512 + measure_attributes(path, follow) : 0;
	measurement->usage.bytes += bytes > ENTRY_CHARGE ? bytes : ENTRY_CHARGE;
	measurement->entries++;
	return is_new;
}

static enum visit charge_entry(void *measurement, int directory, const char *name,
			       const struct stat *status)
{
	char path[32 + NAME_MAX];
	snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", directory, name);
	bool is_new = charge_file(measurement, status, path, false);
	return is_finished(measurement) ? VISIT_STOP : is_new ? VISIT_ENTER : VISIT_SKIP;
}

void measure_workspace(struct measurement *measurement, const char *workspace)
{
	struct stat status;
	struct tree_visitor visitor = { charge_entry, .context = measurement };
	if (stat(workspace, &status) == 0) {
		measurement->device = status.st_dev;
		charge_file(measurement, &status, workspace, true);
	}
	if (tree_walk(AT_FDCWD, workspace, &visitor) < 0)
		measurement->usage.is_incomplete = true;
}

static FILE *open_in_task(const char *task, const char *name)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", task, name);
	return fopen(path, "re");
}

/* A descriptor in transit (SCM_RIGHTS) is in no process's descriptor table. */
static bool has_files_in_flight(const char *task, const char *fd)
{
	static const char field[] = "scm_fds: ";
	char line[16 + NAME_MAX];
	snprintf(line, sizeof(line), "fdinfo/%s", fd);
	FILE *info = open_in_task(task, line);
	bool found = false;
	while (info && fgets(line, sizeof(line), info))
		found |= strncmp(line, field, strlen(field)) == 0 && line[strlen(field)] != '0';
	if (info)
		fclose(info);
	return found;
}

static void charge_descriptors(struct measurement *measurement, const char *task)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/fd", task);
	DIR *table = opendir(path);
	if (!table)
		return;
	int table_fd = dirfd(table);
	for (struct dirent *entry;
	     table_fd >= 0 && !is_finished(measurement) && (entry = readdir(table));) {
		struct stat status;
		if (*entry->d_name == '.' || fstatat(table_fd, entry->d_name, &status, 0) < 0)
			continue;
		if (S_ISSOCK(status.st_mode))
			measurement->usage.is_incomplete |=
				has_files_in_flight(task, entry->d_name);
		if (status.st_dev != measurement->device || status.st_nlink > 0 ||
		    map_find(&measurement->counted, &status.st_ino, sizeof(status.st_ino)))
			continue;
		snprintf(path, sizeof(path), "%s/fd/%s", task, entry->d_name);
		charge_file(measurement, &status, path, true);
	}
	closedir(table);
}

/* Whether `mapping` is of a deleted file that was not counted. Reading its size would need
 * privilege. */
static bool is_uncounted_file(const struct measurement *measurement, char *mapping)
{
	if (!strstr(mapping, " (deleted)\n"))
		return false;
	/* ADDRESSES MODE OFFSET MAJOR:MINOR INODE PATH */
	char *next = mapping;
	for (int field = 0; field < 3; field++)
		next = strchrnul(next + 1, ' ');
	unsigned long major = strtoul(next, &next, 16), minor = strtoul(next + 1, &next, 16);
	ino_t inode = strtoull(next, nullptr, 10);
	return makedev(major, minor) == measurement->device &&
	       !map_find(&measurement->counted, &inode, sizeof(inode));
}

/* Returns whether the task has any mappings; a task that has exited has none. */
static bool check_mappings(struct measurement *measurement, const char *task)
{
	FILE *mappings = open_in_task(task, "maps");
	if (!mappings) {
		/* The process is not dumpable, which also hides its descriptors. */
		measurement->usage.is_incomplete |= errno != ENOENT && errno != ESRCH;
		return false;
	}
	char *line = nullptr;
	size_t capacity = 0, count = 0;
	for (; getline(&line, &capacity, mappings) > 0; count++)
		measurement->usage.is_incomplete |= is_uncounted_file(measurement, line);
	free(line);
	fclose(mappings);
	return count > 0;
}

static void add_children(struct arena *arena, const char *task, pid_list *pids)
{
	FILE *children = open_in_task(task, "children");
	char *pid_string = nullptr;
	for (size_t capacity = 0; children && getdelim(&pid_string, &capacity, ' ', children) > 0;)
		PUSH(arena, pids, (pid_t)strtol(pid_string, nullptr, 10));
	free(pid_string);
	if (children)
		fclose(children);
}

/* Threads share their mappings, but each has its own children and may have its own descriptors. */
static void measure_process(struct measurement *measurement, pid_t pid, pid_list *pids)
{
	char task[32 + NAME_MAX];
	snprintf(task, sizeof(task), "/proc/%d/task", pid);
	DIR *tasks = opendir(task);
	bool has_seen_mappings = false;
	for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
		if (*entry->d_name == '.')
			continue;
		snprintf(task, sizeof(task), "/proc/%d/task/%s", pid, entry->d_name);
		add_children(&measurement->arena, task, pids);
		charge_descriptors(measurement, task);
		has_seen_mappings = has_seen_mappings || check_mappings(measurement, task);
	}
	if (tasks)
		closedir(tasks);
}

void measure_processes(struct measurement *measurement, pid_t supervisor)
{
	char task[64];
	pid_list pids = { 0 };
	snprintf(task, sizeof(task), "/proc/%d/task/%d", supervisor, supervisor);
	add_children(&measurement->arena, task, &pids);
	for (size_t i = 0; i < pids.count && !is_finished(measurement); i++)
		measure_process(measurement, pids.items[i], &pids);
}
