/* Collects and deduplicates findings. */
#include "tools/audit/diff/comparison.h"

static const char *copy_printable(struct arena *arena, const char *text)
{
	return text ? string_escape_unprintable(arena, text) : nullptr;
}

static struct cited_line cite_statement(struct arena *arena, const struct compilation *compilation,
					struct span at)
{
	if (!at.lo)
		return (struct cited_line){ 0 };
	struct position position = source_get_position(&compilation->sources, at.lo);
	return (struct cited_line){
		copy_printable(arena, position.source->path), position.line,
		copy_printable(arena, source_format_statement(arena, &compilation->sources, at))
	};
}

/* For a new profile or container, only statements that its author wrote are reported. */
static bool is_implicit_in_new_subject(const struct comparison *comparison, struct span at)
{
	return comparison->is_new &&
	       (comparison->is_swapped || !at.lo || at.lo == comparison->container_at.lo ||
		string_starts_with(
			source_get_position(&comparison->after->sources, at.lo).source->name,
			"std/"));
}

static struct change *create_change(const struct comparison *comparison,
				    enum change_direction direction, const struct finding *finding)
{
	struct arena *arena = comparison->state->arena;
	struct cited_line before = cite_statement(arena, comparison->before, finding->before_at),
			  after = cite_statement(arena, comparison->after, finding->at);
	struct change *change =
		NEW(arena, struct change, direction, comparison->kind, .aspect = finding->aspect,
		    .text = copy_printable(arena, finding->text),
		    .replaced_text = copy_printable(arena, finding->replaced_text),
		    .example = copy_printable(arena, finding->example),
		    .old_line = comparison->is_swapped ? after : before,
		    .new_line = comparison->is_swapped ? before : after);
	struct diff *diff = comparison->state->diff;
	PUSH(arena, &diff->changes, change);
	diff->counts[direction]++;
	diff->verdict = direction > diff->verdict ? direction : diff->verdict;
	return change;
}

void add_change(const struct comparison *comparison, enum change_direction direction,
		struct finding finding)
{
	if ((comparison->is_ceiling && direction < CHANGE_UNKNOWN) ||
	    (direction != CHANGE_UNKNOWN && is_implicit_in_new_subject(comparison, finding.at)))
		return;
	struct diff_state *state = comparison->state;
	void **slot =
		map_get_string_slot(state->arena, &state->changes,
				    TEXT("%d %s %u %u %s\n%s\n%s", direction, comparison->kind,
					 finding.at.lo, finding.before_at.lo, finding.text,
					 finding.replaced_text ?: "", finding.example ?: ""));
	if (!*slot)
		*slot = create_change(comparison, direction, &finding);
	struct strings *subjects = &((struct change *)*slot)->subjects;
	const char *subject = copy_printable(comparison->arena, comparison->subject);
	if (!subjects->count || !strings_equal(subjects->items[subjects->count - 1], subject))
		PUSH(state->arena, subjects, arena_copy_string(state->arena, subject));
}

void add_widening(const struct comparison *comparison, const char *identity)
{
	struct diff_state *state = comparison->state;
	PUSH(state->arena, &state->widenings,
	     arena_format(state->arena, "%s %s %zu %s", comparison->kind,
			  QUOTED(comparison->subject), strlen(identity), identity));
}

void add_gain(const struct comparison *comparison, struct finding finding)
{
	if (comparison->is_swapped && finding.replaces)
		return;
	add_change(comparison, comparison->is_swapped ? CHANGE_NARROWER : CHANGE_WIDER, finding);
	if (!comparison->is_swapped)
		add_widening(comparison, TEXT("%s\n%s\n%s", finding.text,
					      finding.replaced_text ?: "", finding.detail ?: ""));
}

void add_neutral(const struct comparison *comparison, struct finding finding)
{
	if (!comparison->is_swapped && !comparison->is_new)
		add_change(comparison, CHANGE_NEUTRAL, finding);
}

void add_assertion_change(const struct comparison *comparison, const char *text, struct span at)
{
	struct finding finding = { "assertions", TEXT("assert %s", text), .before_at = at };
	/* In the swapped pass the assertion is new, which does not change what is allowed. */
	if (comparison->is_swapped) {
		add_change(comparison, CHANGE_NEUTRAL, finding);
		return;
	}
	finding.example = "compile a later change that violates it";
	add_gain(comparison, finding);
}

const char *join_sorted_unique(struct arena *arena, struct strings strings, const char *separator)
{
	struct buffer joined = { .arena = arena };
	SORT(&strings, compare_strings);
	FOR_EACH(text, &strings)
		if (text == strings.items || !strings_equal(*text, text[-1]))
			buffer_join(&joined, separator, *text);
	return buffer_get_string(&joined);
}

const char *compute_digest_string(struct arena *arena, const struct buffer *bytes)
{
	struct bundle_digest digest = compute_digest(buffer_get_string(bytes), bytes->size);
	return arena_copy(arena, digest.hex, sizeof(digest.hex));
}
