/* Generates NetworkPolicies. An edge needs a rule at both ends, so a pod that remains from an older
 * policy gains no access. */
#include <sys/param.h>

#include "compiler/emit/kubernetes/emitter.h"
#include "compiler/lower/netguard/destinations.h"

/* The rules of one direction, with one for each peer. */
struct rules {
	struct emitter *emitter;
	const char *peer_key; /* "from" or "to" */
	json_t *list;
	struct map by_peer, known_ports;
};

/* Adds a rule and returns its port array. Steals the reference to `peer`; nullptr matches every
 * peer. */
static json_t *add_rule(struct rules *rules, const char *key, json_t *peer)
{
	json_t *ports = json_array();
	json_array_append_new(rules->list,
			      json_pack("{so* so}", rules->peer_key,
					peer ? json_pack("[o]", peer) : nullptr, "ports", ports));
	*map_get_string_slot(&rules->emitter->scratch, &rules->by_peer, key) = ports;
	return ports;
}

/* `peer` is evaluated only for the first port. */
#define GET_RULE_PORTS(rules, key, peer) \
	(map_find_string(&(rules)->by_peer, key) ?: add_rule(rules, key, peer))

static void allow_ports(struct rules *rules, json_t *ports, const char *protocol, unsigned first,
			unsigned last)
{
	first = MAX(first, 1);
	uintptr_t identity[] = { (uintptr_t)ports, (uintptr_t)*protocol, first, last };
	void **known = map_get_slot(&rules->emitter->scratch, &rules->known_ports, identity,
				    sizeof(identity));
	if (!*known)
		json_array_append_new(
			ports, json_pack("{ss si so*}", "protocol", protocol, "port", first,
					 "endPort", last > first ? json_integer(last) : nullptr));
	*known = ports;
}

static json_t *build_pod_selector(json_t *labels)
{
	return json_pack("{s{so}}", "podSelector", "matchLabels", labels);
}

static void allow_container(struct rules *rules, const struct container *peer, unsigned port)
{
	allow_ports(
		rules,
		GET_RULE_PORTS(rules, peer->name,
			       build_pod_selector(build_labels(rules->emitter->deployment, peer))),
		"TCP", port, port);
}

static const char *format_cidr(struct emitter *emitter, const struct address_block *block)
{
	const char *first = address_block_format(&emitter->scratch, block);
	return FORMAT_SCRATCH(emitter, "%s/%u", first,
			      block->prefix - (strchr(first, ':') ? 0 : 96));
}

static json_t *build_address_selector(struct emitter *emitter, const struct address_block *address)
{
	return json_pack("{s{ss}}", "ipBlock", "cidr", format_cidr(emitter, address));
}

/* IPv4 only: pods often have public IPv6 addresses, so no range distinguishes them from external
 * hosts. */
static json_t *build_public_selector(struct emitter *emitter)
{
	struct address_block all = make_ipv4_block(0, 0, nullptr);
	struct address_blocks blocks = list_address_blocks(&emitter->scratch);
	json_t *excluded = json_array();
	for (size_t i = 0; i < blocks.count; i++) {
		const struct address_block *block = &blocks.items[i];
		bool is_outermost = block->prefix > all.prefix && address_is_within(block, &all);
		for (const struct address_block *wider = block + 1;
		     wider < blocks.items + blocks.count && wider->prefix > all.prefix; wider++)
			is_outermost &= !address_is_within(block, wider);
		if (is_outermost)
			json_array_append_new(excluded, json_string(format_cidr(emitter, block)));
	}
	return json_pack("{s{ss so}}", "ipBlock", "cidr", "0.0.0.0/0", "except", excluded);
}

static json_t *build_cluster_selector(struct emitter *emitter, const struct cluster_peer *peer)
{
	struct address_block address;
	if (peer->address && address_block_parse(peer->address, &address))
		return build_address_selector(emitter, &address);
	json_t *selector = build_pod_selector(json_pack("{ss}", peer->label, peer->value));
	ADD_MEMBERS(selector, "{s{s{ss}}}", "namespaceSelector", "matchLabels",
		    "kubernetes.io/metadata.name", peer->namespace_name);
	return selector;
}

static void allow_cluster_peer(struct rules *rules, const struct cluster_peer *peer,
			       const char *protocol, unsigned port)
{
	const char *key = FORMAT_SCRATCH(rules->emitter, "cluster %s", peer->host ?: "");
	allow_ports(rules, GET_RULE_PORTS(rules, key, build_cluster_selector(rules->emitter, peer)),
		    protocol, peer->port ?: port, peer->port ?: port);
}

