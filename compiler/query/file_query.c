/* Evaluates a file access query: grants, denials, carve-out mounts, symlinks and the syscalls that
 * the access needs. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strings.h"
#include "compiler/lower/ioctls.h"
#include "compiler/model/keywords.h"
#include "compiler/query/profile_query.h"
#include "compiler/query/symlinks.h"

struct file_query_context {
	struct arena *arena;
	const struct confinement *confinement;
	const struct query_options *options;
	struct query_result *result;
	struct rule_locations *locations;
	struct map *reported; /* the assumptions and spans that are already in `result` */
};

static void add_assumption(const struct file_query_context *context, const char *text)
{
	if (map_add_string(context->arena, context->reported, text))
		PUSH(context->arena, &context->result->assumptions, text);
}

/* Replaces a parameter by its assumed value or its default, where it has one. */
static struct path_expression substitute_parameter(const struct file_query_context *context,
						   struct path_expression expression)
{
	if (!expression.parameter)
		return expression;
	FOR_EACH(value, &context->options->values)
		if (strings_equal(value->parameter, expression.parameter))
			return path_expression_join(
				context->arena, (struct path_expression){ nullptr, value->path },
				expression.path);
	const struct parameter *parameter =
		profile_find_parameter(context->confinement->profile, expression.parameter);
	if (!parameter->default_value.path || parameter->variable)
		return expression;
	add_assumption(context,
		       arena_format(context->arena, "$%s keeps its default", expression.parameter));
	return substitute_parameter(
		context,
		path_expression_join(context->arena, parameter->default_value, expression.path));
}

static bool is_on_host(const struct file_query_context *context, struct path_expression expression)
{
	return context->options->follow_links && !expression.parameter &&
	       profile_find_private_mount(context->confinement->profile, expression) ==
		       AVP_PRIVATE_COUNT;
}

/* Substitutes the parameter of a rule's path and, if enabled, resolves its symlinks. */
static struct path_expression resolve_rule_path(const struct file_query_context *context,
						struct path_expression expression)
{
	expression = substitute_parameter(context, expression);
	if (!is_on_host(context, expression))
		return expression;
	struct rule_locations *locations = context->locations;
	void **found = map_get_string_slot(locations->arena, &locations->by_path, expression.path);
	if (!*found)
		*found = arena_copy_string(locations->arena,
					   resolve_host_path(context->arena, expression).path);
	return (struct path_expression){ nullptr, *found };
}

/* Like path_expression_is_within(), but a parameter also lies within its bound. */
static bool is_within_with_bounds(const struct file_query_context *context,
				  struct path_expression inner, struct path_expression outer)
{
	if (path_expression_is_within(inner, outer) || !inner.parameter)
		return path_expression_is_within(inner, outer);
	struct path_expression bound =
		profile_find_parameter(context->confinement->profile, inner.parameter)->bound;
	return bound.path &&
	       is_within_with_bounds(context, resolve_rule_path(context, bound), outer);
}

/* Returns true if some launch could put the parameter of `expression` at, above or beneath
 * `target`. */
static bool may_overlap(const struct file_query_context *context, struct path_expression expression,
			struct path_expression target)
{
	if (!expression.parameter || strings_equal(expression.parameter, target.parameter))
		return false;
	struct path_expression bound =
		profile_find_parameter(context->confinement->profile, expression.parameter)->bound;
	if (!bound.path)
		return true;
	bound = resolve_rule_path(context, bound);
	return bound.parameter || target.parameter || path_expression_is_within(target, bound) ||
	       path_expression_is_within(bound, target);
}

static void cite_rules(const struct file_query_context *context, const struct path_entry *entry,
		       uint64_t right, const char *text)
{
	FOR_EACH(rule, &entry->rules)
		if (((*rule)->rights & right) &&
		    map_add(context->arena, context->reported, &(*rule)->at, sizeof((*rule)->at)))
			PUSH(context->arena, &context->result->reasons, { (*rule)->at, text });
}

/* Returns true if a component between `base` and `expression` is a symlink. */
static bool has_symlink_beneath(const struct file_query_context *context,
				struct path_expression expression, struct path_expression base)
{
	const char *rest = expression.path + strlen(base.path);
	struct path_expression direct = path_expression_join(
		context->arena, resolve_rule_path(context, base), rest + (*rest == '/'));
	return path_expression_compare(direct, resolve_rule_path(context, expression)) != 0;
}

/* A symlink that an earlier call could have created aborts the launch, so its target is not
 * granted. */
