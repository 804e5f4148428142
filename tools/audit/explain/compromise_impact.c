/* Describes what an attacker could reach from each container. */
#include "base/strings.h"
#include "compiler/query/deployment_query.h"
#include "tools/audit/explain/builder.h"

static const struct columns columns = { { { "container", "Container", COLUMN_SUBJECT },
					  { "could", "It could", COLUMN_SENTENCE },
					  { "beyond", "If it broke into what it calls",
					    COLUMN_DETAIL } },
					3 };

const char *describe_group_secrets(struct builder *builder, const struct container_group *group,
				   struct spans *origins)
{
	struct strings secrets = list_container_secrets(builder, group->first, origins);
	bool derives = false;
	FOR_EACH(binding, &group->first->secret_bindings)
		derives |= map_find_string(&builder->masters, binding->secret->name) != nullptr;
	if (derives)
		PUSH(builder->arena, &secrets, "every token derived from it");
	if (derives && secrets.count > 2)
		secrets.items[secrets.count - 1] = "every token derived from them";
	return expand_name_template(builder, format_short_list(builder->arena, &secrets),
				    group->members.count == 1 ? group->first->name : ANY_NAME);
}

static void describe_connections(struct builder *builder, struct buffer *text,
				 const struct container_group *group, struct spans *origins)
{
	struct arena *arena = builder->arena;
	struct strings called = { 0 }, sandboxes = { 0 }, outside = { 0 };
	FOR_EACH(callee, &group->callees)
		if ((*callee)->first->role != ROLE_EGRESS)
			PUSH(arena, (*callee)->first->role == ROLE_SANDBOX ? &sandboxes : &called,
			     (*callee)->label);
	FOR_EACH(edge, &group->first->outgoing_edges) {
		add_citation(builder, origins, (*edge)->at);
		if (strings_equal((*edge)->endpoint->name, "proxy"))
			PUSH(arena, &outside, describe_proxy_destinations(builder, *edge, origins));
		FOR_EACH(gate, &(*edge)->to->egress.gates)
			if (gate->port == (*edge)->endpoint->port)
				append_sentence(text, "Spend %s at %s, without seeing it.",
						format_literal(arena, gate->key->name),
						format_literal(arena, gate->url));
	}
	if (has_route_out(builder, group->first))
		PUSH(arena, &outside, describe_direct_destinations(builder, group->first, origins));
	if (sandboxes.count)
		append_sentence(text, "Run any tool in %s, in any user's turn.",
				format_short_list(arena, &sandboxes));
	if (called.count)
		append_sentence(text, "Send anything to %s.", format_short_list(arena, &called));
	FOR_EACH(reach, &outside)
		append_sentence(text, "Send what it knows to %s.", *reach);
	if (group->callers.count)
		append_sentence(
			text, "See the requests of %s, and answer falsely.",
			format_group_labels(builder, group->callers.items, group->callers.count));
	if (!group->first->outgoing_edges.count && !outside.count)
		append_sentence(text, "It could open no connection.");
}

static bool mounts_overlap(const struct mount *a, const struct mount *b)
{
	if (a->kind != b->kind)
		return false;
	return a->kind == MOUNT_VOLUME ? strings_equal(a->source, b->source)
				       : host_path_is_exposed_by(a->source, b->source) ||
						 host_path_is_exposed_by(b->source, a->source);
}

static void find_readers(struct builder *builder, const struct container *writer,
			 const struct mount *written, struct string_set *readers)
{
	FOR_EACH(group, &builder->groups) {
		bool reads = false;
		for (size_t i = 0; i < (*group)->members.count && !reads; i++)
			FOR_EACH(mount, &(*group)->members.items[i]->mounts)
				reads |= (*group)->members.items[i] != writer &&
					 mounts_overlap(written, mount);
		if (reads)
			string_set_add(builder->arena, readers, (*group)->label);
	}
}

