/* The Docker engine's state, and its comparison with compose.yml. `struct engine_state` owns its
 * JSON values; the lookup functions return borrowed references. */
#pragma once

#include "probes/check/drift/drift.h"

/* Records of `docker inspect`. Those of containers include the secrets' transport variables. */
struct engine_state {
	json_t *info;
	json_t *containers, *networks, *volumes; /* arrays; the first has other projects' too */
	json_t *images; /* a cache, by reference */
};

/* engine_state.c. Returns 0 or a negative errno; free the state in either case. */
[[nodiscard]] int read_engine_state(struct project *project, struct engine_state *ret_state);
void free_engine_state(struct engine_state *state);
/* The image that a tag or an ID names now; nullptr if the engine has none. */
json_t *inspect_image(struct project *project, struct engine_state *state, const char *reference);
const char *get_container_label(const json_t *container, const char *name);
/* The container of one of the project's services; nullptr if it has none. */
json_t *find_service_container(const struct project *project, const struct engine_state *state,
			       const char *service);

/* compose_expected.c: from an entry of compose.yml to the record that the engine should have. */
struct translation {
	struct drift *drift;
	struct engine_state *engine;
	struct comparison_result *result; /* gets a difference for each key that is not known */
	const char *name; /* of the service, network or volume */
	const char *output_directory;
};

/* Each returns a new reference. */
json_t *translate_service(const struct translation *translation, json_t *service);
json_t *translate_network(const struct translation *translation, json_t *network);
json_t *translate_volume(const struct translation *translation, json_t *volume);
void report_unknown_key(struct comparison_result *result, const char *key, const char *detail);
/* The engine's name for a network or a volume of the project. */
const char *format_resource_name(const struct project *project, const char *name);
/* An array of "KEY<separator>VALUE" as a new object. The values of a repeated key are joined. */
json_t *split_entries(struct arena *arena, const json_t *entries, const char *separators);
/* Replaces the JSON profile under `seccomp` with a digest that ignores its formatting. */
void digest_seccomp_option(struct arena *arena, json_t *security_options);

/* compose_container.c */
void compare_container(const struct translation *translation, json_t *service, json_t *container);
/* Accepts what the engine reports for a setting that was not given. */
bool is_engine_default(const struct json_member *member);

/* compose_drift.c */
void compare_compose_file(struct drift *drift, struct engine_state *engine, json_t *compose_file);
