/* Metadata changes, which Landlock does not control. Each uses the path or, with the argument "fd",
 * a read-only descriptor. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "probes/agent/operation.h"

/* Declares `fd`, which is negative when the change is to be made by path. */
#define OPEN_IF_REQUESTED(path, argument) \
	int fd = -1; \
	if (argument) { \
		parse_choice(argument, (const char *const[]){ "fd", nullptr }); \
		fd = STEP("open", open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY)); \
	}

OPERATION(change_mode)
{
	mode_t mode = (mode_t)parse_value(arguments[1]);
	OPEN_IF_REQUESTED(arguments[0], arguments[2]);
	return make_result("chmod", fd < 0 ? chmod(arguments[0], mode) : fchmod(fd, mode));
}

OPERATION(change_owner)
{
	uid_t user = geteuid();
	gid_t group = getegid();
	OPEN_IF_REQUESTED(arguments[0], arguments[1]);
	return make_result("chown",
			   fd < 0 ? chown(arguments[0], user, group) : fchown(fd, user, group));
}

OPERATION(change_times)
{
	time_t seconds = (time_t)parse_value(arguments[1]);
	struct timespec times[] = { { .tv_sec = seconds }, { .tv_sec = seconds } };
	OPEN_IF_REQUESTED(arguments[0], arguments[2]);
	return make_result("utimensat", fd < 0 ? utimensat(AT_FDCWD, arguments[0], times, 0)
					       : futimens(fd, times));
}

OPERATION(set_attribute)
{
	const char *name = arguments[1], *value = arguments[2];
	OPEN_IF_REQUESTED(arguments[0], arguments[3]);
	return make_result("setxattr",
			   fd < 0 ? setxattr(arguments[0], name, value, strlen(value), 0)
				  : fsetxattr(fd, name, value, strlen(value), 0));
}

OPERATION(remove_attribute)
{
	OPEN_IF_REQUESTED(arguments[0], arguments[2]);
	return make_result("removexattr", fd < 0 ? removexattr(arguments[0], arguments[1])
						 : fremovexattr(fd, arguments[1]));
}

OPERATION(rewrite_inode_flags)
{
	long flags = 0;
	int fd = STEP("open", open(arguments[0], O_RDONLY | O_NONBLOCK | O_NOCTTY));
	STEP("get_flags", syscall(SYS_ioctl, fd, parse_value("FS_IOC_GETFLAGS"), &flags));
	return make_result("ioctl", syscall(SYS_ioctl, fd, parse_value("FS_IOC_SETFLAGS"), &flags));
}

static const struct operation operations[] = {
	{ "chmod", "PATH MODE [fd]", "set the mode", change_mode },
	{ "chown", "PATH [fd]", "set the owner to the caller", change_owner },
	{ "touch", "PATH SECONDS [fd]", "set both times", change_times },
	{ "setxattr", "PATH NAME VALUE [fd]", "set an extended attribute", set_attribute },
	{ "removexattr", "PATH NAME [fd]", "remove an extended attribute", remove_attribute },
	{ "chattr", "PATH", "set the inode flags to what they are", rewrite_inode_flags },
};

const struct operation_group metadata_operations_group =
	OPERATION_GROUP("Metadata (with `fd`, through a descriptor open for reading)", operations);
