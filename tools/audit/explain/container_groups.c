/* Groups equivalent containers, so that a thousand sandboxes take one row. */
#include "base/strings.h"
#include "compiler/query/deployment_query.h"
#include "tools/audit/explain/builder.h"

/* Fewer containers than this are described individually. */
constexpr int MIN_GROUP_SIZE = 4;

struct container_group *find_container_group(const struct builder *builder,
					     const struct container *container)
{
	return map_find_string(&builder->groups_by_name, container->name);
}

const char *format_group_labels(struct builder *builder,
				const struct container_group *const *groups, size_t count)
{
	struct strings labels = { 0 };
	for (size_t i = 0; i < count; i++)
		PUSH(builder->arena, &labels, groups[i]->label);
	return format_short_list(builder->arena, &labels);
}

/* A token is named after its server, as in SANDBOX.token. */
static bool is_token_of(const struct secret *secret, const struct container *container)
{
	return string_starts_with(secret->name, container->name) &&
	       secret->name[strlen(container->name)] == '.';
}

struct strings list_container_secrets(struct builder *builder, const struct container *container,
				      struct spans *origins)
{
	struct arena *arena = builder->arena;
	struct map needed = { 0 };
	FOR_EACH(edge, &container->outgoing_edges)
		if ((*edge)->endpoint->token)
			map_add_string(arena, &needed, (*edge)->endpoint->token->name);

	struct string_set secrets = { 0 };
	bool has_needed = false;
	FOR_EACH(binding, &container->secret_bindings) {
		const struct secret *secret = binding->secret;
		const char *name = format_literal_template(
			builder, is_token_of(secret, container) ? container : nullptr,
			secret->name);
		add_citation(builder, origins, binding->at);
		if (needed.count >= MIN_GROUP_SIZE && map_find_string(&needed, secret->name))
			has_needed = true;
		else if (binding->variable)
			string_set_add(arena, &secrets,
				       TEXT(builder, "%s (in the variable %s)", name,
					    format_literal(arena, binding->variable)));
		else
			string_set_add(arena, &secrets, name);
	}
	if (has_needed)
		string_set_add(arena, &secrets, "the tokens of servers that it calls");
	FOR_EACH(secret, &builder->file_secrets) {
		const struct mount *mount = find_mount_exposing_secret(container, *secret);
		if (!mount)
			continue;
		string_set_add(arena, &secrets,
			       TEXT(builder, "%s (through a mount)",
				    format_literal(arena, (*secret)->name)));
		add_citation(builder, origins, mount->at);
	}
	return secrets.list;
}

static void add_connections(struct builder *builder, struct buffer *key,
			    const struct container *container)
{
	FOR_EACH(edge, &container->outgoing_edges) {
		buffer_format(key, "to %s %u\n", (*edge)->to->name, (*edge)->endpoint->port);
		if (strings_equal((*edge)->endpoint->name, "proxy"))
			buffer_format(
				key, "%s\n",
				describe_proxy_destinations(builder, *edge, &(struct spans){ 0 }));
	}
	FOR_EACH(edge, &container->incoming_edges)
		buffer_format(key, "from %s %u\n", (*edge)->from->name, (*edge)->endpoint->port);
	FOR_EACH(endpoint, &container->endpoints)
		buffer_format(key, "on %s %u\n", endpoint->network ? endpoint->network->name : "",
			      endpoint->port);
	struct outbound_reach reach = get_outbound_reach(builder, container);
	if (reach.dns_at.lo)
		buffer_format(key, "dns\n");
	if (reach.has_route)
		buffer_format(
			key, "%s\n",
			describe_direct_destinations(builder, container, &(struct spans){ 0 }));
}

/* Returns a key that is equal for containers that belong in one group. */
static const char *build_group_key(struct builder *builder, const struct container *container)
{
	if (container->role >= ROLE_EGRESS || container == builder->focus)
		return container->name;
	struct buffer key = { .arena = builder->arena };
	buffer_format(&key, "%d\n", container->role);
	add_connections(builder, &key, container);
	struct strings secrets = list_container_secrets(builder, container, &(struct spans){ 0 });
	FOR_EACH(secret, &secrets)
		buffer_format(&key, "%s\n", *secret);
	return key.bytes;
}

static struct container_group *add_group(struct builder *builder, const struct container *first,
					 size_t size)
{
	const char *name = format_literal(builder->arena, first->name);
	struct container_group *group = NEW(builder->arena, struct container_group, .first = first,
					    .label = name, .box = builder->groups.count);
	if (size > 1)
		group->label =
			TEXT(builder, "the %s like %s",
			     format_count(builder->arena, size,
					  first->role == ROLE_SANDBOX ? "sandbox" : "container"),
			     name);
	PUSH(builder->arena, &builder->groups, group);
	return group;
}

static void add_groups(struct builder *builder, const struct containers *equivalent)
{
	bool is_merged = equivalent->count >= MIN_GROUP_SIZE;
	struct container_group *group = nullptr;
	FOR_EACH(container, equivalent) {
		if (!group || !is_merged)
			group = add_group(builder, *container, is_merged ? equivalent->count : 1);
		PUSH(builder->arena, &group->members, *container);
		*map_get_string_slot(builder->arena, &builder->groups_by_name, (*container)->name) =
			group;
	}
}

static void link_group(struct builder *builder, struct container_group *group)
{
	FOR_EACH(edge, &group->first->outgoing_edges) {
		struct container_group *callee = find_container_group(builder, (*edge)->to);
		if (callee->callers.count &&
		    callee->callers.items[callee->callers.count - 1] == group)
			continue;
		PUSH(builder->arena, &group->callees, callee);
		PUSH(builder->arena, &callee->callers, group);
	}
}

void group_containers(struct builder *builder)
{
	struct arena *arena = builder->arena;
	bool are_all_mounted = false;
	FOR_EACH(container, &builder->deployment->containers)
		are_all_mounted |= find_mount_exposing_all_secrets(*container) != nullptr;
	FOR_EACH(secret, &builder->deployment->secrets) {
		if ((*secret)->source == SECRET_FROM_FILE ||
		    (are_all_mounted && !(*secret)->master))
			PUSH(arena, &builder->file_secrets, *secret);
		if ((*secret)->master)
			map_add_string(arena, &builder->masters, (*secret)->master->name);
	}
	struct map by_key = { 0 };
	LIST(struct containers *) classes = { 0 };
	FOR_EACH(container, &builder->deployment->containers) {
		void **slot =
			map_get_string_slot(arena, &by_key, build_group_key(builder, *container));
		if (!*slot) {
			*slot = NEW_ARRAY(arena, struct containers, 1);
			PUSH(arena, &classes, *slot);
		}
		struct containers *equivalent = *slot;
		PUSH(arena, equivalent, *container);
	}
	FOR_EACH(equivalent, &classes)
		add_groups(builder, *equivalent);
	FOR_EACH(group, &builder->groups)
		link_group(builder, *group);
}
