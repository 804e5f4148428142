#include "tools/audit/explain/render.h"

#include <sys/param.h>

#include "base/strings.h"

void add_marked(struct buffer *out, const struct markup *markup, const char *text)
{
	while (*text) {
		size_t size = strcspn(text, LITERAL_START);
		markup->add_words(out, text, size);
		text += size;
		if (!*text++)
			break;
		size = strcspn(text, LITERAL_END);
		markup->add_literal(out, text, size);
		text += size + 1;
	}
}

size_t count_shown_citations(const struct citations *citations)
{
	return MIN(citations->count, CITATIONS_SHOWN);
}

const char *format_citation_location(struct arena *arena, const struct citation *citation)
{
	return arena_format(arena, LITERAL_START "%s:%u" LITERAL_END, citation->file,
			    citation->line);
}

const char *format_citations(struct arena *arena, const struct citations *citations)
{
	struct buffer text = { .arena = arena };
	size_t shown = count_shown_citations(citations);
	for (size_t i = 0; i < shown; i++) {
		const struct citation *citation = citations->items[i];
		if (i && strings_equal(citation->file, citations->items[i - 1]->file))
			buffer_format(&text, ", %u", citation->line);
		else
			buffer_join(&text, "; ", format_citation_location(arena, citation));
	}
	if (shown < citations->count)
		buffer_format(&text, " and %zu more", citations->count - shown);
	return buffer_get_string(&text);
}

const char *format_introduction(struct arena *arena, const struct section *section)
{
	struct buffer text = { .arena = arena };
	if (section->text)
		append_sentence(&text, "%s", section->text);
	struct strings members = format_literals(arena, &section->members);
	if (members.count > 2)
		append_sentence(&text, "This is the same for %s.",
				format_short_list(arena, &members));
	if (section->base)
		append_sentence(&text, "It is as in \"%s\"%s", section->base->title,
				section->rows.count ? ", except on these topics." : ".");
	return buffer_get_string(&text);
}

bool cites_any_line(const struct section *section)
{
	FOR_EACH(row, &section->rows)
		if (row->citations.count)
			return true;
	return false;
}
