/* A deployment's cgroups, and the marker directory that shows that its rules are attached. Failures
 * are negative errnos, described in `error`. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "runtime/helpers/netguard/names.h"
#include "runtime/launch/api/avp.h"

struct cgroups {
	const char *deployment;
	char path[PATH_MAX]; /* of its cgroup, in the cgroup2 hierarchy */
	char marker[sizeof(NETGUARD_MARKERS "/") + NETGUARD_NAME_LIMIT];
};

/* Also takes a lock that serializes avp-netguard processes, and holds it until exit. */
int cgroups_locate(const char *deployment, struct cgroups *ret_cgroups, struct avp_error *error);

/* In these three, a nullptr `container` means the deployment's own cgroup. */
int cgroups_create(const struct cgroups *cgroups, const char *container, struct avp_error *error);
/* Returns the cgroup id that eBPF programs see, or 0 if the cgroup does not exist. */
uint64_t cgroups_get_id(const struct cgroups *cgroups, const char *container);
bool cgroups_have_processes(const struct cgroups *cgroups, const char *container);

int cgroups_mark(const struct cgroups *cgroups, struct avp_error *error);
/* Removes each container's cgroup whose id is not among the sorted `kept`, unless it is in use. */
void cgroups_prune(const struct cgroups *cgroups, const uint64_t *kept, size_t count);
/* Fails while a process is inside. The programs are detached only with the cgroup, so no process is
 * ever unguarded. */
int cgroups_remove(const struct cgroups *cgroups, struct avp_error *error);

int compare_cgroup_ids(const void *left, const void *right);
