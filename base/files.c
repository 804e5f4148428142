#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cleanup.h"

int file_read_descriptor(int fd, size_t limit, struct buffer *content)
{
	char block[32768];
	size_t total = 0;
	ssize_t size;
	while ((size = read(fd, block, sizeof(block))) > 0 && (total += (size_t)size) <= limit)
		buffer_add(content, block, (size_t)size);
	return size < 0 ? -errno : size > 0 ? -EFBIG : 0;
}

int file_read(const char *path, size_t limit, struct buffer *content)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? -errno : file_read_descriptor(fd, limit, content);
}

const char *path_join_to_parent(struct arena *arena, const char *file, const char *path)
{
	const char *slash = strrchr(file, '/');
	if (path[0] == '/' || !slash)
		return path;
	return arena_format(arena, "%.*s/%s", (int)(slash - file), file, path);
}

int file_create(const char *path, const void *bytes, size_t size, mode_t mode)
{
	int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, fd = open(path, flags, mode);
	if (fd < 0 && errno == EEXIST && unlink(path) == 0)
		fd = open(path, flags, mode);
	if (fd < 0)
		return -errno;
	const char *next = bytes;
	ssize_t written = 0;
	while (size > 0 && (written = write(fd, next, size)) >= 0) {
		next += written;
		size -= (size_t)written;
	}
	int result = written < 0 ? -errno : 0;
	return close(fd) != 0 && result == 0 ? -errno : result;
}

static int sync_file(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 || fsync(fd) != 0 ? -errno : 0;
}

/* Removes the temporary files of killed processes that were replacing `path`. They may contain an
 * old secret. */
static void remove_stale_temporary_files(struct arena *arena, const char *path)
{
	const char *name = basename(path);
	size_t length = strlen(name);
	DIR *directory = opendir(path_join_to_parent(arena, path, "."));
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		if (strncmp(entry->d_name, name, length) != 0 || entry->d_name[length] != '.')
			continue;
		char *rest;
		long writer_pid = strtol(entry->d_name + length + 1, &rest, 10);
		if (writer_pid > 0 && writer_pid <= INT_MAX && strcmp(rest, ".avpc-new") == 0 &&
		    kill((pid_t)writer_pid, 0) != 0 && errno == ESRCH)
			unlink(path_join_to_parent(arena, path, entry->d_name));
	}
	if (directory)
		closedir(directory);
}

/* Only root may change the owner. Other users preserve the group if they are members of it. */
static int copy_owner(const char *path, const char *temporary_path)
{
	struct stat old;
	if (lstat(path, &old) != 0)
		return errno == ENOENT ? 0 : -errno;
	bool succeeded =
		lchown(temporary_path, geteuid() == 0 ? old.st_uid : (uid_t)-1, old.st_gid) == 0;
	return succeeded || errno == EPERM || errno == EINVAL ? 0 : -errno;
}

int file_replace(struct arena *arena, const char *path, const void *bytes, size_t size, mode_t mode)
{
	const char *temporary_path = arena_format(arena, "%s.%d.avpc-new", path, getpid());
	remove_stale_temporary_files(arena, path);
	int result = file_create(temporary_path, bytes, size, mode);
	if (result == 0)
		result = copy_owner(path, temporary_path);
	if (result == 0)
		result = sync_file(temporary_path);
	if (result == 0 && rename(temporary_path, path) != 0)
		result = -errno;
	if (result < 0)
		unlink(temporary_path);
	return result < 0 ? result : sync_file(path_join_to_parent(arena, path, "."));
}

const char *path_resolve(struct arena *arena, const char *path)
{
	char real[PATH_MAX];
	return realpath(path, real) ? arena_copy_string(arena, real) : nullptr;
}

const char *path_join(struct arena *arena, const char *directory, const char *path)
{
	return path[0] == '/' ? path : arena_format(arena, "%s/%s", directory, path);
}

const char *path_normalize(struct arena *arena, const char *path)
{
	char *normalized = arena_allocate(arena, 1, strlen(path) + 1), *out = normalized;
	if (*path == '/')
		*out++ = '/';
	for (size_t length; *(path += strspn(path, "/")); path += length) {
		length = strcspn(path, "/");
		if (length == 2 && memcmp(path, "..", 2) == 0)
			return nullptr;
		if (length == 1 && *path == '.')
			continue;
		if (out > normalized && out[-1] != '/')
			*out++ = '/';
		out = mempcpy(out, path, length);
	}
	return normalized;
}

const char *path_find_sibling_program(struct arena *arena, const char *program)
{
	/* Without /proc this names no file, which the caller then reports. */
	const char *link = "/proc/self/exe", *self = path_resolve(arena, link);
	return path_join_to_parent(arena, self ? self : link, program);
}
