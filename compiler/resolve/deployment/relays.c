/* An external route would open every address on the ports that a container may use. So each
 * published port and external service gets a relay container, which has the route and forwards to
 * one destination. */
#include <arpa/inet.h>

#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

static bool read_address(struct scope *scope, const struct node *term, const char **ret_host,
			 uint16_t *ret_port)
{
	const char *text = read_one_string(scope, term);
	*ret_port = 0;
	if (!text || split_host_and_port(scope->resolver->arena, text, ret_host, ret_port))
		return text != nullptr;
	ERROR(scope->resolver, "bad-address", term->at, "expected \"HOST:PORT\"");
	return false;
}

static void add_relay(struct container_builder *builder, struct relay relay)
{
	PUSH(builder->deployment_builder->arena, &builder->container.relays, relay);
	FOR_EACH(endpoint, &builder->container.endpoints)
		if (endpoint->port == relay.port)
			return;
	add_endpoint(builder, (struct endpoint){ .port = relay.port, .at = relay.at });
}

static bool resolves_to_relay(const char *name, const char *host)
{
	return strings_equal(host, name) || is_loopback_host(host);
}

void declare_service(struct deployment_builder *builder, const struct match *match)
{
	const char *name = read_name(builder->scope, match_get_term(match, "NAME"));
	struct relay relay = { .at = match->statement->at };
	struct container_builder *service =
		name ? add_container(builder, ROLE_RELAY, name, relay.at) : nullptr;
	if (!service || !read_address(builder->scope, match_get_term(match, "ADDRESS"),
				      &relay.to_host, &relay.to_port))
		return;
	if (resolves_to_relay(name, relay.to_host))
		diagnostic_set_help(ERROR(builder->resolver, "bad-address",
					  match_get_term(match, "ADDRESS")->at,
					  "in the deployment, `%s` is the service's own relay",
					  relay.to_host),
				    "write the full name; the engine's host is `" ENGINE_HOST "`");
	relay.port = relay.to_port;
	add_relay(service, relay);
	PUSH(builder->arena, &service->container.external_ports,
	     { relay.port, relay.port, relay.at });
}

void apply_publish(struct container_builder *builder, const struct match *match)
{
	struct scope *scope = match->scope;
	const struct node *host_port = expand_one(scope, match_get_term(match, "HOST_PORT"));
	struct relay relay = { .to_host = builder->container.name,
			       .published_address = "127.0.0.1",
			       .at = match->statement->at };
	if (!read_port(scope, match_get_term(match, "PORT"), &relay.port) || !host_port ||
	    !(host_port->kind == NODE_STRING
		      ? read_address(scope, host_port, &relay.published_address,
				     &relay.published_port)
		      : read_port(scope, host_port, &relay.published_port)))
		return;
	struct in6_addr address;
	if (inet_pton(strchr(relay.published_address, ':') ? AF_INET6 : AF_INET,
		      relay.published_address, &address) != 1) {
		ERROR(scope->resolver, "bad-address", host_port->at,
		      "a port is published on an address, not a name");
		return;
	}
	relay.to_port = relay.port;
	PUSH(builder->deployment_builder->arena, &builder->published, relay);
}

static const struct endpoint *find_publishable_endpoint(struct container_builder *builder,
							const struct relay *relay)
{
	const struct container *container = &builder->container;
	const struct endpoint *internal = nullptr;
	FOR_EACH(endpoint, &container->endpoints) {
		if (endpoint->port == relay->port && !endpoint->network)
			return endpoint;
		internal = endpoint->port == relay->port ? endpoint : internal;
	}
	if (internal)
		diagnostic_add_note(ERROR(builder->deployment_builder->resolver, "internal-port",
					  relay->at,
					  "port %u of `%s` is internal, so it cannot be published",
					  relay->port, container->name),
				    internal->at, "it is only for `%s`", internal->network->name);
	else
		diagnostic_set_help(ERROR(builder->deployment_builder->resolver, "not-listening",
					  relay->at, "`%s` does not listen on port %u",
					  container->name, relay->port),
				    "add `listen %u`", relay->port);
	return nullptr;
}

static void reserve_host_port(struct deployment_builder *builder, const struct relay *relay)
{
	void **slot =
		map_get_string_slot(builder->arena, &builder->host_ports,
				    arena_format(builder->arena, "%s %u", relay->published_address,
						 relay->published_port));
	const struct relay *other = *slot;
	if (other)
		diagnostic_add_note(ERROR(builder->resolver, "port-collision", relay->at,
					  "the host's port %u is published twice",
					  relay->published_port),
				    other->at, "the other use");
	*slot = (void *)relay;
}

/* Returns the waiver of `claim` if every container that `relay` serves has one. */
static struct span find_common_waiver(const struct container *relay, enum claim claim)
{
	struct span waiver = {};
	/* A publishing relay has outgoing edges, and a service's relay has incoming edges. */
	bool is_publisher = relay->outgoing_edges.count;
	FOR_EACH(edge, is_publisher ? &relay->outgoing_edges : &relay->incoming_edges) {
		const struct container *served = is_publisher ? (*edge)->to : (*edge)->from;
		waiver = get_container_builder(served)->rules->waivers[claim];
		if (!waiver.lo)
			break;
	}
	return waiver;
}

void inherit_relay_waivers(const struct container *container, struct profile *profile)
{
	if (container->role != ROLE_RELAY)
		return;
	/* A relay does not need the claims after CLAIM_SCOPES, or already waives them. */
	for (enum claim claim = 0; claim <= CLAIM_SCOPES; claim++)
		profile->waivers[claim] = find_common_waiver(container, claim);
}

void add_publisher(struct container_builder *builder)
{
	struct deployment_builder *deployment_builder = builder->deployment_builder;
	if (!builder->published.count)
		return;
	struct container_builder *publisher = add_container(
		deployment_builder, ROLE_RELAY,
		arena_format(deployment_builder->arena, "%s-published", builder->container.name),
		builder->published.items[0].at);
	if (!publisher)
		return;
	FOR_EACH(relay, &builder->published) {
		const struct endpoint *endpoint = find_publishable_endpoint(builder, relay);
		if (!endpoint)
			continue;
		reserve_host_port(deployment_builder, relay);
		add_relay(publisher, *relay);
		add_edge(publisher, &builder->container, endpoint, relay->at);
	}
	publisher->container.restart = builder->container.restart;
	publisher->container.replicas = builder->container.replicas;
	publisher->container.replicas_at = builder->container.replicas_at;
}
