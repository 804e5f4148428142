/* Validates the invariants of a deployment that the schema cannot express, links it to its
 * containers' bundles, and checks that it reproduces their enforced records byte for byte. */
#include "base/strings.h"
#include "compiler/bundle/reader/loader.h"
#include "compiler/bundle/writer/container.h"
#include "compiler/bundle/writer/netguard.h"

/* Names become parts of paths. */
static bool is_valid_name(const char *name)
{
	return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-")];
}

/* Replaces the decoded copy in `*endpoint` with the matching endpoint of `container`. */
static bool link_endpoint(const struct container *container, const struct endpoint **endpoint)
{
	FOR_EACH(candidate, &container->endpoints) {
		if (candidate->port == (*endpoint)->port &&
		    candidate->network == (*endpoint)->network &&
		    strings_equal(candidate->name, (*endpoint)->name)) {
			*endpoint = candidate;
			return true;
		}
	}
	return false;
}

static bool has_valid_members(const struct container *container)
{
	bool is_valid = true;
	FOR_EACH(mount, &container->mounts)
		is_valid &=
			*mount->target == '/' && !mount->source == (mount->kind == MOUNT_SCRATCH);
	FOR_EACH(binding, &container->secret_bindings)
		is_valid &= !binding->path != !binding->variable;
	FOR_EACH(endpoint, &container->endpoints)
		is_valid &= !strings_equal(endpoint->name, "proxy") ||
			    (endpoint->port && endpoint->port == container->egress.proxy_port);
	FOR_EACH(ports, &container->external_ports)
		is_valid &= ports->first <= ports->last;
	FOR_EACH(ports, &container->egress.public_ports)
		is_valid &= ports->first <= ports->last;
	FOR_EACH(edge, &container->outgoing_edges)
		is_valid &= (*edge)->from == container;
	FOR_EACH(edge, &container->incoming_edges)
		is_valid &= (*edge)->to == container;
	FOR_EACH(tool, &container->sandbox.tools)
		is_valid &= tool->command.count > 0;
	return is_valid;
}

static bool is_valid_for_role(const struct container *container)
{
	const struct sandbox *sandbox = &container->sandbox;
	const struct egress *egress = &container->egress;
	bool is_sandbox = container->role == ROLE_SANDBOX;
	const struct secret_binding *token =
		container_find_secret_binding(container, sandbox->token);
	if (is_sandbox && (!container->endpoints.count || !token || !token->path))
		return false;
	return container->command.count && (container->image || container->role >= ROLE_EGRESS) &&
	       !container->ready_profile == !container->ready_command.count &&
	       is_sandbox == !!sandbox->files && is_sandbox == !!sandbox->token &&
	       (is_sandbox || !sandbox->tools.count) &&
	       (container->role == ROLE_RELAY) == (container->relays.count > 0) &&
	       (container->role == ROLE_EGRESS || (!egress->proxy_port && !egress->gates.count)) &&
	       (!egress->proxy_port || egress->public_ports.count);
}

static bool is_valid_secret(const struct secret *secret)
{
	return (secret->source == SECRET_DERIVED) == !!secret->master &&
	       (secret->source == SECRET_GENERATED) == !secret->origin &&
	       (!secret->master || !secret->master->master);
}

static bool validate_predicate(struct predicate *predicate)
{
	return (predicate->kind != PREDICATE_SECRET || predicate->secret) &&
	       (predicate->kind != PREDICATE_FILE || predicate->path) &&
	       (!predicate->endpoint ||
		(predicate->target && link_endpoint(predicate->target, &predicate->endpoint)));
}

static bool validate_object(const struct deployment *deployment, const struct object *object)
{
	const struct container *container = object->value;
	struct edge *edge = object->value;
	switch (object->record->key) {
	case TYPE_CONTAINER:
		return is_valid_name(container->name) && is_valid_for_role(container) &&
		       has_valid_members(container) &&
		       deployment_find_container(deployment, container->name) == container;
	case TYPE_EDGE:
		return link_endpoint(edge->to, &edge->endpoint);
	case TYPE_SECRET:
		return is_valid_secret(object->value);
	default:
		return true;
	}
}

/* Every edge must be listed once by its source and once by its target. */
static bool has_consistent_edges(const struct deployment *deployment)
{
	struct arena scratch = { 0 };
	struct map unmatched = { 0 };
	size_t outgoing_count = 0, matched_count = 0, incoming_count = 0;
	FOR_EACH(container, &deployment->containers) {
		outgoing_count += (*container)->outgoing_edges.count;
		FOR_EACH(edge, &(*container)->outgoing_edges)
			*map_get_slot(&scratch, &unmatched, edge, sizeof(void *)) = &unmatched;
	}
	FOR_EACH(container, &deployment->containers) {
		incoming_count += (*container)->incoming_edges.count;
		FOR_EACH(edge, &(*container)->incoming_edges) {
			void **slot = map_get_slot(&scratch, &unmatched, edge, sizeof(void *));
			matched_count += *slot != nullptr;
			*slot = nullptr;
		}
	}
	arena_free(&scratch);
	return matched_count == outgoing_count && matched_count == incoming_count;
}

