/* State and functions shared by the lint checks. The compilation's arena owns the maps. */
#pragma once

#include "tools/audit/lint/lint.h"

struct linter {
	struct arena *arena;
	struct compilation *compilation;
	const struct sources *sources;
	struct diagnostics suppressed; /* receives the warnings that are not shown */
	struct map seen;
	struct map suppressions; /* by line */
	size_t proof_steps_at_start;
};

/* Returns true the first time that it is called with this `name` and `key`. */
bool mark_first_occurrence(struct linter *linter, const char *name, const void *key, size_t size);

/* Returns true for an `allow` or `deny` in the user's source, as opposed to a rule derived from a
 * mount or an edge. */
bool is_written_rule(const struct linter *linter, struct span at);
/* Returns true if the rule at `at` is written in the profile itself, not in a parent. */
bool is_own_rule(const struct linter *linter, const struct map *inherited, struct span at);

/* Suppresses the warning if `at` is in the standard library, or a `# lint: allow` comment names
 * `code`. */
[[gnu::format(printf, 4, 5)]]
struct diagnostic *lint_warn(struct linter *linter, const char *code, struct span at,
			     const char *format, ...);

/* These check one profile's own rules. `inherited` holds the spans of its parents' rules. */
void find_redundant_rules(struct linter *linter, const struct profile *profile,
			  const struct map *inherited);
void find_redundant_syscall_rules(struct linter *linter, const struct profile *profile,
				  const struct map *inherited);

/* These check the effective confinement of a process. `container` may be nullptr. */
void find_file_hazards(struct linter *linter, const struct confinement *confinement,
		       const struct container *container);
void find_bypassed_rules(struct linter *linter, const struct confinement *confinement);
/* Returns the first rule that allows `call` if the filter permits it, else nullptr. */
const struct syscall_rule *find_allowing_rule(const struct confinement *confinement,
					      const char *call);

void lint_deployment(struct linter *linter, const struct deployment *deployment);
void find_unused_names(struct linter *linter);
