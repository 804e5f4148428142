/* Renders a report as JSON. The manual describes its members. */
#include "compiler/emit/json.h"
#include "tools/audit/explain/render.h"

static json_t *create_plain_string(struct arena *arena, const char *text)
{
	return text ? json_string(strip_markers(arena, text)) : nullptr;
}

static json_t *serialize_strings(struct arena *arena, const struct strings *texts)
{
	json_t *array = json_array();
	FOR_EACH(text, texts)
		json_array_append_new(array, json_create_printable(arena, *text));
	return array;
}

static json_t *serialize_row(struct arena *arena, const struct columns *columns,
			     const struct row *row)
{
	json_t *object = json_object(), *sources = json_array();
	for (size_t i = 0; i < columns->count; i++)
		json_object_set_new(object, columns->items[i].key,
				    create_plain_string(arena, row->cells[i]));
	if (row->see)
		json_object_set_new(object, "see", json_string(row->see->id));
	FOR_EACH(citation, &row->citations)
		json_array_append_new(
			sources,
			create_plain_string(arena, format_citation_location(arena, *citation)));
	json_object_set_new(object, "sources", sources);
	return object;
}

static json_t *serialize_section(struct arena *arena, const struct section *section)
{
	json_t *rows = json_array(), *sections = json_array();
	FOR_EACH(row, &section->rows)
		json_array_append_new(rows, serialize_row(arena, section->columns, row));
	FOR_EACH(inner, &section->sections)
		json_array_append_new(sections, serialize_section(arena, *inner));
	return json_pack("{ss so so* so ss* so so}", "id", section->id, "title",
			 create_plain_string(arena, section->title), "text",
			 create_plain_string(arena, section->text), "members",
			 serialize_strings(arena, &section->members), "like",
			 section->base ? section->base->id : nullptr, "rows", rows, "sections",
			 sections);
}

static json_t *serialize_topology(struct arena *arena, const struct topology *topology)
{
	json_t *boxes = json_array(), *arrows = json_array();
	FOR_EACH(box, &topology->boxes)
		json_array_append_new(boxes, json_pack("{ss ss so}", "label", box->label, "kind",
						       box_kind_names[box->kind], "members",
						       serialize_strings(arena, &box->members)));
	FOR_EACH(arrow, &topology->arrows) {
		const struct box *to = &topology->boxes.items[arrow->to];
		json_array_append_new(arrows,
				      json_pack("{sI sI ss*}", "from", (json_int_t)arrow->from,
						"to", (json_int_t)arrow->to, "at",
						arrow->to_port == NO_PORT
							? nullptr
							: to->ports.items[arrow->to_port]));
	}
	return json_pack("{so so}", "boxes", boxes, "arrows", arrows);
}

void render_json(struct buffer *out, const struct report *report)
{
	json_t *root = serialize_section(out->arena, &report->root), *lines = json_object();
	if (report->topology.boxes.count)
		json_object_set_new(root, "topology",
				    serialize_topology(out->arena, &report->topology));
	FOR_EACH(citation, &report->citations)
		json_object_set_new(
			lines,
			strip_markers(out->arena, format_citation_location(out->arena, *citation)),
			json_string((*citation)->statement));
	json_object_set_new(root, "lines", lines);
	add_text(out, json_serialize_file(out->arena, root).bytes);
}
