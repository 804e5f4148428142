/*
 * Runs avp-netguard when a project starts or stops. Each function returns 0 or a negative errno,
 * and does nothing if the project does not use netguard.
 */
#pragma once

#include "tools/deploy/project.h"

/* Must be called before any container starts. */
int netguard_attach(struct project *project);
/* Stops the project if the engine has put a container outside its cgroup. */
int netguard_confirm(struct project *project);
/* Must be called only when no running container depends on the rules. */
int netguard_detach(struct project *project);
