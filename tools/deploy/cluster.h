/*
 * Queries a Kubernetes cluster and generates a deployment's Secrets. Results are in the project's
 * arena. Functions return 0 or a negative errno, as in project.h.
 */
#pragma once

#include <jansson.h>

#include "tools/deploy/project.h"

/*
 * Writes the Secrets that the manifests refer to as YAML, except the secrets named in
 * `excluded_names` and their tokens. `out` is unchanged after an error.
 */
int cluster_write_secrets(struct project *project, const struct strings *excluded_names,
			  struct buffer *out);

/* Returns a `kubectl` command with the project's context and namespace, and no subcommand. */
struct process cluster_build_kubectl(const struct project *project, struct arena *arena);

/*
 * Stores the output of `kubectl get ARGUMENT...` as a new reference. `arguments` ends in nullptr.
 */
int cluster_get_json(struct project *project, const char *const *arguments, json_t **ret_value);

struct pod {
	const char *name, *container; /* `container` is the name in the policy */
	const char *json; /* the whole object */
	const char *owner_kind, *node_address, *image, *image_id; /* each may be nullptr */
	bool has_finished;
};

struct pods {
	struct pod *items;
	size_t count, capacity;
};

/* Lists the deployment's pods by name, omitting terminating and failed ones. */
int cluster_list_pods(struct project *project, struct pods *ret_pods);