static bool has_untrusted_symlink(const struct file_query_context *context,
				  struct path_expression expression)
{
	if (expression.parameter &&
	    has_symlink_beneath(context, expression,
				(struct path_expression){ expression.parameter, "" }))
		return true;
	expression = substitute_parameter(context, expression);
	if (path_expression_compare(expression, resolve_rule_path(context, expression)) == 0)
		return false;
	FOR_EACH(grant, &context->confinement->ruleset.grants) {
		struct path_expression base = substitute_parameter(context, grant->location);
		if ((grant->rights & AVP_FS_MAKE_SYM) &&
		    path_expression_is_within(expression, base) &&
		    has_symlink_beneath(context, expression, base))
			return true;
	}
	return false;
}

static bool is_missing_on_host(const struct file_query_context *context,
			       struct path_expression expression)
{
	expression = substitute_parameter(context, expression);
	return context->options->follow_links && !expression.parameter &&
	       access(expression.path, F_OK) != 0 && errno != EACCES;
}

static bool is_granted(const struct file_query_context *context, struct path_expression target,
		       uint64_t right)
{
	bool granted = false;
	FOR_EACH(grant, &context->confinement->ruleset.grants) {
		if (!(grant->rights & right) ||
		    !is_within_with_bounds(context, target,
					   resolve_rule_path(context, grant->location)))
			continue;
		if (context->options->follow_links &&
		    has_untrusted_symlink(context, grant->location)) {
			cite_rules(context, grant, right,
				   "a link stops the launch, so it is not granted");
			continue;
		}
		bool is_missing = is_missing_on_host(context, grant->location);
		if (is_missing && grant->optional) {
			cite_rules(context, grant, right, "missing on this host, so not granted");
			continue;
		}
		cite_rules(context, grant, right, "allowed");
		if (is_missing || (grant->optional && !context->options->follow_links))
			add_assumption(context,
				       arena_format(context->arena, "%s exists at launch",
						    path_expression_format(context->arena,
									   grant->location)));
		granted = true;
	}
	return granted;
}

static uint64_t get_carved_rights(const struct file_query_context *context,
				  const struct path_entry *denial, struct path_expression denied)
{
	uint64_t granted = 0;
	FOR_EACH(grant, &context->confinement->ruleset.grants)
		if (is_within_with_bounds(context, denied,
					  resolve_rule_path(context, grant->location)))
			granted |= grant->rights;
	return avp_get_carved_rights(denial->rights, granted);
}

/* A file where an ancestor directory of `denied` would be is mounted read-only, unless a write
 * grant names it. */
static bool is_non_directory_ancestor(const struct file_query_context *context,
				      struct path_expression target, struct path_expression denied)
{
	struct stat status;
	if (!is_on_host(context, target) || !path_expression_is_within(denied, target) ||
	    stat(target.path, &status) != 0 || S_ISDIR(status.st_mode))
		return false;
	FOR_EACH(grant, &context->confinement->ruleset.grants)
		if ((grant->rights & AVP_FS_WRITE_FILE) &&
		    path_expression_compare(resolve_rule_path(context, grant->location), target) ==
			    0)
			return false;
	return true;
}

/* A denial holds whatever the parameters are: a launch where it would not is refused. */
static bool is_denied(const struct file_query_context *context, struct path_expression target,
		      uint64_t right)
{
	bool denied = false;
	FOR_EACH(denial, &context->confinement->ruleset.denials) {
		struct path_expression expression = resolve_rule_path(context, denial->location);
		if (!is_within_with_bounds(context, target, expression)) {
			if (!(denial->rights & AVP_FS_WRITE_FILE) ||
			    !(right & AVP_LOST_WHEN_READ_ONLY) ||
			    !is_non_directory_ancestor(context, target, expression))
				continue;
			cite_rules(context, denial, denial->rights,
				   "a file where this path needs a directory is read-only");
		} else if (denial->rights & right)
			cite_rules(context, denial, right, "denied");
		else if (get_carved_rights(context, denial, expression) & right)
			cite_rules(context, denial, denial->rights,
				   "the mount that enforces this denial takes that right too");
		else
			continue;
		denied = true;
	}
	return denied;
}

/* The mount that enforces a denial also hides the symlinks beneath it, and occupies the path if it
 * was missing. */
static bool is_blocked_by_mount(const struct file_query_context *context,
				const struct path_entry *denial,
				const struct path_expressions *traversed,
				struct path_expression target, uint64_t right)
{
	struct path_expression expression = resolve_rule_path(context, denial->location);
	bool is_traversed = false;
	FOR_EACH(directory, traversed)
		is_traversed |= path_expression_is_within(*directory, expression);
	const char *reason = nullptr;
	if (is_traversed && !path_expression_is_within(target, expression) &&
	    get_carved_rights(context, denial, expression) == AVP_LOST_WHEN_HIDDEN)
		reason = "a symlink in the path is hidden";
	else if (right == AVP_FS_MAKE_SOCK && path_expression_compare(target, expression) == 0 &&
		 get_carved_rights(context, denial, expression))
		reason = "a mount is put there";
	if (reason)
		cite_rules(context, denial, denial->rights, reason);
	return reason;
}

