/* A deployment in a directory of its own, on the private engine. */
#pragma once

#include "tests/deploy/engine.h"

struct deployment_fixture {
	const char *name, *directory, *policy;
	struct run_options options; /* how avpc is run: as root, unless changed */
};

/* Writes `deployment NAME { BODY }`, which may use std/call. The body begins on line 4. */
struct deployment_fixture write_deployment(const char *name, const char *body);
void rewrite_deployment(const struct deployment_fixture *deployed, const char *body);
/* A copy of examples/agent-platform, with its images made and its model key set. */
struct deployment_fixture copy_example(void);

/* `avpc COMMAND POLICY ARGUMENT...` */
struct run_result run_avpc(const struct deployment_fixture *deployed, const char *const *arguments);
#define AVPC(deployed, ...) run_avpc(deployed, ARGUMENTS(__VA_ARGS__))
/* These fail the test unless they succeed. Probing is left to the tests of `avpc check`. */
void start_deployment(const struct deployment_fixture *deployed);
void stop_deployment(const struct deployment_fixture *deployed);

/* The engine's name for a container. */
const char *get_engine_name(const struct deployment_fixture *deployed, const char *container);
/* What `docker inspect` gives for a Go template such as "{{.Id}}". */
const char *inspect_container(const struct deployment_fixture *deployed, const char *container,
			      const char *template);
/* Its address on a network of the policy, such as "a--b". */
const char *get_container_address(const struct deployment_fixture *deployed, const char *container,
				  const char *network);
const char *get_container_logs(const struct deployment_fixture *deployed, const char *container);

/* `docker exec` alone has the engine's filter and networks, but not the container's profile. */
enum layers {
	ENGINE_ONLY,
	WITH_PROFILE
};

struct run_result run_in_container(const struct deployment_fixture *deployed, const char *container,
				   enum layers layers, const char *const *arguments);
/* The output of a shell script that must succeed under the container's profile. */
const char *run_shell_in_container(const struct deployment_fixture *deployed, const char *container,
				   const char *script);
/* The line that avp-probe prints for a command such as "read /etc/passwd". */
const char *run_probe_in_container(const struct deployment_fixture *deployed, const char *container,
				   enum layers layers, const char *command);

/* Takes connections at every address of the engine's host, IPv4 and IPv6, and never reads them. */
void listen_on_host(uint16_t port);
