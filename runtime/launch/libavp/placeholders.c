/*
 * A mount needs a mount point, so a missing denied path is created as an empty directory for as
 * long as calls need it. Its mode distinguishes it from the user's directories. Each call holds a
 * shared lock on it, and the last to unlock removes it.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/launch/libavp/planner.h"

constexpr int PLACEHOLDER_MODE = S_ISVTX | S_IRWXU;
/* Another call may be removing it just now. Each attempt waits a millisecond. */
constexpr int MAX_ATTEMPTS = 2000;

/* A stack, so that each is released before the one that it lies in. */
struct avp_placeholder {
	struct avp_placeholder *previous;
	int directory, lock_fd;
	char name[];
};

static bool is_placeholder(const struct stat *status)
{
	return (status->st_mode & ~(mode_t)S_ISGID) == (S_IFDIR | PLACEHOLDER_MODE) &&
	       status->st_uid == geteuid();
}

static bool is_still_linked(const struct avp_placeholder *placeholder, struct stat *ret_status)
{
	struct stat entry_status;
	return fstat(placeholder->lock_fd, ret_status) == 0 && is_placeholder(ret_status) &&
	       fstatat(placeholder->directory, placeholder->name, &entry_status,
		       AT_SYMLINK_NOFOLLOW) == 0 &&
	       entry_status.st_dev == ret_status->st_dev &&
	       entry_status.st_ino == ret_status->st_ino;
}

static void pop_placeholder(struct avp_plan *plan)
{
	struct avp_placeholder *placeholder = plan->placeholders;
	plan->placeholders = placeholder->previous;
	avp_close(&placeholder->lock_fd);
	avp_close(&placeholder->directory);
	free(placeholder);
}

/* Returns -EAGAIN if the placeholder is being removed. */
static int lock_placeholder(struct avp_plan *plan, int directory, const char *name, int fd)
{
	struct avp_placeholder *placeholder = malloc(sizeof(*placeholder) + strlen(name) + 1);
	if (!placeholder)
		return -ENOMEM;
	*placeholder = (struct avp_placeholder){ plan->placeholders,
						 (int)SYS(fcntl, directory, F_DUPFD_CLOEXEC, 0),
						 (int)SYS(openat, fd, ".", O_RDONLY | O_CLOEXEC) };
	stpcpy(placeholder->name, name);
	plan->placeholders = placeholder;

	struct stat status;
	int result = placeholder->directory < 0 ? placeholder->directory : placeholder->lock_fd;
	if (result >= 0)
		result = (int)SYS(flock, placeholder->lock_fd, LOCK_SH | LOCK_NB);
	if (result == -ENOENT || (result == 0 && !is_still_linked(placeholder, &status)))
		result = -EAGAIN;
	if (result < 0)
		pop_placeholder(plan);
	return result;
}

static int try_to_open(struct avp_plan *plan, int directory, const char *name, bool create,
		       bool *ret_is_placeholder)
{
	int fd = avp_open_without_links(directory, name, 0), mkdir_result = -EEXIST;
	if (fd == -ENOENT && create) {
		mkdir_result = (int)SYS(mkdirat, directory, name, PLACEHOLDER_MODE);
		if (mkdir_result < 0)
			return mkdir_result == -EEXIST ? -EAGAIN : mkdir_result;
		fd = avp_open_without_links(directory, name, 0);
	}
	if (fd < 0)
		return fd == -ENOENT && create ? -EAGAIN : fd;

	struct stat status;
	int result = fstat(fd, &status) < 0 ? -errno : 0;
	*ret_is_placeholder = result == 0 && is_placeholder(&status);
	if (*ret_is_placeholder)
		result = lock_placeholder(plan, directory, name, fd);
	/* On a file system without modes no other call would recognize it as a placeholder. */
	if (mkdir_result == 0 && !*ret_is_placeholder) {
		unlinkat(directory, name, AT_REMOVEDIR);
		result = -ENOTSUP;
	}
	if (result < 0)
		avp_close(&fd);
	return result < 0 ? result : fd;
}

int avp_open_or_lock_placeholder(struct avp_plan *plan, int directory, const char *name,
				 bool create, bool *ret_is_placeholder)
{
	int result = try_to_open(plan, directory, name, create, ret_is_placeholder);
	for (int attempt = 1; result == -EAGAIN && attempt < MAX_ATTEMPTS; attempt++) {
		nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, nullptr);
		result = try_to_open(plan, directory, name, create, ret_is_placeholder);
	}
	return result;
}

/* Requesting LOCK_EX releases LOCK_SH first, so one of several concurrently ending calls gets it. A
 * directory that is no longer empty becomes an ordinary one. */
void avp_release_placeholders(struct avp_plan *plan)
{
	for (struct avp_placeholder *placeholder; (placeholder = plan->placeholders);
	     pop_placeholder(plan)) {
		struct stat status;
		if (flock(placeholder->lock_fd, LOCK_EX | LOCK_NB) == 0 &&
		    is_still_linked(placeholder, &status) &&
		    unlinkat(placeholder->directory, placeholder->name, AT_REMOVEDIR) < 0 &&
		    errno == ENOTEMPTY)
			fchmod(placeholder->lock_fd, status.st_mode & (S_ISGID | S_IRWXU));
		/* A process that was forked meanwhile shares the lock, so close() would not release
		 * it. */
		flock(placeholder->lock_fd, LOCK_UN);
	}
}

void avp_abandon_placeholders(struct avp_plan *plan)
{
	while (plan->placeholders)
		pop_placeholder(plan);
}
