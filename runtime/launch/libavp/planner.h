/*
 * Applies a request to a profile, in the launcher: fills the parameters, opens the paths and builds
 * the Landlock ruleset. Functions here return 0, or a negative errno with the error filled in.
 */
#pragma once

#include <linux/audit.h>

#include "runtime/launch/core/plan.h"
#include "runtime/launch/libavp/message.h"

#ifdef __x86_64__
#define NATIVE_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define NATIVE_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

struct avp_parameter {
	const struct avp_record *record;
	char *value;
	/* For a path: the opened file. If `error` is set, the deepest ancestor that exists. */
	struct avp_location location;
	int error;
};

/* An annotation on a file. If two on one file conflict, the launch is refused. */
struct avp_mark {
	struct avp_identity identity;
	enum avp_mark_role {
		AVP_GRANTED,
		AVP_DENIED,
		AVP_AT_OR_ABOVE_GRANT,
		AVP_REPLACED, /* by a private directory; the rights are those granted in that */
		AVP_ABOVE_LINK,
		AVP_MARK_ROLE_COUNT
	} role;
	uint64_t rights;
	const struct avp_record *record;
};

struct avp_located_rule {
	const struct avp_record *record;
	char *path; /* canonical; need not exist */
};

struct avp_planner {
	const struct avp_request *request;
	struct avp_plan *plan;
	struct avp_error *error;
	/* Something may overlap a grant, so each is opened stepwise. */
	bool needs_ancestors;

	/* `grants` is filled only if there are denials. */
	struct avp_located_rule *denials, *grants;
	size_t denial_count, listed_grant_count, grant_count, guarded_path_capacity;

	struct avp_mark *marks;
	size_t mark_count, mark_capacity;
	size_t parameter_count;
	struct avp_parameter parameters[AVP_PARAMETER_LIMIT];
};

/* Even after a failure, the caller closes the plan's ruleset and workdir and frees the plan. */
[[nodiscard]] int avp_plan_make(const struct avp_bundle *bundle, const struct avp_request *request,
				struct avp_plan *ret_plan, struct avp_error *error);
void avp_plan_free(struct avp_plan *plan);

/* Like avp_plan_make(), with the caller's nullptr-terminated list of `steps`. */
typedef int avp_planning_step(struct avp_planner *planner);
[[nodiscard]] int avp_run_planning_steps(avp_planning_step *const *steps,
					 const struct avp_bundle *bundle,
					 const struct avp_request *request,
					 struct avp_plan *ret_plan, struct avp_error *error);
avp_planning_step avp_read_profile, avp_plan_streams, avp_open_workdir;

/* Ensures capacity for one more item. `array` points to the array's pointer. Returns false if out
 * of memory. */
bool avp_grow_array(void *array, size_t item_size, size_t count, size_t *capacity);

/* namespaces.c */
/* Whether the profile may need a supervisor that starts in namespaces or outlives its launcher. */
bool avp_needs_own_supervisor(const struct avp_bundle *bundle, const char *profile);
int avp_mark_private_directories(struct avp_planner *planner);
int avp_plan_namespaces(struct avp_planner *planner);
int avp_plan_proxy_endpoint(struct avp_plan *plan, const struct avp_door *door,
			    struct avp_error *error);
void avp_report_namespace_error(const struct avp_plan *plan, int error_number,
				struct avp_error *error);

/* carve_outs.c */
int avp_plan_carve_outs(struct avp_planner *planner);

/* placeholders.c */
/*
 * Opens `name` in `directory` with O_PATH, or returns a negative errno with no message. If it is a
 * placeholder, it stays locked until the plan is freed. With `create`, a missing `name` is created
 * as one.
 */
int avp_open_or_lock_placeholder(struct avp_plan *plan, int directory, const char *name,
				 bool create, bool *ret_is_placeholder);
/* Unlocks the plan's placeholders, and removes those that no other call has locked. */
void avp_release_placeholders(struct avp_plan *plan);
/* Closes them without removing them, which leaves that to the next call. */
void avp_abandon_placeholders(struct avp_plan *plan);

/* aliases.c */
/* Visits a path, and every other path at which it or a part of it is mounted. Its own failures have
 * no message. */
int avp_visit_aliases(const char *mount_table, const char *path,
		      int (*visit)(void *context, const char *path), void *context);
/* The caller frees it. nullptr with errno set. */
char *avp_read_mount_table(void);
/* Fails if a mount on `path` would not remove the `lost` rights from some file beneath it. */
int avp_check_denied_tree(struct avp_planner *planner, const char *path, uint64_t lost);

/* parameters.c */
int avp_fill_parameters(struct avp_planner *planner);

/* environment.c */
/* The value of `name` in a list of "NAME=VALUE", or nullptr. The name may end in "=" and more. */
const char *avp_find_variable(const char *const *list, const char *name);
int avp_plan_command(struct avp_planner *planner);

/* paths.c: a `record` here is a path expression or a path parameter. */
/* Returns the errno of the open, with no message. The caller always closes `ret_location`. */
int avp_open_path_expression(struct avp_planner *planner, const struct avp_record *record,
			     bool stepwise, struct avp_location *ret_location);
int avp_open_parameter(struct avp_planner *planner, struct avp_parameter *parameter, bool stepwise);
/* Returns the canonical path of `fd` joined to `beneath`, or nullptr with errno set. The caller
 * frees it. */
char *avp_get_descriptor_path(int fd, const char *beneath);
/* The same for a path expression, which need not exist. Returns 1 and sets `ret_identity` if it
 * does, 0 if it does not, or a negative errno. */
int avp_resolve_path_expression(struct avp_planner *planner, const struct avp_record *record,
				char **ret_path, struct avp_identity *ret_identity);
int avp_fail_to_open(struct avp_planner *planner, const struct avp_record *record, int error);
/* Visits the file at a location that was opened stepwise, and each directory above it. */
int avp_visit_ancestors(struct avp_location location,
			int (*visit)(void *context, struct avp_identity identity), void *context);

/* Short enough that a message can hold two. */
struct avp_path_label {
	char text[200];
};
struct avp_path_label avp_format_path_expression(const struct avp_planner *planner,
						 const struct avp_record *record);

/* overlaps.c: the first two return an errno with no message. */
int avp_add_mark(struct avp_planner *planner, struct avp_mark mark);
int avp_mark_ancestors(struct avp_planner *planner, struct avp_location location,
		       struct avp_mark mark);
/* Also lists the plan's metadata grants. */
int avp_check_marks(struct avp_planner *planner);
/* After avp_check_marks(): returns the rights that `identity` is marked with in `role`. */
uint64_t avp_get_marked_rights(const struct avp_planner *planner, struct avp_identity identity,
			       enum avp_mark_role role);

/* ruleset.c */
int avp_plan_ruleset(struct avp_planner *planner);
