/* Prints diagnostics as text, with source excerpts. */
#include <sys/param.h>

#include "base/diagnostics.h"
#include "base/strings.h"

/* A long line is truncated to this many bytes on each side of the span's start. */
constexpr uint32_t CONTEXT_BYTES = 120;

struct printer {
	struct arena *arena;
	const struct sources *sources;
	FILE *out;
	bool color;
};

struct style {
	const char *label, *color;
	char mark;
};

static const struct style styles[] = {
	[SEVERITY_ERROR] = { "error", "1;31", '^' },
	[SEVERITY_WARNING] = { "warning", "1;33", '^' },
};
static const struct style note_style = { "note", "1;36", '-' };

static const char *colorize(const struct printer *printer, const char *color, const char *text)
{
	return printer->color ? arena_format(printer->arena, "\033[%sm%s\033[0m", color, text)
			      : text;
}

static void print_excerpt(const struct printer *printer, struct position position, struct span at,
			  const struct style *style)
{
	struct span line = position.line_span;
	uint32_t span_start = MIN(at.lo, line.hi);
	uint32_t from = span_start - MIN(span_start - line.lo, CONTEXT_BYTES);
	uint32_t to = MIN(line.hi, span_start + CONTEXT_BYTES);
	const struct source *source = position.source;
	while (from > line.lo && from < span_start &&
	       is_utf8_continuation(*source_get_text_at(source, from)))
		from++;
	while (to < line.hi && to > span_start &&
	       is_utf8_continuation(*source_get_text_at(source, to)))
		to--;
	uint32_t span_end = MIN(MAX(at.hi, span_start), to);

	struct buffer text = { .arena = printer->arena };
	size_t indent = from > line.lo ? buffer_add_printable(&text, "...", 3) : 0;
	indent += buffer_add_printable(&text, source_get_text_at(source, from), span_start - from);
	size_t width = buffer_add_printable(&text, source_get_text_at(source, span_start),
					    span_end - span_start);
	buffer_add_printable(&text, source_get_text_at(source, span_end), to - span_end);

	char *marks = arena_allocate(printer->arena, 1, width + 2);
	memset(marks, style->mark, MAX(width, 1));
	fprintf(printer->out, "%5u | %s%s\n", position.line, buffer_get_string(&text),
		to < line.hi ? "..." : "");
	fprintf(printer->out, "      | %*s%s\n", (int)indent, "",
		colorize(printer, style->color, marks));
}

static void print_message(const struct printer *printer, const struct style *style, struct span at,
			  const char *text)
{
	const char *label = colorize(printer, style->color, style->label);
	text = string_escape_unprintable(printer->arena, text);
	if (!at.lo) {
		fprintf(printer->out, "avpc: %s: %s\n", label, text);
		return;
	}
	struct position position = source_get_position(printer->sources, at.lo);
	fprintf(printer->out, "%s:%u:%u: %s: %s\n",
		string_escape_unprintable(printer->arena, position.source->path), position.line,
		source_get_column(position, at.lo), label, text);
	print_excerpt(printer, position, at, style);
}

static void print_help(const struct printer *printer, const char *text)
{
	fprintf(printer->out, "      = %s: %s\n", colorize(printer, "1;32", "help"),
		string_escape_unprintable(printer->arena, text));
}

static void print_diagnostic(const struct printer *printer, const struct diagnostic *diagnostic)
{
	print_message(
		printer, &styles[diagnostic->severity], diagnostic->at,
		arena_format(printer->arena, "%s [%s]", diagnostic->message, diagnostic->code));
	FOR_EACH(note, &diagnostic->notes)
		print_message(printer, &note_style, note->at, note->text);
	if (diagnostic->omitted_note_count)
		fprintf(printer->out, "      = and %zu more lines\n",
			diagnostic->omitted_note_count);
	if (diagnostic->suggestion)
		print_help(printer, arena_format(printer->arena, "did you mean `%s`?",
						 diagnostic->suggestion));
	else if (diagnostic->help)
		print_help(printer, diagnostic->help);
}

void diagnostics_print(struct diagnostics *diagnostics, FILE *out, bool color)
{
	struct printer printer = { diagnostics->arena, diagnostics->sources, out, color };
	diagnostics_sort(diagnostics);
	FOR_EACH(diagnostic, diagnostics) {
		if (diagnostic != diagnostics->items)
			fputc('\n', out);
		print_diagnostic(&printer, *diagnostic);
	}
	if (diagnostics->kept_error_count > 1)
		fprintf(out, "\n%s%zu errors\n",
			diagnostics_are_full(diagnostics) ? "stopped after " : "",
			diagnostics->kept_error_count);
}
