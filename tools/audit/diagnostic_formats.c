#include "tools/audit/diagnostic_formats.h"

#include <assert.h>
#include <ctype.h>

#include "base/strings.h"
#include "tools/audit/diagnostic_codes.h"

static const char *const severity_names[] = { [SEVERITY_ERROR] = "error",
					      [SEVERITY_WARNING] = "warning" };

static const char *help_of(const struct diagnostic *diagnostic)
{
	return diagnostic->suggestion ? arena_format(diagnostic->arena, "did you mean `%s`?",
						     diagnostic->suggestion)
				      : diagnostic->help;
}

/* Lines and columns count from 1, columns in characters, and the end is just past the text. */
struct region {
	const char *path;
	int line, column, end_line, end_column;
};

static struct region region_of(const struct sources *sources, struct span at)
{
	struct position start = source_get_position(sources, at.lo),
			end = source_get_position(sources, at.hi);
	return (struct region){ start.source->path, (int)start.line,
				(int)source_get_column(start, at.lo), (int)end.line,
				(int)source_get_column(end, at.hi) };
}

static json_t *location_json(const struct diagnostics *diagnostics, struct span at)
{
	if (!at.lo)
		return nullptr;
	struct region region = region_of(diagnostics->sources, at);
	return json_pack("{so si si si si}", "file",
			 json_create_printable(diagnostics->arena, region.path), "line",
			 region.line, "column", region.column, "end_line", region.end_line,
			 "end_column", region.end_column);
}

json_t *diagnostics_render_json(struct diagnostics *diagnostics)
{
	struct arena *arena = diagnostics->arena;
	json_t *all = json_array();
	diagnostics_sort(diagnostics);
	FOR_EACH(each, diagnostics) {
		const struct diagnostic *diagnostic = *each;
		json_t *notes = json_array();
		FOR_EACH(note, &diagnostic->notes)
			json_array_append_new(
				notes, json_pack("{so so}", "message",
						 json_create_printable(arena, note->text),
						 "location", location_json(diagnostics, note->at)));
		json_array_append_new(
			all,
			json_pack("{ss ss so so* so so*}", "severity",
				  severity_names[diagnostic->severity], "code", diagnostic->code,
				  "message", json_create_printable(arena, diagnostic->message),
				  "location", location_json(diagnostics, diagnostic->at), "notes",
				  notes, "help",
				  json_create_printable(arena, help_of(diagnostic))));
	}
	return json_pack("{so}", "diagnostics", all);
}

static const char *uri_of(struct arena *arena, const char *path)
{
	struct buffer uri = { .arena = arena };
	buffer_format(&uri, "%s", path[0] == '/' ? "file://" : "");
	for (path += string_starts_with(path, "./") ? 2 : 0; *path; path++)
		if (isalnum((unsigned char)*path) || strchr("/-._~", *path))
			buffer_add(&uri, path, 1);
		else
			buffer_format(&uri, "%%%02X", (unsigned char)*path);
	return uri.bytes;
}

/* In a SARIF message, brackets make links and braces stand for arguments. */
static json_t *sarif_message(struct arena *arena, const char *text)
{
	struct buffer escaped = { .arena = arena };
	for (text = string_escape_unprintable(arena, text); *text; text++) {
		buffer_add(&escaped, "\\", strchr("[]\\", *text) != nullptr);
		buffer_add(&escaped, text, strchr("{}", *text) != nullptr);
		buffer_add(&escaped, text, 1);
	}
	return json_pack("{ss}", "text", buffer_get_string(&escaped));
}

static json_t *sarif_location(const struct diagnostics *diagnostics, struct span at)
{
	struct region region = region_of(diagnostics->sources, at);
	return json_pack("{s{s{ss} s{si si si si}}}", "physicalLocation", "artifactLocation", "uri",
			 uri_of(diagnostics->arena, region.path), "region", "startLine",
			 region.line, "startColumn", region.column, "endLine", region.end_line,
			 "endColumn", region.end_column);
}

static json_t *sarif_result(const struct diagnostics *diagnostics,
			    const struct diagnostic *diagnostic)
{
	struct arena *arena = diagnostics->arena;
	json_t *locations = json_array(), *related = json_array();
	/* GitHub requires a location, so one about the whole policy is given its first byte. */
	struct span at = diagnostic->at;
	if (!at.lo && diagnostics->sources->count)
		at.lo = at.hi = diagnostics->sources->items[0]->start;
	if (at.lo)
		json_array_append_new(locations, sarif_location(diagnostics, at));
	FOR_EACH(note, &diagnostic->notes) {
		json_t *location = sarif_location(diagnostics, note->at);
		json_object_set_new(location, "id", json_integer(note - diagnostic->notes.items));
		json_object_set_new(location, "message", sarif_message(arena, note->text));
		json_array_append_new(related, location);
	}
	const char *help = help_of(diagnostic);
	const char *text = help ? arena_format(arena, "%s (help: %s)", diagnostic->message, help)
				: diagnostic->message;
	return json_pack("{ss ss so so so}", "ruleId", diagnostic->code, "level",
			 severity_names[diagnostic->severity], "message",
			 sarif_message(arena, text), "locations", locations, "relatedLocations",
			 related);
}

/* GitHub code scanning requires all three descriptions. */
static json_t *create_sarif_rule(struct arena *arena, const char *code)
{
	const struct diagnostic_code *entry = find_diagnostic_code(code);
	assert(entry && "the code has no entry in diagnostic_codes.c");
	return json_pack("{ss so so so}", "id", code, "shortDescription",
			 sarif_message(arena, entry->title), "fullDescription",
			 sarif_message(arena, entry->description), "help",
			 sarif_message(arena, entry->help));
}

json_t *diagnostics_render_sarif(struct diagnostics *diagnostics)
{
	json_t *rules = json_array(), *results = json_array();
	struct map codes = { 0 };
	diagnostics_sort(diagnostics);
	FOR_EACH(diagnostic, diagnostics) {
		void **seen = map_get_string_slot(diagnostics->arena, &codes, (*diagnostic)->code);
		if (!*seen)
			json_array_append_new(
				rules, create_sarif_rule(diagnostics->arena, (*diagnostic)->code));
		*seen = rules;
		json_array_append_new(results, sarif_result(diagnostics, *diagnostic));
	}
	return json_pack("{ss ss s[{s{s{ss ss so}} ss so}]}", "$schema",
			 "https://json.schemastore.org/sarif-2.1.0.json", "version", "2.1.0",
			 "runs", "tool", "driver", "name", "avpc", "version", AVPOL_VERSION,
			 "rules", rules, "columnKind", "unicodeCodePoints", "results", results);
}
