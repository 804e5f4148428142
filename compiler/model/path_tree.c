#include "compiler/model/path_tree.h"

/* `node` is the last that does not sort after `path`. Descendants sort directly after their
 * ancestor, so every node at or above `path` is on the parent chain of `node`. */
static const struct path_node *find_ancestor_from(const struct path_node *node,
						  struct path_expression path)
{
	while (node && !path_expression_is_within(path, node->path))
		node = node->parent;
	return node;
}

static uint64_t get_total_rights(const struct path_node *node)
{
	return node ? node->rights | node->inherited_rights : 0;
}

void path_tree_link(struct path_tree *tree)
{
	FOR_EACH(node, tree) {
		node->parent =
			find_ancestor_from(node > tree->items ? node - 1 : nullptr, node->path);
		node->inherited_rights = get_total_rights(node->parent);
	}
}

size_t path_tree_find_upper_bound(const struct path_tree *tree, struct path_expression path)
{
	size_t low = 0;
	for (size_t high = tree->count; low < high;) {
		size_t middle = (low + high) / 2;
		if (path_expression_compare(tree->items[middle].path, path) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct path_node *path_tree_find_ancestor(const struct path_tree *tree,
						struct path_expression path)
{
	size_t index = path_tree_find_upper_bound(tree, path);
	return index ? find_ancestor_from(&tree->items[index - 1], path) : nullptr;
}

uint64_t path_tree_get_rights(const struct path_tree *tree, struct path_expression path)
{
	return get_total_rights(path_tree_find_ancestor(tree, path));
}
