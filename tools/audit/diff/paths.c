/* Compares grants and denials lexically. */
#include "compiler/model/path_tree.h"
#include "tools/audit/diff/comparison.h"

struct node_list {
	const struct path_node **items;
	size_t count, capacity;
};

struct path_comparison {
	const struct profile_pair *pair;
	struct path_tree old_grants, old_denials, grants, denials;
};

static int compare_nodes(const void *left, const void *right)
{
	const struct path_node *a = left, *b = right;
	return path_expression_compare(a->path, b->path) ?: COMPARE(a->value, b->value);
}

/* A node's rights include those that its mount removes. */
static struct path_tree
build_tree(const struct profile_pair *pair, const struct path_entries *entries,
	   struct path_expression (*resolve)(const struct profile_pair *, struct path_expression))
{
	struct path_tree tree = {};
	FOR_EACH(entry, entries)
		PUSH(pair->comparison->arena, &tree,
		     { resolve(pair, entry->location), entry->rights | entry->carved,
		       .value = entry });
	SORT(&tree, compare_nodes);
	path_tree_link(&tree);
	return tree;
}

static const struct path_entry *get_entry(const struct path_node *node)
{
	return node->value;
}

/* Returns the rights that `tree` has at `location` for every value of its parameter. */
static uint64_t get_rights_at(const struct path_comparison *paths, const struct path_tree *tree,
			      struct path_expression location)
{
	uint64_t rights = 0;
	for (; location.path; location = get_parameter_bound(paths->pair, location))
		rights |= path_tree_get_rights(tree, location);
	return rights;
}

static bool may_overlap(const struct profile_pair *pair, struct path_expression a,
			struct path_expression b)
{
	const struct profile *profile = pair->after.confinement->profile;
	while (a.path && b.path && !strings_equal(a.parameter, b.parameter)) {
		/* A bound refers to earlier parameters, so replace the later parameter with its
		 * bound. */
		bool a_is_later = !b.parameter ||
				  (a.parameter &&
				   (uintptr_t)profile_find_parameter(profile, a.parameter) >
					   (uintptr_t)profile_find_parameter(profile, b.parameter));
		struct path_expression *later = a_is_later ? &a : &b;
		*later = get_parameter_bound(pair, *later);
	}
	return !a.path || !b.path || path_expression_is_within(a, b) ||
	       path_expression_is_within(b, a);
}

/* Returns the first node in [node, end] with a different parameter from that of `node`. */
static const struct path_node *skip_parameter(const struct path_node *node,
					      const struct path_node *end)
{
	while (end - node > 1) {
		const struct path_node *middle = node + (end - node) / 2;
		if (strings_equal(middle->path.parameter, node->path.parameter))
			node = middle;
		else
			end = middle;
	}
	return end;
}

/* Nodes with the same parameter are found by binary search; the others are tested one by one. */
static struct node_list find_overlapping_nodes(const struct path_comparison *paths,
					       const struct path_tree *tree,
					       struct path_expression location)
{
	struct arena *arena = paths->pair->comparison->arena;
	struct node_list found = { 0 };
	const struct path_node *node = path_tree_find_ancestor(tree, location),
			       *end = tree->items + tree->count;
	for (; node && strings_equal(node->path.parameter, location.parameter); node = node->parent)
		PUSH(arena, &found, node);
	for (node = tree->items + path_tree_find_upper_bound(tree, location);
	     node < end && strings_equal(node->path.parameter, location.parameter) &&
	     path_expression_is_within(node->path, location);
	     node++)
		PUSH(arena, &found, node);
	for (node = tree->items; node < end;) {
		bool is_same = strings_equal(node->path.parameter, location.parameter);
		if (!is_same && may_overlap(paths->pair, node->path, location))
			PUSH(arena, &found, node);
		node = is_same ? skip_parameter(node, end) : node + 1;
	}
	return found;
}

static struct span find_rule_span(const struct path_entry *entry, uint64_t rights)
{
	FOR_EACH(rule, &entry->rules)
		if ((*rule)->rights & rights)
			return (*rule)->at;
	return (struct span){ 0 };
}

/* Removes the rights of one keyword from `*rights` and returns them; 0 if none are left. */
static uint64_t pop_keyword_rights(uint64_t *rights)
{
	uint64_t popped = 0;
	for (size_t i = 0; !popped && i < file_right_keywords.count; i++)
		popped = *rights & (file_right_keywords.items[i].value == RIGHT_LIST
					    ? RIGHT_READ
					    : file_right_keywords.items[i].value);
	*rights &= ~popped;
	return popped;
}

/* An approval also covers the bound of the grant's parameter and the denials that overlap it. */
static const char *compute_grant_digest(const struct path_comparison *paths,
					struct path_expression location, uint64_t rights)
{
	const struct comparison *comparison = paths->pair->comparison;
	struct buffer detail = { .arena = comparison->arena };
	buffer_format(&detail, "%llx %s", (unsigned long long)rights,
		      describe_path_resolution(paths->pair, location));
	struct node_list denials = find_overlapping_nodes(paths, &paths->denials, location);
	FOR_EACH(each, &denials) {
		const struct path_node *denial = *each;
		if (get_entry(denial)->rights & rights)
			buffer_format(&detail, " but %llx %s %s",
				      (unsigned long long)(get_entry(denial)->rights & rights),
				      path_expression_format(comparison->arena, denial->path),
				      describe_path_resolution(paths->pair, denial->path));
	}
	return compute_digest_string(comparison->arena, &detail);
}

