/* The `netguard` statement, and `host`, which pins a host name to addresses. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

constexpr int HOST_ADDRESS_LIMIT = 64;

static void read_addresses(const struct match *match, struct known_host *host)
{
	const struct node *term = match_get_term(match, "ADDRESSES");
	struct resolver *resolver = match->scope->resolver;
	struct strings strings;
	read_all_strings(match->scope, term, &strings);
	if (strings.count > HOST_ADDRESS_LIMIT)
		ERROR(resolver, "too-large", term->at, "a host has at most %d addresses",
		      HOST_ADDRESS_LIMIT);
	FOR_EACH(address_string, &strings) {
		struct address_block address;
		if (!address_block_parse(*address_string, &address)) {
			ERROR(resolver, "bad-address", term->at,
			      "%s is not an IPv4 or IPv6 address",
			      string_quote(resolver->arena, *address_string));
			return;
		}
		PUSH(resolver->arena, &host->addresses, address);
	}
}

void declare_host(struct deployment_builder *builder, const struct match *match)
{
	const struct node *term = expand_one(builder->scope, match_get_term(match, "NAME"));
	struct known_host *host = NEW(builder->arena, struct known_host,
				      term ? read_host_pattern(builder->scope, term) : nullptr,
				      .at = match->statement->at);
	read_addresses(match, host);
	if (!host->name)
		return;
	struct netguard *netguard = &builder->deployment->netguard;
	void **slot = map_get_string_slot(builder->arena, &netguard->hosts_by_name, host->name);
	const struct known_host *other = *slot;
	if (other)
		diagnostic_add_note(ERROR(builder->resolver, "set-twice", host->at,
					  "the addresses of `%s` are given twice", host->name),
				    other->at, "the other list");
	*slot = host;
	PUSH(builder->arena, &netguard->hosts, host);
}

void declare_netguard(struct deployment_builder *builder, const struct match *match)
{
	struct span *at = &builder->deployment->netguard.at;
	if (at->lo)
		diagnostic_add_note(ERROR(builder->resolver, "set-twice", match->statement->at,
					  "`netguard` is set twice"),
				    *at, "the other one");
	*at = match->statement->at;
}

void check_known_hosts(struct deployment_builder *builder)
{
	/* After an error, the gate or the service may be missing. */
	if (builder->resolver->diagnostics->error_count)
		return;
	struct map upstream_hosts = {};
	FOR_EACH(container, &builder->deployment->containers) {
		FOR_EACH(gate, &(*container)->egress.gates)
			*map_get_string_slot(builder->arena, &upstream_hosts, gate->host) = gate;
		FOR_EACH(relay, &(*container)->relays)
			if (!relay->published_address)
				*map_get_string_slot(builder->arena, &upstream_hosts,
						     relay->to_host) = relay;
	}
	FOR_EACH(each, &builder->deployment->netguard.hosts) {
		struct address_block address;
		const struct known_host *host = *each;
		if (!builder->deployment->netguard.at.lo && !builder->kubernetes)
			diagnostic_set_help(
				ERROR(builder->resolver, "misplaced", host->at,
				      "only `netguard` restricts a host name to its addresses"),
				"add `netguard` to the deployment");
		else if (!builder->deployment->netguard.at.lo &&
			 kubernetes_find_host(builder->kubernetes, host->name))
			report_no_effect(
				builder->resolver, host->at,
				"the `host` statement in the `kubernetes` block replaces it",
				"remove one of them, or add `netguard` to use this one "
				"with Compose");
		else if (!map_find_string(&upstream_hosts, host->name) ||
			 address_block_parse(host->name, &address))
			ERROR(builder->resolver, "unknown-name", host->at,
			      "no gate or service leads to a host named `%s`", host->name);
	}
	if (!builder->kubernetes)
		return;
	FOR_EACH(peer, &builder->kubernetes->hosts)
		if (!map_find_string(&upstream_hosts, peer->host) ||
		    address_block_parse(peer->host, &(struct address_block){}))
			ERROR(builder->resolver, "unknown-name", peer->at,
			      "no gate or service leads to a host named `%s`", peer->host);
	if (deployment_get_target(builder->deployment)->uses_network_policies &&
	    !builder->deployment->netguard.at.lo)
		builder->deployment->netguard.at = builder->kubernetes->at;
}
