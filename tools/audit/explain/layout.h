/*
 * Lays out a topology's boxes in columns, with callers to the left of their callees. The layout is
 * in the caller's arena.
 */
#pragma once

#include "tools/audit/explain/report.h"

/* In pixels. */
constexpr int BOX_HEAD_HEIGHT = 42;
constexpr int PORT_HEIGHT = 22;
/* In characters. */
constexpr int LABEL_LIMIT = 26;

/* A box, or space reserved for an arrow that crosses a column. */
struct slot {
	const struct box *box; /* nullptr for a crossing */
	size_t column;
	int x, y, width, height;
	double preferred_y; /* the mean y of the slots that it connects to */
};

struct arrow_route {
	LIST(struct slot *) crossings; /* from left to right */
	bool is_back_edge; /* points left, because it closes a cycle */
};

struct layout {
	struct slot *boxes;
	struct arrow_route *routes; /* one for each arrow */
	int width, height;
};

struct layout compute_layout(struct arena *arena, const struct topology *topology);

/* Returns the y coordinate at which an arrow for `port` meets `slot`. */
int slot_get_anchor(const struct slot *slot, int port);
