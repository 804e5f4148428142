/* Changes a file's mode, owner, times or attributes for a caller, only inside the grants. */
#include <linux/limits.h>
#include <sys/stat.h>
#include <time.h>

#include "runtime/launch/core/relay.h"
#include "runtime/launch/mediation/mediation.h"

static_assert(XATTR_SIZE_MAX <= AVP_BLOCK_SIZE, "an attribute's value fits the scratch block");

enum operation {
	SET_MODE,
	SET_OWNER,
	SET_TIMES_IN_SECONDS,
	SET_TIMES_IN_MICROSECONDS,
	SET_TIMES_IN_NANOSECONDS,
	SET_ATTRIBUTE,
	REMOVE_ATTRIBUTE,
};

/* How a system call identifies its file. The operation's own arguments follow these. */
enum addressing {
	BY_PATH,
	BY_PATH_OF_LINK,
	BY_DESCRIPTOR,
	BY_DIRECTORY_AND_PATH
};

constexpr int FCHMODAT2 = 452; /* on both architectures; newer than many headers */

static const struct signature {
	long number;
	enum operation operation;
	enum addressing addressing;
	/* The index of the argument with AT_ flags, or 0. */
	unsigned flags_index;
} signatures[] = {
#ifdef __NR_chmod
	{ __NR_chmod, SET_MODE, BY_PATH, 0 },
	{ __NR_chown, SET_OWNER, BY_PATH, 0 },
	{ __NR_lchown, SET_OWNER, BY_PATH_OF_LINK, 0 },
	{ __NR_utime, SET_TIMES_IN_SECONDS, BY_PATH, 0 },
	{ __NR_utimes, SET_TIMES_IN_MICROSECONDS, BY_PATH, 0 },
	{ __NR_futimesat, SET_TIMES_IN_MICROSECONDS, BY_DIRECTORY_AND_PATH, 0 },
#endif
	{ __NR_fchmod, SET_MODE, BY_DESCRIPTOR, 0 },
	{ __NR_fchmodat, SET_MODE, BY_DIRECTORY_AND_PATH, 0 },
	{ FCHMODAT2, SET_MODE, BY_DIRECTORY_AND_PATH, 3 },
	{ __NR_fchown, SET_OWNER, BY_DESCRIPTOR, 0 },
	{ __NR_fchownat, SET_OWNER, BY_DIRECTORY_AND_PATH, 4 },
	{ __NR_utimensat, SET_TIMES_IN_NANOSECONDS, BY_DIRECTORY_AND_PATH, 3 },
	{ __NR_setxattr, SET_ATTRIBUTE, BY_PATH, 0 },
	{ __NR_lsetxattr, SET_ATTRIBUTE, BY_PATH_OF_LINK, 0 },
	{ __NR_fsetxattr, SET_ATTRIBUTE, BY_DESCRIPTOR, 0 },
	{ __NR_removexattr, REMOVE_ATTRIBUTE, BY_PATH, 0 },
	{ __NR_lremovexattr, REMOVE_ATTRIBUTE, BY_PATH_OF_LINK, 0 },
	{ __NR_fremovexattr, REMOVE_ATTRIBUTE, BY_DESCRIPTOR, 0 },
};

/* An operation with all that it needs from the caller's memory. */
struct change {
	enum operation operation;
	const uint64_t *arguments;
	struct timespec times[2];
	char attribute[XATTR_NAME_MAX + 1];
};

static long read_times(const struct avp_caller *caller, struct change *change)
{
	bool seconds = change->operation == SET_TIMES_IN_SECONDS;
	bool microseconds = change->operation == SET_TIMES_IN_MICROSECONDS;
	long fields[4] = { 0 };
	if (!change->arguments[0]) {
		change->times[0] = change->times[1] = (struct timespec){ .tv_nsec = UTIME_NOW };
		return 0;
	}
	long result = avp_caller_read(caller, change->arguments[0], fields,
				      sizeof(fields) / (seconds ? 2 : 1));
	for (size_t i = 0; i < 2 && result == 0; i++) {
		long fraction = seconds ? 0 : fields[2 * i + 1];
		if (microseconds && (fraction < 0 || fraction >= 1000000))
			return -EINVAL;
		change->times[i] = (struct timespec){ fields[seconds ? i : 2 * i],
						      microseconds ? fraction * 1000 : fraction };
	}
	return result;
}

static long read_attribute(const struct avp_caller *caller, struct change *change)
{
	const uint64_t *arguments = change->arguments;
	long result = avp_caller_read_string(caller, arguments[0], change->attribute,
					     sizeof(change->attribute));
	if (result < 0)
		return result == -ENAMETOOLONG ? -ERANGE : result;
	if (change->operation == REMOVE_ATTRIBUTE || arguments[2] == 0)
		return 0;
	if (arguments[2] > XATTR_SIZE_MAX)
		return -E2BIG;
	return avp_caller_read(caller, arguments[1], caller->block, arguments[2]);
}

static bool sets_times(enum operation operation)
{
	return operation >= SET_TIMES_IN_SECONDS && operation <= SET_TIMES_IN_NANOSECONDS;
}