static void cite_grant_limits(const struct file_query_context *context,
			      struct path_expression target, uint64_t right)
{
	const struct profile *profile = context->confinement->profile;
	enum avp_private kind = profile_find_private_mount(profile, target);
	if (kind != AVP_PRIVATE_COUNT)
		PUSH(context->arena, &context->result->reasons,
		     { profile->privates[kind], "it is the call's own, not the host's" });
	FOR_EACH(denial, &context->confinement->ruleset.denials)
		if (((denial->rights | denial->carved) & right) &&
		    is_within_with_bounds(context, resolve_rule_path(context, denial->location),
					  target))
			cite_rules(context, denial, denial->rights, "but not in this part of it");
}

static void explain_no_grant(const struct file_query_context *context,
			     struct path_expression target, uint64_t right, const char *verb)
{
	struct arena *arena = context->arena;
	PUSH(arena, &context->result->reasons,
	     { .text = arena_format(arena, "no rule allows %s on it or on a directory above it",
				    verb) });
	bool depends_on_target = false;
	const char *assumed = nullptr;
	FOR_EACH(grant, &context->confinement->ruleset.grants) {
		if (!(grant->rights & right))
			continue;
		struct path_expression expression = resolve_rule_path(context, grant->location);
		bool is_beneath = is_within_with_bounds(context, expression, target);
		if (is_beneath && !context->result->example) {
			context->result->example = arena_format(
				arena, "%s %s", verb, path_expression_format(arena, expression));
			cite_rules(context, grant, right, "allowed only beneath it");
		} else if (!is_beneath && may_overlap(context, target, expression)) {
			depends_on_target = true;
		} else if (!is_beneath && may_overlap(context, expression, target) &&
			   !strings_equal(expression.parameter, assumed)) {
			assumed = expression.parameter;
			add_assumption(
				context,
				arena_format(arena, "it does not overlap $%s at launch", assumed));
		}
	}
	if (depends_on_target)
		add_assumption(context, arena_format(arena, "$%s overlaps no other grant at launch",
						     target.parameter));
}

static bool has_right(const struct file_query_context *context, struct path_expression target,
		      uint64_t right)
{
	if (is_denied(context, target, right))
		return false;
	if (is_granted(context, target, right)) {
		cite_grant_limits(context, target, right);
		return true;
	}
	explain_no_grant(context, target, right,
			 format_keywords(context->arena, &file_right_keywords, right));
	return false;
}

/* The one Landlock right that decides a right of the language. */
static uint64_t select_deciding_right(const struct file_query_context *context, uint64_t rights,
				      struct path_expression target)
{
	struct stat status;
	bool is_directory = context->options->follow_links && !target.parameter &&
			    stat(target.path, &status) == 0 && S_ISDIR(status.st_mode);
	if (rights == RIGHT_READ)
		return is_directory ? AVP_FS_READ_DIR : AVP_FS_READ_FILE;
	return rights == RIGHT_WRITE ? AVP_FS_WRITE_FILE : rights;
}

#define CALLS(...) ((const char *const[]){ __VA_ARGS__, nullptr })

static bool can_call(const struct file_query_context *context, const char *const *names)
{
	struct query_result result = { .is_allowed = true };
	require_any_syscall(context->arena, context->confinement, context->options->arch, names,
			    nullptr, &result);
	return result.is_allowed;
}

static void require_syscall(const struct file_query_context *context, const char *const *names,
			    const struct condition *when)
{
	if (context->result->is_allowed)
		require_any_syscall(context->arena, context->confinement, context->options->arch,
				    names, when, context->result);
}

