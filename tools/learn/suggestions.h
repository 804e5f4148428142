/*
 * Evaluates traced operations against the policy model, and suggests changes that would allow them.
 * Each suggestion is compiled into the profile first, and returned only if the model then allows
 * the operation. Results are in the compilation's arena unless a function takes another.
 */
#pragma once

#include "compiler/compile.h"
#include "compiler/lower/lower.h"
#include "compiler/query/profile_query.h"
#include "tools/learn/trace/operation.h"

struct suggestion_context {
	struct arena *arena;
	struct compilation *compilation;
	struct query_options query_options;
	/* The current profile, and its extension by each opt-in, cached by name. */
	const struct confinement *confinement;
	struct map candidates;

	struct profiles opt_ins; /* loaded on first use */
	bool has_user_namespaces;
	struct diagnostics diagnostics;
	struct lowering lowering;
};

/* Creates a context for the compilation's only profile, in the compilation's arena. */
struct suggestion_context *suggestion_context_new(struct compilation *compilation);
/* Reads parameter values from `--set` in the launch's `arguments`, and from the environment. */
void suggestion_set_parameters(struct suggestion_context *suggester, char *const *arguments);
/* Returns the path in `parameter`, or nullptr if it is unknown. */
const char *suggestion_get_parameter(const struct suggestion_context *suggester,
				     const char *parameter);

/* Returns the filter's SECCOMP_RET_ value for `call`. */
uint32_t suggestion_evaluate_filter(const struct suggestion_context *suggester,
				    const struct seccomp_data *call);
/* Evaluates `operation` against the current profile. The result is in `arena`. */
struct query_result suggestion_check_operation(const struct suggestion_context *suggester,
					       struct arena *arena,
					       const struct operation *operation);

/* Returns the smallest opt-in of std/tools that allows `operation`, or nullptr. */
const struct profile *suggest_opt_in(struct suggestion_context *suggester,
				     const struct operation *operation);
/*
 * Returns the narrowest statement that allows `operation`, or nullptr if there is none or it would
 * be too broad.
 */
const char *suggest_rule(struct suggestion_context *suggester, const struct operation *operation);

/* Returns the current profile extended by `statements`, or nullptr if that does not compile. */
const struct confinement *suggestion_try_rules(struct suggestion_context *suggester,
					       const char *statements);
const struct confinement *suggestion_try_opt_in(struct suggestion_context *suggester,
						const struct profile *opt_in);
void suggestion_apply(struct suggestion_context *suggester, const struct confinement *confinement);

/*
 * Returns the path for a rule that allows `operation`: one that exists at launch and fits a string
 * literal. Returns nullptr if that is the home directory or an ancestor of it.
 */
const char *select_path_to_grant(struct arena *arena, const struct operation *operation);
/*
 * True for a file in /tmp or /dev/shm that the command does not create, which a private directory
 * would hide.
 */
bool needs_host_temporary_file(struct arena *arena, const struct operation *operation);
/* True if `path` is the user's home directory or an ancestor of it. */
bool path_contains_home(struct arena *arena, const char *path);
/* Formats `allow read on $data / "x"`, using the deepest parameter that contains `path`. */
const char *suggest_file_rule(const struct suggestion_context *suggester, uint64_t rights,
			      const char *path);
const char *path_get_parent(struct arena *arena, const char *path);