static int open_target(const struct avp_caller *caller, const struct signature *signature)
{
	const uint64_t *arguments = caller->arguments;
	int fd = (int)arguments[0],
	    flags = signature->flags_index ? (int)arguments[signature->flags_index] : 0;
	switch (signature->addressing) {
	case BY_PATH:
		return avp_caller_open_path(caller, AT_FDCWD, arguments[0], 0);
	case BY_PATH_OF_LINK:
		return avp_caller_open_path(caller, AT_FDCWD, arguments[0], AT_SYMLINK_NOFOLLOW);
	case BY_DESCRIPTOR:
		return avp_caller_open_descriptor(caller, fd);
	case BY_DIRECTORY_AND_PATH:
		break;
	}
	if (flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH))
		return -EINVAL;
	/* This is how futimens() reaches the kernel. */
	if (sets_times(signature->operation) && !arguments[1] && fd != AT_FDCWD)
		return flags ? -EINVAL : avp_caller_open_descriptor(caller, fd);
	return avp_caller_open_path(caller, fd, arguments[1], flags);
}

static int is_grant(void *context, struct avp_identity identity)
{
	const struct avp_plan *plan = context;
	for (size_t low = 0, high = plan->metadata_grant_count; low < high;) {
		size_t middle = (low + high) / 2;
		int order = avp_compare_identities(identity, plan->metadata_grants[middle]);
		if (order == 0)
			return true;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return false;
}

/* Removes the last component from the absolute `path` and returns it; nullptr if there is none. */
static const char *split_last_component(char *path)
{
	char *slash = path + avp_strlen(path);
	while (slash > path && *slash != '/')
		slash--;
	if (*slash != '/')
		return nullptr;
	*slash = '\0';
	return slash + 1;
}

/*
 * The only reference from a descriptor to its directory is the path in its /proc `link`. That is
 * only a hint: the directory must contain `file` itself. An unlinked file belongs to the nearest
 * remaining directory on the same mount.
 */
static int open_parent_directory(const char *link, const struct avp_file *file)
{
	static const char deleted[] = " (deleted)";
	char path[AVP_PATH_SIZE];
	long length = SYS(readlinkat, AT_FDCWD, link, path, sizeof(path));
	if (length <= 0 || length == sizeof(path))
		return -1;
	path[length] = '\0';
	long suffix = length - (long)sizeof(deleted) + 1;
	bool is_unlinked = suffix > 0 && avp_strings_equal(path + suffix, deleted);

	for (const char *name; (name = split_last_component(path));) {
		struct avp_file found;
		int directory = avp_open_without_links(AT_FDCWD, *path ? path : "/", O_DIRECTORY);
		if (directory == -ENOENT && is_unlinked)
			continue;
		if (directory >= 0 &&
		    avp_stat_file(directory, is_unlinked ? "" : name, &found) == 0 &&
		    (is_unlinked ? found.mount == file->mount
				 : avp_compare_identities(found.identity, file->identity) == 0))
			return directory;
		avp_close(&directory);
		break;
	}
	return -1;
}

static bool is_granted(const struct avp_plan *plan, int fd, const char *link)
{
	struct avp_file file;
	/* A device is shared with the whole machine, whoever may write to it. */
	if (avp_stat_file(fd, "", &file) < 0 || S_ISCHR(file.mode) || S_ISBLK(file.mode))
		return false;
	if (is_grant((void *)plan, file.identity))
		return true;
	int directory = open_parent_directory(link, &file);
	bool granted = directory >= 0 && avp_walk_ancestors(directory, is_grant, (void *)plan) > 0;
	avp_close(&directory);
	return granted;
}

/* Some calls take no O_PATH descriptor. Its link in /proc resolves to the same file, and is not
 * followed further if that file is a symlink. */
static long apply_change(const struct change *change, int fd, const char *link, const char *value)
{
	const uint64_t *arguments = change->arguments;
	switch (change->operation) {
	case SET_MODE:
		return SYS(fchmodat, AT_FDCWD, link, arguments[0]);
	case SET_OWNER:
		return SYS(fchownat, fd, "", arguments[0], arguments[1], AT_EMPTY_PATH);
	case SET_TIMES_IN_SECONDS:
	case SET_TIMES_IN_MICROSECONDS:
	case SET_TIMES_IN_NANOSECONDS:
		return SYS(utimensat, fd, "", change->times, AT_EMPTY_PATH);
	case SET_ATTRIBUTE:
		return SYS(setxattr, link, change->attribute, value, arguments[2], arguments[3]);
	case REMOVE_ATTRIBUTE:
		return SYS(removexattr, link, change->attribute);
	}
	return -ENOSYS;
}

long avp_mediate_metadata(const struct avp_caller *caller)
{
	const struct signature *signature = signatures;
	while (signature->number != caller->number)
		if (++signature == signatures + AVP_COUNT(signatures))
			return -ENOSYS;

	struct change change;
	change.operation = signature->operation;
	change.arguments =
		caller->arguments + (signature->addressing == BY_DIRECTORY_AND_PATH ? 2 : 1);
	long result = sets_times(signature->operation)	      ? read_times(caller, &change)
		      : signature->operation >= SET_ATTRIBUTE ? read_attribute(caller, &change)
							      : 0;
	int fd = result < 0 ? (int)result : open_target(caller, signature);
	if (fd < 0)
		return fd;

	char link[32];
	avp_append_number(avp_append(link, "/proc/self/fd/"), (unsigned)fd);
	bool allowed = is_granted(caller->plan, fd, link) && avp_caller_is_waiting(caller);
	result = allowed ? apply_change(&change, fd, link, caller->block) : -EACCES;
	avp_close(&fd);
	return result;
}
