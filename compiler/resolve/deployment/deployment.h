/* Resolves a `deployment` block, and queries about one. Results are allocated in the diagnostics'
 * arena. */
#pragma once

#include "compiler/resolve/resolve.h"

struct scope;
struct statement;

/* `file` is the main module's scope. After an error, the result is incomplete. */
const struct deployment *resolve_deployment(struct scope *file, const struct statement *statement);

/* Parses `text`, which has the syntax of a deployment assertion, and appends the result to
 * `claims`. Returns false after reporting an error. */
bool resolve_deployment_query(const char *text, const struct deployment *deployment,
			      struct sources *sources, struct diagnostics *diagnostics,
			      struct deployment_assertions *claims);
