/* Generates deployments of any size, for the report tests. */
#pragma once

#include <stddef.h>

enum fleet_variation {
	FLEET_IDENTICAL,
	FLEET_DISTINCT_MEMORY,
	FLEET_DISTINCT_PORTS,
};

/* Returns a deployment with a server, an egress, a service, a published port, a cycle of edges, and
 * `sandboxes` sandboxes named a0, a1 and so on. Only a1 may use the proxy. */
const char *generate_mixed_fleet(size_t sandboxes, enum fleet_variation variety);

/* A policy string literal with markup of every report format, and terminal control characters. */
#define HOSTILE_STRING \
	"\"/<img src=x " \
	"onerror=alert(1)><\\x2fscript>&amp;'`|\\\\|[a](b)*c*\\\"\\x1b[2J\\x01\\x02\\x7f\\n# " \
	"h\""
/* Returns a deployment with HOSTILE_STRING in every position that accepts it. */
const char *generate_hostile_policy(void);
