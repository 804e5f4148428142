/* Adapts a sandbox that `avpc mcp` serves on this host, without mounts: each path under a mount
 * target is translated to the path under the mount's source. */
#include "base/files.h"
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

static const char *translate_to_host_path(struct container_builder *builder, const char *path)
{
	struct deployment_builder *deployment_builder = builder->deployment_builder;
	const struct mount *mount =
		path && path[0] == '/' ? container_find_mount(&builder->container, path) : nullptr;
	if (!mount || mount->kind != MOUNT_HOST)
		return path;
	const char *source = path_join(deployment_builder->arena,
				       deployment_builder->resolver->host_sandbox.policy_directory,
				       mount->source);
	const char *real_path = path_resolve(deployment_builder->arena, source);
	if (!real_path)
		ERROR(deployment_builder->resolver, "bad-path", mount->at, "cannot find %s: %m",
		      source);
	const char *rest = path + strlen(mount->target);
	return path_expression_join(
		       deployment_builder->arena,
		       (struct path_expression){ nullptr, real_path ? real_path : "/" },
		       rest + (*rest == '/'))
		.path;
}

const char *translate_tool_path(struct container_builder *builder, const char *path)
{
	return is_on_host(builder) ? translate_to_host_path(builder, path) : path;
}

static void translate_path_expression(struct container_builder *builder,
				      struct path_expression *expression)
{
	if (!expression->parameter)
		expression->path = translate_to_host_path(builder, expression->path);
}

static void add_translated_rule(struct container_builder *builder, struct profile *profile,
				struct file_rule rule)
{
	translate_path_expression(builder, &rule.location);
	PUSH(builder->deployment_builder->arena, &profile->file_rules,
	     arena_copy(builder->deployment_builder->arena, &rule, sizeof(rule)));
}

/* On the host, no read-only mount or tmpfs protects the files that `rule` grants. */
static void check_mount_grant(struct container_builder *builder, const struct file_rule *rule,
			      const char *path)
{
	struct resolver *resolver = builder->deployment_builder->resolver;
	const struct mount *mount = container_find_mount(&builder->container, path);
	if (!mount || strings_equal(mount->target, SCRATCH_DIRECTORY))
		return;
	if (mount->kind == MOUNT_SCRATCH)
		diagnostic_set_help(
			ERROR(resolver, "misplaced", mount->at,
			      "`scratch` exists only in containers, so a tool would get the "
			      "host's own %s",
			      string_quote(resolver->arena, path)),
			"use a `writable` mount, or a path in `$workspace`");
	else if (!container_mounts_permit(&builder->container, path,
					  rule->rights & ~(uint64_t)AVP_FS_EXECUTE)) {
		struct diagnostic *error =
			ERROR(resolver, "read-only-mount", rule->at, "%s cannot be written in `%s`",
			      string_quote(resolver->arena, path), builder->container.name);
		diagnostic_add_note(error, mount->at, "it is mounted read-only");
		diagnostic_set_help(error, "add `writable` to the mount");
	}
}

static void translate_file_rules(struct container_builder *builder, struct profile *profile)
{
	struct profile original = *profile;
	profile->file_rules = (struct profile){}.file_rules;
	FOR_EACH(each, &original.file_rules) {
		struct file_rule rule = **each;
		add_translated_rule(builder, profile, rule);
		/* A denial of a directory covers the mounts under it, whose sources are elsewhere
		 * on the host. */
		struct path_expression covered = {
			nullptr, resolve_container_path(builder->deployment_builder->arena,
							&original, rule.location)
		};
		if (!rule.deny && covered.path)
			check_mount_grant(builder, &rule, covered.path);
		FOR_EACH(mount, &builder->container.mounts) {
			rule.location = (struct path_expression){ nullptr, mount->target };
			if (rule.deny && covered.path && mount->kind == MOUNT_HOST &&
			    path_expression_is_within(rule.location, covered))
				add_translated_rule(builder, profile, rule);
		}
	}
}

