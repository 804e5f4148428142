#include "base/strings.h"
#include "compiler/lower/cross_profile/checks.h"
#include "compiler/model/keywords.h"

static void check_rule(struct check_context *context, const struct container *container,
		       const struct file_rule *rule, const char *path)
{
	const struct mount *mount = container_find_mount(container, path);
	struct arena *arena = context->diagnostics->arena;
	if ((rule->rights & AVP_FS_EXECUTE) && mount && mount->kind == MOUNT_SCRATCH)
		diagnostic_add_note(report_error(context->diagnostics, "noexec-mount", rule->at,
						 "nothing in %s can be executed in `%s`",
						 path_expression_format(arena, rule->location),
						 container->name),
				    mount->at, "%s is scratch, which is mounted noexec",
				    mount->target);

	if (container_mounts_permit(container, path, rule->rights & ~(uint64_t)AVP_FS_EXECUTE))
		return;
	struct diagnostic *error = report_error(
		context->diagnostics, "read-only-mount", rule->at, "%s cannot be written in `%s`",
		path_expression_format(arena, rule->location), container->name);
	diagnostic_add_note(error, mount ? mount->at : container->at,
			    mount ? "it is mounted read-only" : "a container's root is read-only");
	diagnostic_set_help(error, "add `scratch \"%s\"`, or a `writable` mount", path);
}

static void check_exposure(struct check_context *context, const struct container *container,
			   const struct file_rule *rule, const char *path)
{
	const char *exposed =
		path_is_within(SCRATCH_DIRECTORY, path) || path_is_within(path, SCRATCH_DIRECTORY)
			? "other turns' workspaces"
		: path_is_within(SECRETS_DIRECTORY, path) || path_is_within(path, SECRETS_DIRECTORY)
			? "the server's secrets"
			: nullptr;
	if (exposed)
		diagnostic_add_note(report_error(context->diagnostics, "exposes-server", rule->at,
						 "this would let a tool reach %s, at %s", exposed,
						 path),
				    container->at, "in this sandbox");
}

static void check_profile(struct check_context *context, const struct container *container,
			  const struct profile *profile)
{
	FOR_EACH(rule, &profile->file_rules) {
		if ((*rule)->deny || strings_equal((*rule)->location.parameter, "server"))
			continue;
		const char *path = resolve_container_path(context->diagnostics->arena, profile,
							  (*rule)->location);
		if ((*rule)->rights & ~RIGHT_READ)
			check_rule(context, container, *rule, path ? path : SCRATCH_DIRECTORY);
		if (path && !profile->is_container)
			check_exposure(context, container, *rule, path);
	}
}

void check_mounts(struct check_context *context, const struct container *container)
{
	size_t initial_error_count = context->diagnostics->error_count;
	if (container->sandbox.files)
		check_profile(context, container, container->sandbox.files);
	FOR_EACH(tool, &container->sandbox.tools)
		check_profile(context, container, tool->profile);
	/* The container's profile repeats its tools' rules. */
	if (context->diagnostics->error_count == initial_error_count)
		check_profile(context, container, container->profile);
}

void check_volumes(struct check_context *context, const struct container *container)
{
	FOR_EACH(mount, &container->mounts) {
		if (mount->kind != MOUNT_VOLUME || !mount->writable)
			continue;
		void **first = map_get_string_slot(context->diagnostics->arena,
						   &context->volume_writers, mount->source);
		const struct container *other = *first = *first ? *first : (void *)container;
		if (other->user == container->user)
			continue;
		struct diagnostic *error = report_error(
			context->diagnostics, "two-owners", mount->at,
			"the volume `%s` has one owner, but `%s` is user %u and `%s` is user %u",
			mount->source, container->name, container->user, other->name, other->user);
		FOR_EACH(earlier, &other->mounts)
			if (earlier->kind == MOUNT_VOLUME &&
			    strings_equal(earlier->source, mount->source))
				diagnostic_add_note(error, earlier->at, "`%s` mounts it here",
						    other->name);
	}
}
