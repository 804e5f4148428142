/* Drift: differences between the emitted files and the state of the engine or the cluster. Results
 * live in the project's arena. JSON arguments are borrowed. */
#pragma once

#include <jansson.h>

#include "probes/check/platforms/platform.h"

struct difference {
	const char *field, *expected, *actual;
};

/* The result of comparing one container, pod, network, volume or other object. */
struct comparison_result {
	const char *kind; /* of its probes */
	const char *description; /* of what was compared, such as "network `front`" */
	struct instance instance; /* no container: it belongs to the whole deployment */
	struct arena *arena;
	LIST(struct difference) differences;
};

/* The caller initializes `project` and `files`. */
struct drift {
	struct project *project;
	struct output_files files; /* emitted from the policy that is checked */
	LIST(struct comparison_result *) results;
};

/* drift.c */
struct comparison_result *add_comparison_result(struct drift *drift, const char *kind,
						struct instance instance, const char *description);
/* Copies the strings. */
void add_difference(struct comparison_result *result, const char *field, const char *expected,
		    const char *actual);

/* json_diff.c */
#define ABSENT "absent"

/* An object member whose values differ. `expected` or `actual` is nullptr where it is absent. */
struct json_member {
	const char *parent_key; /* the key of the enclosing object, or of the array that holds it */
	const char *key;
	json_t *expected, *actual, *actual_parent;
};

typedef bool json_member_filter(const struct json_member *member);

/* Adds a difference for each value that is changed, missing or extra in `actual`, except for the
 * members that `is_equivalent` accepts. */
void diff_json(struct comparison_result *result, json_t *expected, json_t *actual,
	       json_member_filter *is_equivalent);
/* `path` holds keys separated by dots. nullptr if one is missing. */
json_t *get_json_path(const json_t *value, const char *path);

/* emitted.c */
/* nullptr if there is none. */
const struct output_file *find_emitted_file(const struct drift *drift, const char *path);
/* The documents of an emitted YAML file as a new array; nullptr if it cannot be parsed. */
json_t *parse_emitted_yaml(const struct output_file *file);
/* A bundle's digest omits its source map, so editing a comment does not change it. */
const char *digest_file_content(struct arena *arena, const char *name, const void *bytes,
				size_t size);

/* Compares `drift->files` with the state of the deployment's target. Returns 0, or a negative errno
 * and sets the project's error. */
[[nodiscard]] int find_drift(const struct platform *platform, struct drift *drift);
/* Its implementations, in compose_drift.c and kubernetes_drift.c. */
int find_compose_drift(const struct platform *platform, struct drift *drift);
int find_kubernetes_drift(const struct platform *platform, struct drift *drift);
