/* Walks and removes untrusted directory trees, at any depth and whatever their modes. It follows no
 * symbolic link, stays on one file system, and holds only a few descriptors. A visitor borrows the
 * descriptors that it gets. */
#pragma once

#include <sys/stat.h>

enum visit {
	VISIT_ENTER,
	VISIT_SKIP, /* equals VISIT_ENTER for a non-directory */
	VISIT_STOP
};

struct tree_visitor {
	enum visit (*on_entry)(void *context, int directory, const char *name,
			       const struct stat *status);
	/* Called after a directory's entries. May be nullptr. */
	void (*on_leave)(void *context, int parent, const char *name);
	void *context;
};

/* `parent_fd` and `name` identify a directory as in openat(). Each returns 0 or a negative
 * errno. */

/* Visits every entry beneath the directory. After an error, entries may have been missed. -ESTALE
 * means that a directory was moved during the walk. */
int tree_walk(int parent_fd, const char *name, const struct tree_visitor *visitor);
int tree_empty(int parent_fd, const char *name);
int tree_remove(int parent_fd, const char *name);
