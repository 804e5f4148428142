/* Describes one container, except for its connections. */
#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/audit/explain/builder.h"

struct describer {
	struct builder *builder;
	struct arena *arena;
	const struct container *container;
	struct section section;
};

static struct row *add_topic_claim(struct describer *describer, const char *topic, const char *text,
				   const char *mechanism, struct span at)
{
	return add_claim(describer->builder, &describer->section, topic, text, mechanism, at);
}

static const char *format_command(struct describer *describer, const struct strings *command)
{
	struct buffer arguments = { .arena = describer->arena };
	FOR_EACH(argument, command)
		buffer_join(&arguments, " ",
			    format_literal_template(describer->builder, describer->container,
						    *argument));
	return buffer_get_string(&arguments);
}

static const struct section *add_profile_section(struct describer *describer,
						 const struct profile *profile,
						 const struct section *base)
{
	struct builder *builder = describer->builder;
	return describe_profile(builder, find_confinement(builder->subject->index, profile),
				describer->container, base);
}

static void describe_program(struct describer *describer)
{
	const struct container *container = describer->container;
	const char *program = container->role == ROLE_SERVICE
				      ? format_command(describer, &container->command)
			      : container->role == ROLE_SANDBOX ? "avp-sandbox"
								: "avp-egress";
	const char *image = container->image
				    ? TEXT(describer, " in the image %s",
					   format_literal_template(describer->builder, container,
								   container->image))
				    : "";
	const struct section *profile = add_profile_section(describer, container->profile, nullptr);
	add_topic_claim(describer, "Program",
			TEXT(describer, "Runs %s%s, confined.", program, image), BY_LAUNCHER,
			container->at)
		->see = profile;
	if (container->ready_profile) {
		profile = add_profile_section(describer, container->ready_profile, profile);
		add_topic_claim(describer, "Program", "Runs a readiness check, confined.",
				BY_LAUNCHER, container->ready_profile->at)
			->see = profile;
	}
	add_topic_claim(
		describer, "User",
		TEXT(describer,
		     "Runs as %s, in group %u, with no capabilities and no way to gain privileges.",
		     container->user ? TEXT(describer, "user %u", container->user) : "root",
		     container->group),
		BY_ENGINE, container->at);
}

const char *describe_mount_source(struct builder *builder, const struct container *container,
				  const struct mount *mount)
{
	bool is_volume = mount->kind == MOUNT_VOLUME, is_relative = mount->source[0] != '/';
	const char *source = is_volume || !is_relative || string_starts_with(mount->source, "..") ||
					     strings_equal(mount->source, ".")
				     ? mount->source
				     : TEXT(builder, "./%s", mount->source);
	return TEXT(builder, "%s %s", is_volume ? "the volume" : "the host's",
		    format_literal_template(builder, container, source));
}

static void describe_storage(struct describer *describer)
{
	const struct container *container = describer->container;
	add_topic_claim(describer, "Storage", "Cannot change the files of its image.", BY_ENGINE,
			container->at);
	FOR_EACH(mount, &container->mounts) {
		const char *target =
			format_literal_template(describer->builder, container, mount->target);
		const char *text =
			mount->kind == MOUNT_SCRATCH
				? TEXT(describer, "%s is %s of memory, lost when it stops.%s",
				       target,
				       format_amount(describer->arena, QUANTITY_SIZE, mount->size),
				       mount->executable ? "" : " Nothing there can be run.")
				: TEXT(describer, "%s is %s, %s.", target,
				       describe_mount_source(describer->builder, container, mount),
				       mount->writable ? "writable" : "read-only");
		add_topic_claim(describer, "Storage", text, BY_ENGINE, mount->at);
	}
}

static void describe_held_secrets(struct describer *describer)
{
	struct spans origins = { 0 };
	struct strings secrets =
		list_container_secrets(describer->builder, describer->container, &origins);
	add_topic_claim(describer, "Secrets",
			secrets.count ? TEXT(describer, "Holds %s.",
					     format_list(describer->arena, &secrets))
				      : "Holds none.",
			BY_ENGINE, (struct span){ 0 })
		->origins = origins;
}

static bool is_waived(const struct describer *describer, enum capacity capacity)
{
	unsigned unsupported =
		deployment_get_target(describer->builder->deployment)->applies_kubernetes_block
			? describer->container->unsupported_features
			: 0;
	return (capacity == CAPACITY_PIDS && (unsupported & UNSUPPORTED_BIT(UNSUPPORTED_PIDS))) ||
	       (capacity == CAPACITY_LOGS && (unsupported & UNSUPPORTED_BIT(UNSUPPORTED_LOGS)));
}

