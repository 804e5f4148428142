#include "base/diagnostics.h"

#include "base/strings.h"

static struct diagnostic *drop_diagnostic(struct diagnostics *diagnostics)
{
	diagnostics->dropped = (struct diagnostic){ diagnostics->arena, .is_dropped = true };
	return &diagnostics->dropped;
}

[[gnu::format(printf, 5, 0)]] static struct diagnostic *
add_diagnostic(struct diagnostics *diagnostics, enum severity severity, const char *code,
	       struct span at, const char *format, va_list arguments)
{
	struct arena *arena = diagnostics->arena;
	size_t recorded_count = severity == SEVERITY_ERROR
					? diagnostics->kept_error_count
					: diagnostics->count - diagnostics->kept_error_count;
	diagnostics->error_count += severity == SEVERITY_ERROR;
	if (recorded_count >= DIAGNOSTIC_LIMIT || diagnostics->has_reached_limit)
		return drop_diagnostic(diagnostics);

	struct diagnostic *diagnostic =
		NEW(arena, struct diagnostic, .arena = arena, .severity = severity, .code = code,
		    .at = at, .message = arena_vformat(arena, format, arguments),
		    .suggestion_distance = SIZE_MAX);
	/* An error in a parent profile or a template recurs for each derived profile and each
	 * architecture. */
	void **seen = map_get_string_slot(
		arena, &diagnostics->seen,
		arena_format(arena, "%u %s %s", at.lo, code, diagnostic->message));
	if (*seen)
		return drop_diagnostic(diagnostics);
	*seen = diagnostic;
	PUSH(arena, diagnostics, diagnostic);
	diagnostics->kept_error_count += severity == SEVERITY_ERROR;
	return diagnostic;
}

struct diagnostic *report_error(struct diagnostics *diagnostics, const char *code, struct span at,
				const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct diagnostic *error =
		add_diagnostic(diagnostics, SEVERITY_ERROR, code, at, format, arguments);
	va_end(arguments);
	return error;
}

struct diagnostic *report_warning(struct diagnostics *diagnostics, const char *code, struct span at,
				  const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct diagnostic *warning =
		add_diagnostic(diagnostics, SEVERITY_WARNING, code, at, format, arguments);
	va_end(arguments);
	return warning;
}

void diagnostic_add_note(struct diagnostic *diagnostic, struct span at, const char *format, ...)
{
	if (!at.lo || diagnostic->is_dropped)
		return;
	if (diagnostic->notes.count == NOTE_LIMIT) {
		diagnostic->omitted_note_count++;
		return;
	}
	va_list arguments;
	va_start(arguments, format);
	PUSH(diagnostic->arena, &diagnostic->notes,
	     { at, arena_vformat(diagnostic->arena, format, arguments) });
	va_end(arguments);
}

void diagnostic_set_help(struct diagnostic *diagnostic, const char *format, ...)
{
	if (diagnostic->is_dropped)
		return;
	va_list arguments;
	va_start(arguments, format);
	diagnostic->help = arena_vformat(diagnostic->arena, format, arguments);
	va_end(arguments);
}

void diagnostic_suggest_name(struct diagnostic *diagnostic, const char *typed,
			     const char *candidate)
{
	if (diagnostic->is_dropped)
		return;
	size_t distance = string_get_edit_distance(typed, candidate);
	if (distance < diagnostic->suggestion_distance) {
		diagnostic->suggestion = candidate;
		diagnostic->suggestion_distance = distance;
	}
}

static int compare_locations(const void *left, const void *right)
{
	const struct diagnostic *a = *(struct diagnostic *const *)left;
	const struct diagnostic *b = *(struct diagnostic *const *)right;
	return a->at.lo != b->at.lo ? COMPARE(a->at.lo, b->at.lo) : strcmp(a->message, b->message);
}

void diagnostics_sort(struct diagnostics *diagnostics)
{
	SORT(diagnostics, compare_locations);
}
