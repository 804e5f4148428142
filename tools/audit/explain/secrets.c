/* Describes which containers hold each secret, and which never receive it. */
#include "base/strings.h"
#include "compiler/query/deployment_query.h"
#include "tools/audit/explain/builder.h"

constexpr int MAX_NAMED_OTHERS = 8;

static const struct columns columns = { { { "secret", "Secret", COLUMN_SUBJECT },
					  { "origin", "Comes from", COLUMN_DETAIL },
					  { "held_by", "Held by", COLUMN_DETAIL },
					  { "never_reaches", "Never reaches", COLUMN_DETAIL } },
					4 };

struct holders {
	struct containers containers;
	struct spans origins;
};

/* The tokens of one container group's members, or any other single secret. */
struct secret_group {
	struct row row;
	const char *first;
	size_t count;
};

struct describer {
	struct builder *builder;
	struct arena *arena;
	struct map holders; /* by the secret's name */
	struct map groups_by_content;
	LIST(struct secret_group *) groups;
};

static struct holders *get_holders(struct describer *describer, const struct secret *secret)
{
	void **slot = map_get_string_slot(describer->arena, &describer->holders, secret->name);
	if (!*slot)
		*slot = NEW_ARRAY(describer->arena, struct holders, 1);
	return *slot;
}

static void add_holder(struct describer *describer, const struct secret *secret,
		       const struct container *container, struct span at)
{
	struct holders *holders = get_holders(describer, secret);
	PUSH(describer->arena, &holders->containers, container);
	add_citation(describer->builder, &holders->origins, at);
}

static void find_holders(struct describer *describer, const struct container *container)
{
	FOR_EACH(binding, &container->secret_bindings)
		add_holder(describer, binding->secret, container, binding->at);
	FOR_EACH(secret, &describer->builder->file_secrets) {
		const struct mount *mount = find_mount_exposing_secret(container, *secret);
		if (mount)
			add_holder(describer, *secret, container, mount->at);
	}
}

static const char *describe_origin(struct arena *arena, const struct secret *secret)
{
	switch (secret->source) {
	case SECRET_FROM_VARIABLE:
		return arena_format(arena, "the operator's variable %s",
				    format_literal(arena, secret->origin));
	case SECRET_FROM_FILE:
		return arena_format(arena, "the host's file %s",
				    format_literal(arena, secret->origin));
	case SECRET_DERIVED:
		return arena_format(arena, "%s, by a one-way function",
				    format_literal(arena, secret->master->name));
	case SECRET_GENERATED:
		break;
	}
	return "random bytes, made once";
}

/* `server` is the group member whose token `secret` is, or nullptr. */
static const char *describe_holders(struct describer *describer, const struct secret *secret,
				    const struct container *server, struct map *reached,
				    struct spans *origins)
{
	struct strings labels = { 0 };
	for (const struct secret *held = secret; held; held = held->master) {
		const struct holders *holders = get_holders(describer, held);
		add_citations(describer->builder, origins, &holders->origins);
		FOR_EACH(container, &holders->containers) {
			const struct container_group *group =
				find_container_group(describer->builder, *container);
			const char *label = *container == server ? "its own sandbox" : group->label;
			if (map_add(describer->arena, reached, &group, sizeof(void *)))
				PUSH(describer->arena, &labels,
				     held == secret
					     ? label
					     : TEXT(describer, "%s (by deriving it)", label));
		}
	}
	return labels.count ? format_list(describer->arena, &labels) : "no container";
}

static const char *describe_non_holders(struct describer *describer, const struct container *server,
					const struct map *reached)
{
	const struct builder *builder = describer->builder;
	if (builder->groups.count - reached->count > MAX_NAMED_OTHERS)
		return reached->count ? "any other container" : "any container";
	struct strings labels = { 0 };
	if (server)
		PUSH(describer->arena, &labels, "the other sandboxes like it");
	FOR_EACH(group, &builder->groups)
		if (!map_find(reached, group, sizeof(void *)))
			PUSH(describer->arena, &labels, (*group)->label);
	return labels.count ? format_list(describer->arena, &labels) : "(every container holds it)";
}

static void add_secret(struct describer *describer, const struct secret *secret)
{
	struct builder *builder = describer->builder;
	const char *suffix = strchrnul(secret->name, '.');
	const struct container *server = deployment_find_container(
		builder->deployment, arena_copy_substring(describer->arena, secret->name,
							  (size_t)(suffix - secret->name)));
	if (server && find_container_group(builder, server)->members.count == 1)
		server = nullptr;

	struct map reached = { 0 };
	struct row row = { .cells = { server ? find_container_group(builder, server)->label
					     : format_literal(describer->arena, secret->name),
				      describe_origin(describer->arena, secret) } };
	add_citation(builder, &row.origins, secret->at);
	row.cells[2] = describe_holders(describer, secret, server, &reached, &row.origins);
	row.cells[3] = describe_non_holders(describer, server, &reached);

	void **slot = map_get_string_slot(
		describer->arena, &describer->groups_by_content,
		TEXT(describer, "%s\n%s\n%s", row.cells[0], row.cells[1], row.cells[2]));
	struct secret_group *group = *slot;
	if (group) {
		add_citations(builder, &group->row.origins, &row.origins);
	} else {
		*slot = group =
			NEW(describer->arena, struct secret_group, row, .first = secret->name);
		PUSH(describer->arena, &describer->groups, group);
	}
	group->count++;
}

void describe_secrets(struct builder *builder)
{
	struct describer describer = { builder, .arena = builder->arena };
	FOR_EACH(container, &builder->deployment->containers)
		find_holders(&describer, *container);
	FOR_EACH(secret, &builder->deployment->secrets)
		add_secret(&describer, *secret);

	struct section *section = add_section(
		builder, &builder->report->root,
		(struct section){
			"secrets", "Who holds each secret",
			describer.groups.count
				? "The engine gives a secret only to its holders. A token "
				  "is what a caller must show to a sandbox or a gate."
				: "The deployment has no secret.",
			.columns = &columns });
	FOR_EACH(item, &describer.groups) {
		struct secret_group *group = *item;
		const char *name = format_literal(builder->arena, group->first);
		group->row.cells[0] = group->count == 1
					      ? name
					      : TEXT(builder, "each of the %zu tokens like %s",
						     group->count, name);
		add_row(builder, section, group->row);
	}
}
