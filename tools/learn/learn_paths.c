/* Generalizes the files that one run used to paths that also cover later runs. */
#include <fnmatch.h>

#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "compiler/model/path_tree.h"
#include "tools/learn/learn.h"

/* A directory is granted once this many of its entries are read. */
constexpr int GENERALIZATION_THRESHOLD = 3;

/* A directory that holds secrets, or the files of many programs, is never granted as a whole. */
static bool is_shared_directory(struct arena *arena, const char *directory)
{
	static const char pattern[] =
		"@(/+([!/])|/var/+([!/])|/run/user/+([!/])|/dev/*|"
		"*/.@(config|cache|local|local/share|local/state|ssh|gnupg|aws))";
	return fnmatch(pattern, directory, FNM_EXTMATCH) == 0 ||
	       path_contains_home(arena, directory);
}

static int compare_grants(const void *left, const void *right)
{
	return path_expression_compare(
		(struct path_expression){ nullptr, ((const struct grant *)left)->path },
		(struct path_expression){ nullptr, ((const struct grant *)right)->path });
}

/* Merges the grants on each path, and removes those that an ancestor's grant covers. */
static struct grants normalize_grants(struct arena *arena, struct grants grants)
{
	SORT(&grants, compare_grants);
	struct path_tree tree = {};
	FOR_EACH(grant, &grants) {
		if (grant == grants.items || !strings_equal(grant[-1].path, grant->path))
			PUSH(arena, &tree, { .path.path = grant->path });
		tree.items[tree.count - 1].rights |= grant->rights;
	}
	path_tree_link(&tree);

	struct grants kept = {};
	FOR_EACH(node, &tree)
		if (node->rights & ~node->inherited_rights)
			PUSH(arena, &kept, { node->path.path, node->rights });
	return kept;
}

/* Grants `rights` on each directory in which GENERALIZATION_THRESHOLD entries have them. */
static struct grants widen_to_directories(struct arena *arena, struct grants grants,
					  uint64_t rights)
{
	struct map counts = { 0 };
	struct grants directories = { 0 };
	FOR_EACH(grant, &grants) {
		if ((grant->rights & rights) != rights)
			continue;
		const char *directory = path_get_parent(arena, grant->path);
		size_t **count = (size_t **)map_get_string_slot(arena, &counts, directory);
		*count = *count ? *count : NEW(arena, size_t, 0);
		if (++**count == GENERALIZATION_THRESHOLD && !is_shared_directory(arena, directory))
			PUSH(arena, &directories, { directory, rights });
	}
	PUSH_ALL(arena, &directories, &grants);
	return normalize_grants(arena, directories);
}

/* A directory that is listed, and whose contents are then read, is taken as an input. */
static void grant_read_on_listed_directories(struct arena *arena, struct grants grants)
{
	FOR_EACH(directory, &grants) {
		if (directory->rights != RIGHT_LIST || is_shared_directory(arena, directory->path))
			continue;
		for (const struct grant *inner = directory + 1;
		     inner < grants.items + grants.count &&
		     avp_strip_path_prefix(inner->path, directory->path);
		     inner++)
			directory->rights |= inner->rights & RIGHT_READ;
	}
}

struct grants grants_generalize(struct arena *arena, struct grants grants)
{
	grants = normalize_grants(arena, grants);
	grant_read_on_listed_directories(arena, grants);
	for (size_t previous_count = SIZE_MAX; grants.count < previous_count;) {
		previous_count = grants.count;
		grants = widen_to_directories(
			arena, widen_to_directories(arena, grants, RIGHT_READ | AVP_FS_EXECUTE),
			RIGHT_READ);
	}
	return grants;
}
