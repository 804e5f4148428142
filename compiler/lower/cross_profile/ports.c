/* A bridge forwards all traffic between its members, so only the client's port rules keep it from
 * each port that a neighbour can listen on. */
#include "compiler/lower/cross_profile/checks.h"
#include "compiler/model/keywords.h"

static struct span find_port_rule_span(const struct profile *profile, bool deny, unsigned right,
				       unsigned port)
{
	const struct port_rule *rule = profile_find_port_rule(profile, deny, right, port);
	return rule ? rule->at : (struct span){ 0 };
}

static bool has_edge(const struct container *from, const struct container *to, unsigned port)
{
	FOR_EACH(edge, from->outgoing_edges.count < to->incoming_edges.count ? &from->outgoing_edges
									     : &to->incoming_edges)
		if ((*edge)->from == from && (*edge)->to == to && (*edge)->endpoint->port == port)
			return true;
	return false;
}

static const struct ruleset *get_ruleset(const struct check_context *context,
					 const struct container *container)
{
	return &find_confinement(context->confinements, container->profile)->ruleset;
}

static void report_collision(struct check_context *context, const struct container *from,
			     const struct container *to, const struct network *network,
			     unsigned protocol, unsigned port)
{
	const char *name = protocol == NETWORK_TCP ? "TCP" : "UDP";
	struct diagnostic *error = report_error(
		context->diagnostics, "port-collision",
		find_port_rule_span(from->profile, false, protocol & NETWORK_CONNECT, port),
		"this also lets `%s` reach `%s` on %s port %u, which no edge allows", from->name,
		to->name, name, port);
	diagnostic_add_note(error,
			    find_port_rule_span(to->profile, false, protocol & NETWORK_BIND, port),
			    "`%s` listens there", to->name);
	diagnostic_add_note(error, network->at, "they share a network because of this");
	diagnostic_set_help(error,
			    "a port rule cannot distinguish containers on a network: move one of "
			    "them to another port%s",
			    protocol == NETWORK_TCP ? ", or declare the edge" : "");
}

static void check_neighbour(struct check_context *context, const struct container *from,
			    const struct container *to, const struct network *network,
			    unsigned protocol)
{
	const struct ruleset *caller = get_ruleset(context, from),
			     *listener = get_ruleset(context, to);
	for (unsigned port = 1; port < PORT_COUNT;) {
		unsigned listening_port =
			ruleset_find_next_port(listener, protocol & NETWORK_BIND, port);
		port = ruleset_find_next_port(caller, protocol & NETWORK_CONNECT, listening_port);
		if (port != listening_port || port == PORT_COUNT)
			continue;
		if (protocol != NETWORK_TCP || !has_edge(from, to, port)) {
			report_collision(context, from, to, network, protocol, port);
			return;
		}
		port++;
	}
}

static bool has_endpoint_on_network(const struct container *container,
				    const struct network *network, unsigned port)
{
	FOR_EACH(endpoint, &container->endpoints)
		if (endpoint->port == port && endpoint->network == network)
			return true;
	return false;
}

/* Containers that join a named network from outside the deployment have no port rules. */
static void check_named_network(struct check_context *context, const struct container *container,
				const struct network *network)
{
	const struct ruleset *ruleset = get_ruleset(context, container);
	for (unsigned port = 0;
	     (port = ruleset_find_next_port(ruleset, AVP_NET_BIND_TCP, port + 1)) < PORT_COUNT;) {
		if (has_endpoint_on_network(container, network, port))
			continue;
		struct diagnostic *error = report_error(
			context->diagnostics, "port-collision",
			find_port_rule_span(container->profile, false, AVP_NET_BIND_TCP, port),
			"anything on `%s` could reach port %u of `%s`", network->name, port,
			container->name);
		FOR_EACH(endpoint, &container->endpoints)
			if (endpoint->network == network && !error->notes.count)
				diagnostic_add_note(error, endpoint->at, "it joins `%s` here",
						    network->name);
		diagnostic_set_help(
			error,
			"say so with `listen %u on %s`, or serve the port from another container",
			port, network->name);
		return;
	}
}

static void require_port(struct check_context *context, const struct container *container,
			 unsigned right, unsigned port, struct span at)
{
	if (ruleset_find_next_port(get_ruleset(context, container), right, port) != port)
		diagnostic_add_note(report_error(context->diagnostics, "container-refuses", at,
						 "this needs port %u, which `%s` denies", port,
						 container->name),
				    find_port_rule_span(container->profile, true, right, port),
				    "denied here");
}

void check_ports(struct check_context *context, const struct container *container)
{
	FOR_EACH(edge, &container->outgoing_edges)
		require_port(context, container, AVP_NET_CONNECT_TCP, (*edge)->endpoint->port,
			     (*edge)->at);
	FOR_EACH(endpoint, &container->endpoints)
		require_port(context, container, AVP_NET_BIND_TCP, endpoint->port, endpoint->at);
	/* A relay connects to one fixed destination; a publishing relay connects only to its
	 * neighbour. */
	if (container->role == ROLE_RELAY)
		return;
	FOR_EACH(attachment, &container->attachments) {
		const struct network *network = attachment->network;
		if (network->kind == NETWORK_NAMED)
			check_named_network(context, container, network);
		FOR_EACH(member, &network->members) {
			bool publishes = (*member)->relays.count &&
					 (*member)->relays.items[0].published_address;
			if (*member == container || publishes)
				continue;
			check_neighbour(context, container, *member, network, NETWORK_TCP);
			check_neighbour(context, container, *member, network, NETWORK_UDP);
		}
	}
}
