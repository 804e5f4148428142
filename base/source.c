#include "base/source.h"

#include <assert.h>

#include "base/strings.h"

struct source *source_add(struct arena *arena, struct sources *sources, const char *path,
			  const char *name, const char *text, size_t size)
{
	size_t bom_size = string_get_bom_size(text, size);
	text += bom_size;
	size -= bom_size;
	/* One unused offset follows each file, so that end of file has a location. */
	const struct source *last = sources->count ? sources->items[sources->count - 1] : nullptr;
	struct source *source = NEW(arena, struct source, .path = path, .name = name, .text = text,
				    .start = last ? last->start + last->size + 1 : 1,
				    .size = (uint32_t)size, .index = (uint32_t)sources->count);
	for (const char *line = text; line;) {
		PUSH(arena, &source->line_starts, source->start + (uint32_t)(line - text));
		const char *newline = memchr(line, '\n', size - (size_t)(line - text));
		line = newline ? newline + 1 : nullptr;
	}
	PUSH(arena, sources, source);
	return source;
}

static const struct source *find_source(const struct sources *sources, uint32_t offset)
{
	assert(offset > 0 && sources->count > 0);
	size_t index = sources->count - 1;
	while (sources->items[index]->start > offset)
		index--;
	return sources->items[index];
}

struct position source_get_position(const struct sources *sources, uint32_t offset)
{
	const struct source *source = find_source(sources, offset);
	const uint32_t *starts = source->line_starts.items;
	size_t line = 0;
	for (size_t after = source->line_starts.count; after - line > 1;) {
		size_t middle = (line + after) / 2;
		*(starts[middle] <= offset ? &line : &after) = middle;
	}

	struct span line_span = { starts[line], source->start + source->size };
	if (line + 1 < source->line_starts.count)
		line_span.hi = starts[line + 1] - 1;
	if (line_span.hi > line_span.lo && *source_get_text_at(source, line_span.hi - 1) == '\r')
		line_span.hi--;
	uint32_t number = source->line_numbers ? source->line_numbers[line] : (uint32_t)line + 1;
	return (struct position){ source, number, line_span };
}

uint32_t source_get_column(struct position position, uint32_t offset)
{
	uint32_t column = 1;
	for (uint32_t i = position.line_span.lo; i < offset; i++)
		column += !is_utf8_continuation(*source_get_text_at(position.source, i));
	return column;
}

const char *source_format_statement(struct arena *arena, const struct sources *sources,
				    struct span at)
{
	const char *next = source_get_text_at(find_source(sources, at.lo), at.lo);
	const char *end = next + (at.hi - at.lo);
	char *text = arena_allocate(arena, 1, at.hi - at.lo + 1), *out = text;
	for (bool quoted = false; next < end; next++) {
		if (!quoted && *next == '#') {
			next += strcspn(next, "\n");
		} else if (quoted || !strchr(" \t\r\n", *next)) {
			quoted ^= *next == '"';
			if (*next == '\\' && next + 1 < end)
				*out++ = *next++;
			*out++ = *next;
			continue;
		}
		if (out > text && out[-1] != ' ')
			*out++ = ' ';
	}
	return text;
}

const char *source_format_location(struct arena *arena, const struct sources *sources,
				   struct span at)
{
	struct position position = source_get_position(sources, at.lo);
	return arena_format(arena, "%s:%u", position.source->path, position.line);
}
