/*
 * Detects conflicts that are visible only at launch: a grant that a parameter, link or mount puts
 * inside a denial or a private directory, and a symlink that an earlier call may have created.
 * Sorting the marks by file makes this one pass, however many rules there are.
 */
#include <stdlib.h>

#include "runtime/launch/bundle/landlock.h"
#include "runtime/launch/libavp/planner.h"

int avp_add_mark(struct avp_planner *planner, struct avp_mark mark)
{
	if (!avp_grow_array(&planner->marks, sizeof(mark), planner->mark_count,
			    &planner->mark_capacity))
		return -ENOMEM;
	planner->marks[planner->mark_count++] = mark;
	return 0;
}

struct marking {
	struct avp_planner *planner;
	struct avp_mark mark;
};

static int mark_file(void *context, struct avp_identity identity)
{
	struct marking *marking = context;
	marking->mark.identity = identity;
	return avp_add_mark(marking->planner, marking->mark);
}

int avp_mark_ancestors(struct avp_planner *planner, struct avp_location location,
		       struct avp_mark mark)
{
	return avp_visit_ancestors(location, mark_file, &(struct marking){ planner, mark });
}

static int compare_marks(const void *left, const void *right)
{
	return avp_compare_identities(((const struct avp_mark *)left)->identity,
				      ((const struct avp_mark *)right)->identity);
}

/* The marks of one file. */
struct mark_group {
	const struct avp_mark *first;
	uint64_t rights[AVP_MARK_ROLE_COUNT];
};

static struct avp_path_label format_marked_path(const struct avp_planner *planner,
						const struct mark_group *group,
						enum avp_mark_role role, uint64_t rights)
{
	const struct avp_mark *mark = group->first;
	uint64_t lowest = rights & -rights;
	while (mark->role != role || !(mark->rights & lowest))
		mark++;
	return avp_format_path_expression(planner, mark->record);
}

static int check_group(const struct avp_planner *planner, const struct mark_group *group)
{
	const uint64_t changes_directory = AVP_FS_MAKE_SYM | AVP_FS_MAKE_DIR | AVP_FS_REFER;
	uint64_t link_rights =
		group->rights[AVP_GRANTED] & group->rights[AVP_ABOVE_LINK] & changes_directory;
	if (link_rights)
		return avp_fail(
			planner->error, ELOOP,
			"'%s' goes through a link beneath '%s', which the profile can write",
			format_marked_path(planner, group, AVP_ABOVE_LINK, link_rights).text,
			format_marked_path(planner, group, AVP_GRANTED, link_rights).text);
	uint64_t inside = group->rights[AVP_AT_OR_ABOVE_GRANT];
	if (inside && group->rights[AVP_REPLACED])
		return avp_fail(
			planner->error, ENOENT,
			"'%s' is granted, but lies in a directory that is private to the call",
			format_marked_path(planner, group, AVP_AT_OR_ABOVE_GRANT, inside).text);
	uint64_t overlap = inside & group->rights[AVP_DENIED];
	if (overlap)
		return avp_fail(
			planner->error, EACCES, "the grant on '%s' overlaps the denial on '%s'",
			format_marked_path(planner, group, AVP_AT_OR_ABOVE_GRANT, overlap).text,
			format_marked_path(planner, group, AVP_DENIED, overlap).text);
	return 0;
}

int avp_check_marks(struct avp_planner *planner)
{
	struct avp_plan *plan = planner->plan;
	if (planner->mark_count == 0)
		return 0;
	qsort(planner->marks, planner->mark_count, sizeof(*planner->marks), compare_marks);
	plan->metadata_grants = calloc(planner->grant_count + 1, sizeof(*plan->metadata_grants));
	if (!plan->metadata_grants)
		return avp_fail(planner->error, ENOMEM, "cannot list the grants: %m");

	const struct avp_mark *next = planner->marks, *end = next + planner->mark_count;
	while (next < end) {
		struct mark_group group = { .first = next };
		for (; next < end && compare_marks(next, group.first) == 0; next++)
			group.rights[next->role] |= next->rights;
		int result = check_group(planner, &group);
		if (result < 0)
			return result;
		if (group.rights[AVP_GRANTED] & AVP_ACCESS_METADATA)
			plan->metadata_grants[plan->metadata_grant_count++] = group.first->identity;
	}
	return 0;
}

uint64_t avp_get_marked_rights(const struct avp_planner *planner, struct avp_identity identity,
			       enum avp_mark_role role)
{
	size_t low = 0;
	for (size_t high = planner->mark_count; low < high;) {
		size_t middle = (low + high) / 2;
		if (avp_compare_identities(planner->marks[middle].identity, identity) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	uint64_t rights = 0;
	for (; low < planner->mark_count &&
	       avp_compare_identities(planner->marks[low].identity, identity) == 0;
	     low++)
		rights |= planner->marks[low].role == role ? planner->marks[low].rights : 0;
	return rights;
}
