/* Finds a deployment's containers and runs programs in them, on Compose or Kubernetes. A platform
 * borrows its project, and allocates in the project's arena unless a function takes another. */
#pragma once

#include "tools/deploy/project.h"

/* One of a container's replicas. */
struct instance {
	const struct container *container;
	size_t index;
};

/* Operations on a deployment's containers. They are thread-safe. */
struct platform {
	/* Returns the actual or the declared replica count, whichever is larger; at least 1. */
	size_t (*count_instances)(const struct platform *platform,
				  const struct container *container);
	/* Returns nullptr if `instance` does not exist. */
	const char *(*get_name)(const struct platform *platform, struct instance instance);
	/* Returns the argv prefix that runs a program in `instance` with stdin open; empty if
	 * `instance` does not exist. */
	struct strings (*build_exec_command)(const struct platform *platform, struct arena *arena,
					     struct instance instance);
	/* Whether `instance` runs to completion and has exited successfully. */
	bool (*has_finished)(const struct platform *platform, struct arena *arena,
			     struct instance instance);
	struct project *project;
	/* Supplies the values of secrets that no running container holds. */
	const struct secret_store *secrets;
	void *context;
};

/* Creates the platform for the target of the project's deployment. Returns 0, or a negative errno
 * and sets the project's error. */
[[nodiscard]] int create_platform(struct project *project, struct platform *ret_platform);
/* Its implementations, in compose.c and kubernetes.c. */
int create_compose_platform(struct project *project, struct platform *ret_platform);
[[nodiscard]] int create_kubernetes_platform(struct project *project,
					     struct platform *ret_platform);
