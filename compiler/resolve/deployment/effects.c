/* Reports statements that are well formed but that no process in the container would act on. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

bool is_user_statement(const struct resolver *resolver, struct span at)
{
	if (!at.lo)
		return false;
	const struct source *source = source_get_position(resolver->sources, at.lo).source;
	return !source_is_standard_import(source);
}

#define REPORT(builder, at, fix, ...) \
	report_no_effect((builder)->deployment_builder->resolver, at, \
			 arena_format((builder)->deployment_builder->arena, __VA_ARGS__), fix)

static void check_unused_limit(struct container_builder *builder, enum capacity capacity,
			       const char *required_keyword)
{
	struct span at = builder->container.capacities[capacity].at;
	if (at.lo)
		REPORT(builder, at,
		       arena_format(builder->deployment_builder->arena,
				    "add `%s`, or remove `limit %s`", required_keyword,
				    capacity_keywords.items[capacity].name),
		       "`%s` has no `%s`", builder->container.name, required_keyword);
}

static bool is_variable_set_by_ancestor(const struct container_builder *builder, const char *name)
{
	/* The first parent of each layer is the layer before it. */
	for (const struct profile *layer = builder->rules; layer->parents.count;
	     layer = layer->parents.items[0]) {
		FOR_EACH(parent, &layer->parents) {
			const struct setting *setting =
				profile_find_setting(*parent, SETTING_VARIABLE, name);
			if (setting && !setting->none)
				return true;
		}
	}
	return false;
}

/* The launcher of a container is avp-run, whose whole environment the command gets anyway. */
static void check_container_variable(struct container_builder *builder,
				     const struct setting *variable)
{
	struct arena *arena = builder->deployment_builder->arena;
	const char *name = variable->name;
	if (variable->inherit)
		REPORT(builder, variable->at,
		       arena_format(arena,
				    "in the container, write `env %s = \"VALUE\"`; or declare "
				    "`secret NAME from env \"%s\"` and write `holds NAME as env "
				    "\"%s\"`",
				    name, name, name),
		       "the container `%s` has its image's variables already, and never gets the "
		       "host's `%s`",
		       builder->container.name, name);
	else if (variable->none && !is_variable_set_by_ancestor(builder, name) &&
		 !is_proxy_variable(builder, name))
		REPORT(builder, variable->at,
		       arena_format(arena, "write `env %s = \"\"` to replace the image's value",
				    name),
		       "no parent of `%s` sets `%s`, and `none` does not remove an image's "
		       "variable",
		       builder->container.name, name);
}

static bool is_port_reachable(const struct container *container, const struct port_rule *rule)
{
	/* The engine's or the cluster's resolver answers without a route out. */
	const struct kubernetes *kubernetes =
		get_container_builder(container)->deployment_builder->kubernetes;
	bool is_reachable = container->external_ports.count ||
			    ((container->attachments.count || container_needs_dns(container)) &&
			     (port_rule_covers(rule, DNS_PORT) ||
			      (kubernetes && port_rule_covers(rule, kubernetes->dns.port))));
	unsigned protocol = rule->rights & NETWORK_TCP ? NETWORK_TCP : NETWORK_UDP;
	FOR_EACH(attachment, &container->attachments)
		is_reachable |= attachment->network->kind == NETWORK_NAMED;
	/* check_ports() reports a listening peer that has no edge. */
	FOR_EACH(attachment, &container->attachments) {
		FOR_EACH(member, &attachment->network->members) {
			FOR_EACH(other, &(*member)->profile->port_rules)
				is_reachable |= !(*other)->deny &&
						((*other)->rights & protocol & NETWORK_BIND) &&
						(*other)->first <= rule->last &&
						(*other)->last >= rule->first;
		}
	}
	/* Port 0 binds any ephemeral port. */
	FOR_EACH(other, &container->profile->port_rules)
		is_reachable |= !(*other)->deny && ((*other)->rights & protocol & NETWORK_BIND) &&
				((*other)->first == 0 ||
				 ((*other)->first <= rule->last && (*other)->last >= rule->first));
	return is_reachable;
}

