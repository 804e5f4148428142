/* Helpers for the HTML renderer. They append to the caller's buffer. */
#pragma once

#include "tools/audit/explain/render.h"

extern const char page_style[];

/* Escapes `text` for element content or a quoted attribute. */
void add_escaped(struct buffer *out, const char *text, size_t size);

/* Adds the topology as an SVG figure, or a sentence if it is too large to draw. */
void add_drawing(struct buffer *out, const struct topology *topology);
