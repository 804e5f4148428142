#include "compiler/query/symlinks.h"

#include <limits.h>
#include <unistd.h>

#include "base/files.h"

/* The kernel's MAXSYMLINKS. */
constexpr int LINK_LIMIT = 40;

static struct path_expression follow_links(struct arena *arena, struct path_expression path,
					   int remaining_links)
{
	char real[PATH_MAX];
	struct path_expression existing = path;
	ssize_t link_size = 0;
	while (!realpath(existing.path, real) &&
	       (link_size = readlink(existing.path, real, sizeof(real) - 1)) <= 0)
		if (!path_expression_move_to_parent(arena, &existing))
			return path;
	const char *rest = path.path + strlen(existing.path);
	rest += *rest == '/';
	if (link_size <= 0)
		return path_expression_join(
			arena, (struct path_expression){ nullptr, arena_copy_string(arena, real) },
			rest);
	struct path_expression target = {
		nullptr, path_join_to_parent(arena, existing.path,
					     arena_copy_substring(arena, real, (size_t)link_size))
	};
	return remaining_links ? follow_links(arena, path_expression_join(arena, target, rest),
					      remaining_links - 1)
			       : path;
}

struct path_expression resolve_host_path(struct arena *arena, struct path_expression path)
{
	return follow_links(arena, path, LINK_LIMIT);
}

static void add_traversed_directories(struct arena *arena, struct path_expression path,
				      int *remaining_links, struct path_expressions *directories)
{
	for (struct path_expression step = path, parent = path;
	     path_expression_move_to_parent(arena, &parent); step = parent) {
		char link_target[PATH_MAX];
		ssize_t size = readlink(step.path, link_target, sizeof(link_target) - 1);
		PUSH(arena, directories, resolve_host_path(arena, parent));
		if (size <= 0 || (*remaining_links)-- <= 0)
			continue;
		const char *target = path_join_to_parent(
			arena, step.path, arena_copy_substring(arena, link_target, (size_t)size));
		add_traversed_directories(arena, (struct path_expression){ nullptr, target },
					  remaining_links, directories);
	}
}

struct path_expressions list_traversed_directories(struct arena *arena, struct path_expression path)
{
	struct path_expressions directories = { 0 };
	add_traversed_directories(arena, path, &(int){ LINK_LIMIT }, &directories);
	return directories;
}
