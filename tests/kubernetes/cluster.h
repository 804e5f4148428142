/* A private Kubernetes cluster for a test program, in a network namespace with no uplink. The first
 * lines of scripts/with-kubernetes describe it. What engine.h and mock_internet.h offer works there
 * too, except Docker itself: make_image() puts its image on the node. */
#pragma once

#include "tests/deploy/engine.h"

/* One of these comes first in main(), and does what enter_private_engine() does. */
void enter_private_cluster(char **argv);
/* With no node, so nothing runs. */
void enter_private_api_server(char **argv);

#define KUBECTL(...) get_output(RUN("kubectl", __VA_ARGS__))
/* Makes a namespace that enforces the `restricted` Pod Security level, and kubectl's default. It
 * refuses pods, and warns of workloads whose pods it would refuse. */
void enter_restricted_namespace(const char *name);
/* With strict field validation, and a warning is a failure. */
struct run_result apply_manifests(const char *text);
/* Waits for each Deployment and StatefulSet of the namespace, and shows why one is not ready. */
void wait_for_workloads(void);

/* The policies of this moment hold when it returns. Later changes, new pods included, follow in a
 * second or so; call it again to be sure of them. Until the first call, policies are ignored.
 * KUBE_ROUTER names that plugin's program, to enforce them in place of network_policy.py. */
void enforce_network_policies(void);
void ignore_network_policies(void);
/* network_policy.py, whose `reach` needs no cluster. */
const char *get_network_policy_program(void);
