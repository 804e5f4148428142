/* Runs the compiler's stages in order: parse, resolve, lower, check assertions. A compilation
 * owns all its data through its arena; the caller releases it with compilation_free(). */
#pragma once

#include "base/buffer.h"
#include "compiler/lower/proof_budget.h"
#include "compiler/resolve/resolve.h"

struct compilation {
	struct arena arena; /* also holds this struct */
	struct sources sources;
	struct diagnostics diagnostics;
	struct policy policy;
	struct confinements confinements; /* one for each of the policy's profiles */
	struct confinement_index index; /* `confinements`, and the deployment's profiles */
	struct proof_budget assertion_budget;
	/* When loaded from a bundle: the enforced records that the model cannot represent, such
	 * as the server's records in a container's bundle that is loaded alone. */
	struct buffer other_records;
	int read_error; /* a negative errno when the main file could not be read */
};

/* Whether to also generate filters for other tools (`exported` in struct filters). */
enum exports {
	WITHOUT_EXPORTS,
	WITH_EXPORTS
};

/* Returns an empty compilation. */
struct compilation *compilation_new(void);
/* Never returns nullptr; check compilation_succeeded(). */
struct compilation *compile_policy(struct policy_input input, enum exports exports);
void compilation_free(struct compilation *compilation);

static inline bool compilation_succeeded(const struct compilation *compilation)
{
	return compilation->read_error == 0 && compilation->diagnostics.error_count == 0;
}

/* Builds the bundle of all the policy's profiles. Reports an error if it is too large. */
struct buffer build_profile_bundle(struct compilation *compilation);

struct embedded_bundles {
	struct buffer *items;
	size_t count, capacity;
};

/* Like build_profile_bundle(), and adds what an audit needs: the deployment and `embedded`,
 * which has each container's bundle in order and then the netguard bundle, if any. */
struct buffer build_deployment_bundle(struct compilation *compilation,
				      struct embedded_bundles embedded);
/* Builds the bundle of the deployment's address rules. Reports an error if it is too large. */
struct buffer build_netguard_bundle(struct compilation *compilation);
/* Builds the bundle of `container`, allocated in `arena`. */
struct buffer build_container_bundle(struct arena *arena, const struct compilation *compilation,
				     const struct container *container);