/* A right is unusable if the filter denies the syscalls that exercise it. */
static void require_calls(const struct file_query_context *context, uint64_t rights,
			  struct path_expression target)
{
	const struct profile *sockets =
		context->confinement->policy->implied[IMPLIED_ANY_LOCAL_SOCKET];
	const struct condition *local =
		sockets->syscall_statements.items[0]->rules[context->options->arch].items[0].when;
	if (rights == AVP_FS_MAKE_SOCK || rights == AVP_FS_RESOLVE_UNIX) {
		bool binds = rights == AVP_FS_MAKE_SOCK;
		if (binds || !context->confinement->filters->allows_local_sockets)
			require_syscall(context, CALLS("socket"), local);
		require_syscall(context,
				binds ? CALLS("bind")
				      : CALLS("connect", "sendto", "sendmsg", "sendmmsg"),
				nullptr);
		if (!context->result->is_allowed && binds &&
		    can_call(context, CALLS("mknodat", "mknod", "bind")))
			context->result->example = "make a socket file there in another way";
		return;
	}
	require_syscall(context, CALLS("openat", "open", "openat2"), nullptr);
	if (rights == AVP_FS_IOCTL_DEV)
		require_syscall(context, CALLS("ioctl"), nullptr);
	if (!context->result->is_allowed && rights == RIGHT_WRITE)
		context->result->example = arena_format(
			context->arena, "change %s without opening it, as by removing it",
			path_expression_format(context->arena, target));
}

/* Whether a descriptor for `target` or a path beneath it can be opened on a writable mount. */
static bool can_open_on_writable_mount(const struct file_query_context *context,
				       struct path_expression target)
{
	const struct ruleset *ruleset = &context->confinement->ruleset;
	FOR_EACH(denial, &ruleset->denials) {
		struct path_expression denied = resolve_rule_path(context, denial->location);
		if (is_within_with_bounds(context, target, denied) &&
		    get_carved_rights(context, denial, denied))
			return false;
	}
	FOR_EACH(grant, &ruleset->grants) {
		struct path_expression granted = resolve_rule_path(context, grant->location);
		if ((grant->rights & RIGHT_READ) &&
		    (is_within_with_bounds(context, target, granted) ||
		     is_within_with_bounds(context, granted, target)))
			return true;
	}
	return false;
}

/* An ioctl request outside the allow-list may modify a file without the write right. */
static void find_ioctl_write(const struct file_query_context *context,
			     struct path_expression target)
{
	const struct confinement *confinement = context->confinement;
	if (!confinement->filters->allows_unlisted_ioctls ||
	    !can_open_on_writable_mount(context, target))
		return;
	enum arch arch = context->options->arch;
	struct query_result ioctl_answer = {};
	query_syscall(context->arena, confinement, arch, find_syscall_by_name("ioctl"),
		      get_unlisted_ioctl_condition(confinement->policy, arch), &ioctl_answer);
	if (!ioctl_answer.example)
		return;
	context->result->example = arena_format(
		context->arena, "call %s on a read-only descriptor, which may modify %s",
		ioctl_answer.example, path_expression_format(context->arena, target));
	PUSH_ALL(context->arena, &context->result->reasons, &ioctl_answer.reasons);
}

void query_file(struct arena *arena, const struct confinement *confinement,
		const struct question *question, const struct query_options *options,
		struct query_result *result)
{
	struct file_query_context context = { arena,
					      confinement,
					      options,
					      result,
					      options->locations
						      ?: &(struct rule_locations){ .arena = arena },
					      &(struct map){ 0 } };
	struct path_expression requested = substitute_parameter(&context, question->location),
			       target = is_on_host(&context, requested)
						? resolve_host_path(arena, requested)
						: requested;
	if (path_expression_compare(requested, target) != 0)
		PUSH(arena, &result->reasons,
		     { .text = arena_format(arena,
					    "on this host it resolves through a symlink to %s",
					    path_expression_format(arena, target)) });
	add_assumption(&context, options->follow_links && !target.parameter
					 ? "links are at launch as they are on this host now"
					 : "no link is on the path");

	result->is_allowed = has_right(&context, target,
				       select_deciding_right(&context, question->rights, target));
	if (result->is_allowed && confinement->ruleset.denials.count && options->follow_links &&
	    !requested.parameter) {
		struct path_expressions traversed = list_traversed_directories(arena, requested);
		FOR_EACH(denial, &confinement->ruleset.denials)
			result->is_allowed = result->is_allowed &&
					     !is_blocked_by_mount(&context, denial, &traversed,
								  target, question->rights);
	}
	if (result->is_allowed && question->rights == AVP_FS_EXECUTE) {
		result->is_allowed = has_right(&context, target, AVP_FS_READ_FILE);
		require_any_syscall(arena, confinement, options->arch, CALLS("execve", "execveat"),
				    nullptr, result);
	} else if (result->is_allowed && can_call(&context, CALLS("execve"))) {
		/* A profile that denies execve is only a mixin; profiles that extend it add the
		 * syscalls. */
		require_calls(&context, question->rights, target);
	}
	if (result->is_allowed)
		result->example = question->text;
	else if (!result->example && question->rights == RIGHT_WRITE)
		find_ioctl_write(&context, target);
}
