/*
 * The checks that `avpc up` runs before it starts a container. Each reports to the project's
 * diagnostics. JSON arguments are borrowed.
 */
#pragma once

#include <jansson.h>

#include "tools/deploy/project.h"

/* host.c: rejects a mount whose source is missing, or that exposes secrets or the policy. */
void check_host_mounts(struct project *project);
/* True if a build in directory `context` would receive GENERATED_DIRECTORY. */
bool build_context_has_secrets(struct project *project, const char *context);
/*
 * Returns why the host's `path` must not be mounted, or nullptr if it is safe. `container` is
 * nullptr for a user-defined service.
 */
const char *describe_unsafe_host_path(struct project *project, const struct container *container,
				      const char *path, bool writable);

/*
 * signatures.c: adds each container's signature to `files`, if the deployment has `signed by`.
 * Returns 0 or a negative errno.
 */
int add_signatures(struct project *project, struct output_files *files);

/* merge.c: rejects merged files that weaken the policy. Returns 0 or a negative errno. */
int check_merged_files(struct project *project, const struct buffer *compose_file);

/* The output of `docker compose config`, without and with the user's files. */
struct merge {
	struct project *project;
	json_t *generated, *merged;
};

void reject_key(const struct merge *merge, const char *key, const char *reason);
/* True if `key` is in the null-terminated `list`, or starts with "x-", which Compose ignores. */
bool is_key_listed(const char *const *list, const char *key);
/*
 * Rejects `value` if it contains, at any depth, a secret that `holder` does not hold. `holder` may
 * be nullptr.
 */
void check_no_secret(const struct merge *merge, const char *key, json_t *value,
		     const struct container *holder);

/* Rejects a build that could copy the secrets into an image. */
void check_build(const struct merge *merge, const char *key, json_t *build);

/* user_services.c: checks a service that only the user's files define. */
void check_user_service(const struct merge *merge, const char *name, json_t *service);
/* `section` is networks, volumes, secrets or configs. */
void check_user_resource(const struct merge *merge, const char *section, const char *name,
			 json_t *resource);
