#include "compiler/lower/landlock/ruleset.h"
#include "compiler/model/keywords.h"
#include "compiler/model/path_tree.h"

struct entry_list {
	const struct path_entry **items;
	size_t count;
};

static int compare_rules(const void *left, const void *right)
{
	const struct file_rule *a = *(const struct file_rule *const *)left;
	const struct file_rule *b = *(const struct file_rule *const *)right;
	int order = a->deny != b->deny ? COMPARE(a->deny, b->deny)
				       : path_expression_compare(a->location, b->location);
	return order ? order : COMPARE(a->at.lo, b->at.lo);
}

/* `rule` points into the sorted list, where the rules of one entry are adjacent. */
static void merge_rule(struct arena *arena, struct path_entries *entries,
		       const struct file_rule *const *rule)
{
	if (!entries->count || path_expression_compare(entries->items[entries->count - 1].location,
						       (*rule)->location) != 0)
		PUSH(arena, entries, { (*rule)->location, .optional = true, .rules.items = rule });
	struct path_entry *entry = &entries->items[entries->count - 1];
	entry->rights |= (*rule)->rights;
	entry->optional &= (*rule)->optional;
	entry->rules.count++;
}

static struct path_tree build_tree(struct arena *arena, const struct path_entries *entries)
{
	struct path_tree tree = {};
	FOR_EACH(entry, entries)
		PUSH(arena, &tree, { entry->location, entry->rights, .value = entry });
	path_tree_link(&tree);
	return tree;
}

/* Returns the entries at or above `path`, outermost first. */
static struct entry_list list_ancestors(struct arena *arena, const struct path_tree *tree,
					struct path_expression path)
{
	const struct path_node *deepest = path_tree_find_ancestor(tree, path);
	size_t count = 0;
	for (const struct path_node *node = deepest; node; node = node->parent)
		count++;
	struct entry_list list = { NEW_ARRAY(arena, const struct path_entry *, count), count };
	for (const struct path_node *node = deepest; node; node = node->parent)
		list.items[--count] = node->value;
	return list;
}

static void subtract_denials(struct arena *arena, struct ruleset *ruleset)
{
	struct path_tree denials = build_tree(arena, &ruleset->denials);
	size_t grant_count = 0;
	FOR_EACH(grant, &ruleset->grants) {
		grant->rights &= ~path_tree_get_rights(&denials, grant->location);
		if (grant->rights)
			ruleset->grants.items[grant_count++] = *grant;
	}
	ruleset->grants.count = grant_count;
}

static void add_rule_notes(struct diagnostic *error, const struct path_entry *entry,
			   uint64_t rights, const char *verb)
{
	FOR_EACH(rule, &entry->rules)
		if ((*rule)->rights & rights)
			diagnostic_add_note(error, (*rule)->at, "%s is %s here",
					    path_expression_format(error->arena, entry->location),
					    verb);
}

static struct span find_rule_span(const struct path_entry *entry, uint64_t rights)
{
	const struct file_rule *const *rule = entry->rules.items;
	while (!((*rule)->rights & rights))
		rule++;
	return (*rule)->at;
}

/* subtract_denials() has already removed the denied rights from a grant at the same path. */
static void compute_carve_out(struct diagnostics *diagnostics, const struct path_tree *grants,
			      struct path_entry *denial)
{
	struct arena *arena = diagnostics->arena;
	uint64_t granted = 0;
	const struct path_entry *nearest = nullptr; /* that grants a denied right */
	for (const struct path_node *node = path_tree_find_ancestor(grants, denial->location); node;
	     node = node->parent) {
		granted |= node->rights;
		if (!nearest && (node->rights & denial->rights))
			nearest = node->value;
	}
	if (nearest)
		denial->carved_from = find_rule_span(nearest, nearest->rights & denial->rights);
	bool is_in_proc = path_expression_is_within(denial->location,
						    (struct path_expression){ nullptr, "/proc" });
	denial->carved = is_in_proc ? 0 : avp_get_carved_rights(denial->rights, granted);
	uint64_t unenforceable = denial->rights & granted & ~denial->carved;
	if (!unenforceable || diagnostics_are_full(diagnostics))
		return;

	struct diagnostic *error = report_error(
		diagnostics, "deny-beneath-grant", find_rule_span(denial, unenforceable),
		"cannot deny %s on %s: it lies beneath a wider grant, and no mount takes %s",
		format_keywords(arena, &file_right_keywords, unenforceable),
		path_expression_format(arena, denial->location),
		is_in_proc ? "a part out of /proc" : "just that away");
	struct entry_list ancestors = list_ancestors(arena, grants, denial->location);
	FOR_EACH(grant, &ancestors)
		add_rule_notes(error, *grant, unenforceable & (*grant)->rights, "granted");
	diagnostic_set_help(error, "%sgrant the directories beside it, not the one above it",
			    is_in_proc ? "" : "deny `read` too, or ");
}

static void check_grants_inside_carve_outs(struct diagnostics *diagnostics,
					   const struct ruleset *ruleset)
{
	struct arena *arena = diagnostics->arena;
	struct path_tree carve_outs = {};
	FOR_EACH(denial, &ruleset->denials)
		if (denial->carved)
			PUSH(arena, &carve_outs,
			     { denial->location, denial->carved, .value = denial });
	path_tree_link(&carve_outs);
	FOR_EACH(grant, &ruleset->grants) {
		if (!(grant->rights & path_tree_get_rights(&carve_outs, grant->location)) ||
		    diagnostics_are_full(diagnostics))
			continue;
		struct entry_list ancestors = list_ancestors(arena, &carve_outs, grant->location);
		FOR_EACH(denial, &ancestors) {
			uint64_t removed = grant->rights & (*denial)->carved;
			if (removed && !diagnostics_are_full(diagnostics))
				add_rule_notes(
					report_error(
						diagnostics, "grant-inside-carve-out",
						find_rule_span(grant, removed),
						"cannot allow %s on %s: the mount that enforces a "
						"denial there takes that too",
						format_keywords(arena, &file_right_keywords,
								removed),
						path_expression_format(arena, grant->location)),
					*denial, UINT64_MAX, "denied");
		}
	}
}

void ruleset_add_paths(struct diagnostics *diagnostics, const struct profile *profile,
		       struct ruleset *ruleset)
{
	struct arena *arena = diagnostics->arena;
	LIST(const struct file_rule *) rules = { 0 };
	PUSH_ALL(arena, &rules, &profile->file_rules);
	SORT(&rules, compare_rules);
	FOR_EACH(rule, &rules)
		merge_rule(arena, (*rule)->deny ? &ruleset->denials : &ruleset->grants, rule);

	ruleset->handled.files = AVP_FS_ALL;
	subtract_denials(arena, ruleset);
	struct path_tree grants = build_tree(arena, &ruleset->grants);
	FOR_EACH(denial, &ruleset->denials)
		compute_carve_out(diagnostics, &grants, denial);
	check_grants_inside_carve_outs(diagnostics, ruleset);
	if (ruleset->grants.count + ruleset->denials.count > AVP_PATH_LIMIT)
		report_error(diagnostics, "too-large", profile->at,
			     "a profile may have at most %d paths", AVP_PATH_LIMIT);
}
