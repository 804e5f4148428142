/* Parses the output of `avpc check --format json`. */
#pragma once

#include <jansson.h>

#include "tests/support/test.h"

/* Returns the array of probes, which lives until the test program ends. */
const json_t *parse_probes(const char *output);
/* Returns the worst verdict among the probes of `subject` and `kind` whose claim contains `part`,
 * or "none" if no probe matches. */
const char *get_probe_verdict(const json_t *probes, const char *subject, const char *kind,
			      const char *part);
/* Returns one line for each probe that did not pass. */
const char *list_unpassed_probes(const json_t *probes);
