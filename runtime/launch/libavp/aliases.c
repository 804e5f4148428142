/* A mount covers one path. This finds the other paths to the same files: other mounts and hard
 * links. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/launch/libavp/planner.h"

char *avp_read_mount_table(void)
{
	int fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
	char *table = nullptr;
	size_t size = 0, capacity = 0;
	ssize_t read_size = fd < 0 ? -1 : 1;
	for (; read_size > 0; size += (size_t)read_size)
		read_size = avp_grow_array(&table, 1, size, &capacity)
				    ? read(fd, table + size, capacity - size)
				    : -1;
	avp_close(&fd);
	if (read_size == 0) {
		table[size] = '\0';
		return table;
	}
	free(table);
	return nullptr;
}

/* The directory `root` of a file system is mounted at `mount_point`. */
struct mount {
	long id;
	char device[32], root[AVP_PATH_SIZE], mount_point[AVP_PATH_SIZE];
};

/* The kernel writes a space and the like as \ooo. False if the field does not fit. */
static bool parse_field(const char **line, char *to, size_t size)
{
	const char *next = *line;
	for (; *next && *next != ' ' && size > 1; size--) {
		bool escaped = *next == '\\' && strspn(next + 1, "01234567") >= 3;
		*to++ = (char)(escaped ? (next[1] & 7) << 6 | (next[2] & 7) << 3 | (next[3] & 7)
				       : *next);
		next += escaped ? 4 : 1;
	}
	*to = '\0';
	*line = next + (*next == ' ');
	return *next == ' ';
}

/* Skips mounts whose root is not a directory path, and those whose paths are too long. */
static bool parse_next_mount(const char **table, struct mount *ret_mount)
{
	while (**table) {
		char id[32], parent[32];
		const char *line = *table, *end = strchrnul(line, '\n');
		*table = end + (*end == '\n');
		if (parse_field(&line, id, sizeof(id)) &&
		    parse_field(&line, parent, sizeof(parent)) &&
		    parse_field(&line, ret_mount->device, sizeof(ret_mount->device)) &&
		    parse_field(&line, ret_mount->root, sizeof(ret_mount->root)) &&
		    parse_field(&line, ret_mount->mount_point, sizeof(ret_mount->mount_point)) &&
		    *ret_mount->root == '/' && *ret_mount->mount_point == '/') {
			ret_mount->id = strtol(id, nullptr, 10);
			return true;
		}
	}
	return false;
}

/* Returns the id of the mount that contains `path` or its deepest existing ancestor, or a negative
 * errno. */
static long find_mount_id(const char *path)
{
	char nearest[AVP_PATH_SIZE];
	struct avp_file file;
	int result;
	stpcpy(nearest, path);
	while (avp_is_absent(result = avp_stat_file(AT_FDCWD, *nearest ? nearest : "/", &file)) &&
	       *nearest)
		*strrchr(nearest, '/') = '\0';
	return result < 0 ? result : (long)file.mount;
}

static bool join_paths(char to[AVP_PATH_SIZE], const char *directory, const char *beneath)
{
	return snprintf(to, AVP_PATH_SIZE, "%s%s", *beneath && !directory[1] ? "" : directory,
			beneath) < AVP_PATH_SIZE;
}

struct search {
	const char *table;
	int (*visit)(void *context, const char *path);
	void *context;
};

/* Visits the paths at which other mounts expose `beneath`, a path relative to the root of
 * `mount`. */
static int visit_other_mounts(const struct search *search, const struct mount *mount,
			      const char *beneath)
{
	char source_path[AVP_PATH_SIZE], alias[AVP_PATH_SIZE];
	struct mount other;
	int result = join_paths(source_path, mount->root, beneath) ? 0 : -ENAMETOOLONG;
	for (const char *table = search->table; result == 0 && parse_next_mount(&table, &other);) {
		if (other.id == mount->id || strcmp(other.device, mount->device) != 0)
			continue;
		const char *rest = avp_strip_path_prefix(source_path, other.root);
		if (!rest && !avp_strip_path_prefix(other.root, source_path))
			continue;
		long mount_id = join_paths(alias, other.mount_point, rest ? rest : "")
					? find_mount_id(alias)
					: -ENAMETOOLONG;
		if (mount_id < 0)
			result = (int)mount_id;
		else if (mount_id == other.id)
			result = search->visit(search->context, alias);
	}
	return result;
}

