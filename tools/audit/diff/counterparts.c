/* Finds counterparts by name. In a ceiling, the `any_` names match everything not named. */
#include "tools/audit/diff/comparison.h"

static const char *const wildcard_names[ROLE_COUNT] = { "any_container", "any_sandbox",
							"any_egress", "any_egress" };

static const struct container *find_container_with_role(const struct deployment *deployment,
							const char *name, enum role role)
{
	const struct container *found = deployment_find_container(deployment, name);
	return found && found->role == role ? found : nullptr;
}

const struct container *find_container_counterpart(const struct comparison *comparison,
						   const struct container *container)
{
	const struct deployment *before = comparison->before->policy.deployment;
	const struct container *same_name =
		before ? find_container_with_role(before, container->name, container->role)
		       : nullptr;
	if (same_name || !before || !comparison->is_ceiling)
		return same_name;
	if (container->role != ROLE_RELAY)
		return find_container_with_role(before, wildcard_names[container->role],
						container->role);
	/* A relay that publishes a container's ports is matched through that container. */
	const struct container *published =
		container->outgoing_edges.count ? container->outgoing_edges.items[0]->to : nullptr;
	published = published && published->role != ROLE_RELAY
			    ? find_container_counterpart(comparison, published)
			    : nullptr;
	return published ? find_container_with_role(before, TEXT("%s-published", published->name),
						    ROLE_RELAY)
			 : nullptr;
}

const char *find_secret_counterpart(const struct comparison *comparison,
				    const struct secret *secret)
{
	const char *dot = strchr(secret->name, '.');
	const struct container *server =
		dot && comparison->is_ceiling
			? deployment_find_container(
				  comparison->after->policy.deployment,
				  arena_copy_substring(comparison->arena, secret->name,
						       (size_t)(dot - secret->name)))
			: nullptr;
	server = server ? find_container_counterpart(comparison, server) : nullptr;
	return server ? TEXT("%s%s", server->name, dot) : secret->name;
}

static const struct profile *find_tool_profile(const struct container *container, const char *name)
{
	FOR_EACH(tool, &container->sandbox.tools)
		if (strings_equal(tool->name, name))
			return tool->profile;
	return nullptr;
}

static const struct profile *find_profile_in_container(const struct comparison *comparison,
						       struct side after,
						       const struct container *before)
{
	const struct profile *profile = after.confinement->profile;
	if (profile == after.container->profile)
		return before->profile;
	if (profile == after.container->ready_profile)
		return before->ready_profile;
	if (profile == after.container->sandbox.files)
		return before->sandbox.files;
	const struct profile *found = nullptr;
	FOR_EACH(tool, &after.container->sandbox.tools)
		if (tool->profile == profile)
			found = find_tool_profile(before, tool->name);
	return found || !comparison->is_ceiling ? found : find_tool_profile(before, "any_tool");
}

/* Lowers `ceiling` as a container's profile, which has no supervisor. For a readiness check,
 * `ready_container` is non-null and connections to its ports are allowed too. */
static const struct confinement *lower_for_container(const struct comparison *comparison,
						     const struct confinement *ceiling,
						     const struct container *ready_container)
{
	struct diff_state *state = comparison->state;
	size_t port_count = ready_container ? ready_container->endpoints.count : 0;
	struct buffer key = { .arena = comparison->arena };
	buffer_add(&key, &ceiling, sizeof(void *));
	for (size_t i = 0; i < port_count; i++)
		buffer_add(&key, &ready_container->endpoints.items[i].port, sizeof(uint16_t));
	void **slot = map_get_slot(state->arena, &state->container_ceilings, key.bytes, key.size);
	if (*slot)
		return *slot;

	struct profile *profile = arena_copy(state->arena, ceiling->profile, sizeof(*profile));
	profile->is_container = true;
	profile->port_rules.capacity = profile->port_rules.count;
	for (size_t i = 0; i < port_count; i++) {
		uint16_t port = ready_container->endpoints.items[i].port;
		PUSH(state->arena, &profile->port_rules,
		     NEW(state->arena, struct port_rule, .rights = AVP_NET_CONNECT_TCP,
			 .first = port, .last = port));
	}
	return *slot = (void *)(lower_profile(&state->lowering, profile) ?: ceiling);
}

static const struct confinement *find_wildcard_ceiling(const struct comparison *comparison,
						       struct side after)
{
	const struct map *profiles = comparison->before_profiles;
	bool is_container = after.confinement->profile->is_container;
	const struct confinement *found = nullptr;
	if (after.container)
		found = map_find_string(profiles, is_container
							  ? wildcard_names[after.container->role]
							  : "any_tool");
	if (!found && is_container)
		found = map_find_string(profiles, "any_container");
	found = found ?: map_find_string(profiles, "any_profile");
	return found && is_container ? lower_for_container(comparison, found, nullptr) : found;
}

struct side find_profile_counterpart(const struct comparison *comparison, struct side after,
				     const struct container *before)
{
	const struct container *container = after.container;
	if (comparison->is_ceiling && container &&
	    after.confinement->profile == container->ready_profile) {
		struct side container_side = {
			find_confinement(&comparison->after->index, container->profile), container
		};
		container_side = find_profile_counterpart(comparison, container_side, before);
		return (struct side){ container_side.confinement
					      ? lower_for_container(comparison,
								    container_side.confinement,
								    container)
					      : nullptr,
				      container_side.container };
	}
	const struct profile *matching =
		before && container ? find_profile_in_container(comparison, after, before)
				    : nullptr;
	if (matching)
		return (struct side){ find_confinement(&comparison->before->index, matching),
				      before };
	const struct confinement *same_name =
		after.container ? nullptr
				: map_find_string(comparison->before_profiles,
						  after.confinement->profile->name);
	/* A ceiling with a deployment must have a counterpart for every container. */
	if (same_name || !comparison->is_ceiling ||
	    (after.container && !before && comparison->before->policy.deployment))
		return (struct side){ same_name, nullptr };
	return (struct side){ find_wildcard_ceiling(comparison, after), nullptr };
}
