/* The effects of the mounts in a call's mount namespace, shared by the compiler, the audit commands
 * and the launcher. */
#pragma once

#include <stddef.h>

#include "runtime/launch/bundle/format.h"
#include "runtime/launch/bundle/landlock.h"

#define AVP_PRIVATE_BIT(kind) (1U << (kind))
/* All but a terminal need a user namespace. */
#define AVP_PRIVATE_NAMESPACES (AVP_PRIVATE_BIT(AVP_PRIVATE_TERMINAL) - 1)

/* Creates pseudo-terminals in /dev/pts, and may be a symlink into that directory. */
#define AVP_PTMX_PATH "/dev/ptmx"

/* Returns the mount point of a private file system, or nullptr if `kind` has none. */
static inline const char *avp_get_private_directory(enum avp_private kind)
{
	static const char *const directories[AVP_PRIVATE_COUNT] = {
		[AVP_PRIVATE_PROC] = "/proc",
		[AVP_PRIVATE_SHM] = "/dev/shm",
		[AVP_PRIVATE_PTY] = "/dev/pts",
		[AVP_PRIVATE_TMP] = "/tmp",
	};
	return directories[kind];
}

/* For plain absolute paths: what follows `outer` in `inner`, which is "" or starts with a slash.
 * nullptr unless `inner` is `outer` or lies beneath it. */
static inline const char *avp_strip_path_prefix(const char *inner, const char *outer)
{
	if (outer[0] == '/' && !outer[1])
		return inner + !inner[1];
	for (; *outer; outer++)
		if (*inner++ != *outer)
			return nullptr;
	return !*inner || *inner == '/' ? inner : nullptr;
}

/* Returns the kind in `privates` whose mount contains `path`, or AVP_PRIVATE_COUNT. */
static inline enum avp_private avp_find_private_mount(unsigned privates, const char *path)
{
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++) {
		const char *directory = avp_get_private_directory(kind);
		if (directory && privates & AVP_PRIVATE_BIT(kind) &&
		    (avp_strip_path_prefix(path, directory) ||
		     (kind == AVP_PRIVATE_PTY && avp_strip_path_prefix(path, AVP_PTMX_PATH))))
			return kind;
	}
	return AVP_PRIVATE_COUNT;
}

#define AVP_LOST_WHEN_HIDDEN (AVP_FS_ALL | AVP_ACCESS_METADATA)
#define AVP_LOST_WHEN_READ_ONLY \
	(AVP_LOST_WHEN_HIDDEN & ~(uint64_t)(AVP_FS_EXECUTE | AVP_FS_READ_FILE | AVP_FS_READ_DIR | \
					    AVP_FS_IOCTL_DEV | AVP_FS_RESOLVE_UNIX))

/* Returns the rights that a mount removes from a denied path, beneath grants of `granted`. The
 * denial can be enforced only if they include all that is both denied and granted. */
static inline uint64_t avp_get_carved_rights(uint64_t denied, uint64_t granted)
{
	uint64_t both = denied & granted;
	if (denied & AVP_FS_READ_FILE && both & (AVP_FS_READ_FILE | AVP_FS_READ_DIR))
		return AVP_LOST_WHEN_HIDDEN;
	return (both & AVP_FS_WRITE_FILE ? AVP_LOST_WHEN_READ_ONLY : 0) | (both & AVP_FS_EXECUTE);
}
