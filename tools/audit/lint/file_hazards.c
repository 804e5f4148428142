/* File grants that are dangerous or useless together. */
#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/audit/lint/linter.h"

struct lint_context {
	struct linter *linter;
	struct arena *arena;
	const struct confinement *confinement;
	const struct container *container;
};

/* Returns the span of the user's rule for `right`, or else of any rule for it. */
static struct span find_rule_span(const struct lint_context *context,
				  const struct path_entry *grant, uint64_t right)
{
	struct span found = { 0 };
	FOR_EACH(rule, &grant->rules)
		if (((*rule)->rights & right) && !is_written_rule(context->linter, found))
			found = (*rule)->at;
	return found;
}

/* Replaces the parameters that can have only one value. */
static struct path_expression resolve_fixed_parameters(const struct lint_context *context,
						       struct path_expression expression)
{
	const char *path =
		context->container
			? resolve_container_path(context->arena, context->confinement->profile,
						 expression)
			: nullptr;
	return path ? (struct path_expression){ nullptr, path } : expression;
}

/* Replaces `*expression` with its parameter's default, or else its bound. Returns false if it has
 * neither. */
static bool move_to_parameter_value(const struct profile *profile,
				    struct path_expression *expression)
{
	const struct parameter *parameter =
		expression->parameter ? profile_find_parameter(profile, expression->parameter)
				      : nullptr;
	if (!parameter || (!parameter->bound.path && !parameter->default_value.path))
		return false;
	*expression = parameter->default_value.path ? parameter->default_value : parameter->bound;
	return true;
}

static int compare_with_grant(const void *expression, const void *grant)
{
	return path_expression_compare(*(const struct path_expression *)expression,
				       ((const struct path_entry *)grant)->location);
}

/* Returns a grant of `right` at or above `expression`, or nullptr. */
static const struct path_entry *find_covering_grant(const struct lint_context *context,
						    struct path_expression expression,
						    uint64_t right)
{
	const struct path_entries *grants = &context->confinement->ruleset.grants;
	do {
		struct path_expression ancestor = expression;
		do {
			const struct path_entry *grant =
				grants->count ? bsearch(&ancestor, grants->items, grants->count,
							sizeof(*grant), compare_with_grant)
					      : nullptr;
			if (grant && (grant->rights & right))
				return grant;
		} while (path_expression_move_to_parent(context->arena, &ancestor));
	} while (move_to_parameter_value(context->confinement->profile, &expression));
	return nullptr;
}

static bool can_hold_programs(const struct lint_context *context, struct path_expression expression,
			      const struct path_entry *execute_grant)
{
	/* An execute grant on an ancestor of /dev is not meant for devices. */
	struct path_expression devices = { nullptr, "/dev" };
	expression = resolve_fixed_parameters(context, expression);
	if (path_expression_is_within(expression, devices) &&
	    !path_expression_is_within(execute_grant->location, devices))
		return false;
	return !context->container || (!expression.parameter &&
				       container_mounts_permit(context->container, expression.path,
							       AVP_FS_EXECUTE | RIGHT_WRITE));
}

static void check_writable_code(const struct lint_context *context, const struct path_entry *grant)
{
	if (!(grant->rights & (AVP_FS_WRITE_FILE | AVP_FS_EXECUTE)))
		return;
	const struct path_entry *write_grant = find_covering_grant(context, grant->location,
								   AVP_FS_WRITE_FILE),
				*execute_grant = find_covering_grant(context, grant->location,
								     AVP_FS_EXECUTE);
	if (!write_grant || !execute_grant ||
	    !can_hold_programs(context, grant->location, execute_grant))
		return;
	struct span write = find_rule_span(context, write_grant, AVP_FS_WRITE_FILE),
		    execute = find_rule_span(context, execute_grant, AVP_FS_EXECUTE);
	bool reports_execute = is_written_rule(context->linter, execute);
	if (!reports_execute && !is_written_rule(context->linter, write))
		return;
	diagnostic_add_note(lint_warn(context->linter, "writable-executable",
				      reports_execute ? execute : write,
				      "%s is both writable and executable, so the command can run "
				      "programs that it writes itself",
				      path_expression_format(context->arena, grant->location)),
			    write.lo == execute.lo ? (struct span){ 0 }
			    : reports_execute	   ? write
						   : execute,
			    "%s here", reports_execute ? "writable" : "executable");
}

static void check_unreadable_code(const struct lint_context *context,
				  const struct path_entry *grant)
{
	/* A profile that denies execve is only a mixin; profiles that extend it may add `read`. */
	if ((grant->rights & AVP_FS_EXECUTE) &&
	    !find_covering_grant(context, grant->location, AVP_FS_READ_FILE) &&
	    find_allowing_rule(context->confinement, "execve"))
		diagnostic_set_help(
			lint_warn(
				context->linter, "execute-without-read",
				find_rule_span(context, grant, AVP_FS_EXECUTE),
				"nothing in %s can run, because the kernel must read a program too",
				path_expression_format(context->arena, grant->location)),
			"write `allow read, execute`");
}

static void report_exposure(const struct lint_context *context, struct path_expression directory,
			    const char *role)
{
	const struct path_entry *grant =
		find_covering_grant(context, directory, RIGHT_READ | AVP_FS_WRITE_FILE);
	if (grant)
		lint_warn(context->linter, "exposes-workspaces",
			  find_rule_span(context, grant, RIGHT_READ | AVP_FS_WRITE_FILE),
			  "%s holds %s, so a call can reach the workspaces of others",
			  path_expression_format(context->arena, grant->location), role);
}

/* In a sandbox, the compiler refuses this. */
static void check_workspaces(const struct lint_context *context)
{
	const struct parameter *workspace =
		profile_find_parameter(context->confinement->profile, "workspace");
	if (!workspace || context->container)
		return;
	struct path_expression parent = workspace->default_value;
	if (workspace->bound.path)
		report_exposure(context, workspace->bound, "every `$workspace`");
	else if (parent.path && path_expression_move_to_parent(context->arena, &parent))
		report_exposure(context, parent, "the parent of `$workspace`");
	else
		report_exposure(context, (struct path_expression){ nullptr, SCRATCH_DIRECTORY },
				"the scratch root " SCRATCH_DIRECTORY);
}

void find_file_hazards(struct linter *linter, const struct confinement *confinement,
		       const struct container *container)
{
	struct arena scratch = { 0 };
	struct lint_context context = { linter, &scratch, confinement, container };
	FOR_EACH(grant, &confinement->ruleset.grants) {
		check_writable_code(&context, grant);
		check_unreadable_code(&context, grant);
	}
	check_workspaces(&context);
	arena_free(&scratch);
}
