/* Errors and warnings about a policy, collected during compilation and printed at the end. The
 * arena in `struct diagnostics` owns every diagnostic and formatted message. */
#pragma once

#include <stdio.h>

#include "base/map.h"
#include "base/source.h"

constexpr int DIAGNOSTIC_LIMIT = 50; /* per severity */
constexpr int NOTE_LIMIT = 10; /* per diagnostic */

enum severity {
	SEVERITY_ERROR,
	SEVERITY_WARNING
};

struct note {
	struct span at;
	const char *text;
};

struct diagnostic {
	struct arena *arena;
	bool is_dropped; /* not recorded; notes, help and suggestions are ignored */
	enum severity severity;
	const char *code; /* stable, such as "unknown-syscall" */
	struct span at;
	const char *message;
	LIST(struct note) notes;
	size_t omitted_note_count;
	const char *help;
	const char *suggestion; /* the name for "did you mean" */
	size_t suggestion_distance;
};

/* Initialize with { .arena = arena, .sources = sources }. */
struct diagnostics {
	struct arena *arena;
	const struct sources *sources;
	struct diagnostic **items;
	size_t count, capacity;
	size_t error_count; /* includes duplicates and errors past DIAGNOSTIC_LIMIT */
	size_t kept_error_count;
	bool has_reached_limit; /* a resource limit was hit; later diagnostics are dropped */
	struct map seen;
	struct diagnostic dropped; /* returned in place of each diagnostic that is not recorded */
};

/* Both return a valid diagnostic, even for a duplicate or one past DIAGNOSTIC_LIMIT, which is not
 * recorded. */
[[gnu::format(printf, 4, 5)]]
struct diagnostic *report_error(struct diagnostics *diagnostics, const char *code, struct span at,
				const char *format, ...);
[[gnu::format(printf, 4, 5)]]
struct diagnostic *report_warning(struct diagnostics *diagnostics, const char *code, struct span at,
				  const char *format, ...);

/* Adds a related source location. Does nothing if `at` is empty. */
[[gnu::format(printf, 3, 4)]]
void diagnostic_add_note(struct diagnostic *diagnostic, struct span at, const char *format, ...);
[[gnu::format(printf, 2, 3)]]
void diagnostic_set_help(struct diagnostic *diagnostic, const char *format, ...);
/* Call once per valid `candidate`; the closest to `typed` becomes "did you mean". */
void diagnostic_suggest_name(struct diagnostic *diagnostic, const char *typed,
			     const char *candidate);

/* Returns true if further errors would be dropped, so the caller can stop checking. */
static inline bool diagnostics_are_full(const struct diagnostics *diagnostics)
{
	return diagnostics->has_reached_limit ||
	       diagnostics->kept_error_count >= DIAGNOSTIC_LIMIT ||
	       diagnostics->error_count >= (size_t)DIAGNOSTIC_LIMIT * DIAGNOSTIC_LIMIT;
}

/* Sorts by source offset, then by message. */
void diagnostics_sort(struct diagnostics *diagnostics);
void diagnostics_print(struct diagnostics *diagnostics, FILE *out, bool color);
