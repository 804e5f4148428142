/* Renders a report as text for a terminal. */
#include "base/strings.h"
#include "tools/audit/explain/render.h"

constexpr int PAGE_WIDTH = 100;
constexpr int ROW_INDENT = 2;
constexpr int BODY_INDENT = 6;
/* Subjects up to this width are printed beside their rows, and longer ones above them. */
constexpr int SUBJECT_WIDTH = 14;

static size_t get_display_width(const char *text, size_t size)
{
	size_t width = 0;
	for (size_t i = 0; i < size; i++)
		width += (unsigned char)text[i] >= ' ' && !is_utf8_continuation(text[i]);
	return width;
}

/* A literal counts as one word, so it is never wrapped. */
static size_t get_word_size(const char *text)
{
	size_t size = 0;
	while (text[size] && text[size] != ' ')
		size += text[size] == *LITERAL_START ? strcspn(text + size, LITERAL_END) : 1;
	return size;
}

/* `column` is the width of the output already on the current line. */
static void add_paragraph(struct buffer *out, const char *text, size_t column, size_t indent)
{
	for (bool is_first = true; *text; is_first = false) {
		size_t size = get_word_size(text), width = get_display_width(text, size);
		if (!is_first && column + 1 + width > PAGE_WIDTH) {
			add_text(out, "\n");
			column = 0;
		}
		size_t start = column <= indent ? indent : column + !is_first;
		for (; column < start; column++)
			add_text(out, " ");
		for (size_t i = 0; i < size; i++)
			buffer_add(out, &text[i], (unsigned char)text[i] >= ' ');
		column += width;
		text += size + (text[size] == ' ');
	}
	add_text(out, "\n");
}

static void add_heading(struct buffer *out, const char *title, unsigned depth)
{
	buffer_format(out, "%s%s\n", depth ? "\n" : "", strip_markers(out->arena, title));
	for (size_t i = get_display_width(title, strlen(title)); i > 0; i--)
		add_text(out, depth < 2 ? "=" : "-");
	add_text(out, "\n");
}

/* The cells after the subject, each a paragraph. The last ends in "[mechanism; lines]". */
static struct strings format_row_paragraphs(struct arena *arena, const struct columns *columns,
					    const struct row *row)
{
	struct strings paragraphs = { 0 };
	struct buffer references = { .arena = arena }, last = { .arena = arena };
	for (size_t i = 1; i < columns->count; i++) {
		const struct column *column = &columns->items[i];
		if (column->kind == COLUMN_MECHANISM) {
			add_text(&references, row->cells[i]);
			continue;
		}
		if (last.size)
			PUSH(arena, &paragraphs, last.bytes);
		last = (struct buffer){ .arena = arena };
		if (column->kind == COLUMN_DETAIL)
			append_sentence(&last, "%s:", column->heading);
		append_sentence(&last, "%s", row->cells[i]);
	}
	if (row->see)
		append_sentence(&last, "See \"%s\".", row->see->title);
	if (row->citations.count)
		buffer_join(&references, "; ", format_citations(arena, &row->citations));
	if (references.size)
		append_sentence(&last, "[%s]", references.bytes);
	PUSH(arena, &paragraphs, last.bytes);
	return paragraphs;
}

static void add_rows(struct buffer *out, const struct section *section)
{
	bool is_beside = true;
	FOR_EACH(row, &section->rows)
		is_beside &=
			get_display_width(row->cells[0], strlen(row->cells[0])) <= SUBJECT_WIDTH;
	size_t indent = is_beside ? ROW_INDENT + SUBJECT_WIDTH + 2 : BODY_INDENT;
	const char *subject = nullptr;
	FOR_EACH(row, &section->rows) {
		size_t column = 0;
		if (!strings_equal(subject, row->cells[0]) && is_beside) {
			buffer_format(out, "%*s%s", ROW_INDENT, "",
				      strip_markers(out->arena, row->cells[0]));
			column = ROW_INDENT +
				 get_display_width(row->cells[0], strlen(row->cells[0]));
		} else if (!strings_equal(subject, row->cells[0])) {
			add_paragraph(out, row->cells[0], 0, ROW_INDENT);
		}
		subject = row->cells[0];
		struct strings paragraphs =
			format_row_paragraphs(out->arena, section->columns, row);
		FOR_EACH(paragraph, &paragraphs) {
			add_paragraph(out, *paragraph, column, indent);
			column = 0;
		}
	}
}

static void add_section(struct buffer *out, const struct section *section, unsigned depth)
{
	add_heading(out, section->title, depth);
	const char *introduction = format_introduction(out->arena, section);
	if (*introduction)
		add_paragraph(out, introduction, 0, 0);
	if (section->rows.count)
		add_text(out, "\n");
	add_rows(out, section);
	FOR_EACH(inner, &section->sections)
		add_section(out, *inner, depth + 1);
}

void render_text(struct buffer *out, const struct report *report)
{
	add_section(out, &report->root, 0);
	if (report->citations.count)
		add_heading(out, CITATIONS_TITLE, 1);
	const char *file = nullptr;
	FOR_EACH(item, &report->citations) {
		const struct citation *citation = *item;
		if (!strings_equal(file, citation->file))
			buffer_format(out, "\n  %s\n", file = citation->file);
		buffer_format(out, "%7u  ", citation->line);
		add_paragraph(out, citation->statement, 9, 9);
	}
}
