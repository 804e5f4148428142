/* Derives a container's own profile from its mounts, secrets, ports and edges. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

struct profile *create_profile(struct arena *arena, const char *name, struct span at,
			       const struct profile *parent)
{
	struct profile *profile = NEW(arena, struct profile, .name = name, .at = at);
	if (parent)
		PUSH(arena, &profile->parents, parent);
	return profile;
}

void add_file_rule(struct arena *arena, struct profile *profile, uint64_t rights, const char *path,
		   struct span at)
{
	PUSH(arena, &profile->file_rules,
	     NEW(arena, struct file_rule, .rights = rights, .location.path = path, .at = at));
}

static void add_port_rule(struct arena *arena, struct profile *profile, unsigned right,
			  uint16_t first, uint16_t last, struct span at)
{
	PUSH(arena, &profile->port_rules,
	     NEW(arena, struct port_rule, .rights = right, .first = first, .last = last, .at = at));
}

const struct profile *find_library_profile(struct deployment_builder *builder, const char *name)
{
	return resolve_profile(builder->library, name, (struct span){});
}

static void add_file_rules(struct arena *arena, const struct container *container,
			   struct profile *profile)
{
	bool is_service = container->role == ROLE_SERVICE;
	uint64_t sockets = is_service ? AVP_FS_MAKE_SOCK | AVP_FS_RESOLVE_UNIX : 0;
	FOR_EACH(mount, &container->mounts) {
		/* avp-egress writes no file, even in scratch. The public key is read before
		 * confinement. */
		if ((container->role >= ROLE_EGRESS &&
		     strings_equal(mount->target, SCRATCH_DIRECTORY)) ||
		    strings_equal(mount->target, KEY_PATH))
			continue;
		add_file_rule(arena, profile,
			      RIGHT_READ | (mount->writable ? RIGHT_WRITE | sockets : 0),
			      mount->target, mount->at);
	}
	FOR_EACH(binding, &container->secret_bindings) {
		if (binding->path) {
			add_file_rule(arena, profile, RIGHT_READ, SECRETS_DIRECTORY, binding->at);
			break;
		}
	}
}

static void add_port_rules(struct arena *arena, const struct container *container,
			   struct profile *profile)
{
	FOR_EACH(endpoint, &container->endpoints)
		add_port_rule(arena, profile, AVP_NET_BIND_TCP, endpoint->port, endpoint->port,
			      endpoint->at);
	FOR_EACH(edge, &container->outgoing_edges)
		add_port_rule(arena, profile, AVP_NET_CONNECT_TCP, (*edge)->endpoint->port,
			      (*edge)->endpoint->port, (*edge)->at);
	FOR_EACH(ports, &container->external_ports)
		add_port_rule(arena, profile, AVP_NET_CONNECT_TCP, ports->first, ports->last,
			      ports->at);
}

static void add_default_variable(struct container_builder *builder, const struct profile *declared,
				 struct profile *profile, const char *name, const char *value,
				 struct span at)
{
	if (!profile_find_setting(declared, SETTING_VARIABLE, name))
		PUSH(builder->deployment_builder->arena, &profile->settings,
		     NEW(builder->deployment_builder->arena, struct setting, SETTING_VARIABLE, name,
			 .value.path = value, .at = at));
}

const struct edge *find_proxy_edge(const struct container *container)
{
	FOR_EACH(edge, &container->outgoing_edges)
		if (strings_equal((*edge)->endpoint->name, "proxy"))
			return *edge;
	return nullptr;
}

