/* A deployment's state on the API server, read once before any probe runs. It is the `context` of
 * the Kubernetes platform, and lives in the project's arena. */
#pragma once

#include <jansson.h>

#include "probes/check/platforms/platform.h"
#include "tools/deploy/cluster.h"

struct cluster {
	struct project *project;
	struct map pods; /* a struct pods for each container, by its name */
	struct map policy_errors; /* by the pod's name */
	struct strings undeclared_pods; /* have the deployment's label, but are not in the policy */
	/* The endpoint behind the API server's Service; nullptr if the server does not report
	 * it. */
	const char *api_host;
	uint16_t api_port;
};

/* kubernetes.c. Returns nullptr if `instance` has no pod. */
const struct pod *find_pod(const struct platform *platform, struct instance instance);

/* network_policies.c. Returns nullptr if `policies` includes the NetworkPolicy emitted for
 * `container` and no other grants a pod with `labels` anything. Otherwise returns a message. */
const char *find_network_policy_error(struct compilation *compilation,
				      const struct container *container, const json_t *labels,
				      const json_t *policies);
