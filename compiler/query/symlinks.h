/* Resolves absolute paths through this host's symlinks. The caller's arena owns the results. */
#pragma once

#include "compiler/model/profile.h"

/* Resolves as much of the path as exists. Follows a dangling symlink too, because writing to it
 * creates its target. */
struct path_expression resolve_host_path(struct arena *arena, struct path_expression path);

struct path_expressions {
	struct path_expression *items;
	size_t count, capacity;
};

/* Lists every directory that path resolution traverses, including those that a symlink leads out
 * of. */
struct path_expressions list_traversed_directories(struct arena *arena,
						   struct path_expression path);
