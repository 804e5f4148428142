/* Renders the topology as SVG. */
#include "tools/audit/explain/html.h"
#include "tools/audit/explain/layout.h"

/* Beyond these limits, the table is more readable than a drawing. */
constexpr int BOX_LIMIT = 120;
constexpr int BOXES_TIMES_ARROWS_LIMIT = 20000;

constexpr int TEXT_INSET = 12;
constexpr int TIP_GAP = 2;

/* Labels are ASCII, so truncation cannot split a character. */
static void add_label(struct buffer *out, const char *class, int x, int y, const char *text)
{
	size_t length = strlen(text);
	buffer_format(out, "<text class=\"%s\" x=\"%d\" y=\"%d\">", class, x + TEXT_INSET, y);
	add_escaped(out, text, length > LABEL_LIMIT ? LABEL_LIMIT - 1 : length);
	add_text(out, length > LABEL_LIMIT ? "&#8230;</text>" : "</text>");
}

static void add_tooltip(struct buffer *out, const char *text)
{
	add_text(out, "<title>");
	add_escaped(out, text, strlen(text));
	add_text(out, "</title>");
}

static void add_frame(struct buffer *out, const struct slot *slot, const char *class, int shift)
{
	buffer_format(out,
		      "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"6\"/>",
		      class, slot->x + shift, slot->y + shift, slot->width, slot->height);
}

static void add_box(struct buffer *out, const struct slot *slot)
{
	const struct box *box = slot->box;
	buffer_format(out, "<g class=\"%s\">", box_kind_names[box->kind]);
	add_tooltip(out,
		    box->members.count > 1 ? format_list(out->arena, &box->members) : box->label);
	/* A group is drawn as a stack of frames. */
	for (int shift = box->members.count > 1 ? 6 : 0; shift >= 0; shift -= 3)
		add_frame(out, slot, "frame", shift);
	add_frame(out, slot, "tint", 0);
	add_label(out, "name", slot->x, slot->y + 18, box->label);
	add_label(out, "remark", slot->x, slot->y + 33, box->remark);
	for (size_t i = 0; i < box->ports.count; i++) {
		int middle = slot_get_anchor(slot, (int)i), top = middle - PORT_HEIGHT / 2;
		buffer_format(out, "<line x1=\"%d\" y1=\"%d\" x2=\"%d\" y2=\"%d\"/>", slot->x, top,
			      slot->x + slot->width, top);
		add_label(out, "port", slot->x, middle + 4, box->ports.items[i]);
	}
	add_text(out, "</g>\n");
}

static int get_side_x(const struct slot *slot, bool is_right)
{
	return slot->x + (is_right ? slot->width : 0);
}

static void add_curve(struct buffer *out, int from_x, int from_y, int to_x, int to_y)
{
	int middle = (from_x + to_x) / 2;
	buffer_format(out, " C%d %d %d %d %d %d", middle, from_y, middle, to_y, to_x, to_y);
}

static void add_arrow(struct buffer *out, const struct layout *layout, const struct arrow *arrow,
		      const struct arrow_route *route)
{
	const struct slot *from = &layout->boxes[arrow->from], *to = &layout->boxes[arrow->to];
	bool back = route->is_back_edge;
	int x = get_side_x(from, !back), y = slot_get_anchor(from, arrow->from_port);
	buffer_format(out, "<path class=\"arrow\" d=\"M%d %d", x, y);
	for (size_t i = 0; i < route->crossings.count; i++) {
		const struct slot *crossing =
			route->crossings.items[back ? route->crossings.count - 1 - i : i];
		add_curve(out, x, y, get_side_x(crossing, back), crossing->y);
		x = get_side_x(crossing, !back);
		y = crossing->y;
		buffer_format(out, " H%d", x);
	}
	int end = get_side_x(to, back), direction = back ? -1 : 1;
	add_curve(out, x, y, end - direction * TEXT_INSET, slot_get_anchor(to, arrow->to_port));
	buffer_format(out, " H%d\">", end - direction * TIP_GAP);
	add_tooltip(out,
		    arena_format(out->arena, "%s reaches %s", from->box->label, to->box->label));
	add_text(out, "</path>\n");
}

void add_drawing(struct buffer *out, const struct topology *topology)
{
	if (topology->boxes.count > BOX_LIMIT ||
	    topology->boxes.count * topology->arrows.count > BOXES_TIMES_ARROWS_LIMIT) {
		add_text(out, "<p>Too many containers are connected in different ways to draw. The "
			      "first table has every connection.</p>\n");
		return;
	}
	struct layout layout = compute_layout(out->arena, topology);
	buffer_format(out,
		      "<figure><div><svg role=\"img\" aria-label=\"Who reaches whom\" "
		      "viewBox=\"0 0 %d %d\" style=\"max-width: %dpx; min-width: %dpx\">\n"
		      "<marker id=\"tip\" viewBox=\"0 0 8 8\" refX=\"7\" refY=\"4\" "
		      "markerUnits=\"userSpaceOnUse\" markerWidth=\"9\" markerHeight=\"9\" "
		      "orient=\"auto\"><path d=\"M0 0 L8 4 L0 8 Z\"/></marker>\n",
		      layout.width, layout.height, layout.width * 9 / 8, layout.width * 2 / 3);
	for (size_t i = 0; i < topology->arrows.count; i++)
		add_arrow(out, &layout, &topology->arrows.items[i], &layout.routes[i]);
	for (size_t i = 0; i < topology->boxes.count; i++)
		add_box(out, &layout.boxes[i]);
	add_text(out,
		 "</svg></div>\n<figcaption>An arrow leads from a caller to the port that it may "
		 "connect to. Dashed boxes are outside the deployment.<span class=\"narrow\"> "
		 "Scroll sideways for the rest.</span></figcaption></figure>\n");
}
