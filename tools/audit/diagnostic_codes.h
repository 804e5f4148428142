/* What each diagnostic code means. tests/unit/sarif_test.c fails if the sources report a code that
 * has no entry. */
#pragma once

struct diagnostic_code {
	const char *code, *title, *description, *help;
};

/* Returns nullptr if `code` has no entry. */
const struct diagnostic_code *find_diagnostic_code(const char *code);
