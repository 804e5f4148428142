#include "compiler/emit/artifacts.h"

#include "compiler/emit/peers.h"
#include "runtime/servers/common/digest.h"

static void add_container_file(struct arena *arena, struct artifacts *artifacts,
			       const struct container *container, const char *name,
			       struct buffer content)
{
	PUSH(arena, &artifacts->files,
	     { arena_format(arena, CONTAINERS_DIRECTORY "/%s/%s", container->name, name),
	       content.bytes, .size = content.size });
}

static struct embedded_bundles add_containers(struct compilation *compilation,
					      struct artifacts *artifacts)
{
	struct embedded_bundles bundles = {};
	struct arena *arena = &compilation->arena;
	const struct containers *containers = &compilation->policy.deployment->containers;
	FOR_EACH(container, containers) {
		struct buffer bundle = build_container_bundle(arena, compilation, *container);
		struct bundle_digest digest =
			compute_bundle_digest((const struct avp_header *)bundle.bytes);
		*map_get_string_slot(arena, &artifacts->digests, (*container)->name) =
			arena_copy(arena, digest.hex, sizeof(digest.hex));
		add_container_file(arena, artifacts, *container, MAIN_BUNDLE, bundle);
		PUSH(arena, &bundles, bundle);
	}
	FOR_EACH(container, containers)
		if ((*container)->outgoing_edges.count && (*container)->role != ROLE_RELAY)
			add_container_file(arena, artifacts, *container, "peers.json",
					   build_peers_file(arena, compilation->policy.deployment,
							    *container, &artifacts->digests));
	if (deployment_runs_netguard(compilation->policy.deployment)) {
		struct buffer bundle = build_netguard_bundle(compilation);
		PUSH(arena, &artifacts->files,
		     { NETGUARD_BUNDLE, bundle.bytes, .size = bundle.size });
		PUSH(arena, &bundles, bundle);
	}
	return bundles;
}

struct artifacts build_artifacts(struct compilation *compilation)
{
	struct arena *arena = &compilation->arena;
	struct artifacts artifacts = {};
	FOR_EACH(confinement, &compilation->confinements) {
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
			const struct filter *filter = &(*confinement)->filters->exported[arch];
			PUSH(arena, &artifacts.files,
			     { arena_format(arena, "seccomp/%s.%s.bpf",
					    (*confinement)->profile->name,
					    get_arch_info(arch)->name),
			       filter->items, .size = filter->count * sizeof(*filter->items) });
		}
	}
	struct buffer bundle =
		compilation->policy.deployment
			? build_deployment_bundle(compilation,
						  add_containers(compilation, &artifacts))
			: build_profile_bundle(compilation);
	PUSH(arena, &artifacts.files, { MAIN_BUNDLE, bundle.bytes, .size = bundle.size });
	return artifacts;
}
