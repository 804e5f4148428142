/* The resolved `kubernetes` block of a deployment, allocated in the compilation's arena. */
#pragma once

#include "base/arena.h"
#include "base/source.h"

/* Features that neither Kubernetes nor the runtime can enforce, so a policy must waive them. */
enum unsupported_feature {
	UNSUPPORTED_PIDS,
	UNSUPPORTED_NOEXEC,
	UNSUPPORTED_INODES,
	UNSUPPORTED_LOGS,
	UNSUPPORTED_DNS,
	UNSUPPORTED_CALLER_HOSTS,
	UNSUPPORTED_PUBLISHED_ADDRESS,
	UNSUPPORTED_START_ORDER,
	UNSUPPORTED_SYSCALLS,
	UNSUPPORTED_FEATURE_COUNT
};

#define UNSUPPORTED_BIT(feature) (1U << (feature))

struct waiver {
	enum unsupported_feature feature;
	struct span at;
};

/* A peer in the cluster but outside the deployment: pods selected by one label, or one address. */
struct cluster_peer {
	const char *host; /* the name that a gate or service uses; nullptr for DNS */
	const char *namespace_name, *label, *value;
	const char *address;
	uint16_t port; /* the pods' target port; 0 if it equals the dialed port */
	struct span at;
};

/* An existing PersistentVolumeClaim that backs a volume or a host path. */
struct volume_claim {
	const char *name, *source;
	bool is_for_volume;
	struct span at;
};

struct kubernetes {
	struct span at;
	const char *runtime_image; /* non-null if the target is Kubernetes */
	struct span runtime_at;
	LIST(struct waiver) waivers;
	struct cluster_peer dns;
	LIST(struct cluster_peer) hosts;
	LIST(struct volume_claim) claims;
};

struct feature_description {
	const char *limitation; /* completes "Kubernetes ..." */
	const char *effect; /* completes "it can ..." */
};

extern const struct feature_description unsupported_feature_descriptions[UNSUPPORTED_FEATURE_COUNT];

/* These accept a null `kubernetes`, for a deployment without the block. */
/* Returns an empty span if `feature` is not waived. */
struct span kubernetes_find_waiver(const struct kubernetes *kubernetes,
				   enum unsupported_feature feature);
/* Returns nullptr if the block has no `host` statement for `name`. */
const struct cluster_peer *kubernetes_find_host(const struct kubernetes *kubernetes,
						const char *name);
/* Returns nullptr if no claim backs `source`. */
const struct volume_claim *kubernetes_find_claim(const struct kubernetes *kubernetes,
						 const char *source, bool is_volume);

/* "the pods with app=db in data, on port 5432" */
const char *cluster_peer_describe(struct arena *arena, const struct cluster_peer *peer);
