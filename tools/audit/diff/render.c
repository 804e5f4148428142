/* Renders a diff as text, Markdown or JSON. Its strings are already escaped for terminals. */
#include "base/strings.h"
#include "compiler/emit/json.h"
#include "tools/audit/diff/diff.h"

constexpr size_t MAX_SUBJECTS_SHOWN = 6;
/* A comment on a pull request holds 65,536 characters. */
constexpr size_t MAX_MARKDOWN_SIZE = 60000;

static const struct {
	const char *name, *heading, *verb, *replaced_prefix;
} direction_labels[CHANGE_DIRECTION_COUNT] = {
	[CHANGE_WIDER] = { "wider", "Wider", "gains ", "was" },
	[CHANGE_UNKNOWN] = { "unknown", "Cannot tell", "", "" },
	[CHANGE_NARROWER] = { "narrower", "Narrower", "loses ", "now" },
	[CHANGE_NEUTRAL] = { "equal", "Changed, but neither wider nor narrower", "has ", "was" },
};

static const char *get_verdict_name(const struct diff *diff)
{
	return diff->mode == DIFF_CEILING && diff->verdict == CHANGE_NEUTRAL
		       ? "within"
		       : direction_labels[diff->verdict].name;
}

static const char *format_summary(struct arena *arena, const struct diff *diff)
{
	size_t wider = diff->counts[CHANGE_WIDER];
	bool is_ceiling = diff->mode == DIFF_CEILING;
	switch (diff->verdict) {
	case CHANGE_WIDER:
		return arena_format(arena, "%zu %s%s%s", wider,
				    wider == 1 ? "widening" : "widenings",
				    is_ceiling ? " past the ceiling" : "",
				    diff->is_approved ? ", approved" : "");
	case CHANGE_UNKNOWN:
		return "no widening was found, but one cannot be ruled out";
	case CHANGE_NARROWER:
		return "the new policy allows less, and nothing more";
	case CHANGE_NEUTRAL:
		break;
	}
	return is_ceiling ? "nothing exceeds the ceiling" : "both allow the same";
}

/* Quotes a string from the policy for an output format. */
typedef const char *quote_function(struct arena *arena, const char *text);

static const char *quote_plain(struct arena *, const char *text)
{
	return text;
}

/* Nothing in a code span is markup, a link or a mention, and no run of backticks inside ends it. */
static const char *quote_code_span(struct arena *arena, const char *text)
{
	size_t longest = 0;
	for (const char *run = text; (run = strchr(run, '`')); run += strspn(run, "`"))
		longest = strspn(run, "`") > longest ? strspn(run, "`") : longest;
	char *fence = memset(arena_allocate(arena, 1, longest + 2), '`', longest + 1);
	const char *padding = longest || !*text ? " " : "";
	return arena_format(arena, "%s%s%s%s%s", fence, padding, text, padding, fence);
}

struct style {
	quote_function *quote;
	const char *item, *detail;
};

static void write_citation(struct buffer *out, const struct style *style, const char *side,
			   struct cited_line citation)
{
	if (citation.file)
		buffer_format(out, "%s%s %s: %s\n", style->detail, side,
			      style->quote(out->arena, arena_format(out->arena, "%s:%u",
								    citation.file, citation.line)),
			      style->quote(out->arena, citation.statement));
}

static void write_change(struct buffer *out, const struct style *style, const struct diff *diff,
			 const struct change *change)
{
	struct arena *arena = out->arena;
	bool is_ceiling = diff->mode == DIFF_CEILING;
	buffer_format(out, "%s%s ", style->item, change->kind);
	for (size_t i = 0; i < change->subjects.count && i < MAX_SUBJECTS_SHOWN; i++)
		buffer_format(out, "%s%s", i ? ", " : "",
			      style->quote(arena, change->subjects.items[i]));
	if (change->subjects.count > MAX_SUBJECTS_SHOWN)
		buffer_format(out, " and %zu more", change->subjects.count - MAX_SUBJECTS_SHOWN);
	if (strings_equal(change->aspect, "existence"))
		buffer_format(out, ": %s", change->text);
	else if (strings_equal(change->aspect, "assertions"))
		buffer_format(out, ": %s %s", change->direction == CHANGE_WIDER ? "drops" : "adds",
			      style->quote(arena, change->text));
	else
		buffer_format(out, ": %s%s",
			      is_ceiling && *direction_labels[change->direction].verb
				      ? "has "
				      : direction_labels[change->direction].verb,
			      style->quote(arena, change->text));
	if (change->replaced_text)
		buffer_format(out, " (%s %s)",
			      is_ceiling ? "the ceiling has"
					 : direction_labels[change->direction].replaced_prefix,
			      style->quote(arena, change->replaced_text));
	buffer_format(out, "\n");
	if (change->direction == CHANGE_WIDER)
		buffer_format(out, "%sfor example: %s\n", style->detail,
			      style->quote(arena, change->example));
	write_citation(out, style, is_ceiling ? "policy" : "new", change->new_line);
	write_citation(out, style, is_ceiling ? "ceiling" : "old", change->old_line);
}

