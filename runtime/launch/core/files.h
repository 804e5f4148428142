/* Path resolution and file identity without libc, shared by the launcher and the supervisor.
 * Functions return a negative errno on failure. The caller owns every returned descriptor. */
#pragma once

#include "runtime/launch/core/system.h"

constexpr int AVP_PATH_SIZE = 4096;

/* A record of getdents64(). */
struct avp_directory_entry {
	uint64_t inode, offset;
	uint16_t size;
	uint8_t type;
	char name[];
};

/* Device and inode number, which are equal for every link to and mount of a file. */
struct avp_identity {
	uint64_t device, inode;
};

static inline int avp_compare_identities(struct avp_identity left, struct avp_identity right)
{
	if (left.device != right.device)
		return left.device < right.device ? -1 : 1;
	return (left.inode > right.inode) - (left.inode < right.inode);
}

struct avp_file {
	struct avp_identity identity;
	uint64_t mount;
	unsigned mode;
	bool is_mount_root;
};

/* Stats `path` in `directory`, or `directory` itself if `path` is "". Does not follow a final
 * symlink. */
int avp_stat_file(int directory, const char *path, struct avp_file *ret_file);

/* Calls `visit` for `directory` and each ancestor until it returns nonzero. Returns that result. */
int avp_walk_ancestors(int directory, int (*visit)(void *context, struct avp_identity identity),
		       void *context);

/* Opens an O_PATH descriptor. Returns -ELOOP if that would follow a symlink. */
int avp_open_without_links(int directory, const char *path, int flags);

/* Reads the start of a file as a string. Returns its length or a negative errno. */
long avp_read_file(int directory, const char *path, char *ret_string, size_t size);

/* Calls `visit` for each entry of the directory `path` in `parent`, except "." and "..". Returns
 * false as soon as `visit` does. A link or an unreadable directory has no entries. */
bool avp_visit_directory(int parent, const char *path,
			 bool (*visit)(void *context, int directory, const char *name),
			 void *context);

/* Whether `error`, from an open, means only that the path is missing or inaccessible. */
static inline bool avp_is_absent(int error)
{
	return error == -ENOENT || error == -ENOTDIR || error == -EACCES;
}

/* O_PATH descriptors of a file and of the directory that it was found in; -1 where unknown. */
struct avp_location {
	int fd, parent;
};

void avp_location_close(struct avp_location *location);

struct avp_link {
	int directory;
	const char *name;
	/* The target of a link in /proc depends on the process that reads it. */
	bool in_proc;
	/* The link's target, which `on_link` may rewrite. */
	char *target;
};

enum avp_link_verdict {
	AVP_FOLLOW_TARGET,
	AVP_FOLLOW_IN_KERNEL
};

struct avp_walk {
	/* The start of absolute paths; nullptr for this process's root. */
	const char *root;
	bool keep_last_link;
	/* Resolve one component at a time, so that the parent is known. A failed walk then stops at
	 * the deepest file that exists. */
	bool stepwise;
	/* Called before each symlink is followed. Returns an avp_link_verdict or a negative
	 * errno. */
	int (*on_link)(void *context, struct avp_link *link);
	void *context;
	/* If not nullptr, AVP_PATH_SIZE bytes for the unresolved suffix of a failed stepwise
	 * walk. */
	char *remaining_path;
};

/* Resolves `path` from `location` as the kernel would, and updates `location`. The caller closes it
 * even after a failure. */
int avp_walk_path(const struct avp_walk *walk, struct avp_location *location, const char *path);
