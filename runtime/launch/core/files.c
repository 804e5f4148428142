#include "runtime/launch/core/files.h"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <linux/stat.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

constexpr int LINK_LIMIT = 40; /* the kernel's */
constexpr int NAME_SIZE = 256;

int avp_stat_file(int directory, const char *path, struct avp_file *ret_file)
{
	struct statx status = { 0 };
	long result = SYS(statx, directory, path, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW,
			  STATX_TYPE | STATX_MODE | STATX_INO | STATX_MNT_ID, &status);
	uint64_t device = (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor;
	*ret_file = (struct avp_file){ { device, status.stx_ino },
				       status.stx_mnt_id,
				       status.stx_mode,
				       status.stx_attributes & STATX_ATTR_MOUNT_ROOT };
	return (int)result;
}

int avp_walk_ancestors(int directory, int (*visit)(void *context, struct avp_identity identity),
		       void *context)
{
	char path[AVP_PATH_SIZE], *end = avp_append(path, "");
	struct avp_file file, child = { 0 };
	for (; end < path + sizeof(path) - sizeof("../"); end = avp_append(end, "../")) {
		int result = avp_stat_file(directory, path, &file);
		if (result < 0)
			return result;
		bool above_root = end > path && file.mount == child.mount &&
				  avp_compare_identities(file.identity, child.identity) == 0;
		if (above_root)
			return 0;
		result = visit(context, file.identity);
		if (result != 0)
			return result;
		child = file;
	}
	return -ENAMETOOLONG;
}

int avp_open_without_links(int directory, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)(O_PATH | O_CLOEXEC | flags),
				.resolve = RESOLVE_NO_SYMLINKS };
	return (int)SYS(openat2, directory, path, &how, sizeof(how));
}

void avp_location_close(struct avp_location *location)
{
	avp_close(&location->fd);
	avp_close(&location->parent);
}

/* In these two, `fd` is the result of an open and may be a negative errno. */
static int replace_location(struct avp_location *location, int fd)
{
	if (fd < 0)
		return fd;
	avp_location_close(location);
	location->fd = fd;
	return 0;
}

static int descend_location(struct avp_location *location, int fd)
{
	if (fd < 0)
		return fd;
	avp_close(&location->parent);
	*location = (struct avp_location){ fd, location->fd };
	return 0;
}

/* `rest`, the unresolved suffix, ends where `buffer` ends, so that a link's target can be
 * prepended. */
struct path_walk {
	const struct avp_walk *walk;
	struct avp_location *location;
	char *rest;
	unsigned link_count;
	char buffer[3 * AVP_PATH_SIZE];
};

/* The front of the buffer is kept free for reading a link into. */
static int prepend_path(struct path_walk *state, const char *prefix)
{
	size_t length = avp_strlen(prefix);
	if (length > (size_t)(state->rest - state->buffer) - AVP_PATH_SIZE)
		return -ENAMETOOLONG;
	state->rest -= length;
	avp_memcpy(state->rest, prefix, length);
	return 0;
}

static int follow_link(struct path_walk *state, const char *name, int flags)
{
	struct avp_link link = { state->location->fd, name, .target = state->buffer };
	struct statfs filesystem = { 0 };
	if (++state->link_count > LINK_LIMIT)
		return -ELOOP;
	long result = SYS(fstatfs, link.directory, &filesystem);
	if (result >= 0)
		result = SYS(readlinkat, link.directory, name, link.target, AVP_PATH_SIZE - 1);
	if (result < 0)
		return (int)result;
	link.target[result] = '\0';
	link.in_proc = filesystem.f_type == PROC_SUPER_MAGIC;

	int verdict = state->walk->on_link(state->walk->context, &link);
	if (verdict < 0)
		return verdict;
	if (verdict == AVP_FOLLOW_IN_KERNEL)
		return replace_location(state->location, (int)SYS(openat, link.directory, name,
								  O_PATH | O_CLOEXEC | flags));

	/* The kernel may refuse another user's link in a shared directory such as /tmp. */
	struct avp_file directory;
	result = avp_stat_file(link.directory, "", &directory);
	if (result == 0 && directory.mode & S_ISVTX &&
	    SYS(faccessat, link.directory, name, F_OK) == -EACCES)
		return -EPERM;
	return result < 0 ? (int)result : prepend_path(state, link.target);
}

