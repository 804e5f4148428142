#include "runtime/servers/sandbox/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/arena.h"

/* A directory that the walk has found and not yet left. */
struct level {
	const char *name;
	struct level *parent, *next_sibling, *children;
	ino_t inode;
	mode_t mode;
	bool is_mode_changed;
};

struct walk {
	const struct tree_visitor *visitor;
	struct arena arena;
	dev_t device;
	int fd; /* of the current level */
	bool stopped;
	int error;
};

static void record_error(struct walk *walk, int error)
{
	/* An entry that was deleted during the walk is not an error. */
	if (!walk->error && error != ENOENT)
		walk->error = error;
}

static int change_mode(int fd, mode_t mode)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return chmod(path, mode & ALLPERMS);
}

/* Adds owner permissions if the mode lacks `needed`, which works because calls run as the server's
 * user. Returns -1 with errno set on failure. */
static int open_level(int parent_fd, struct level *level, mode_t needed, dev_t *device)
{
	struct stat status;
	int path_fd = openat(parent_fd, level->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (path_fd < 0)
		return -1;
	int fd = -1;
	if (fstat(path_fd, &status) == 0) {
		*device = level->parent ? *device : status.st_dev;
		level->inode = status.st_ino;
		level->mode = status.st_mode;
		level->is_mode_changed = status.st_dev == *device &&
					 (status.st_mode & needed) != needed &&
					 change_mode(path_fd, status.st_mode | S_IRWXU) == 0;
		errno = EXDEV;
		if (status.st_dev == *device)
			fd = openat(path_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	int error = errno;
	close(path_fd);
	errno = error;
	return fd;
}

static void restore_mode(int fd, const struct level *level)
{
	struct stat status;
	if (level->is_mode_changed && fstat(fd, &status) == 0 &&
	    status.st_mode == (level->mode | S_IRWXU))
		fchmod(fd, level->mode & ALLPERMS);
}

static void visit_entry(struct walk *walk, struct level *level, const char *name)
{
	struct stat status;
	if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return;
	if (fstatat(walk->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
		record_error(walk, errno);
		return;
	}
	enum visit next = walk->visitor->on_entry(walk->visitor->context, walk->fd, name, &status);
	walk->stopped = next == VISIT_STOP;
	if (next == VISIT_ENTER && S_ISDIR(status.st_mode))
		level->children = NEW(&walk->arena, struct level,
				      .name = arena_copy_string(&walk->arena, name),
				      .parent = level, .next_sibling = level->children);
}

static void read_level(struct walk *walk, struct level *level)
{
	alignas(struct dirent64) char block[8192];
	ssize_t size = 0;
	while (!walk->stopped && (size = getdents64(walk->fd, block, sizeof(block))) > 0) {
		for (ssize_t offset = 0; offset < size && !walk->stopped;) {
			const struct dirent64 *entry = (const void *)(block + offset);
			visit_entry(walk, level, entry->d_name);
			offset += entry->d_reclen;
		}
	}
	if (size < 0)
		record_error(walk, errno);
}

static mode_t get_required_mode(const struct walk *walk)
{
	return walk->visitor->on_leave ? S_IRWXU : S_IRUSR | S_IXUSR;
}

/* This and leave_level() return the walk's new current level. */
static struct level *enter_next_child(struct walk *walk, struct level *level)
{
	struct level *child = level->children;
	level->children = child->next_sibling;
	int fd = open_level(walk->fd, child, get_required_mode(walk), &walk->device);
	if (fd < 0) {
		record_error(walk, errno);
		return level;
	}
	close(walk->fd);
	walk->fd = fd;
	read_level(walk, child);
	return child;
}

/* ".." must be the parent's inode. Otherwise a moved directory would lead the walk out of the
 * tree. */
static struct level *leave_level(struct walk *walk, struct level *level)
{
	struct stat status;
	int fd = level->parent ? openat(walk->fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	restore_mode(walk->fd, level);
	close(walk->fd);
	walk->fd = fd;
	if (!level->parent)
		return nullptr;
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_ino != level->parent->inode) {
		record_error(walk, ESTALE);
		return nullptr;
	}
	if (walk->visitor->on_leave)
		walk->visitor->on_leave(walk->visitor->context, fd, level->name);
	return level->parent;
}

int tree_walk(int parent_fd, const char *name, const struct tree_visitor *visitor)
{
	struct level top = { .name = name }, *level = &top;
	struct walk walk = { .visitor = visitor };
	walk.fd = open_level(parent_fd, level, get_required_mode(&walk), &walk.device);
	if (walk.fd < 0)
		return -errno;
	read_level(&walk, level);
	while (level)
		level = level->children && !walk.stopped ? enter_next_child(&walk, level)
							 : leave_level(&walk, level);
	if (walk.fd >= 0)
		close(walk.fd);
	arena_free(&walk.arena);
	return -walk.error;
}

static void remove_entry(int *error, int directory, const char *name, int flags)
{
	if (unlinkat(directory, name, flags) < 0 && errno != ENOENT)
		*error = errno;
}

static enum visit remove_file(void *error, int directory, const char *name,
			      const struct stat *status)
{
	if (!S_ISDIR(status->st_mode))
		remove_entry(error, directory, name, 0);
	return VISIT_ENTER;
}

static void remove_directory(void *error, int parent, const char *name)
{
	remove_entry(error, parent, name, AT_REMOVEDIR);
}

int tree_empty(int parent_fd, const char *name)
{
	int error = 0;
	int result = tree_walk(parent_fd, name,
			       &(struct tree_visitor){ remove_file, remove_directory, &error });
	return result < 0 ? result : -error;
}

int tree_remove(int parent_fd, const char *name)
{
	int result = tree_empty(parent_fd, name);
	return result == 0 && unlinkat(parent_fd, name, AT_REMOVEDIR) < 0 ? -errno : result;
}