static void allow_external_destination(struct rules *rules, const struct destination *destination)
{
	struct emitter *emitter = rules->emitter;
	const struct cluster_peer *peer =
		kubernetes_find_host(emitter->deployment->kubernetes, destination->host);
	const char *protocol = destination->right == AVP_NET_CONNECT_TCP ? "TCP" : "UDP";
	if (peer)
		allow_cluster_peer(rules, peer, protocol, destination->first);
	else if (destination->last)
		allow_ports(
			rules,
			destination->zone == ZONE_PUBLIC
				? GET_RULE_PORTS(rules, "0.0.0.0/0", build_public_selector(emitter))
				: GET_RULE_PORTS(
					  rules, format_cidr(emitter, &destination->address),
					  build_address_selector(emitter, &destination->address)),
			protocol, destination->first, destination->last);
}

static json_t *build_egress_rules(struct emitter *emitter, const struct container *container)
{
	struct rules rules = { emitter, "to", .list = json_array() };
	FOR_EACH(edge, &container->outgoing_edges)
		allow_container(&rules, (*edge)->to, (*edge)->endpoint->port);
	struct destinations destinations = list_external_destinations(
		&emitter->scratch, emitter->deployment, &emitter->compilation->index, container);
	FOR_EACH(destination, &destinations)
		allow_external_destination(&rules, destination);
	if (container_needs_dns(container)) {
		allow_cluster_peer(&rules, &emitter->deployment->kubernetes->dns, "UDP", 0);
		allow_cluster_peer(&rules, &emitter->deployment->kubernetes->dns, "TCP", 0);
	}
	return rules.list;
}

static json_t *build_ingress_rules(struct emitter *emitter, const struct container *container)
{
	struct rules rules = { emitter, "from", .list = json_array() };
	FOR_EACH(edge, &container->incoming_edges)
		allow_container(&rules, (*edge)->from, (*edge)->endpoint->port);
	FOR_EACH(endpoint, &container->endpoints) {
		if (!endpoint->network)
			continue;
		const char *label = get_network_label(emitter, endpoint->network);
		allow_ports(&rules,
			    GET_RULE_PORTS(&rules, label,
					   build_pod_selector(json_pack("{ss}", label, "member"))),
			    "TCP", endpoint->port, endpoint->port);
	}
	/* A port published on loopback is for `kubectl port-forward`, which bypasses
	 * NetworkPolicies. */
	FOR_EACH(relay, &container->relays)
		if (relay_is_public(relay))
			allow_ports(&rules, GET_RULE_PORTS(&rules, "", nullptr), "TCP", relay->port,
				    relay->port);
	return rules.list;
}

/* The API server drops an empty list, so each `kubectl apply` would report a change. */
static json_t *discard_if_empty(json_t *rules)
{
	if (json_array_size(rules))
		return rules;
	json_decref(rules);
	return nullptr;
}

static json_t *build_policy_spec(const struct deployment *deployment,
				 const struct container *container, json_t *ingress, json_t *egress)
{
	json_t *result = build_pod_selector(build_labels(deployment, container));
	ADD_MEMBERS(result, "{s[ss] so* so*}", "policyTypes", "Ingress", "Egress", "ingress",
		    discard_if_empty(ingress), "egress", discard_if_empty(egress));
	return result;
}

json_t *build_network_policy(struct compilation *compilation, const struct container *container)
{
	struct emitter emitter = { compilation, .deployment = compilation->policy.deployment };
	json_t *result = build_policy_spec(emitter.deployment, container,
					   build_ingress_rules(&emitter, container),
					   build_egress_rules(&emitter, container));
	arena_free(&emitter.scratch);
	return result;
}

static void write_policy(struct emitter *emitter, const char *name,
			 const struct container *container, json_t *rules)
{
	json_t *object =
		create_object("networking.k8s.io/v1", "NetworkPolicy",
			      get_object_name(emitter, name), emitter->deployment, container);
	json_object_set_new(object, "spec", rules);
	write_object(emitter->out, object);
}

/* No container has a dot in its name. */
void write_default_deny_policy(struct emitter *emitter)
{
	write_policy(emitter, "default.deny", nullptr,
		     build_policy_spec(emitter->deployment, nullptr, nullptr, nullptr));
}

void write_network_policy(struct emitter *emitter, const struct container *container)
{
	write_policy(emitter, container->name, container,
		     build_network_policy(emitter->compilation, container));
}
