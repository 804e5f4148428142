#include "tools/editor/features.h"

#include "base/strings.h"
#include "tools/editor/format.h"
#include "tools/editor/positions.h"

constexpr int LSP_ERROR = 1;
constexpr int LSP_WARNING = 2;

static const struct sources *get_sources(const struct document *document)
{
	return &document->analysis.compilation->sources;
}

static bool is_in_document(const struct document *document, struct span at)
{
	return at.lo && source_get_position(get_sources(document), at.lo).source ==
				document->analysis.source;
}

static uint32_t get_requested_offset(const struct document *document, const json_t *parameters)
{
	return convert_position_to_offset(document->analysis.source,
					  json_object_get(parameters, "position"));
}

/* Returns nullptr if `at` has no file that an editor could open. */
static json_t *create_location(struct arena *arena, const struct document *document, struct span at)
{
	const char *uri =
		is_in_document(document, at)
			? document->uri
			: get_source_uri(arena,
					 source_get_position(get_sources(document), at.lo).source);
	return uri ? json_pack("{ssso}", "uri", uri, "range",
			       convert_span_to_range(get_sources(document), at))
		   : nullptr;
}

static void add_related(struct arena *arena, const struct document *document, json_t *related,
			struct note note)
{
	json_array_append_new(
		related, json_pack("{soss}", "location", create_location(arena, document, note.at),
				   "message", string_escape_unprintable(arena, note.text)));
}

static json_t *serialize_diagnostic(struct arena *arena, const struct document *document,
				    const struct diagnostic *diagnostic)
{
	const char *message = string_escape_unprintable(arena, diagnostic->message);
	if (diagnostic->suggestion)
		message = arena_format(arena, "%s; did you mean `%s`?", message,
				       string_escape_unprintable(arena, diagnostic->suggestion));
	else if (diagnostic->help)
		message = arena_format(arena, "%s; %s", message,
				       string_escape_unprintable(arena, diagnostic->help));

	/*
	 * An error in an imported file is shown at its first note in this document, or else on line
	 * 1.
	 */
	json_t *related = json_array();
	struct span shown = diagnostic->at;
	if (shown.lo && !is_in_document(document, shown)) {
		message = arena_format(
			arena, "%s: %s",
			string_escape_unprintable(
				arena, source_format_location(arena, get_sources(document), shown)),
			message);
		add_related(arena, document, related, (struct note){ shown, "the error is here" });
	}
	FOR_EACH(note, &diagnostic->notes) {
		add_related(arena, document, related, *note);
		shown = is_in_document(document, shown) ? shown : note->at;
	}
	json_t *range = is_in_document(document, shown)
				? convert_span_to_range(get_sources(document), shown)
				: json_pack("{s{sisi}s{sisi}}", "start", "line", 0, "character", 0,
					    "end", "line", 1, "character", 0);
	return json_pack("{sosissssssso}", "range", range, "severity",
			 diagnostic->severity == SEVERITY_ERROR ? LSP_ERROR : LSP_WARNING, "source",
			 "avpc", "code", diagnostic->code, "message", message, "relatedInformation",
			 related);
}

json_t *lsp_get_diagnostics(struct arena *arena, const struct document *document)
{
	json_t *list = json_array();
	diagnostics_sort(&document->analysis.compilation->diagnostics);
	FOR_EACH(diagnostic, &document->analysis.compilation->diagnostics)
		json_array_append_new(list, serialize_diagnostic(arena, document, *diagnostic));
	return list;
}

json_t *lsp_get_completions(struct arena *arena, const struct document *document,
			    const json_t *parameters)
{
	struct completions completions =
		complete_at(arena, &document->analysis, get_requested_offset(document, parameters));
	json_t *items = json_array(),
	       *range = convert_span_to_range(get_sources(document), completions.replaced);
	FOR_EACH(completion, &completions)
		json_array_append_new(items,
				      json_pack("{sssss{sOss}}", "label", completion->word,
						"detail", completion->detail, "textEdit", "range",
						range, "newText", completion->word));
	json_decref(range);
	return items;
}

json_t *lsp_get_hover(struct arena *arena, const struct document *document,
		      const json_t *parameters)
{
	const char *text =
		describe_at(arena, &document->analysis, get_requested_offset(document, parameters));
	return text ? json_pack("{s{ssss}}", "contents", "kind", "markdown", "value", text)
		    : nullptr;
}

json_t *lsp_get_definition(struct arena *arena, const struct document *document,
			   const json_t *parameters)
{
	struct span at =
		find_definition_at(&document->analysis, get_requested_offset(document, parameters));
	return at.lo ? create_location(arena, document, at) : nullptr;
}

json_t *lsp_format_document(struct arena *arena, const char *content)
{
	struct sources sources = { 0 };
	struct diagnostics diagnostics = { arena, .sources = &sources };
	struct buffer text = { .arena = arena }, formatted;
	if (strlen(content) > POLICY_SIZE_LIMIT)
		return nullptr;
	/* An editor's text starts after the byte-order mark, like the range below. */
	const struct source *source = source_add(arena, &sources, "", "", content, strlen(content));
	buffer_add(&text, source->text, source->size);
	if (!format_policy("", &text, &sources, &diagnostics, &formatted))
		return nullptr;
	if (strings_equal(buffer_get_string(&formatted), source->text))
		return json_array();
	struct span whole = { source->start, source->start + source->size };
	return json_pack("[{soss}]", "range", convert_span_to_range(&sources, whole), "newText",
			 buffer_get_string(&formatted));
}