/* The built-in tools execute the server's program; that grant is not part of the policy. */
static uint64_t get_builtin_rights(const struct path_comparison *paths,
				   struct path_expression location)
{
	struct side after = paths->pair->after;
	bool is_server_program = after.container &&
				 after.container->sandbox.files == after.confinement->profile &&
				 strings_equal(location.parameter, "server");
	return is_server_program ? RIGHT_READ | AVP_FS_EXECUTE : 0;
}

static void compare_grant(const struct path_comparison *paths, const struct path_node *grant)
{
	const struct comparison *comparison = paths->pair->comparison;
	uint64_t gained =
		get_entry(grant)->rights & ~get_rights_at(paths, &paths->old_grants, grant->path);
	if (!gained)
		return;
	/* Skip rights that are reported for an ancestor grant. */
	gained &= ~grant->inherited_rights &
		  ~get_rights_at(paths, &paths->grants,
				 get_parameter_bound(paths->pair, grant->path)) &
		  ~get_builtin_rights(paths, grant->path);
	for (uint64_t rights; (rights = pop_keyword_rights(&gained));) {
		const char *verb = format_keywords(comparison->arena, &file_right_keywords, rights),
			   *location = path_expression_format(comparison->arena, grant->path);
		GAIN("files", TEXT("%s on %s", verb, location), TEXT("%s %s", verb, location),
		     .at = find_rule_span(get_entry(grant), rights),
		     .detail = compute_grant_digest(paths, grant->path, rights));
	}
}

/* Returns the rights that `denied` removes in a launch where it is beneath `granted`. */
static uint64_t get_removed_rights(uint64_t denied, uint64_t granted)
{
	return denied | avp_get_carved_rights(denied, granted);
}

/* Returns the rights that `denial` removed in some launch and no longer does. Its mount may
 * remove more than it names, but only in a launch where it is beneath a grant of a right that it
 * names. */
static uint64_t get_lifted_rights(const struct path_comparison *paths,
				  const struct path_node *denial, uint64_t still_denied)
{
	uint64_t denied = get_entry(denial)->rights, lifted = denied | get_entry(denial)->carved;
	struct node_list grants = find_overlapping_nodes(paths, &paths->old_grants, denial->path);
	FOR_EACH(grant, &grants)
		if (!strings_equal(denial->path.parameter, (*grant)->path.parameter))
			lifted |= avp_get_carved_rights(denied, get_entry(*grant)->rights) &
				  ~get_removed_rights(
					  still_denied,
					  get_rights_at(paths, &paths->grants, (*grant)->path));
	return lifted & ~still_denied;
}

/* Returns the rights that `grant` may now give at the denied path, except those that are
 * reported as gains of the grant itself. */
static uint64_t get_regained_rights(const struct path_comparison *paths,
				    const struct path_node *denial, uint64_t still_denied,
				    const struct path_node *grant)
{
	bool is_certain = strings_equal(denial->path.parameter, grant->path.parameter);
	return get_entry(grant)->rights & get_rights_at(paths, &paths->old_grants, grant->path) &
	       ~(is_certain ? still_denied
			    : get_removed_rights(still_denied,
						 grant->rights | grant->inherited_rights));
}

static void report_denial(const struct path_comparison *paths, const struct path_node *denial,
			  const struct path_node *grant, uint64_t rights)
{
	const struct comparison *comparison = paths->pair->comparison;
	const char *verb = format_keywords(comparison->arena, &file_right_keywords, rights),
		   *location = path_expression_format(comparison->arena, denial->path);
	const char *example =
		strings_equal(grant->path.parameter, denial->path.parameter)
			? TEXT("%s %s", verb,
			       path_expression_format(
				       comparison->arena,
				       path_expression_is_within(grant->path, denial->path)
					       ? grant->path
					       : denial->path))
			: TEXT("%s %s, in a launch where it overlaps %s", verb, location,
			       path_expression_format(comparison->arena, grant->path));
	GAIN("denials", TEXT("%s on %s", verb, location), example, "denied",
	     find_rule_span(get_entry(grant), rights),
	     find_rule_span(get_entry(denial), rights & get_entry(denial)->rights ?: UINT64_MAX),
	     .detail = compute_grant_digest(paths, denial->path, rights));
}

static void compare_denial(const struct path_comparison *paths, const struct path_node *denial)
{
	uint64_t still_denied = get_rights_at(paths, &paths->denials, denial->path);
	/* Skip rights that are reported for an ancestor denial. */
	uint64_t lifted =
		get_lifted_rights(paths, denial, still_denied) & ~denial->inherited_rights;
	struct node_list grants =
		lifted ? find_overlapping_nodes(paths, &paths->grants, denial->path)
		       : (struct node_list){ 0 };
	FOR_EACH(grant, &grants) {
		uint64_t regained =
			lifted & get_regained_rights(paths, denial, still_denied, *grant);
		lifted &= ~regained;
		for (uint64_t rights; (rights = pop_keyword_rights(&regained));)
			report_denial(paths, denial, *grant, rights);
	}
}

void compare_paths(const struct profile_pair *pair)
{
	const struct ruleset *before = &pair->before.confinement->ruleset,
			     *after = &pair->after.confinement->ruleset;
	struct path_comparison paths = { pair,
					 build_tree(pair, &before->grants, resolve_path_before),
					 build_tree(pair, &before->denials, resolve_path_before),
					 build_tree(pair, &after->grants, resolve_path_after),
					 build_tree(pair, &after->denials, resolve_path_after) };
	FOR_EACH(grant, &paths.grants)
		compare_grant(&paths, grant);
	FOR_EACH(denial, &paths.old_denials)
		compare_denial(&paths, denial);
}