static size_t count_visible_port_rules(const struct container *container)
{
	size_t rule_count = container->profile->port_rules.count;
	FOR_EACH(attachment, &container->attachments)
		FOR_EACH(member, &attachment->network->members)
			rule_count += (*member)->profile->port_rules.count;
	return rule_count;
}

static void check_container(struct container_builder *builder)
{
	const struct container *container = &builder->container;
	struct resolver *resolver = builder->deployment_builder->resolver;
	FOR_EACH(setting, &builder->rules->settings)
		if ((*setting)->kind == SETTING_VARIABLE &&
		    is_user_statement(resolver, (*setting)->at))
			check_container_variable(builder, *setting);
	FOR_EACH(each, &builder->rules->port_rules) {
		const struct port_rule *rule = *each;
		if (rule->deny || (rule->rights & NETWORK_BIND) ||
		    !is_user_statement(resolver, rule->at))
			continue;
		if (!resolver_charge_expansion(
			    resolver, count_visible_port_rules(container) / COMPARISONS_PER_COST,
			    rule->at))
			return;
		const char *ports = format_ports(resolver->arena, rule->first, rule->last);
		if (!is_port_reachable(container, rule))
			REPORT(builder, rule->at,
			       arena_format(
				       resolver->arena,
				       "a port rule adds no route; write `allow %s -> internet "
				       "on %s`, or an edge to a container or a service",
				       container->name, ports),
			       "`%s` has no route to anything that listens on port %s",
			       container->name, ports);
	}
	if (!container->ready_command.count)
		check_unused_limit(builder, CAPACITY_READY_TIME, "ready");
}

static bool is_variable_inherited(const struct profiles *tools, const char *name)
{
	FOR_EACH(tool, tools) {
		const struct setting *setting = profile_find_setting(*tool, SETTING_VARIABLE, name);
		if (setting && setting->inherit)
			return true;
	}
	return false;
}

static bool is_path_granted(struct container_builder *builder, const struct profiles *tools,
			    const char *path, uint64_t rights)
{
	FOR_EACH(tool, tools) {
		if (!resolver_charge_expansion(builder->deployment_builder->resolver,
					       (*tool)->file_rules.count / COMPARISONS_PER_COST,
					       (*tool)->at))
			return true;
		FOR_EACH(rule, &(*tool)->file_rules) {
			const char *granted =
				!(*rule)->deny && ((*rule)->rights & rights)
					? resolve_container_path(builder->deployment_builder->arena,
								 *tool, (*rule)->location)
					: nullptr;
			if (granted &&
			    (path_is_within(granted, path) || path_is_within(path, granted)))
				return true;
		}
	}
	return false;
}

static void check_sandbox_mount(struct container_builder *builder, const struct profiles *tools,
				const struct mount *mount)
{
	struct arena *arena = builder->deployment_builder->arena;
	if (!mount->writable || strings_equal(mount->target, SCRATCH_DIRECTORY) ||
	    is_path_granted(builder, tools, translate_tool_path(builder, mount->target),
			    RIGHT_WRITE | AVP_FS_MAKE_SOCK))
		return;
	REPORT(builder, mount->at,
	       arena_format(arena, "add `allow read, write on %s` to a tool's block, or remove %s",
			    string_quote(arena, mount->target),
			    mount->kind == MOUNT_SCRATCH ? "this statement" : "`writable`"),
	       "no tool of `%s` may write to %s", builder->container.name,
	       string_quote(arena, mount->target));
}

static void check_server_variable(struct container_builder *builder, const struct profiles *tools,
				  const char *name, struct span at)
{
	if (!is_variable_inherited(tools, name))
		REPORT(builder, at,
		       arena_format(builder->deployment_builder->arena,
				    "add `env %s inherit` to the sandbox or to a tool's block",
				    name),
		       "only the server of `%s` has `%s`, because no tool inherits it",
		       builder->container.name, name);
}

