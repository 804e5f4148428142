/*
 * `avpc run --why`: records the denials of one run and suggests fixes. Everything is allocated in
 * the suggestion context's arena.
 */
#pragma once

#include <stdio.h>

#include "tools/learn/suggestions.h"

/* All strings are escaped for a terminal. */
struct denial {
	const char *description; /* `read "/etc/shadow"`; the key for merging repeats */
	const char *program;
	const char *layer; /* "Landlock gave EACCES" */
	struct note line; /* the deciding rule; `at` is empty if no rule allows the operation */
	/* The suggested change. If nullptr, it is derived from `operation`. */
	const char *fix;
	const struct operation *operation;
	bool is_system_error; /* fails regardless of the policy */
	size_t count;
};

struct denial_log {
	struct suggestion_context *suggester;
	LIST(struct denial *) denials; /* in order of first occurrence */
	struct map denials_by_operation;
	size_t omitted_count;
	struct map bound_ports;
	const struct filter *filter; /* the variant for this kernel */
};

/*
 * Counts a denial. Returns a new record to fill in for its first occurrence, and otherwise nullptr.
 * Denials from other sources, such as the proxy's log, are added before the report is printed.
 */
struct denial *denial_log_add(struct denial_log *log, const char *description);

/* Returns an observer that records into `log`, whose `suggester` must be set. */
struct observer denial_log_create_observer(struct denial_log *log);

/* With `shows_all`, harmless denials are explained like the others. */
void denial_log_print(struct denial_log *log, int status, bool shows_all, FILE *out);