static void describe_capacities(struct describer *describer, enum capacity first,
				enum capacity last, const char *mechanism)
{
	static const char *const units[CAPACITY_COUNT] = {
		[CAPACITY_MEMORY] = "of memory",
		[CAPACITY_CPUS] = "CPUs",
		[CAPACITY_PIDS] = "processes or threads",
		[CAPACITY_LOGS] = "of logs",
		[CAPACITY_TURN_DISK] = "of disk for a turn",
		[CAPACITY_USER_DISK] = "of disk for a user",
		[CAPACITY_TURN_TIME] = "for a turn",
		[CAPACITY_CALLS] = "calls at once",
		[CAPACITY_OUTBOX_FILE_SIZE] = "in a returned file",
		[CAPACITY_OUTBOX_TURN_SIZE] = "returned in a turn",
		[CAPACITY_OUTBOX_CALL_FILES] = "files from a call",
		[CAPACITY_OUTBOX_TURN_FILES] = "files from a turn",
		[CAPACITY_CONNECTIONS] = "connections",
		[CAPACITY_CONNECT_TIME] = "to connect",
		[CAPACITY_IDLE_TIME] = "of silence",
		[CAPACITY_HEAD_SIZE] = "in a request's head",
		[CAPACITY_BODY_SIZE] = "in its body",
	};
	struct strings amounts = { 0 };
	struct spans origins = { 0 };
	for (enum capacity capacity = first; capacity <= last; capacity++) {
		const struct amount *amount = &describer->container->capacities[capacity];
		if (is_waived(describer, capacity))
			continue;
		add_citation(describer->builder, &origins, amount->at);
		if (amount->value && units[capacity])
			PUSH(describer->arena, &amounts,
			     TEXT(describer, "%s %s",
				  format_amount(describer->arena,
						capacity_keywords.items[capacity].value,
						amount->value),
				  units[capacity]));
	}
	if (amounts.count)
		add_topic_claim(
			describer, "Limits",
			TEXT(describer, "Is held to %s.", format_list(describer->arena, &amounts)),
			mechanism, (struct span){ 0 })
			->origins = origins;
}

static void describe_tools(struct describer *describer)
{
	const struct sandbox *sandbox = &describer->container->sandbox;
	FOR_EACH(tool, &sandbox->tools) {
		const struct section *profile =
			add_profile_section(describer, tool->profile, nullptr);
		add_topic_claim(describer, "Tools",
				TEXT(describer, "%s runs %s with the caller's arguments.",
				     format_literal(describer->arena, tool->name),
				     format_command(describer, &tool->command)),
				BY_SANDBOX, tool->at)
			->see = profile;
	}
	const struct section *profile = add_profile_section(describer, sandbox->files, nullptr);
	add_topic_claim(describer, "Tools", "The built-in read, glob, list and grep look at files.",
			BY_SANDBOX, sandbox->files->at)
		->see = profile;

	struct strings types = { 0 };
	FOR_EACH(type, &outbox_keywords)
		if (sandbox->outbox_types & type->value)
			PUSH(describer->arena, &types, type->name);
	add_topic_claim(describer, "Tools",
			types.count ? TEXT(describer, "A call may return files of the types %s.",
					   format_list(describer->arena, &types))
				    : "A call returns no files.",
			BY_SANDBOX, sandbox->outbox_at);
}

void describe_container(struct builder *builder, const struct container *container)
{
	static const char *const purposes[ROLE_COUNT] = {
		[ROLE_SERVICE] = "One of the operator's own programs.",
		[ROLE_SANDBOX] = "A sandbox: it runs an agent's tool calls, each confined apart.",
		[ROLE_EGRESS] = "An egress: the gateway through which others reach the outside.",
		[ROLE_RELAY] = "A relay: it passes connections on to one fixed destination.",
	};
	struct describer describer = { builder,
				       builder->arena,
				       container,
				       { .text = purposes[container->role],
					 .columns = &claim_columns } };
	describe_program(&describer);
	describe_storage(&describer);
	describe_held_secrets(&describer);
	describe_capacities(&describer, CAPACITY_MEMORY, CAPACITY_LOGS, BY_ENGINE);
	describe_capacities(&describer, CAPACITY_TURN_DISK, CAPACITY_OUTBOX_TURN_FILES, BY_SANDBOX);
	describe_capacities(&describer, CAPACITY_CONNECTIONS, CAPACITY_BODY_SIZE,
			    container->role == ROLE_SANDBOX ? BY_SANDBOX : BY_EGRESS);
	if (container->role == ROLE_SANDBOX)
		describe_tools(&describer);
	merge_section(builder, builder->containers, describer.section, "", container->name);
}