static void check_sandbox(struct container_builder *builder)
{
	const struct container *container = &builder->container;
	struct profiles tools = {};
	FOR_EACH(tool, &container->sandbox.tools)
		PUSH(builder->deployment_builder->arena, &tools, tool->profile);
	FOR_EACH(mount, &container->mounts)
		check_sandbox_mount(builder, &tools, mount);
	FOR_EACH(binding, &builder->declared_bindings) {
		if (binding->variable)
			check_server_variable(builder, &tools, binding->variable, binding->at);
		else
			REPORT(builder, binding->at,
			       "write `holds SECRET as env \"VARIABLE\"` and `env VARIABLE "
			       "inherit`",
			       "no tool of `%s` can read " SECRETS_DIRECTORY, container->name);
	}
	FOR_EACH(each, &builder->rules->settings) {
		const struct setting *setting = *each;
		if (!is_user_statement(builder->deployment_builder->resolver, setting->at))
			continue;
		if (setting->kind == SETTING_VARIABLE && !setting->none)
			check_server_variable(builder, &tools, setting->name, setting->at);
		if (setting->kind == SETTING_WORKDIR)
			REPORT(builder, setting->at, "move `workdir` to a tool's block",
			       "it applies to the server of `%s`, not to its tools",
			       container->name);
	}
	for (enum capacity capacity = CAPACITY_OUTBOX_FILE_SIZE;
	     capacity <= CAPACITY_OUTBOX_TURN_FILES && !container->sandbox.outbox_at.lo; capacity++)
		check_unused_limit(builder, capacity, "outbox");
}

static bool is_read_by_egress(const struct mount *mount)
{
	return mount->kind != MOUNT_SCRATCH && !mount->writable &&
	       (path_is_within("/etc/hosts", mount->target) ||
		path_is_within("/etc/resolv.conf", mount->target) ||
		strings_equal(mount->target, CA_BUNDLE_PATH) ||
		strings_equal(mount->target, KEY_PATH));
}

static void check_egress_edges(struct container_builder *builder)
{
	const struct container *container = &builder->container;
	struct arena *arena = builder->deployment_builder->arena;
	struct map upstreams = {};
	FOR_EACH(gate, &container->egress.gates)
		map_add_string(arena, &upstreams, gate->host);
	FOR_EACH(edge, &container->outgoing_edges) {
		const struct container *to = (*edge)->to;
		if (!map_find_string(&upstreams, to->name) &&
		    !(to->role == ROLE_RELAY &&
		      map_find_string(&upstreams, to->relays.items[0].to_host)))
			REPORT(builder, (*edge)->at, "remove the edge, or add a `forward` to it",
			       "no gate of `%s` connects to `%s`", container->name, to->name);
	}
	if (builder->internet_edge_at.lo)
		REPORT(builder, builder->internet_edge_at,
		       "write `allow public on PORTS` in the egress",
		       "the proxy of `%s` does not use an edge to the internet", container->name);
}

static void check_egress(struct container_builder *builder)
{
	const struct container *container = &builder->container;
	const struct egress *egress = &container->egress;
	check_egress_edges(builder);
	FOR_EACH(mount, &container->mounts)
		if (!is_read_by_egress(mount) && !strings_equal(mount->target, SCRATCH_DIRECTORY))
			REPORT(builder, mount->at,
			       "remove it; for certificate authorities, write `trust \"PATH\"`",
			       "an egress writes no file, and of its mounts reads only /etc/hosts "
			       "and /etc/resolv.conf");
	FOR_EACH(binding, &builder->declared_bindings)
		REPORT(builder, binding->at,
		       "remove it; `forward ... with SECRET` delivers the key",
		       "an egress reads only its gates' keys and tokens");
	FOR_EACH(setting, &builder->rules->settings)
		if (((*setting)->kind == SETTING_VARIABLE || (*setting)->kind == SETTING_WORKDIR) &&
		    is_user_statement(builder->deployment_builder->resolver, (*setting)->at))
			REPORT(builder, (*setting)->at, "remove it",
			       "an egress reads no environment variable and no relative path");

	if (builder->server.port && !egress->proxy_port)
		REPORT(builder, builder->server.at,
		       "set a gate's port with `forward ... on PORT`, or add `allow public on 443`",
		       "`listen` sets the proxy's port, and `%s` has no proxy", container->name);
	bool uses_tls = false;
	FOR_EACH(gate, &egress->gates)
		uses_tls |= gate->uses_tls;
	if (builder->ca_bundle.source && !uses_tls)
		REPORT(builder, builder->ca_bundle.at,
		       "remove it; the proxy's clients verify certificates themselves",
		       "no gate of `%s` has an https URL", container->name);
	if (egress->gates.count)
		return;
	if (builder->master)
		REPORT(builder, builder->master_at, "remove it; edges decide who may use the proxy",
		       "only a gate takes a token, and `%s` has no `forward`", container->name);
	check_unused_limit(builder, CAPACITY_BODY_SIZE, "forward");
}

