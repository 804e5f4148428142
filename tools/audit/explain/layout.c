#include "tools/audit/explain/layout.h"

#include <sys/param.h>

constexpr int MARGIN = 8;
constexpr int ROW_GAP = 18;
constexpr int COLUMN_GAP = 72;
/* Widens the column gap, so that the arrows of a tall drawing stay apart. */
constexpr int HEIGHT_PER_EXTRA_GAP = 24;
constexpr int CHARACTER_WIDTH = 8;
constexpr int REMARK_CHARACTER_WIDTH = 7;
constexpr int BOX_PADDING = 24;
constexpr int SWEEP_COUNT = 3;

struct slot_column {
	LIST(struct slot *) slots;
	int width, height;
};

/* The part of an arrow between two adjacent columns. */
struct segment {
	struct slot *left, *right;
	int left_port, right_port;
};

struct layout_builder {
	struct arena *arena;
	const struct topology *topology;
	struct layout layout;
	LIST(struct slot_column) columns;
	LIST(struct segment) segments;
};

enum visit {
	NOT_VISITED,
	ON_PATH,
	DONE
};

int slot_get_anchor(const struct slot *slot, int port)
{
	if (!slot->box)
		return slot->y;
	return slot->y + (port == NO_PORT ? BOX_HEAD_HEIGHT / 2
					  : BOX_HEAD_HEIGHT + port * PORT_HEIGHT + PORT_HEIGHT / 2);
}

static void mark_back_edges(struct layout_builder *builder, size_t box, enum visit *visits)
{
	visits[box] = ON_PATH;
	for (size_t i = 0; i < builder->topology->arrows.count; i++) {
		const struct arrow *arrow = &builder->topology->arrows.items[i];
		if (arrow->from != box)
			continue;
		builder->layout.routes[i].is_back_edge = visits[arrow->to] == ON_PATH;
		if (visits[arrow->to] == NOT_VISITED)
			mark_back_edges(builder, arrow->to, visits);
	}
	visits[box] = DONE;
}

static struct segment get_arrow_ends(const struct layout_builder *builder, size_t index)
{
	const struct arrow *arrow = &builder->topology->arrows.items[index];
	struct slot *from = &builder->layout.boxes[arrow->from],
		    *to = &builder->layout.boxes[arrow->to];
	return builder->layout.routes[index].is_back_edge
		       ? (struct segment){ to, from, arrow->to_port, arrow->from_port }
		       : (struct segment){ from, to, arrow->from_port, arrow->to_port };
}

static void choose_columns(struct layout_builder *builder)
{
	const struct topology *topology = builder->topology;
	enum visit *visits = NEW_ARRAY(builder->arena, enum visit, topology->boxes.count);
	/* External boxes are last in the list, and are where requests originate. */
	for (size_t box = topology->boxes.count; box-- > 0;)
		if (visits[box] == NOT_VISITED)
			mark_back_edges(builder, box, visits);
	for (bool has_moved = true; has_moved;) {
		has_moved = false;
		for (size_t i = 0; i < topology->arrows.count; i++) {
			struct segment ends = get_arrow_ends(builder, i);
			has_moved |= ends.right->column <= ends.left->column;
			ends.right->column = MAX(ends.right->column, ends.left->column + 1);
		}
	}
}

static void add_slot(struct layout_builder *builder, struct slot *slot)
{
	while (builder->columns.count <= slot->column)
		PUSH(builder->arena, &builder->columns, { .width = 0 });
	struct slot_column *column = &builder->columns.items[slot->column];
	column->height += slot->height + (column->slots.count ? ROW_GAP : 0);
	column->width = MAX(column->width, slot->width);
	PUSH(builder->arena, &column->slots, slot);
}

static void add_box(struct layout_builder *builder, struct slot *slot, const struct box *box)
{
	size_t longest = strlen(box->remark);
	FOR_EACH(port, &box->ports)
		longest = MAX(longest, strlen(*port));
	slot->box = box;
	slot->width = BOX_PADDING + (int)MAX(MIN(strlen(box->label), LABEL_LIMIT) * CHARACTER_WIDTH,
					     MIN(longest, LABEL_LIMIT) * REMARK_CHARACTER_WIDTH);
	slot->height = BOX_HEAD_HEIGHT + (int)box->ports.count * PORT_HEIGHT;
	add_slot(builder, slot);
}

static void add_route(struct layout_builder *builder, size_t index)
{
	struct segment rest = get_arrow_ends(builder, index);
	while (rest.left->column + 1 < rest.right->column) {
		struct slot *crossing =
			NEW(builder->arena, struct slot, .column = rest.left->column + 1);
		add_slot(builder, crossing);
		PUSH(builder->arena, &builder->layout.routes[index].crossings, crossing);
		PUSH(builder->arena, &builder->segments,
		     { rest.left, crossing, rest.left_port, NO_PORT });
		rest.left = crossing;
	}
	PUSH(builder->arena, &builder->segments, rest);
}

static int compare_preferred_y(const void *left, const void *right)
{
	const struct slot *a = *(struct slot *const *)left, *b = *(struct slot *const *)right;
	return a->preferred_y != b->preferred_y ? COMPARE(a->preferred_y, b->preferred_y)
						: COMPARE(a->y, b->y);
}

static void stack_slots(const struct layout_builder *builder, struct slot_column *column)
{
	int y = (builder->layout.height - column->height) / 2;
	FOR_EACH(slot, &column->slots) {
		(*slot)->y = y;
		y += (*slot)->height + ROW_GAP;
	}
}

/* Sorts slots by the mean y of their neighbours (barycenter heuristic), to reduce crossings. */
static void reorder_slots(const struct layout_builder *builder, struct slot_column *column)
{
	FOR_EACH(item, &column->slots) {
		struct slot *slot = *item;
		double sum = 0, count = 0;
		FOR_EACH(segment, &builder->segments) {
			if (segment->right == slot)
				sum += slot_get_anchor(segment->left, segment->left_port);
			if (segment->left == slot)
				sum += slot_get_anchor(segment->right, segment->right_port);
			count += segment->right == slot || segment->left == slot;
		}
		slot->preferred_y = count ? sum / count : builder->layout.height;
	}
	SORT(&column->slots, compare_preferred_y);
	stack_slots(builder, column);
}

struct layout compute_layout(struct arena *arena, const struct topology *topology)
{
	struct layout_builder builder = {
		arena, topology,
		.layout = { NEW_ARRAY(arena, struct slot, topology->boxes.count),
			    .routes = NEW_ARRAY(arena, struct arrow_route, topology->arrows.count) }
	};
	choose_columns(&builder);
	for (size_t i = 0; i < topology->boxes.count; i++)
		add_box(&builder, &builder.layout.boxes[i], &topology->boxes.items[i]);
	for (size_t i = 0; i < topology->arrows.count; i++)
		add_route(&builder, i);

	FOR_EACH(column, &builder.columns)
		builder.layout.height = MAX(builder.layout.height, column->height + 2 * MARGIN);
	int x = MARGIN, gap = COLUMN_GAP + builder.layout.height / HEIGHT_PER_EXTRA_GAP;
	FOR_EACH(column, &builder.columns) {
		FOR_EACH(slot, &column->slots) {
			(*slot)->x = x;
			(*slot)->width = column->width;
		}
		x += column->width + gap;
	}
	builder.layout.width = x - gap + MARGIN;
	FOR_EACH(column, &builder.columns)
		stack_slots(&builder, column);
	for (int sweep = 0; sweep < SWEEP_COUNT; sweep++)
		FOR_EACH(column, &builder.columns)
			reorder_slots(&builder, column);
	return builder.layout;
}
