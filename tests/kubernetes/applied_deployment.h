/* A deployment on the private cluster, in a namespace of its own name. */
#pragma once

#include "tests/deploy/deployment_fixture.h"
#include "tests/kubernetes/cluster.h"

#define RUNTIME_IMAGE "example/avpol-runtime:1"
#define DEFAULT_KUBERNETES_BLOCK "runtime \"" RUNTIME_IMAGE "\"; waive pids, noexec, inodes, logs"

/* Compiles it for Kubernetes, and returns the output directory. */
const char *compile_manifests(const struct deployment_fixture *deployed);
/* Builds the output's Dockerfile on a private engine, and puts the image on the node. */
void make_runtime_image(const char *output);
/* Applies its Secrets and manifests as the manual says. `secrets_options` may be nullptr. */
void apply_deployment(const struct deployment_fixture *deployed,
		      const char *const *secrets_options);

/* The name of a container's first pod. */
const char *get_pod_name(const char *container);
/* Runs a shell script in that pod, under the container's profile. */
struct run_result run_in_pod(const char *container, const char *script);