static bool is_valid_peer(const struct cluster_peer *peer)
{
	return peer->address || (peer->namespace_name && peer->label && peer->value);
}

static bool has_valid_target(const struct deployment *deployment)
{
	const struct kubernetes *kubernetes = deployment->kubernetes;
	if (!kubernetes)
		return !deployment_get_target(deployment)->applies_kubernetes_block;
	bool is_valid = is_valid_peer(&kubernetes->dns) &&
			(kubernetes->runtime_image ||
			 !deployment_get_target(deployment)->uses_runtime_image);
	FOR_EACH(peer, &kubernetes->hosts)
		is_valid &= peer->host && is_valid_peer(peer);
	return is_valid;
}

static bool is_valid_deployment(const struct bundle *bundle, struct deployment *deployment)
{
	const struct containers *containers = &deployment->containers;
	bool is_valid = is_valid_name(deployment->name) && has_consistent_edges(deployment) &&
			has_valid_target(deployment);
	for (size_t i = 1; i < containers->count; i++)
		is_valid &= strcmp(containers->items[i - 1]->name, containers->items[i]->name) < 0;
	FOR_EACH(object, &bundle->objects)
		is_valid &= validate_object(deployment, object);
	FOR_EACH(assertion, &deployment->assertions)
		is_valid &= validate_predicate(&assertion->predicate);
	return is_valid;
}

/* A bundle has its profiles in the order of container_list_profiles(). */
static bool link_profile(const struct bundle *bundle, size_t *next, const struct profile **profile)
{
	if (!*profile)
		return true;
	if (*next == bundle->confinements.count)
		return false;
	const struct profile_name *expected = (const void *)*profile;
	*profile = bundle->confinements.items[(*next)++]->profile;
	return strings_equal(expected->name, (*profile)->name);
}

static bool link_profiles(const struct bundle *bundle, struct container *container)
{
	size_t next = 0;
	bool found = link_profile(bundle, &next, &container->profile) &&
		     link_profile(bundle, &next, &container->ready_profile) &&
		     link_profile(bundle, &next, &container->sandbox.files);
	FOR_EACH(tool, &container->sandbox.tools)
		found = found && link_profile(bundle, &next, &tool->profile);
	return found;
}

/* A null `container` selects the netguard records. */
static bool reproduces_records(const struct compilation *compilation,
			       const struct container *container, const struct avp_header *bundle)
{
	struct arena scratch = { 0 };
	struct bundle_writer writer = writer_begin(&scratch, &compilation->sources);
	if (container)
		writer_add_container(&writer, &compilation->index, container);
	else
		writer_add_netguard(&writer, &compilation->index, compilation->policy.deployment);
	bool is_equal = writer.bytes.size == bundle->map_offset &&
			memcmp(writer.bytes.bytes + sizeof(*bundle), bundle + 1,
			       bundle->map_offset - sizeof(*bundle)) == 0;
	arena_free(&scratch);
	return is_equal;
}

static bool report_mismatch(struct loader *loader, const char *name)
{
	return loader_fail(loader,
			   "its description of `%s` does not match the bundle for `%s`; it "
			   "was altered, or made by another version of avpc",
			   name, name);
}

static bool link_bundles(struct loader *loader, const struct deployment *deployment,
			 const struct bundle *enclosed)
{
	const struct containers *containers = &deployment->containers;
	for (size_t i = 0; i < containers->count; i++)
		if (!link_profiles(&enclosed[i], (struct container *)containers->items[i]))
			return report_mismatch(loader, containers->items[i]->name);
	loader->compilation->policy.deployment = deployment;
	for (size_t i = 0; i < containers->count; i++)
		if (!reproduces_records(loader->compilation, containers->items[i],
					enclosed[i].header))
			return report_mismatch(loader, containers->items[i]->name);
	return !deployment_runs_netguard(deployment) ||
	       reproduces_records(loader->compilation, nullptr,
				  enclosed[containers->count].header) ||
	       report_mismatch(loader, "netguard");
}

bool load_deployment(struct loader *loader, const struct bundle *bundle,
		     const struct bundle *enclosed, size_t count)
{
	struct deployment *deployment = nullptr;
	FOR_EACH(object, &bundle->objects)
		if (object->record->key == TYPE_DEPLOYMENT)
			deployment = object->value;
	if (count !=
	    (deployment ? deployment->containers.count + deployment_runs_netguard(deployment) : 0))
		return loader_fail(loader, "it does not enclose one bundle for each container");
	if (!deployment)
		return true;
	if (!is_valid_deployment(bundle, deployment))
		return loader_fail(loader, "its deployment is malformed");
	FOR_EACH(host, &deployment->netguard.hosts)
		*map_get_string_slot(loader->arena, &deployment->netguard.hosts_by_name,
				     (*host)->name) = (void *)*host;
	return link_bundles(loader, deployment, enclosed);
}
