/* Finds unused declarations in a deployment, and settings that expose the host to a container. */
#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "compiler/query/deployment_query.h"
#include "tools/audit/lint/linter.h"

static void check_mount(struct linter *linter, const struct mount *mount)
{
	if (mount->kind != MOUNT_HOST)
		return;
	const char *source = string_quote(linter->arena, mount->source);
	if (mount_exposes_engine(mount))
		lint_warn(linter, "engine-socket", mount->at,
			  "%s gives the container the engine's socket, and so the whole host, even "
			  "when it "
			  "is read-only",
			  source);
	else if (host_path_is_exposed_by(".", mount->source))
		lint_warn(
			linter, "exposes-policy", mount->at,
			"%s holds the policy's own directory, so the container can %s all that is "
			"kept there",
			source, mount->writable ? "change the policy, and read" : "read");
}

static void check_endpoints(struct linter *linter, const struct container *container)
{
	if (container->role == ROLE_SERVICE ||
	    (container->relays.count && container->relays.items[0].published_address))
		return;
	FOR_EACH(endpoint, &container->endpoints) {
		bool is_called = false;
		FOR_EACH(edge, &container->incoming_edges)
			is_called |= (*edge)->endpoint == endpoint;
		if (!is_called && !endpoint->network)
			lint_warn(linter, "unused-name",
				  endpoint->name ? endpoint->at : container->at,
				  "no edge leads to `%s%s%s`", container->name,
				  endpoint->name ? "." : "", endpoint->name ? endpoint->name : "");
	}
	FOR_EACH(list, &container->egress.host_lists) {
		FOR_EACH(client, &list->clients) {
			bool is_caller = false;
			FOR_EACH(edge, &(*client)->outgoing_edges)
				is_caller |= (*edge)->to == container &&
					     strings_equal((*edge)->endpoint->name, "proxy");
			if (!is_caller)
				lint_warn(linter, "dead-rule", list->at,
					  "`%s` has no edge to this proxy", (*client)->name);
		}
	}
}

static void check_secret_files(struct linter *linter, const struct deployment *deployment,
			       const struct secret *secret)
{
	FOR_EACH(container, &deployment->containers) {
		const struct mount *mount = find_mount_exposing_secret(*container, secret);
		if (mount && !container_find_secret_binding(*container, secret))
			diagnostic_add_note(
				lint_warn(linter, "exposes-secret", mount->at,
					  "this mount holds the file of the secret `%s`",
					  secret->name),
				secret->at, "declared here");
	}
}

static void record_used_names(struct arena *arena, const struct container *container,
			      struct map *used)
{
	FOR_EACH(binding, &container->secret_bindings) {
		map_add_string(arena, used, binding->secret->name);
		if (binding->secret->master)
			map_add_string(arena, used, binding->secret->master->name);
	}
	FOR_EACH(mount, &container->mounts)
		if (mount->kind == MOUNT_VOLUME)
			map_add_string(arena, used, mount->source);
}

static void check_waivers(struct linter *linter, const struct deployment *deployment)
{
	unsigned needed = 0;
	FOR_EACH(container, &deployment->containers)
		needed |= (*container)->unsupported_features;
	FOR_EACH(waiver, &deployment->kubernetes->waivers)
		if (!(needed & UNSUPPORTED_BIT(waiver->feature)))
			lint_warn(linter, "dead-rule", waiver->at,
				  "no container needs the waiver of %s, which would hide a later "
				  "need",
				  unsupported_feature_keywords.items[waiver->feature].name);
}

void lint_deployment(struct linter *linter, const struct deployment *deployment)
{
	/* A deployment without services exists for `avpc mcp`, whose sandboxes need no edges. */
	bool has_services = false;
	FOR_EACH(container, &deployment->containers)
		has_services |= (*container)->role == ROLE_SERVICE;
	struct map used = { 0 };
	FOR_EACH(each, &deployment->containers) {
		const struct container *container = *each;
		if (container->user == 0)
			lint_warn(linter, "root-user", container->at,
				  "`%s` runs as root, which owns the host's files in its mounts",
				  container->name);
		FOR_EACH(mount, &container->mounts)
			check_mount(linter, mount);
		if (has_services || container->role != ROLE_SANDBOX)
			check_endpoints(linter, container);
		record_used_names(linter->arena, container, &used);
	}
	FOR_EACH(secret, &deployment->secrets) {
		if (!map_find_string(&used, (*secret)->name))
			lint_warn(linter, "unused-name", (*secret)->at, "no container holds `%s`",
				  (*secret)->name);
		if ((*secret)->source == SECRET_FROM_FILE)
			check_secret_files(linter, deployment, *secret);
	}
	if (deployment->kubernetes)
		check_waivers(linter, deployment);
	FOR_EACH(volume, &deployment->volumes)
		if (!map_find_string(&used, (*volume)->name))
			lint_warn(linter, "unused-name", (*volume)->at, "no container mounts `%s`",
				  (*volume)->name);
}