int avp_visit_aliases(const char *mount_table, const char *path,
		      int (*visit)(void *context, const char *path), void *context)
{
	const struct search search = { mount_table, visit, context };
	long mount_id = find_mount_id(path);
	struct mount mount;
	int result = mount_id < 0 ? (int)mount_id : visit(context, path);
	while (result == 0 && parse_next_mount(&mount_table, &mount)) {
		if (mount.id == mount_id && avp_strip_path_prefix(path, mount.mount_point))
			result = visit_other_mounts(&search, &mount,
						    avp_strip_path_prefix(path, mount.mount_point));
		else if (avp_strip_path_prefix(mount.mount_point, path))
			result = visit_other_mounts(&search, &mount, "");
	}
	return result;
}

constexpr int DEPTH_LIMIT = 64;

struct scan {
	struct avp_error *error;
	uint64_t lost;
	unsigned depth;
	char path[AVP_PATH_SIZE];
};

static const char *describe_unenforceable_file(const struct stat *status, uint64_t lost)
{
	mode_t mode = status->st_mode;
	if (!S_ISDIR(mode) && status->st_nlink > 1)
		return "it has another name, a hard link, that no mount would guard";
	if (lost != AVP_LOST_WHEN_HIDDEN && lost & AVP_FS_WRITE_FILE &&
	    (S_ISFIFO(mode) || S_ISCHR(mode) || S_ISBLK(mode)))
		return "a FIFO or a device can be written even on a read-only mount";
	return nullptr;
}

static int scan_file(struct scan *scan, int directory, const char *name, size_t length);

/* libc's readdir() would allocate for each directory. */
static int scan_directory(struct scan *scan, int directory, size_t length)
{
	alignas(struct avp_directory_entry) char entries[1024];
	long size;
	while ((size = SYS(getdents64, directory, entries, sizeof(entries))) > 0) {
		for (long offset = 0; offset < size;
		     offset += ((struct avp_directory_entry *)(entries + offset))->size) {
			const char *name = ((struct avp_directory_entry *)(entries + offset))->name;
			if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
				continue;
			if (length + 1 + strlen(name) >= sizeof(scan->path) ||
			    scan->depth > DEPTH_LIMIT)
				return avp_fail(scan->error, ENAMETOOLONG,
						"cannot scan '%.300s': it is too deep", scan->path);
			char *end = stpcpy(stpcpy(scan->path + length, "/"), name);
			int result = scan_file(scan, directory, name, (size_t)(end - scan->path));
			if (result < 0)
				return result;
		}
	}
	scan->path[length] = '\0';
	return size < 0 ? avp_fail(scan->error, (int)-size, "cannot scan '%.300s': %m", scan->path)
			: 0;
}

static int scan_file(struct scan *scan, int directory, const char *name, size_t length)
{
	struct stat status = { 0 };
	int child_fd = -1;
	bool failed = fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0;
	if (!failed && describe_unenforceable_file(&status, scan->lost))
		return avp_fail(scan->error, EMLINK, "cannot enforce the denial on '%.300s': %s",
				scan->path, describe_unenforceable_file(&status, scan->lost));
	if (!failed && S_ISDIR(status.st_mode)) {
		child_fd = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		/* The user cannot have linked to a file in another user's unreadable directory. */
		failed = child_fd < 0 && (errno != EACCES || status.st_uid == geteuid());
	}
	if (failed && errno != ENOENT)
		return avp_fail(scan->error, errno, "cannot scan '%.300s': %m", scan->path);
	scan->depth++;
	int result = child_fd < 0 ? 0 : scan_directory(scan, child_fd, length);
	scan->depth--;
	avp_close(&child_fd);
	return result;
}

int avp_check_denied_tree(struct avp_planner *planner, const char *path, uint64_t lost)
{
	struct scan scan = { planner->error, lost, .path = "" };
	return scan_file(&scan, AT_FDCWD, path, (size_t)(stpcpy(scan.path, path) - scan.path));
}
