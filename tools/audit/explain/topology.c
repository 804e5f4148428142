/* Builds the deployment's boxes and arrows. Box N is container group N; external boxes follow. */
#include "base/strings.h"
#include "tools/audit/explain/builder.h"

const char *const box_kind_names[BOX_KIND_COUNT] = { "container", "sandbox", "door", "outside" };

struct drawing {
	struct builder *builder;
	struct arena *arena;
	struct topology *topology;
	struct map external_boxes;
};

static void add_group_box(struct drawing *drawing, const struct container_group *group)
{
	static const enum box_kind kinds[ROLE_COUNT] = { BOX_CONTAINER, BOX_SANDBOX, BOX_GATEWAY,
							 BOX_GATEWAY };
	static const char *const nouns[ROLE_COUNT] = { "container", "sandbox", "egress", "relay" };
	const struct container *first = group->first;
	struct box box = { kinds[first->role], first->name, .remark = nouns[first->role] };
	if (group->members.count > 1) {
		box.label = format_count(drawing->arena, group->members.count, box.remark);
		box.remark = TEXT(drawing, "like %s", first->name);
	}
	FOR_EACH(member, &group->members)
		PUSH(drawing->arena, &box.members, (*member)->name);
	FOR_EACH(endpoint, &first->endpoints)
		PUSH(drawing->arena, &box.ports,
		     TEXT(drawing, "%s %u",
			  endpoint->name ? string_escape_unprintable(drawing->arena, endpoint->name)
					 : "port",
			  endpoint->port));
	PUSH(drawing->arena, &drawing->topology->boxes, box);
}

static size_t find_or_add_external_box(struct drawing *drawing, const char *label,
				       const char *remark)
{
	void **slot = map_get_string_slot(drawing->arena, &drawing->external_boxes,
					  TEXT(drawing, "%s\n%s", label, remark));
	if (!*slot) {
		*slot = NEW(drawing->arena, size_t, drawing->topology->boxes.count);
		PUSH(drawing->arena, &drawing->topology->boxes,
		     { BOX_EXTERNAL, string_escape_unprintable(drawing->arena, label),
		       .remark = remark });
	}
	return *(size_t *)*slot;
}

static int find_port_index(const struct container *container, unsigned port)
{
	FOR_EACH(endpoint, &container->endpoints)
		if (endpoint->port == port)
			return (int)(endpoint - container->endpoints.items);
	return NO_PORT;
}

static void add_arrow(struct drawing *drawing, struct arrow arrow)
{
	PUSH(drawing->arena, &drawing->topology->arrows, arrow);
}

static void add_outbound_arrows(struct drawing *drawing, const struct container_group *group)
{
	const struct container *first = group->first;
	if (first->egress.proxy_port || (first->external_ports.count && first->role < ROLE_EGRESS))
		add_arrow(drawing,
			  (struct arrow){
				  group->box,
				  find_or_add_external_box(drawing, "the internet", "outside"),
				  find_port_index(first, first->egress.proxy_port), NO_PORT });
	FOR_EACH(gate, &first->egress.gates)
		add_arrow(drawing,
			  (struct arrow){ group->box,
					  find_or_add_external_box(drawing, gate->host, "outside"),
					  find_port_index(first, gate->port), NO_PORT });
	FOR_EACH(relay, &first->relays)
		if (!relay->published_address)
			add_arrow(drawing,
				  (struct arrow){ group->box,
						  find_or_add_external_box(drawing, relay->to_host,
									   "outside"),
						  find_port_index(first, relay->port), NO_PORT });
}

static void add_inbound_arrows(struct drawing *drawing, const struct container_group *group)
{
	const struct container *first = group->first;
	FOR_EACH(endpoint, &first->endpoints)
		if (endpoint->network)
			add_arrow(drawing,
				  (struct arrow){ find_or_add_external_box(drawing,
									   endpoint->network->name,
									   "shared network"),
						  group->box, NO_PORT,
						  find_port_index(first, endpoint->port) });
	FOR_EACH(relay, &first->relays)
		if (relay->published_address)
			add_arrow(drawing, (struct arrow){ find_or_add_external_box(
								   drawing,
								   TEXT(drawing, "%s:%u",
									relay->published_address,
									relay->published_port),
								   "port of the host"),
							   group->box, NO_PORT,
							   find_port_index(first, relay->port) });
}

void draw_topology(struct builder *builder)
{
	struct drawing drawing = { builder, builder->arena,
				   .topology = &builder->report->topology };
	FOR_EACH(group, &builder->groups)
		add_group_box(&drawing, *group);
	FOR_EACH(group, &builder->groups) {
		add_inbound_arrows(&drawing, *group);
		FOR_EACH(edge, &(*group)->first->outgoing_edges) {
			const struct container_group *to =
				find_container_group(builder, (*edge)->to);
			if (to->first == (*edge)->to)
				add_arrow(
					&drawing,
					(struct arrow){ (*group)->box, to->box, NO_PORT,
							find_port_index(to->first,
									(*edge)->endpoint->port) });
		}
		add_outbound_arrows(&drawing, *group);
	}
}
