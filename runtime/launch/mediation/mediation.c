#include "runtime/launch/mediation/mediation.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

constexpr int MIN_PAGE_SIZE = 4096;
constexpr int PROC_PATH_SIZE = 48;

/* SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP switches directly to the woken thread, which makes a response
 * several times faster. Kernels before 6.6 reject it and are only slower. */
void avp_mediation_begin(int listener)
{
	const unsigned long set_flags = SECCOMP_IOW(4, __u64), sync_wake_up = 1;
	SYS(ioctl, listener, set_flags, sync_wake_up);
}

void avp_mediate(const struct avp_plan *plan, int listener, char *block)
{
	struct seccomp_notif notification = { 0 };
	if (SYS(ioctl, listener, SECCOMP_IOCTL_NOTIF_RECV, &notification) < 0)
		return; /* The caller was interrupted. */
	struct avp_caller caller = { plan,
				     listener,
				     notification.id,
				     (int)notification.pid,
				     notification.data.nr,
				     .block = block };
	avp_memcpy(caller.arguments, notification.data.args, sizeof(caller.arguments));

	long result = -ENOSYS;
	if (notification.data.arch == plan->filter->value)
		result = caller.number == __NR_listen	 ? avp_mediate_listen(&caller)
			 : caller.number == __NR_connect ? avp_mediate_connect(&caller)
							 : avp_mediate_metadata(&caller);
	struct seccomp_notif_resp response = { .id = notification.id, .error = (int)result };
	SYS(ioctl, listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

bool avp_caller_is_waiting(const struct avp_caller *caller)
{
	return SYS(ioctl, caller->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &caller->notification) ==
	       0;
}

long avp_caller_read(const struct avp_caller *caller, uint64_t address, void *to, size_t size)
{
	const uint64_t local[2] = { (uintptr_t)to, size },
		       remote[2] = { address, size }; /* iovecs */
	long result = SYS(process_vm_readv, caller->thread, local, 1, remote, 1, 0);
	if (result == (long)size)
		return 0;
	return result >= 0 || result == -EFAULT ? -EFAULT : -EACCES;
}

/* A page at a time, because the next one may not be mapped. */
long avp_caller_read_string(const struct avp_caller *caller, uint64_t address, char *to,
			    size_t size)
{
	for (size_t offset = 0; offset < size;) {
		size_t chunk_size = MIN_PAGE_SIZE - (address + offset) % MIN_PAGE_SIZE;
		chunk_size = chunk_size < size - offset ? chunk_size : size - offset;
		long result = avp_caller_read(caller, address + offset, to + offset, chunk_size);
		if (result < 0)
			return result;
		for (; chunk_size > 0; chunk_size--)
			if (!to[offset++])
				return 0;
	}
	return -ENAMETOOLONG;
}

int avp_caller_copy_descriptor(const struct avp_caller *caller)
{
	/* PIDFD_THREAD, which every kernel with ABI 6 has. */
	int any_thread = caller->plan->landlock_abi >= 6 ? O_EXCL : 0;
	int thread = (int)SYS(pidfd_open, caller->thread, any_thread);
	int fd = thread < 0 ? -EACCES : (int)SYS(pidfd_getfd, thread, caller->arguments[0], 0);
	avp_close(&thread);
	if (fd >= 0 && !avp_caller_is_waiting(caller))
		avp_close(&fd);
	return fd >= 0 || fd == -EBADF ? fd : -EACCES;
}

static char *format_proc_path(char *path, const struct avp_caller *caller, const char *entry)
{
	return avp_append(avp_append_number(avp_append(path, "/proc/"), (unsigned)caller->thread),
			  entry);
}

static int open_directory_or_descriptor(const struct avp_caller *caller, int fd,
					char path[PROC_PATH_SIZE])
{
	if (fd == AT_FDCWD)
		format_proc_path(path, caller, "/cwd");
	else if (fd >= 0)
		avp_append_number(format_proc_path(path, caller, "/fd/"), (unsigned)fd);
	else
		return -EBADF;
	long result = SYS(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);
	return result >= 0 ? (int)result : result == -ENOENT ? -EBADF : -EACCES;
}

int avp_caller_open_descriptor(const struct avp_caller *caller, int fd)
{
	char path[PROC_PATH_SIZE];
	int opened = fd < 0 ? -EBADF : open_directory_or_descriptor(caller, fd, path);
	if (opened < 0)
		return opened;
	/* fchmod() and similar calls reject an O_PATH descriptor, whose link has no permissions. */
	struct avp_file link;
	if (avp_stat_file(AT_FDCWD, path, &link) == 0 && link.mode & S_IRWXU)
		return opened;
	avp_close(&opened);
	return -EBADF;
}

static bool is_callers_entry(const struct avp_caller *caller, int directory, const char *entry)
{
	char path[PROC_PATH_SIZE];
	struct avp_file found, expected;
	format_proc_path(path, caller, entry);
	return avp_stat_file(directory, "", &found) == 0 &&
	       avp_stat_file(AT_FDCWD, path, &expected) == 0 &&
	       avp_compare_identities(found.identity, expected.identity) == 0;
}

/* The kernel would resolve /proc/self to the supervisor, wherever it occurs in the path. */
static int follow_as_caller(void *context, struct avp_link *link)
{
	const struct avp_caller *caller = context;
	if (!link->in_proc)
		return AVP_FOLLOW_TARGET;
	if (avp_strings_equal(link->name, "self") || avp_strings_equal(link->name, "thread-self")) {
		avp_append_number(link->target, (unsigned)caller->thread);
		return AVP_FOLLOW_TARGET;
	}
	bool is_callers_link = is_callers_entry(caller, link->directory, "/fd") ||
			       is_callers_entry(caller, link->directory, "");
	return is_callers_link ? AVP_FOLLOW_IN_KERNEL : -EACCES;
}

int avp_caller_open_path(const struct avp_caller *caller, int directory, uint64_t address,
			 int flags)
{
	char path[AVP_PATH_SIZE];
	path[0] = '\0';
	long result = avp_caller_read_string(caller, address, path, sizeof(path));
	return result < 0 ? (int)result : avp_caller_open_string(caller, directory, path, flags);
}

int avp_caller_open_string(const struct avp_caller *caller, int directory, const char *path,
			   int flags)
{
	char start[PROC_PATH_SIZE], root[PROC_PATH_SIZE];
	if (!*path && !(flags & AT_EMPTY_PATH))
		return -ENOENT;

	struct avp_location location = { -1, -1 };
	if (*path != '/') {
		location.fd = open_directory_or_descriptor(caller, directory, start);
		if (location.fd < 0)
			return location.fd;
	}
	format_proc_path(root, caller, "/root");
	struct avp_walk walk = { root, .keep_last_link = flags & AT_SYMLINK_NOFOLLOW,
				 .on_link = follow_as_caller, .context = (void *)caller };
	int result = avp_walk_path(&walk, &location, path);
	avp_close(&location.parent);
	if (result < 0)
		avp_close(&location.fd);
	return result < 0 ? result : location.fd;
}
