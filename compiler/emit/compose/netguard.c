/* Places a service in the cgroup that avp-netguard has attached its rules to. */
#include "compiler/emit/compose/emitter.h"
#include "runtime/helpers/netguard/names.h"

const char *get_netguard_cgroup_path(struct arena *arena, const struct deployment *deployment)
{
	return arena_format(arena, "/%s/", netguard_format_slice(deployment->name, nullptr).text);
}

void add_netguard(struct emitter *emitter, const struct container *container, json_t *service)
{
	const struct deployment *deployment = emitter->deployment;
	if (!deployment->netguard.at.lo)
		return;
	ADD_MEMBERS(service, "{ss}", "cgroup_parent",
		    FORMAT_SCRATCH(emitter, "${" CGROUP_VARIABLE "-%s}%s",
				   get_netguard_cgroup_path(&emitter->scratch, deployment),
				   netguard_format_slice(deployment->name, container->name).text));
	json_array_append_new(
		json_object_get(service, "volumes"),
		build_bind_mount(FORMAT_SCRATCH(emitter, NETGUARD_MARKERS "/%s", deployment->name),
				 NETGUARD_DIRECTORY, false));
}
