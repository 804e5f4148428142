/* Internal interface of the Kubernetes emitter. Returned strings are in `scratch`, and each
 * returned json_t is a new reference. */
#pragma once

#include "compiler/emit/json.h"
#include "compiler/emit/kubernetes/kubernetes.h"

struct emitter {
	struct compilation *compilation;
	const struct deployment *deployment;
	const struct artifacts *artifacts;
	struct buffer *out;
	struct arena scratch; /* freed after each container */
	struct map names; /* the declaring span of each object, by kind and name */
	struct map volume_uses; /* by name */
	struct map policy_files; /* the files in each container's POLICY_DIRECTORY, by its name */
	struct map start_dependencies; /* the containers named in an `after`, by name */
};

#define FORMAT_SCRATCH(emitter, ...) arena_format(&(emitter)->scratch, __VA_ARGS__)

/* names.c */
/* `name` is that of a container, a volume or a network. */
const char *get_object_name(struct emitter *emitter, const char *name);
/* The Service that has an address only while a pod of the container is ready. */
const char *get_ready_service_name(struct emitter *emitter, const struct container *container);
/* The name of one replica's pod, and of the Service that selects only that pod. */
const char *get_replica_name(struct emitter *emitter, const struct container *sandbox,
			     unsigned index);
/* The label by which the operator's pods join a network. */
const char *get_network_label(struct emitter *emitter, const struct network *network);
/* Reports names that Kubernetes would reject, or that two objects would share. */
void check_names(struct emitter *emitter);

/* objects.c. If `container` is nullptr, the labels select the whole deployment. */
json_t *build_labels(const struct deployment *deployment, const struct container *container);

/* network_policies.c */
void write_default_deny_policy(struct emitter *emitter);
void write_network_policy(struct emitter *emitter, const struct container *container);

/* services.c */
void write_services(struct emitter *emitter, const struct container *container);

/* workloads.c */
void write_workload(struct emitter *emitter, const struct container *container);
/* Escapes `$` in `text`, so that the kubelet does not expand $(VARIABLE). */
json_t *escape_variable_references(struct emitter *emitter, const char *text);

/* volumes.c: a pod's volumes and mounts, and the arguments of its init container. */
struct pod_volumes {
	json_t *volumes, *mounts;
	json_t *init_arguments, *init_mounts; /* avp-pod's arguments and mounts */
	json_t *ephemeral_directories; /* the directories that must not outlive the container */
	bool has_volume_group;
};

struct volume_use {
	const struct container *first_user;
	bool is_written, is_shared;
};

void find_volume_uses(struct emitter *emitter);
/* Whether `container` shares a generated claim with other pods, and so must run on their node. */
bool shares_generated_claim(struct emitter *emitter, const struct container *container);
struct pod_volumes build_pod_volumes(struct emitter *emitter, const struct container *container);
/* Writes a PersistentVolumeClaim for each volume that has no `claim` statement. */
void write_claims(struct emitter *emitter, struct buffer *out);
