/* The loaded source files, and conversion of span offsets to lines and columns. The arena owns each
 * `struct source`; its strings are borrowed from the caller. */
#pragma once

#include "base/arena.h"
#include "base/span.h"

struct source {
	const char *path; /* shown in diagnostics */
	const char *name; /* recorded in bundles; independent of the working directory */
	const char *text;
	uint32_t start, size; /* `start` is the offset of text[0] */
	uint32_t index;
	LIST(uint32_t) line_starts;
	/* If `text` is an excerpt of the file, the original number of each line; else nullptr. */
	const uint32_t *line_numbers;
};

/* Empty when zero-initialized. */
struct sources {
	struct source **items;
	size_t count, capacity;
};

struct position {
	const struct source *source;
	uint32_t line; /* 1-based */
	struct span line_span; /* excludes the line terminator */
};

/* Borrows `text`, which must be NUL-terminated, and skips its byte-order mark. */
struct source *source_add(struct arena *arena, struct sources *sources, const char *path,
			  const char *name, const char *text, size_t size);
struct position source_get_position(const struct sources *sources, uint32_t offset);
/* Returns the 1-based column in characters. Linear in the line length, so `struct position` omits
 * it. */
uint32_t source_get_column(struct position position, uint32_t offset);

static inline const char *source_get_text_at(const struct source *source, uint32_t offset)
{
	return source->text + (offset - source->start);
}

/* Returns true if `source` is an imported module of the standard library. */
static inline bool source_is_standard_import(const struct source *source)
{
	return source->index != 0 && strncmp(source->path, "std/", strlen("std/")) == 0;
}

/* Returns the text of `at` on one line, without comments. */
const char *source_format_statement(struct arena *arena, const struct sources *sources,
				    struct span at);
/* "file:line" */
const char *source_format_location(struct arena *arena, const struct sources *sources,
				   struct span at);