static void describe_storage(struct builder *builder, struct buffer *text,
			     const struct container_group *group, struct spans *origins)
{
	struct string_set read = { 0 }, changed = { 0 }, readers = { 0 };
	bool has_engine = false;
	FOR_EACH(member, &group->members) {
		FOR_EACH(mount, &(*member)->mounts) {
			if (mount->kind == MOUNT_SCRATCH)
				continue;
			string_set_add(
				builder->arena, mount->writable ? &changed : &read,
				expand_name_template(
					builder, describe_mount_source(builder, *member, mount),
					group->members.count == 1 ? (*member)->name : ANY_NAME));
			add_citation(builder, origins, mount->at);
			has_engine |= mount_exposes_engine(mount);
			if (mount->writable)
				find_readers(builder, *member, mount, &readers);
		}
	}
	const char *condition = group->members.count > 1 ? ", where it mounts them" : "";
	if (has_engine)
		append_sentence(text, "Take over the whole host, through the engine's socket.");
	if (read.list.count)
		append_sentence(text, "Read %s%s.", format_short_list(builder->arena, &read.list),
				condition);
	if (changed.list.count)
		append_sentence(text, "Read and change %s%s.",
				format_short_list(builder->arena, &changed.list), condition);
	if (readers.list.count)
		append_sentence(text, "What it writes there is seen by %s.",
				format_short_list(builder->arena, &readers.list));
}

/* Describes what is transitively reachable from `start`. */
static const char *describe_transitive_reach(struct builder *builder,
					     const struct container_group *start)
{
	if (!start->callees.count)
		return "It calls no container.";
	struct arena scratch = { 0 };
	bool *seen = NEW_ARRAY(&scratch, bool, builder->groups.count), has_route = false;
	LIST(const struct container_group *) reached = { 0 };
	struct strings further = { 0 };
	struct string_set secrets = { 0 };
	seen[start->box] = true;
	PUSH(&scratch, &reached, start);
	for (size_t i = 0; i < reached.count; i++) {
		FOR_EACH(callee, &reached.items[i]->callees) {
			if (seen[(*callee)->box])
				continue;
			seen[(*callee)->box] = true;
			PUSH(&scratch, &reached, *callee);
			if (i > 0)
				PUSH(&scratch, &further, (*callee)->label);
			has_route |= has_route_out(builder, (*callee)->first);
			FOR_EACH(binding, &(*callee)->first->secret_bindings)
				if (!strchr(binding->secret->name, '.') &&
				    !container_find_secret_binding(start->first, binding->secret))
					string_set_add(&scratch, &secrets, binding->secret->name);
		}
	}
	struct strings gains = { 0 }, names = format_literals(&scratch, &secrets.list);
	if (names.count)
		PUSH(&scratch, &gains,
		     TEXT(builder, "hold %s", format_short_list(&scratch, &names)));
	if (further.count)
		PUSH(&scratch, &gains,
		     TEXT(builder, "reach %s", format_short_list(&scratch, &further)));
	if (has_route && !has_route_out(builder, start->first))
		PUSH(&scratch, &gains, "have a route out");
	struct buffer text = { .arena = builder->arena };
	FOR_EACH(gain, &gains)
		append_sentence(&text, "It would %s.", *gain);
	arena_free(&scratch);
	return text.size ? text.bytes : "It would get no further.";
}

void describe_compromise_impact(struct builder *builder)
{
	struct section *section = add_section(
		builder, &builder->report->root,
		(struct section){
			"takeovers", "If a container is taken over",
			"What an attacker could do who ran any code as the container's "
			"own program. A tool call can do less: only what its profile says.",
			.columns = &columns });
	FOR_EACH(item, &builder->groups) {
		const struct container_group *group = *item;
		if (builder->focus && group->first != builder->focus)
			continue;
		struct buffer text = { .arena = builder->arena };
		struct spans origins = { 0 };
		const char *secrets = describe_group_secrets(builder, group, &origins);
		if (*secrets)
			append_sentence(&text, "Use %s.", secrets);
		if (group->first->role == ROLE_SANDBOX)
			append_sentence(&text, "Read and change every turn's workspace in it.");
		describe_storage(builder, &text, group, &origins);
		describe_connections(builder, &text, group, &origins);
		add_row(builder, section,
			(struct row){ { group->members.count > 1
						? TEXT(builder, "one of %s", group->label)
						: group->label,
					text.bytes, describe_transitive_reach(builder, group) },
				      .origins = origins });
	}
}
