/* Generates the body of a deployment with many sandboxes. */
#pragma once

#include <stddef.h>

/* The body of a deployment in which `vessel` calls the sandboxes agent1 to agentCOUNT. Each has its
 * own token and variable, and the image test/busybox:1. */
const char *generate_fleet_body(size_t count);