static bool has_edge_to(const struct container *from, const struct container *to, uint16_t port)
{
	FOR_EACH(edge, &from->outgoing_edges)
		if ((*edge)->to == to && (*edge)->endpoint->port == port)
			return true;
	return false;
}

static bool is_cluster_name(const char *host)
{
	return host_pattern_covers("*.svc", host) || host_pattern_covers("*.cluster.local", host);
}

/* Checks the upstream `host` of a gate or a service. */
static void check_upstream(struct container_builder *builder, const char *host, uint16_t port,
			   struct span at)
{
	const struct deployment *deployment = builder->deployment_builder->deployment;
	struct arena *arena = builder->deployment_builder->arena;
	const struct entity *entity = map_find_string(&builder->deployment_builder->entities, host);
	const struct container *peer =
		entity && entity->kind == ENTITY_CONTAINER
			? &((const struct container_builder *)entity->value)->container
			: nullptr;
	if (peer && !has_edge_to(&builder->container, peer, port))
		REPORT(builder, at,
		       builder->container.role == ROLE_EGRESS
			       ? arena_format(arena, "add `allow %s -> %s on %u`",
					      builder->container.name, host, port)
			       : "give the callers an edge to it, or write the outside host's full "
				 "name",
		       "`%s` is part of this deployment, and `%s` has no edge to its port %u", host,
		       builder->container.name, port);

	if (is_loopback_host(host))
		REPORT(builder, at, "write `" ENGINE_HOST "` for the engine's host",
		       "`%s` is the loopback of the container `%s`", host, builder->container.name);

	/* Address rules allow only public addresses for a name that has no `host` statement. */
	if (map_find_string(&deployment->netguard.hosts_by_name, host))
		return;
	if (deployment_runs_netguard(deployment) && strings_equal(host, ENGINE_HOST))
		REPORT(builder, at,
		       "add `host \"" ENGINE_HOST "\" at \"172.17.0.1\"`, with the address of the "
		       "engine's default bridge",
		       "`netguard` refuses the private address of `" ENGINE_HOST "`");
	if (deployment_get_target(deployment)->uses_network_policies && deployment->kubernetes &&
	    is_cluster_name(host) && !kubernetes_find_host(deployment->kubernetes, host))
		REPORT(builder, at,
		       arena_format(arena,
				    "add `host \"%s\" from \"NAMESPACE\" with \"LABEL=VALUE\"` to "
				    "the `kubernetes` block",
				    host),
		       "the NetworkPolicy refuses the private address of `%s`", host);
}

void check_effects(struct container_builder *builder)
{
	const struct container *container = &builder->container;
	if (container->role == ROLE_SERVICE)
		check_container(builder);
	if (container->role == ROLE_SANDBOX)
		check_sandbox(builder);
	if (container->role == ROLE_EGRESS)
		check_egress(builder);
	FOR_EACH(gate, &container->egress.gates)
		check_upstream(builder, gate->host, gate->upstream_port, gate->at);
	FOR_EACH(relay, &container->relays)
		if (!relay->published_address)
			check_upstream(builder, relay->to_host, relay->to_port, relay->at);
	if (is_on_host(builder))
		check_host_sandbox(builder);
	else if (container->replicas > 1 && container->role != ROLE_RELAY &&
		 !builder->deployment_builder->kubernetes &&
		 !deployment_get_target(builder->deployment_builder->deployment)->runs_replicas)
		REPORT(builder, container->replicas_at,
		       "remove it, or add a `kubernetes` block if it is meant for that target",
		       "%s runs one replica of `%s`",
		       deployment_get_target(builder->deployment_builder->deployment)->display_name,
		       container->name);
}
