#include "compiler/model/deployment.h"

#include <assert.h>

#include "base/strings.h"
#include "compiler/model/keywords.h"

static int compare_with_container(const void *name, const void *container)
{
	return strcmp(name, (*(const struct container *const *)container)->name);
}

const struct container *deployment_find_container(const struct deployment *deployment,
						  const char *name)
{
	const struct containers *containers = &deployment->containers;
	const struct container *const *found =
		containers->count ? bsearch(name, containers->items, containers->count,
					    sizeof(void *), compare_with_container)
				  : nullptr;
	return found ? *found : nullptr;
}

const struct secret_binding *container_find_secret_binding(const struct container *container,
							   const struct secret *secret)
{
	FOR_EACH(binding, &container->secret_bindings)
		if (binding->secret == secret)
			return binding;
	return nullptr;
}

const char *secret_get_transport_variable(struct arena *arena, const struct secret *secret)
{
	return arena_format(arena, SECRET_VARIABLE_PREFIX "%s", secret->name);
}

uint64_t container_get_secrets_size(const struct container *container)
{
	static_assert(AVP_SECRET_SIZE_LIMIT <= MAX_PAGE_SIZE, "a secret fits one page");
	uint64_t size = 0;
	FOR_EACH(binding, &container->secret_bindings)
		size += binding->path ? MAX_PAGE_SIZE : 0;
	return size;
}

struct strings build_launcher_arguments(struct arena *arena, const struct profile *profile,
					bool verifies_signature)
{
	struct strings arguments = { 0 };
	PUSH(arena, &arguments,
	     verifies_signature ? RUNTIME_DIRECTORY "/avp-verify" : RUNTIME_DIRECTORY "/avp-run");
	if (verifies_signature)
		PUSH(arena, &arguments, KEY_PATH);
	PUSH(arena, &arguments, BUNDLE_PATH);
	PUSH(arena, &arguments, profile->name);
	PUSH(arena, &arguments, "--");
	return arguments;
}

const struct mount *container_find_mount(const struct container *container, const char *path)
{
	const struct mount *innermost = nullptr;
	FOR_EACH(mount, &container->mounts)
		if (path_is_within(path, mount->target))
			innermost = mount;
	return innermost;
}

bool container_mounts_permit(const struct container *container, const char *path, uint64_t rights)
{
	const struct mount *mount = container_find_mount(container, path);
	bool is_writable = mount ? mount->writable
				 : path_is_within(path, "/dev") || path_is_within(path, "/proc");
	bool is_noexec = mount ? mount->kind == MOUNT_SCRATCH && !mount->executable
			       : path_is_within(path, "/dev/shm");
	return !((rights & AVP_FS_EXECUTE) && is_noexec) &&
	       (is_writable || !(rights & (RIGHT_WRITE | AVP_FS_MAKE_SOCK)));
}

const struct mount *deployment_find_key_mount(const struct deployment *deployment)
{
	return deployment->containers.count
		       ? container_find_mount(deployment->containers.items[0], KEY_PATH)
		       : nullptr;
}

struct profiles container_list_profiles(struct arena *arena, const struct container *container)
{
	struct profiles profiles = { 0 };
	PUSH(arena, &profiles, container->profile);
	if (container->ready_profile)
		PUSH(arena, &profiles, container->ready_profile);
	if (container->sandbox.files)
		PUSH(arena, &profiles, container->sandbox.files);
	FOR_EACH(tool, &container->sandbox.tools)
		PUSH(arena, &profiles, tool->profile);
	return profiles;
}

const struct container *find_profile_container(struct arena *arena,
					       const struct deployment *deployment,
					       const struct profile *profile)
{
	const char *name = arena_copy_substring(arena, profile->name, strcspn(profile->name, "."));
	const struct container *container =
		deployment ? deployment_find_container(deployment, name) : nullptr;
	struct profiles profiles =
		container ? container_list_profiles(arena, container) : (struct profiles){ 0 };
	FOR_EACH(each, &profiles)
		if (*each == profile)
			return container;
	return nullptr;
}