void add_proxy_variables(struct container_builder *builder, const struct profile *declared,
			 struct profile *profile)
{
	static const char *const names[] = { "HTTPS_PROXY", "HTTP_PROXY", "https_proxy",
					     "http_proxy" };
	const struct edge *proxy = find_proxy_edge(&builder->container);
	if (!proxy)
		return;
	struct buffer no_proxy_hosts = { .arena = builder->deployment_builder->arena };
	buffer_format(&no_proxy_hosts, "localhost,127.0.0.1");
	FOR_EACH(edge, &builder->container.outgoing_edges) {
		const struct container *to = (*edge)->to;
		if (edge == builder->container.outgoing_edges.items || edge[-1]->to != to)
			buffer_join(&no_proxy_hosts, ",", to->name);
		/* For its replicas: node:http matches subdomains only with a leading dot. */
		if (to->role == ROLE_SANDBOX)
			buffer_format(&no_proxy_hosts, ",.%s", to->name);
		if (to->role == ROLE_RELAY)
			buffer_join(&no_proxy_hosts, ",", to->relays.items[0].to_host);
	}
	const char *url = arena_format(no_proxy_hosts.arena, "http://%s:%u", proxy->to->name,
				       proxy->endpoint->port);
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		add_default_variable(builder, declared, profile, names[i], url, proxy->at);
	add_default_variable(builder, declared, profile, "NO_PROXY", no_proxy_hosts.bytes,
			     proxy->at);
	add_default_variable(builder, declared, profile, "no_proxy", no_proxy_hosts.bytes,
			     proxy->at);
	/* Node.js ignores the other variables without this one. */
	add_default_variable(builder, declared, profile, "NODE_USE_ENV_PROXY", "1", proxy->at);
}

bool is_proxy_variable(struct container_builder *builder, const char *name)
{
	struct profile defaults = {};
	add_proxy_variables(builder, &(struct profile){}, &defaults);
	FOR_EACH(setting, &defaults.settings)
		if (strings_equal((*setting)->name, name))
			return true;
	return false;
}

static void reject_call_limits(struct container_builder *builder, const struct profile *profile)
{
	for (enum avp_limit limit = AVP_LIMIT_TIME; limit <= AVP_LIMIT_OUTPUT; limit++)
		if (profile_find_limit(profile, limit))
			ERROR(builder->deployment_builder->resolver, "misplaced",
			      profile_find_limit(profile, limit)->at,
			      "`%s` limits a call, and `%s` is a container",
			      limit_keywords.items[limit].name, profile->name);
}

static void reject_shadowed_secrets(struct container_builder *builder,
				    const struct profile *profile)
{
	FOR_EACH(binding, &builder->container.secret_bindings) {
		const struct setting *other =
			binding->variable
				? profile_find_setting(profile, SETTING_VARIABLE, binding->variable)
				: nullptr;
		if (other)
			diagnostic_add_note(ERROR(builder->deployment_builder->resolver,
						  "set-twice", binding->at, "`env %s` is set twice",
						  binding->variable),
					    other->at, "the other value");
	}
}

static const struct profile *derive_ready_profile(struct container_builder *builder)
{
	const struct container *container = &builder->container;
	struct arena *arena = builder->deployment_builder->arena;
	struct profile *profile =
		create_profile(arena, arena_format(arena, "%s.ready", container->name),
			       builder->ready_at, container->profile);
	FOR_EACH(endpoint, &container->endpoints)
		add_port_rule(arena, profile, AVP_NET_CONNECT_TCP, endpoint->port, endpoint->port,
			      builder->ready_at);
	merge_parents(builder->deployment_builder->resolver, profile);
	profile->is_container = true;
	profile->assertions.count = 0;
	return profile;
}

void derive_profiles(struct container_builder *builder)
{
	struct container *container = &builder->container;
	struct arena *arena = builder->deployment_builder->arena;
	struct profile *profile =
		create_profile(arena, container->name, container->at, builder->rules);
	profile->is_container = true;
	inherit_relay_waivers(container, profile);
	add_file_rules(arena, container, profile);
	add_port_rules(arena, container, profile);
	if (container->external_ports.count)
		PUSH(arena, &profile->parents,
		     find_library_profile(builder->deployment_builder, "name_lookup"));
	if (container->role == ROLE_SERVICE)
		add_proxy_variables(builder, builder->rules, profile);
	if (container->role == ROLE_SANDBOX) {
		derive_tool_profiles(builder);
		if (!is_on_host(builder))
			include_tools(builder, profile);
	}
	merge_parents(builder->deployment_builder->resolver, profile);
	reject_call_limits(builder, profile);
	reject_shadowed_secrets(builder, profile);
	container->profile = profile;
	if (container->ready_command.count)
		container->ready_profile = derive_ready_profile(builder);
}
