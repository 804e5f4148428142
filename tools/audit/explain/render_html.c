/* Renders a report as one self-contained HTML page without scripts. */
#include "base/strings.h"
#include "tools/audit/explain/html.h"

/* With more subsections than this, they are initially collapsed. */
constexpr int MAX_EXPANDED_SECTIONS = 12;

void add_escaped(struct buffer *out, const char *text, size_t size)
{
	size_t start = 0;
	for (size_t i = 0; i < size; i++) {
		if (!strchr("&<>\"'", text[i]))
			continue;
		buffer_add(out, text + start, i - start);
		buffer_format(out, "&#%d;", text[i]);
		start = i + 1;
	}
	buffer_add(out, text + start, size - start);
}

static void add_code(struct buffer *out, const char *text, size_t size)
{
	add_text(out, "<code>");
	add_escaped(out, text, size);
	add_text(out, "</code>");
}

static void add_between(struct buffer *out, const char *before, const char *text, const char *after)
{
	add_text(out, before);
	add_marked(out, &(struct markup){ add_escaped, add_code }, text);
	add_text(out, after);
}

static void add_citations(struct buffer *out, const struct citations *citations)
{
	size_t shown = count_shown_citations(citations);
	add_text(out, "<td class=\"source\">");
	for (size_t i = 0; i < shown; i++) {
		const struct citation *citation = citations->items[i];
		bool is_same_file =
			i && strings_equal(citation->file, citations->items[i - 1]->file);
		buffer_format(out, "%s<a href=\"#line-%zu\" title=\"",
			      !i	     ? ""
			      : is_same_file ? ", "
					     : "; ",
			      citation->number);
		add_between(out, "", citation->statement, "\">");
		if (!is_same_file)
			add_between(out, "", citation->file, ":");
		buffer_format(out, "%u</a>", citation->line);
	}
	if (shown < citations->count)
		buffer_format(out, " and %zu more", citations->count - shown);
	add_text(out, "</td>");
}

static void add_row(struct buffer *out, const struct section *section, const struct row *row,
		    bool cites)
{
	bool repeats = row > section->rows.items && strings_equal(row[-1].cells[0], row->cells[0]);
	add_between(out,
		    repeats ? "<tr class=\"more\"><th scope=\"row\">" : "<tr><th scope=\"row\">",
		    row->cells[0], "</th>");
	for (size_t i = 1; i < section->columns->count; i++) {
		const struct column *column = &section->columns->items[i];
		if (column->kind == COLUMN_DETAIL)
			buffer_format(out, "<td data-heading=\"%s\">", column->heading);
		else
			add_text(out, column->kind == COLUMN_MECHANISM ? "<td class=\"mechanism\">"
								       : "<td>");
		add_between(out, "", row->cells[i], "");
		if (i == 1 && row->see)
			add_between(out,
				    arena_format(out->arena, " <a href=\"#%s\">", row->see->id),
				    row->see->title, "</a>");
		add_text(out, "</td>");
	}
	if (cites)
		add_citations(out, &row->citations);
	add_text(out, "</tr>\n");
}

static void add_body(struct buffer *out, const struct section *section)
{
	const char *introduction = format_introduction(out->arena, section);
	if (*introduction)
		add_between(out, "<p>", introduction, "</p>\n");
	if (!section->rows.count)
		return;
	bool cites = cites_any_line(section);
	add_text(out, "<table><thead><tr>");
	FOR_EACH(column, section->columns)
		add_between(out, "<th>", column->heading, "</th>");
	add_text(out, cites ? "<th>" SOURCE_HEADING "</th></tr></thead>\n" : "</tr></thead>\n");
	FOR_EACH(row, &section->rows)
		add_row(out, section, row, cites);
	add_text(out, "</table>\n");
}

static void add_section(struct buffer *out, const struct section *section)
{
	add_between(out, arena_format(out->arena, "<section id=\"%s\"><h2>", section->id),
		    section->title, "</h2>\n");
	add_body(out, section);
	FOR_EACH(inner, &section->sections) {
		add_between(out,
			    section->sections.count > MAX_EXPANDED_SECTIONS
				    ? "<details><summary><h3>"
				    : "<details open><summary><h3>",
			    (*inner)->title, "</h3></summary>");
		buffer_format(out, "<div id=\"%s\">\n", (*inner)->id);
		add_body(out, *inner);
		add_text(out, "</div></details>\n");
	}
	add_text(out, "</section>\n");
}

static void add_lines(struct buffer *out, const struct citations *citations)
{
	add_text(out, "<section id=\"lines\"><h2>" CITATIONS_TITLE "</h2>\n<table>\n");
	FOR_EACH(citation, citations) {
		add_between(out,
			    arena_format(out->arena, "<tr id=\"line-%zu\"><th scope=\"row\">",
					 (*citation)->number),
			    format_citation_location(out->arena, *citation), "</th>");
		add_between(out, "<td>", format_code(out->arena, (*citation)->statement),
			    "</td></tr>\n");
	}
	add_text(out, "</table></section>\n");
}

void render_html(struct buffer *out, const struct report *report)
{
	const struct section *root = &report->root;
	add_between(out,
		    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
		    "<meta http-equiv=\"Content-Security-Policy\" "
		    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
		    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		    "<title>",
		    strip_markers(out->arena, root->title), "</title>\n");
	buffer_format(out, "<style>\n%s</style></head>\n<body>", page_style);
	add_between(out, "<header><h1>", root->title, "</h1>\n");
	add_body(out, root);
	add_text(out, "<nav>");
	FOR_EACH(section, &root->sections)
		add_between(out, arena_format(out->arena, "<a href=\"#%s\">", (*section)->id),
			    (*section)->title, "</a>\n");
	add_text(out, "</nav></header>\n<main>\n");
	if (report->topology.boxes.count)
		add_drawing(out, &report->topology);
	FOR_EACH(section, &root->sections)
		add_section(out, *section);
	if (report->citations.count)
		add_lines(out, &report->citations);
	add_text(out, "</main></body></html>\n");
}