bool deployment_mounts_claim(const struct deployment *deployment, const struct volume_claim *claim)
{
	FOR_EACH(container, &deployment->containers)
		FOR_EACH(mount, &(*container)->mounts)
			if (strings_equal(mount->source, claim->source) &&
			    claim->is_for_volume == (mount->kind == MOUNT_VOLUME))
				return true;
	return false;
}

bool deployment_has_upstream(const struct deployment *deployment, const char *host)
{
	bool has_upstream = false;
	FOR_EACH(container, &deployment->containers) {
		FOR_EACH(gate, &(*container)->egress.gates)
			has_upstream |= strings_equal(gate->host, host);
		FOR_EACH(relay, &(*container)->relays)
			has_upstream |= strings_equal(relay->to_host, host);
	}
	return has_upstream;
}

unsigned container_get_replica_count(const struct deployment *deployment,
				     const struct container *container)
{
	return deployment_get_target(deployment)->runs_replicas && container->replicas
		       ? container->replicas
		       : 1;
}

/* The sandbox's name is the suffix, so NO_PROXY covers it. */
const char *format_replica_host(struct arena *arena, const struct container *sandbox,
				unsigned index)
{
	return arena_format(arena, "replica-%u.%s", index, sandbox->name);
}

static bool is_address(const char *host)
{
	return address_block_parse(host, &(struct address_block){ 0 });
}

bool container_needs_dns(const struct container *container)
{
	bool needs_dns = container->outgoing_edges.count || container->egress.proxy_port ||
			 (container->external_ports.count && container->role < ROLE_EGRESS);
	FOR_EACH(dependency, &container->after)
		needs_dns |= !container_runs_to_completion(*dependency);
	FOR_EACH(gate, &container->egress.gates)
		needs_dns |= !is_address(gate->host);
	FOR_EACH(relay, &container->relays)
		needs_dns |= !is_address(relay->to_host);
	return needs_dns;
}

bool relay_is_public(const struct relay *relay)
{
	const char *address = relay->published_address;
	return address && !string_starts_with(address, "127.") && !strings_equal(address, "::1");
}

bool host_list_applies_to(const struct host_list *list, const struct container *client)
{
	FOR_EACH(each, &list->clients)
		if (*each == client)
			return true;
	return !list->clients.count;
}

/* Returns nullptr unless `container` relays to a service that has a host name. */
static const char *get_external_name(const struct container *container)
{
	const char *host = container->relays.count ? container->relays.items[0].to_host : nullptr;
	return host && !is_address(host) ? host : nullptr;
}

/* A name maps to one address, so an external name is omitted if two services share it or a peer
 * container has it. */
struct peer_names container_list_peer_names(struct arena *arena, const struct container *container)
{
	struct peer_names names = { 0 };
	struct map owners = { 0 };
	FOR_EACH(edge, &container->outgoing_edges) {
		const struct container *to = (*edge)->to;
		if (edge != container->outgoing_edges.items && edge[-1]->to == to)
			continue;
		PUSH(arena, &names, { to->name, *edge });
		*map_get_string_slot(arena, &owners, to->name) = &owners;
	}
	size_t peer_count = names.count;
	for (size_t i = 0; i < peer_count; i++) {
		const char *name = get_external_name(names.items[i].edge->to);
		void **owner = name ? map_get_string_slot(arena, &owners, name) : nullptr;
		if (owner)
			*owner = *owner ? (void *)&owners : (void *)names.items[i].edge;
	}
	for (size_t i = 0; i < peer_count; i++) {
		const struct edge *edge = names.items[i].edge;
		const char *name = get_external_name(edge->to);
		if (name && map_find_string(&owners, name) == edge)
			PUSH(arena, &names, { name, edge });
	}
	return names;
}

const char *format_ipv4_address(struct arena *arena, uint32_t address)
{
	return arena_format(arena, "%u.%u.%u.%u", address >> 24, address >> 16 & UINT8_MAX,
			    address >> 8 & UINT8_MAX, address & UINT8_MAX);
}

const char *resolve_container_path(struct arena *arena, const struct profile *profile,
				   struct path_expression location)
{
	while (location.parameter) {
		struct path_expression value =
			profile_find_parameter(profile, location.parameter)->default_value;
		if (!value.path || strings_equal(location.parameter, "workspace"))
			return nullptr;
		location = path_expression_join(arena, value, location.path);
	}
	return location.path;
}
