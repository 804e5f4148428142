/* Helpers shared by the renderers. Results are in the given arena or buffer. */
#pragma once

#include "tools/audit/explain/phrases.h"

#define CITATIONS_TITLE "The lines cited"
#define SOURCE_HEADING "Source"

/* How a format writes the report's prose, and literals from the policy. */
struct markup {
	void (*add_words)(struct buffer *out, const char *text, size_t size);
	void (*add_literal)(struct buffer *out, const char *text, size_t size);
};

void add_marked(struct buffer *out, const struct markup *markup, const char *text);

static inline void add_text(struct buffer *out, const char *text)
{
	buffer_add(out, text, strlen(text));
}

/* Each returns text with literal markers, which may be "". */

/* "a.avpol:3, 7; std/call:12" */
const char *format_citations(struct arena *arena, const struct citations *citations);
const char *format_citation_location(struct arena *arena, const struct citation *citation);
/* The section's text, and a sentence on its members. */
const char *format_introduction(struct arena *arena, const struct section *section);

bool cites_any_line(const struct section *section);
/* Returns how many of a row's citations are shown. */
size_t count_shown_citations(const struct citations *citations);