void translate_tool_to_host(struct container_builder *builder, struct tool *tool,
			    struct profile *profile)
{
	struct arena *arena = builder->deployment_builder->arena;
	FOR_EACH(mount, &builder->container.mounts)
		if (mount->kind == MOUNT_VOLUME)
			ERROR(builder->deployment_builder->resolver, "misplaced", mount->at,
			      "a volume exists only in containers");
	if (profile->host_rules.count)
		report_no_effect(
			builder->deployment_builder->resolver, profile->host_rules.items[0]->at,
			"`avpc mcp` starts no proxy, so a tool with a host rule cannot run",
			"write `allow connect tcp 443`, or start the command with `avpc run`");
	translate_file_rules(builder, profile);
	FOR_EACH(assertion, &profile->assertions) {
		struct assertion *translated = arena_copy(arena, *assertion, sizeof(**assertion));
		translate_path_expression(builder, &translated->question.location);
		*assertion = translated;
	}
	FOR_EACH(parameter, &profile->parameters) {
		translate_path_expression(builder, &parameter->default_value);
		translate_path_expression(builder, &parameter->bound);
	}
	FOR_EACH(setting, &profile->settings) {
		struct setting *translated = arena_copy(arena, *setting, sizeof(**setting));
		translate_path_expression(builder, &translated->value);
		*setting = translated;
	}
	FOR_EACH(argument, &tool->command)
		*argument = translate_to_host_path(builder, *argument);
}

void add_sandbox_restrictions(struct container_builder *builder, struct profile *tool)
{
	const struct profile *sandbox = builder->rules;
	struct resolver *resolver = builder->deployment_builder->resolver;
	FOR_EACH_RULE(each, sandbox)
		if (each.rule->deny &&
		    (each.kind != RULE_KIND_SYSCALL || is_user_statement(resolver, each.rule->at)))
			profile_add_rule(resolver->arena, tool, each.kind, each.rule);
	FOR_EACH(assertion, &sandbox->assertions)
		if (!(*assertion)->can)
			PUSH(resolver->arena, &tool->assertions, *assertion);
}

static bool is_capacity_enforced_on_host(enum capacity capacity)
{
	return capacity == CAPACITY_CALLS || capacity == CAPACITY_QUEUED_CALLS ||
	       (capacity >= CAPACITY_READ_LINES && capacity <= CAPACITY_MAX_GREP_HITS);
}

/* A sandbox with an image is also deployed, and its statements take effect there. */
static void report_container_statement(struct container_builder *builder, struct span at,
				       bool is_restriction)
{
	struct resolver *resolver = builder->deployment_builder->resolver;
	if (!builder->container.image)
		report_no_effect(resolver, at, "`avpc mcp` runs the tools without a container",
				 "remove it, or add `image` if the sandbox is also deployed");
	else if (is_restriction)
		report_warning(resolver->diagnostics, "no-effect", at,
			       "this applies only in a container, and `avpc mcp` uses none");
}

void check_host_sandbox(struct container_builder *builder)
{
	const struct container *container = &builder->container;
	FOR_EACH(at, &builder->container_statements)
		report_container_statement(builder, *at, at->lo == container->user_at.lo);
	FOR_EACH(edge, &container->outgoing_edges)
		report_container_statement(builder, (*edge)->at, false);
	FOR_EACH(ports, &container->external_ports)
		report_container_statement(builder, ports->at, false);
	for (enum capacity capacity = 0; capacity < CAPACITY_COUNT; capacity++)
		if (container->capacities[capacity].at.lo &&
		    !is_capacity_enforced_on_host(capacity))
			report_container_statement(builder, container->capacities[capacity].at,
						   capacity <= CAPACITY_TURN_TIME);
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++)
		if (builder->rules->privates[kind].lo)
			report_no_effect(builder->deployment_builder->resolver,
					 builder->rules->privates[kind],
					 "`private` in a sandbox does not apply to its tools",
					 "move it to a tool's block or profile");
	FOR_EACH(setting, &builder->rules->settings)
		if (is_user_statement(builder->deployment_builder->resolver, (*setting)->at))
			report_container_statement(builder, (*setting)->at, true);
}
