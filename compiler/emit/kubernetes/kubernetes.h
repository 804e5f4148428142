/* The Kubernetes target: generates the manifests, and names the Secrets that they refer to. Files
 * are in the compilation's arena, and each returned json_t is a new reference. */
#pragma once

#include <jansson.h>

#include "compiler/emit/artifacts.h"

#define KUBERNETES_FILE "kubernetes.yml"
/* A separate file, so that `kubectl delete -f` of KUBERNETES_FILE keeps the data. */
#define KUBERNETES_VOLUMES_FILE "kubernetes-volumes.yml"
#define KUBERNETES_HEADER "# Made by avpc. Change the policy, not this file.\n"

#define DEPLOYMENT_LABEL "avpol.deployment"
#define CONTAINER_LABEL "avpol.container"
/* In each pod, the container that runs the command. */
#define MAIN_CONTAINER "main"

/* The only key of each kind of Secret. */
#define SECRET_VALUE_KEY "hex"
#define ARCHIVE_KEY "files.tar.gz"

/* The maximum total size of the data in one ConfigMap or Secret. */
constexpr int OBJECT_SIZE_LIMIT = 1 << 20;

/* Appends to the result of build_artifacts(). May add errors to the compilation. */
void kubernetes_add_files(struct compilation *compilation, struct artifacts *artifacts);

/* Returns the `spec` of a container's NetworkPolicy, in the form that the API server stores. */
json_t *build_network_policy(struct compilation *compilation, const struct container *container);

/* names.c: the Secrets that the manifests refer to. */
const char *get_secret_object_name(struct arena *arena, const struct deployment *deployment,
				   const struct secret *secret);
const char *get_files_object_name(struct arena *arena, const struct deployment *deployment,
				  const struct mount *mount);
const char *get_signature_object_name(struct arena *arena, const struct deployment *deployment,
				      const struct container *container);
/* Whether the mount's content is delivered in a Secret. */
bool mount_is_packed(const struct deployment *deployment, const struct mount *mount);

/* objects.c. `container` may be nullptr. */
json_t *create_object(const char *version, const char *kind, const char *name,
		      const struct deployment *deployment, const struct container *container);
json_t *encode_base64_json(const void *bytes, size_t size);
/* Appends `object` as one YAML document. Steals the reference. */
void write_object(struct buffer *out, json_t *object);