static int resolve_component(struct path_walk *state)
{
	char name[NAME_SIZE];
	size_t length = 0;
	for (; *state->rest && *state->rest != '/'; state->rest++) {
		if (length == sizeof(name) - 1)
			return -ENAMETOOLONG;
		name[length++] = *state->rest;
	}
	name[length] = '\0';

	int flags = *state->rest ? O_DIRECTORY : state->walk->keep_last_link ? O_NOFOLLOW : 0;
	int fd = avp_open_without_links(state->location->fd, name, flags);
	if (fd == -ELOOP) {
		const char *after_link = state->rest;
		int result = follow_link(state, name, flags);
		if (result < 0 || state->rest != after_link)
			return result;
	} else {
		bool is_child = !avp_strings_equal(name, ".") && !avp_strings_equal(name, "..");
		int result = (is_child ? descend_location : replace_location)(state->location, fd);
		if (result < 0)
			return result;
	}
	while (*state->rest == '/')
		state->rest++;
	return 0;
}

int avp_walk_path(const struct avp_walk *walk, struct avp_location *location, const char *path)
{
	struct path_walk state;
	state.walk = walk;
	state.location = location;
	state.rest = state.buffer + sizeof(state.buffer) - 1;
	*state.rest = '\0';
	state.link_count = 0;

	/* Most paths have at most one symlink, so after each one the whole suffix is opened in one
	 * call. */
	unsigned next_shortcut = 0;
	int result = prepend_path(&state, path);
	while (result == 0 && *state.rest) {
		bool absolute = *state.rest == '/';
		if (!walk->stepwise && state.link_count >= next_shortcut &&
		    !(absolute && walk->root)) {
			next_shortcut = state.link_count + 1;
			int fd = avp_open_without_links(location->fd, state.rest,
							walk->keep_last_link ? O_NOFOLLOW : 0);
			if (fd != -ELOOP)
				return replace_location(location, fd);
		}
		if (!absolute) {
			const char *rest = state.rest;
			result = resolve_component(&state);
			if (result < 0 && walk->remaining_path && avp_strlen(rest) >= AVP_PATH_SIZE)
				return -ENAMETOOLONG;
			if (result < 0 && walk->remaining_path)
				avp_append(walk->remaining_path, rest);
			continue;
		}
		while (*state.rest == '/')
			state.rest++;
		result = replace_location(location,
					  (int)SYS(openat, AT_FDCWD, walk->root ? walk->root : "/",
						   O_PATH | O_CLOEXEC));
	}
	return result;
}

long avp_read_file(int directory, const char *path, char *ret_string, size_t size)
{
	int fd = (int)SYS(openat, directory, path, O_RDONLY | O_CLOEXEC);
	long length = fd < 0 ? fd : SYS(read, fd, ret_string, size - 1);
	ret_string[length < 0 ? 0 : length] = '\0';
	avp_close(&fd);
	return length;
}

bool avp_visit_directory(int parent, const char *path,
			 bool (*visit)(void *context, int directory, const char *name),
			 void *context)
{
	alignas(struct avp_directory_entry) char entries[1024] = "";
	int fd = (int)SYS(openat, parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	bool proceed = true;
	for (long size; proceed && (size = SYS(getdents64, fd, entries, sizeof(entries))) > 0;) {
		for (long offset = 0; proceed && offset < size;) {
			const struct avp_directory_entry *entry = (void *)(entries + offset);
			offset += entry->size;
			if (!avp_strings_equal(entry->name, ".") &&
			    !avp_strings_equal(entry->name, ".."))
				proceed = visit(context, fd, entry->name);
		}
	}
	avp_close(&fd);
	return proceed;
}
