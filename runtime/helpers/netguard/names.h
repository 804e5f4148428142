/*
 * The host paths of a guarded deployment. The compiler writes these names into the Compose file.
 *
 * The cgroups are laid out as systemd lays out slices, so one tree serves both of Docker's cgroup
 * drivers. In a slice's name "-" means "beneath", so a "-" of ours becomes ".".
 */
#pragma once

#include <stdio.h>
#include <string.h>

/*
 * Holds an empty directory for each deployment whose rules are attached. Every container mounts it,
 * so after a reboot, which removes the rules and the directory, the engine cannot start one
 * unguarded.
 */
#define NETGUARD_MARKERS "/run/avp-netguard"

/* A relay's name is a container's with a suffix. */
constexpr int NETGUARD_NAME_LIMIT = 100;

struct slice_name {
	char text[sizeof("avpol_-.slice") + NETGUARD_NAME_LIMIT + NETGUARD_NAME_LIMIT];
};

static inline bool netguard_name_is_valid(const char *name)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-");
	return length > 0 && length <= NETGUARD_NAME_LIMIT && !name[length];
}

/* Returns the deployment's own slice if `container` is nullptr. */
static inline struct slice_name netguard_format_slice(const char *deployment, const char *container)
{
	struct slice_name name;
	snprintf(name.text, sizeof(name.text), "avpol_%s%s%s.slice", deployment,
		 container ? "-" : "", container ? container : "");
	const char *separator = name.text + strlen("avpol_") + strlen(deployment);
	for (char *letter = name.text; *letter; letter++)
		if (*letter == '-' && letter != separator)
			*letter = '.';
	return name;
}
