/* Describes the trusted parties outside the confinement, and what each could do if malicious. */
#include "base/strings.h"
#include "tools/audit/explain/builder.h"

static const struct columns columns = { { { "party", "Party", COLUMN_SUBJECT },
					  { "trusted_to", "Trusted to", COLUMN_DETAIL },
					  { "if_it_misbehaves", "If it misbehaves",
					    COLUMN_DETAIL } },
					3 };

static void describe_launchers(struct builder *builder, struct section *section)
{
	struct string_set unbounded = { 0 };
	struct spans origins = { 0 };
	FOR_EACH(confinement, &builder->described) {
		FOR_EACH(parameter, &(*confinement)->profile->parameters) {
			if (parameter->type != AVP_PARAMETER_PATH || parameter->bound.path)
				continue;
			string_set_add(
				builder->arena, &unbounded,
				format_code(builder->arena, TEXT(builder, "$%s", parameter->name)));
			add_citation(builder, &origins, parameter->at);
		}
	}
	struct buffer text = { .arena = builder->arena };
	append_sentence(&text, "It can run the command unconfined.");
	if (unbounded.list.count)
		append_sentence(&text,
				"Nothing bounds %s, so a careless value grants any directory.",
				format_short_list(builder->arena, &unbounded.list));
	add_row(builder, section,
		(struct row){ { "The launching program", "use this policy, and fill its parameters",
				text.bytes },
			      .origins = origins });
	add_claim(builder, section, "The user's other processes",
		  "not help the command, and not run what it leaves behind",
		  "They can move any of the user's files into a grant.", (struct span){ 0 });
}

static void describe_operator(struct builder *builder, struct section *section)
{
	const struct deployment *deployment = builder->deployment;
	add_claim(builder, section, "The operator",
		  "start this policy unchanged, and guard the host and the secrets",
		  TEXT(builder, "Can grant anything, enter any container, and read %s.",
		       deployment->secrets.count
			       ? TEXT(builder, "all %s",
				      format_count(builder->arena, deployment->secrets.count,
						   "secret"))
			       : "all that it holds"),
		  deployment->at);
	add_claim(builder, section, "The container engine",
		  "set up the networks, mounts, secrets and limits as told",
		  "It is root on the host, so every claim fails.", (struct span){ 0 });

	if (deployment_get_target(builder->deployment)->runs_pods)
		add_claim(builder, section, "Whoever may write to the namespace",
			  "add no pod with the deployment's labels, and no other NetworkPolicy",
			  "Such a pod has a container's edges, and can mount every Secret.",
			  deployment->kubernetes->at);

	struct string_set images = { 0 };
	FOR_EACH(container, &deployment->containers)
		if ((*container)->image)
			string_set_add(builder->arena, &images,
				       format_literal(builder->arena, (*container)->image));
	if (images.list.count)
		add_claim(
			builder, section, "The makers of the images",
			TEXT(builder, "put no hostile code in %s",
			     format_short_list(builder->arena, &images.list)),
			"They take over the containers or tool calls that run their code, but stay "
			"confined.",
			(struct span){ 0 });
}

static void describe_client(struct builder *builder, struct section *section, const char *client,
			    const struct container_group *server, struct span at)
{
	const char *secrets = describe_group_secrets(builder, server, &(struct spans){ 0 });
	struct buffer text = { .arena = builder->arena };
	append_sentence(&text,
			"Can send anything to %s, whose own code alone decides what to accept.",
			server->label);
	if (*secrets)
		append_sentence(&text, "That holds %s.", secrets);
	if (server->callees.count)
		append_sentence(
			&text, "It reaches %s.",
			format_group_labels(builder, server->callees.items, server->callees.count));
	add_claim(builder, section, client, "make only honest requests", text.bytes, at);
}

/* Lists the groups that call `port` of `gateway`. */
static const char *format_callers(struct builder *builder, const struct container *gateway,
				  unsigned port)
{
	struct string_set labels = { 0 };
	FOR_EACH(edge, &gateway->incoming_edges)
		if ((*edge)->endpoint->port == port)
			string_set_add(builder->arena, &labels,
				       find_container_group(builder, (*edge)->from)->label);
	return labels.list.count ? format_short_list(builder->arena, &labels.list) : "no container";
}

static void describe_upstream_servers(struct builder *builder, struct section *section,
				      const struct container *gateway)
{
	struct arena *arena = builder->arena;
	FOR_EACH(gate, &gateway->egress.gates)
		add_claim(builder, section,
			  TEXT(builder, "The provider at %s", format_literal(arena, gate->host)),
			  "keep what it is sent, and its key, to itself",
			  TEXT(builder,
			       "Sees %s and all that is sent by %s. Its answers can steer the "
			       "caller.",
			       format_literal(arena, gate->key->name),
			       format_callers(builder, gateway, gate->port)),
			  gate->at);
	FOR_EACH(relay, &gateway->relays)
		if (!relay->published_address)
			add_claim(builder, section,
				  TEXT(builder, "The service at %s",
				       format_literal(arena, relay->to_host)),
				  "decide what its callers may do",
				  TEXT(builder,
				       "Sees all that is sent by %s. Its answers can steer the "
				       "caller.",
				       format_callers(builder, gateway, relay->port)),
				  relay->at);
	if (gateway->egress.proxy_port)
		add_claim(
			builder, section,
			TEXT(builder, "Sites behind %s",
			     format_literal(arena, TEXT(builder, "%s.proxy", gateway->name))),
			"do nothing but answer",
			TEXT(builder,
			     "See what is sent to them by %s, and can answer with hostile content.",
			     format_callers(builder, gateway, gateway->egress.proxy_port)),
			gateway->egress.public_ports.items[0].at);
}

static void describe_external_peers(struct builder *builder, struct section *section,
				    const struct container_group *group)
{
	const struct container *first = group->first;
	FOR_EACH(endpoint, &first->endpoints)
		if (endpoint->network)
			describe_client(
				builder, section,
				TEXT(builder, "Applications on %s",
				     format_literal(builder->arena, endpoint->network->name)),
				group, endpoint->at);
	FOR_EACH(relay, &first->relays)
		if (relay->published_address)
			describe_client(builder, section,
					TEXT(builder, "Clients of the host's port %u",
					     relay->published_port),
					group->callees.items[0], relay->at);
	describe_upstream_servers(builder, section, first);
	if (first->external_ports.count && first->role < ROLE_EGRESS)
		add_claim(builder, section, TEXT(builder, "Hosts called by %s", group->label),
			  "do nothing but answer",
			  "See what is sent to them, and can answer with hostile content.",
			  first->external_ports.items[0].at);
}

void describe_trust(struct builder *builder)
{
	struct section *section = add_section(
		builder, &builder->report->root,
		(struct section){ "trust", "Who is trusted",
				  "No rule confines these. The claims hold while they behave.",
				  .columns = &columns });
	if (builder->deployment)
		describe_operator(builder, section);
	else
		describe_launchers(builder, section);
	add_claim(builder, section, "The Linux kernel", "enforce the rules that it is given",
		  "A fault in an allowed system call can break every claim.", (struct span){ 0 });
	add_claim(builder, section, "avpol's programs",
		  "compile the policy faithfully, and apply it before anything runs",
		  "A claim can fail unseen. Probes of the running system would show it.",
		  (struct span){ 0 });
	FOR_EACH(group, &builder->groups)
		describe_external_peers(builder, section, *group);
}
