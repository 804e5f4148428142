/* Renders a report as GitHub Flavored Markdown. */
#include <ctype.h>

#include "tools/audit/explain/render.h"

/* The underscore is the only markup character in the report's prose. */
static void add_words(struct buffer *out, const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		buffer_add(out, "\\", text[i] == '_');
		buffer_add(out, &text[i], 1);
	}
}

/*
 * Parsers disagree on backticks, bars and backslashes in a table's code span, so a literal that has
 * any is written in a <code> tag, with its punctuation as character references.
 */
static void add_literal(struct buffer *out, const char *text, size_t size)
{
	if (size && strcspn(text, "`|\\" LITERAL_END) == size) {
		buffer_format(out, "`%.*s`", (int)size, text);
		return;
	}
	add_text(out, "<code>");
	for (size_t i = 0; i < size; i++)
		if (ispunct((unsigned char)text[i]))
			buffer_format(out, "&#%d;", text[i]);
		else
			buffer_add(out, &text[i], 1);
	add_text(out, "</code>");
}

static const struct markup markdown = { add_words, add_literal };

static void add_cell(struct buffer *out, const char *text)
{
	add_text(out, " ");
	add_marked(out, &markdown, text);
	add_text(out, " |");
}

static void add_table(struct buffer *out, const struct section *section)
{
	const struct columns *columns = section->columns;
	bool cites = cites_any_line(section);
	add_text(out, "\n|");
	FOR_EACH(column, columns)
		add_cell(out, column->heading);
	if (cites)
		add_cell(out, SOURCE_HEADING);
	add_text(out, "\n|");
	for (size_t i = 0; i < columns->count + cites; i++)
		add_text(out, "---|");
	FOR_EACH(row, &section->rows) {
		add_text(out, "\n|");
		for (size_t i = 0; i < columns->count; i++)
			add_cell(out, i == 1 && row->see
					      ? arena_format(out->arena, "%s See \"%s\".",
							     row->cells[i], row->see->title)
					      : row->cells[i]);
		if (cites)
			add_cell(out, format_citations(out->arena, &row->citations));
	}
	add_text(out, "\n");
}

static void add_section(struct buffer *out, const struct section *section, int depth)
{
	buffer_format(out, "%s%.*s ", depth > 1 ? "\n" : "", depth, "###");
	add_marked(out, &markdown, section->title);
	add_text(out, "\n");
	const char *introduction = format_introduction(out->arena, section);
	if (*introduction)
		add_marked(out, &markdown, arena_format(out->arena, "\n%s\n", introduction));
	if (section->rows.count)
		add_table(out, section);
	FOR_EACH(inner, &section->sections)
		add_section(out, *inner, depth + 1);
}

void render_markdown(struct buffer *out, const struct report *report)
{
	add_section(out, &report->root, 1);
	if (report->citations.count)
		add_text(out, "\n## " CITATIONS_TITLE "\n\n| Line | Statement |\n|---|---|\n");
	FOR_EACH(citation, &report->citations) {
		add_text(out, "|");
		add_cell(out, format_citation_location(out->arena, *citation));
		add_cell(out, format_code(out->arena, (*citation)->statement));
		add_text(out, "\n");
	}
}
