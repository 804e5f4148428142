/* Networks, and a service's addresses, names and ports on them. */
#include "base/strings.h"
#include "compiler/emit/compose/emitter.h"

static const char *format_cidr(struct emitter *emitter, uint32_t address, unsigned prefix)
{
	return FORMAT_SCRATCH(emitter, "%s/%u", format_ipv4_address(&emitter->scratch, address),
			      prefix);
}

json_t *build_network_definition(struct emitter *emitter, const struct network *network)
{
	uint32_t upper_half = network->subnet + (1U << (31 - network->prefix));
	json_t *addresses = json_pack(
		"{ss ss ss*}", "subnet", format_cidr(emitter, network->subnet, network->prefix),
		"gateway", format_ipv4_address(&emitter->scratch, network->subnet + 1), "ip_range",
		network->kind == NETWORK_NAMED
			? format_cidr(emitter, upper_half, network->prefix + 1)
			: nullptr);
	json_t *definition = json_pack("{ss sb s{s[o]}}", "driver", "bridge", "enable_ipv6", false,
				       "ipam", "config", addresses);
	/* `internal` alone leaves the host an address on the bridge, where its services answer. */
	if (network->kind != NETWORK_EXTERNAL)
		ADD_MEMBERS(definition, "{sb s{ss}}", "internal", true, "driver_opts",
			    "com.docker.network.bridge.inhibit_ipv4", "true");
	return definition;
}

static bool connects_to_engine_host(const struct container *container)
{
	FOR_EACH(gate, &container->egress.gates)
		if (strings_equal(gate->host, ENGINE_HOST))
			return true;
	return container->relays.count &&
	       strings_equal(container->relays.items[0].to_host, ENGINE_HOST);
}

static json_t *build_extra_hosts(struct emitter *emitter, const struct container *container)
{
	json_t *hosts = json_object();
	struct peer_names names = container_list_peer_names(&emitter->scratch, container);
	FOR_EACH(peer, &names)
		json_object_set_new(hosts, peer->name,
				    json_string(format_ipv4_address(&emitter->scratch,
								    peer->edge->to_address)));
	if (connects_to_engine_host(container))
		ADD_MEMBERS(hosts, "{ss}", ENGINE_HOST, "host-gateway");
	return hosts;
}

static json_t *build_published_ports(struct emitter *emitter, const struct container *container)
{
	json_t *ports = json_array();
	FOR_EACH(relay, &container->relays)
		json_array_append_new(
			ports,
			json_pack("{ss ss si ss}", "host_ip", relay->published_address, "published",
				  FORMAT_SCRATCH(emitter, "%u", relay->published_port), "target",
				  relay->port, "protocol", "tcp"));
	return ports;
}

void add_networks(struct emitter *emitter, const struct container *container, json_t *service)
{
	if (!container->attachments.count) {
		ADD_MEMBERS(service, "{ss}", "network_mode", "none");
		return;
	}
	json_t *networks = json_object();
	FOR_EACH(attachment, &container->attachments)
		ADD_MEMBERS(networks, "{s{ss}}", attachment->network->name, "ipv4_address",
			    format_ipv4_address(&emitter->scratch, attachment->address));
	/* A new namespace inherits forwarding from the host, and would join its networks. */
	ADD_MEMBERS(service, "{so s{ss}}", "networks", networks, "sysctls", "net.ipv4.ip_forward",
		    "0");
	if (container->outgoing_edges.count || connects_to_engine_host(container))
		json_object_set_new(service, "extra_hosts", build_extra_hosts(emitter, container));
	/* The engine's DNS resolver would otherwise forward the container's queries to the host's.
	 */
	if (!container->external_ports.count)
		ADD_MEMBERS(service, "{s[s]}", "dns", "127.0.0.1");
	if (container->relays.count && container->relays.items[0].published_address)
		json_object_set_new(service, "ports", build_published_ports(emitter, container));
}
