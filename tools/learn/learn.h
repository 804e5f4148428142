/*
 * `avpc learn`: records what a trusted command does, and builds a profile that allows it. All
 * results are in the arena of the suggestion context's compilation.
 */
#pragma once

#include <time.h>

#include "tools/learn/suggestions.h"

struct learn_state {
	struct suggestion_context *suggester; /* starts from sealed_call */
	const char *workspace;
	char *const *command;
	const char *command_text;
	struct strings variables; /* from --env; always inherited */
	bool uses_proxy; /* outbound connections must use the proxy */
	struct strings hosts; /* reached through the proxy; quoted */

	/* The successful operations, deduplicated, except reads and writes in the workspace. */
	struct operations operations;
	struct map seen, created_paths, bound_ports, connected_sockets;
	struct map
		used_paths; /* unresolved, with each ancestor that does not contain the workspace */
	bool has_accepted;
	time_t start_time;
	uint64_t max_file_size, output_bytes, duration_ms;
};

/* `command` ends in nullptr. To free the state, free its suggestion context's compilation. */
struct learn_state *learn_state_new(const char *workspace, char *const *command);
/*
 * Returns a policy whose profile `traced` denies almost nothing, but gives the command the same
 * streams and environment as the learned profile will.
 */
const char *learn_build_tracing_policy(struct learn_state *state);
struct observer learn_create_observer(struct learn_state *state, const struct confinement *traced);
/* Returns a policy with one profile, `learned`. `ret_gaps` lists the operations that it omits. */
const char *learn_build_policy(struct learn_state *state, struct strings *ret_gaps);

/* Returns the command's arguments and the source of its script (argv[0] or argv[1]), if any. */
const char *learn_read_command_text(const struct learn_state *state);
/* The variables passed to the traced command, and the subset that the learned profile inherits. */
struct strings learn_list_candidate_variables(const struct learn_state *state);
struct strings learn_list_used_variables(const struct learn_state *state);

struct grant {
	const char *path;
	uint64_t rights;
};

struct grants {
	struct grant *items;
	size_t count, capacity;
};

/*
 * Sorts `grants`, replaces several files read in one directory by that directory, and removes
 * redundant grants.
 */
struct grants grants_generalize(struct arena *arena, struct grants grants);
