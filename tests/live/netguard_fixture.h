/* Deployments under avp-netguard, with no engine: a test's own processes join their cgroups. */
#pragma once

#include "tests/support/test.h"

#define ANY_PROGRAM "image \"i\"; command \"c\"; "

/* The name of the test's deployment, which no other test program has. */
const char *get_guarded_name(void);
/* Skips the test without root. The first call moves this program into a network with no uplink and
 * gives it a /run of its own. */
void enter_netguard_fixture(void);
/* Makes ADDRESS:PORT local to that network, with a TCP listener and a UDP socket on it. */
void add_mock_endpoint(const char *endpoint);

/* Compiles a deployment with `body`, and returns the path of its netguard.avpb. */
const char *compile_guarded(const char *body);
/* The address at which one container of the last deployment reaches another. */
const char *get_peer_address(const char *from, const char *to);
struct run_result run_netguard(const char *command, const char *argument);
/* A cmocka teardown. */
int detach_guarded(void **state);

/* Returns the cgroup of `container`, or of the deployment if `container` is null. */
const char *get_cgroup_path(const char *container);
/* Moves this process to a cgroup beneath the container's, as an engine would, or exits. */
void join_container(const char *container);
/* Returns the output of avp-probe, run as root in the cgroup of `container`; if that is null,
 * outside the deployment. */
const char *run_probe_in_cgroup(const char *container, const char *command);