/* Skips changes that would make `out` exceed `size` bytes, and returns how many it skipped. */
static size_t write_changes(struct buffer *out, const struct style *style, const struct diff *diff,
			    enum change_direction direction, size_t size)
{
	size_t omitted_count = diff->counts[direction];
	FOR_EACH(change, &diff->changes) {
		if ((*change)->direction != direction)
			continue;
		struct arena scratch = { 0 };
		struct buffer entry = { .arena = &scratch };
		write_change(&entry, style, diff, *change);
		if (out->size + entry.size <= size) {
			buffer_add(out, entry.bytes, entry.size);
			omitted_count--;
		}
		arena_free(&scratch);
	}
	return omitted_count;
}

const char *diff_render_text(struct arena *arena, const struct diff *diff)
{
	static const struct style style = { quote_plain, "  ", "      " };
	struct buffer out = { .arena = arena };
	buffer_format(&out, "%s: %s\n", get_verdict_name(diff), format_summary(arena, diff));
	for (int direction = CHANGE_WIDER; direction >= 0; direction--) {
		if (diff->counts[direction])
			buffer_format(&out, "\n%s:\n", direction_labels[direction].heading);
		write_changes(&out, &style, diff, direction, SIZE_MAX);
	}
	FOR_EACH(remark, &diff->remarks)
		buffer_format(&out, "\n%s\n", *remark);
	if (*diff->digest.hex && !diff->is_approved)
		buffer_format(&out, "\nIf this is intended, add --approve %s\n", diff->digest.hex);
	return out.bytes;
}

const char *diff_render_markdown(struct arena *arena, const struct diff *diff)
{
	static const struct style style = { quote_code_span, "- ", "  - " };
	struct buffer out = { .arena = arena };
	buffer_format(&out, "## Policy diff: %s\n\n**%s.**\n", get_verdict_name(diff),
		      format_summary(arena, diff));
	FOR_EACH(remark, &diff->remarks)
		buffer_format(&out, "\n%s\n", *remark);
	if (*diff->digest.hex && !diff->is_approved)
		buffer_format(&out, "\nIf this is intended, add `--approve %s`.\n",
			      diff->digest.hex);
	for (int direction = CHANGE_WIDER; direction >= 0; direction--) {
		bool is_folded = direction < CHANGE_UNKNOWN && diff->verdict >= CHANGE_UNKNOWN;
		if (!diff->counts[direction])
			continue;
		buffer_format(&out,
			      is_folded ? "\n<details><summary>%s (%zu)</summary>\n\n"
					: "\n### %s (%zu)\n\n",
			      direction_labels[direction].heading, diff->counts[direction]);
		size_t omitted_count =
			write_changes(&out, &style, diff, direction, MAX_MARKDOWN_SIZE);
		if (omitted_count)
			buffer_format(
				&out,
				"- **%zu more do not fit here.** `--format text` lists them all.\n",
				omitted_count);
		if (is_folded)
			buffer_format(&out, "\n</details>\n");
	}
	return out.bytes;
}

static json_t *encode_citation(struct cited_line citation)
{
	return citation.file ? json_pack("{s:s, s:I, s:s}", "file", citation.file, "line",
					 (json_int_t)citation.line, "statement", citation.statement)
			     : json_null();
}

static json_t *encode_strings(const struct strings *strings)
{
	json_t *array = json_array();
	FOR_EACH(text, strings)
		json_array_append_new(array, json_string(*text));
	return array;
}

const char *diff_render_json(struct arena *arena, const struct diff *diff)
{
	json_t *changes = json_array();
	FOR_EACH(each, &diff->changes) {
		const struct change *change = *each;
		json_array_append_new(changes,
				      json_pack("{s:s, s:s, s:o, s:s, s:s, s:s?, s:s?, s:o, s:o}",
						"shift", direction_labels[change->direction].name,
						"kind", change->kind, "subjects",
						encode_strings(&change->subjects), "aspect",
						change->aspect, "text", change->text, "instead",
						change->replaced_text, "example", change->example,
						"old", encode_citation(change->old_line), "new",
						encode_citation(change->new_line)));
	}
	return json_serialize_file(arena,
				   json_pack("{s:s, s:s?, s:b, s:o, s:o}", "verdict",
					     get_verdict_name(diff), "digest",
					     *diff->digest.hex ? diff->digest.hex : nullptr,
					     "approved", diff->is_approved, "remarks",
					     encode_strings(&diff->remarks), "changes", changes))
		.bytes;
}
