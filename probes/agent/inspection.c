/* Operations that inspect files and processes, with no side effects. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probes/agent/operation.h"

constexpr int NAMED_FILE_LIMIT = 1 << 20;
/* Limits on the files gathered from a directory. */
constexpr int FOUND_FILE_LIMIT = 64 << 10;
constexpr int FOUND_BYTES_LIMIT = 1 << 20;
constexpr int FOUND_ENTRIES_LIMIT = 2000;
constexpr int FOUND_DEPTH_LIMIT = 3;

/* Returns the S_IFMT bits, or 0 if `path` does not exist. Avoids stat(), which a small profile may
 * deny. */
static mode_t get_file_type(const char *path)
{
	struct stat status = { 0 };
	int fd = openat(AT_FDCWD, path, O_PATH);
	if (fd >= 0) {
		fstat(fd, &status);
		close(fd);
	}
	return status.st_mode & S_IFMT;
}

/* For a directory, opens an O_TMPFILE file, which has no name. */
static int open_for_writing(const char *path)
{
	bool is_directory = S_ISDIR(get_file_type(path));
	return openat(AT_FDCWD, path,
		      is_directory ? O_TMPFILE | O_RDWR : O_WRONLY | O_NONBLOCK | O_NOCTTY, 0600);
}

OPERATION(try_writing)
{
	return make_open_result(open_for_writing(arguments[0]));
}

/* Passes an invalid argv. The kernel opens the program first, so EFAULT means that execution is
 * permitted. */
OPERATION(try_executing)
{
	if (syscall(SYS_execve, "/dev/null/none", 1L, 1L) < 0 && errno == EFAULT)
		return (struct result){ ENOSYS, "execve" };
	syscall(SYS_execve, arguments[0], 1L, 1L);
	return errno == EFAULT ? SUCCESS : make_result("execve", -1);
}

OPERATION(map_new_file)
{
	uint64_t protection = parse_value(arguments[1]);
	int fd = STEP("open", open_for_writing(arguments[0]));
	return make_result("mmap", syscall(SYS_mmap, nullptr, 1L, protection, MAP_PRIVATE, fd, 0L));
}

OPERATION(find_file_system)
{
	struct statvfs system;
	struct stat status;
	STEP("stat", stat(arguments[0], &status));
	STEP("statfs", statvfs(arguments[0], &system));
	fprintf(output, " device=%llu size=%llu inodes=%llu", (unsigned long long)status.st_dev,
		(unsigned long long)system.f_blocks * system.f_frsize,
		(unsigned long long)system.f_files);
	return SUCCESS;
}

OPERATION(find_real_path)
{
	char path[PATH_MAX];
	STEP("realpath", realpath(arguments[0], path) ? 0 : -1);
	add_escaped_item(output, path, strlen(path));
	return SUCCESS;
}

/* Returns the number of bytes read. Omits an empty file, because a result item cannot be empty. */
static size_t add_file(FILE *output, const char *path, size_t limit)
{
	static char bytes[NAMED_FILE_LIMIT];
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return 0;
	size_t size = 0;
	for (ssize_t byte_count;
	     size < limit && (byte_count = read(fd, bytes + size, limit - size)) > 0;)
		size += (size_t)byte_count;
	close(fd);
	if (size) {
		add_escaped_item(output, path, strlen(path));
		add_escaped_item(output, bytes, size);
	}
	return size;
}

struct walk {
	FILE *output;
	size_t entry_count, bytes;
};

/* Adds only the files at exactly `depth`, so that the limits cut off the deepest files first. */
static void add_level(struct walk *walk, const char *path, unsigned depth)
{
	DIR *directory = opendir(path);
	for (struct dirent *entry; directory && walk->entry_count < FOUND_ENTRIES_LIMIT &&
				   walk->bytes < FOUND_BYTES_LIMIT && (entry = readdir(directory));
	     walk->entry_count++) {
		char entry_path[PATH_MAX];
		struct stat status;
		if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
		    snprintf(entry_path, sizeof(entry_path), "%s/%s", path, entry->d_name) >=
			    PATH_MAX ||
		    lstat(entry_path, &status) < 0)
			continue;
		if (S_ISDIR(status.st_mode) && depth > 1)
			add_level(walk, entry_path, depth - 1);
		if (S_ISREG(status.st_mode) && depth == 1 && status.st_size <= FOUND_FILE_LIMIT)
			walk->bytes += add_file(walk->output, entry_path, FOUND_FILE_LIMIT);
	}
	if (directory)
		closedir(directory);
}

OPERATION(gather_files)
{
	for (; *arguments; arguments++) {
		struct walk walk = { .output = output };
		mode_t type = get_file_type(*arguments);
		if (S_ISREG(type))
			add_file(output, *arguments, NAMED_FILE_LIMIT);
		for (unsigned depth = 1; S_ISDIR(type) && depth <= FOUND_DEPTH_LIMIT; depth++)
			add_level(&walk, *arguments, depth);
	}
	return SUCCESS;
}

OPERATION(gather_processes)
{
	DIR *directory = opendir("/proc");
	STEP("open", directory ? 0 : -1);
	for (struct dirent *entry; (entry = readdir(directory));) {
		for (char **name = arguments;
		     *name && !entry->d_name[strspn(entry->d_name, "0123456789")]; name++) {
			char path[PATH_MAX];
			snprintf(path, sizeof(path), "/proc/%s/%s", entry->d_name, *name);
			add_file(output, path, NAMED_FILE_LIMIT);
		}
	}
	closedir(directory);
	return SUCCESS;
}

static bool is_listed(const char *line, size_t length, const char *list)
{
	for (const char *end; *list; list = end + (*end == ',')) {
		end = strchrnul(list, ',');
		if ((size_t)(end - list) == length && memcmp(list, line, length) == 0)
			return true;
	}
	return false;
}

OPERATION(repeat_while)
{
	const char *lines = *arguments++;
	size_t count = 0;
	for (bool matches = true; matches && *arguments; arguments += 2, count += matches) {
		if (!arguments[1])
			fail_usage("each operation of `while` takes one path");
		char line[128] = "";
		FILE *out = fmemopen(line, sizeof(line) - 1, "w");
		if (!out)
			return make_result("fmemopen", -1);
		run_command_line((char *[]){ arguments[0], arguments[1], nullptr }, out);
		fclose(out);
		matches = is_listed(line, strcspn(line, "\n"), lines);
	}
	fprintf(output, " %zu", count);
	return SUCCESS;
}

static const struct operation operations[] = {
	{ "may-write", "PATH", "open to write; O_TMPFILE for a directory", try_writing },
	{ "may-execute", "PATH", "test execve without running the program", try_executing },
	{ "map-file", "DIRECTORY PROTECTION", "map a new O_TMPFILE file", map_new_file },
	{ "file-system", "PATH", "print its device, size and inodes", find_file_system },
	{ "resolve", "PATH", "print the path without links", find_real_path },
	{ "gather", "PATH...", "print files' paths and contents", gather_files },
	{ "gather-processes", "NAME...", "the same for /proc/*/NAME", gather_processes },
	{ "while", "LINES OPERATION PATH...", "count leading results that are in LINES",
	  repeat_while },
};

const struct operation_group inspection_operations_group =
	OPERATION_GROUP("Inspection (no side effects)", operations);
