/* A sorted array of paths in which each node links to its nearest ancestor. It answers "which rules
 * apply at this path" from the paths' text alone. The caller's arena owns the nodes. */
#pragma once

#include <stdint.h>

#include "compiler/model/path_expression.h"

struct path_node {
	struct path_expression path;
	uint64_t rights;
	const void *value; /* the caller's; borrowed */
	/* Set by path_tree_link(). */
	const struct path_node *parent; /* nearest earlier node at or above `path`, or nullptr */
	uint64_t inherited_rights; /* the union of its ancestors' `rights` */
};

/* To build one, PUSH() nodes in path_expression_compare() order, then call path_tree_link(). Paths
 * may repeat. */
struct path_tree {
	struct path_node *items;
	size_t count, capacity;
};

void path_tree_link(struct path_tree *tree);

/* Returns the index of the first node that sorts after `path`. Its descendants start there. */
size_t path_tree_find_upper_bound(const struct path_tree *tree, struct path_expression path);
/* Returns the deepest node at or above `path`, or nullptr. */
const struct path_node *path_tree_find_ancestor(const struct path_tree *tree,
						struct path_expression path);
/* Returns the union of `rights` over the nodes at or above `path`. */
uint64_t path_tree_get_rights(const struct path_tree *tree, struct path_expression path);
