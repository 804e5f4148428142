/* Finds the features that Kubernetes cannot enforce for each container. For that target, each must
 * be waived, and the model is then weakened to describe what is enforced. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

constexpr int COST_OF_REPLICA = 128;

struct call_set {
	bool has[ARCH_COUNT][SYSCALL_NUMBER_LIMIT];
};

struct call_sets {
	struct call_set forking, runtime_denied, descriptor_copying;
};

static void add_calls(struct arena *arena, struct call_set *set, const char *names)
{
	for (char *rest = arena_copy_string(arena, names), *name; (name = strsep(&rest, " "));)
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
			if (find_syscall_by_name(name)->number[arch] != SYSCALL_ABSENT)
				set->has[arch][find_syscall_by_name(name)->number[arch]] = true;
}

static const struct call_sets *create_call_sets(struct arena *arena)
{
	struct call_sets *sets = NEW_ARRAY(arena, struct call_sets, 1);
	add_calls(arena, &sets->forking, "clone clone3 fork vfork");
	/* Syscalls that need no capability, and that container runtimes deny by default. */
	add_calls(
		arena, &sets->runtime_denied,
		"add_key keyctl request_key bpf perf_event_open userfaultfd fanotify_init kcmp "
		"process_madvise syslog get_mempolicy set_mempolicy set_mempolicy_home_node mbind "
		"migrate_pages move_pages io_uring_setup unshare setns");
	add_calls(arena, &sets->descriptor_copying, "pidfd_getfd");
	return sets;
}

/* Returns the span of the first statement that allows one of `calls`, or an empty span. */
static struct span find_allowing_statement(const struct profile *profile,
					   const struct call_set *calls)
{
	FOR_EACH(statement, &profile->syscall_statements)
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
			FOR_EACH(rule, &(*statement)->rules[arch])
				if (rule->effect == SYSCALL_ALLOW && calls->has[arch][rule->number])
					return (*statement)->at;
	return (struct span){};
}

/* A sandbox needs pidfd_getfd only for a tool that listens. */
static struct span find_runtime_denied_syscall(const struct call_sets *sets,
					       const struct container *container)
{
	FOR_EACH(tool, &container->sandbox.tools)
		FOR_EACH(rule, &tool->profile->port_rules)
			if (!(*rule)->deny && ((*rule)->rights & AVP_NET_BIND_TCP))
				return (*rule)->at;
	struct span at = find_allowing_statement(container->profile, &sets->runtime_denied);
	return at.lo || container->role == ROLE_SANDBOX
		       ? at
		       : find_allowing_statement(container->profile, &sets->descriptor_copying);
}

static const struct mount *find_writable_scratch(const struct container *container)
{
	FOR_EACH(rule, &container->profile->file_rules) {
		if ((*rule)->deny || !((*rule)->rights & RIGHT_WRITE))
			continue;
		FOR_EACH(mount, &container->mounts) {
			struct path_expression scratch = { nullptr, mount->target };
			if (mount->kind == MOUNT_SCRATCH &&
			    (path_expression_is_within(scratch, (*rule)->location) ||
			     path_expression_is_within((*rule)->location, scratch)))
				return mount;
		}
	}
	return nullptr;
}

/* The pod may reach DNS because avp-pod needs it, so only the profile blocks the command. Returns
 * the span of the rule or waiver that lets the command reach it. */
static struct span find_dns_access(const struct container *container, unsigned dns_pod_port)
{
	const struct profile *profile = container->profile;
	if (container->external_ports.count || !container_needs_dns(container))
		return (struct span){};
	FOR_EACH(rule, &profile->port_rules)
		if (!(*rule)->deny && ((*rule)->rights & NETWORK_CONNECT) &&
		    (port_rule_covers(*rule, DNS_PORT) || port_rule_covers(*rule, dns_pod_port)))
			return (*rule)->at;
	return profile->waivers[CLAIM_UDP_PORTS].lo ? profile->waivers[CLAIM_UDP_PORTS]
						    : profile->waivers[CLAIM_TCP_PORTS];
}

/* Counts the proxy's clients that `list` applies to, or all of them if `list` is nullptr. */
static size_t count_proxy_clients(const struct container *proxy, const struct host_list *list)
{
	size_t count = 0;
	FOR_EACH(edge, &proxy->incoming_edges)
		count += (*edge)->endpoint->port == proxy->egress.proxy_port &&
			 (!list || host_list_applies_to(list, (*edge)->from));
	return count;
}

static struct span find_per_client_host_list(const struct container *proxy)
{
	FOR_EACH(list, &proxy->egress.host_lists) {
		size_t client_count = count_proxy_clients(proxy, list);
		if (client_count && client_count < count_proxy_clients(proxy, nullptr))
			return list->at;
	}
	return (struct span){};
}

static struct span find_specific_published_address(const struct container *container)
{
	FOR_EACH(relay, &container->relays)
		if (relay_is_public(relay) && !strings_equal(relay->published_address, "0.0.0.0") &&
		    !strings_equal(relay->published_address, "::"))
			return relay->at;
	return (struct span){};
}

static struct span find_completion_dependency(const struct container *container)
{
	FOR_EACH(dependency, &container->after)
		if (container_runs_to_completion(*dependency))
			return container->at;
	return (struct span){};
}

static struct span get_limit_span(const struct container *container, enum capacity capacity)
{
	struct span at = container->capacities[capacity].at;
	return at.lo ? at : container->at;
}

/* Returns the span of the statement that requires `feature`, or an empty span if `container` does
 * not need it. */
static struct span find_requiring_statement(const struct call_sets *sets,
					    const struct container *container,
					    enum unsupported_feature feature)
{
	const struct kubernetes *kubernetes =
		get_container_builder(container)->deployment_builder->kubernetes;
	const struct mount *scratch;
	switch (feature) {
	case UNSUPPORTED_PIDS:
		return container->capacities[CAPACITY_PIDS].value &&
				       find_allowing_statement(container->profile, &sets->forking)
					       .lo
			       ? get_limit_span(container, CAPACITY_PIDS)
			       : (struct span){};
	case UNSUPPORTED_NOEXEC:
	case UNSUPPORTED_INODES:
		scratch = find_writable_scratch(container);
		return scratch ? scratch->at : (struct span){};
	case UNSUPPORTED_LOGS:
		return get_limit_span(container, CAPACITY_LOGS);
	case UNSUPPORTED_DNS:
		return find_dns_access(container, kubernetes ? kubernetes->dns.port : DNS_PORT);
	case UNSUPPORTED_CALLER_HOSTS:
		return find_per_client_host_list(container);
	case UNSUPPORTED_PUBLISHED_ADDRESS:
		return find_specific_published_address(container);
	case UNSUPPORTED_START_ORDER:
		return find_completion_dependency(container);
	case UNSUPPORTED_SYSCALLS:
		return find_runtime_denied_syscall(sets, container);
	case UNSUPPORTED_FEATURE_COUNT:
		break;
	}
	return (struct span){};
}

/* Gives every client the union of all clients' allowed hosts. */
static void merge_host_lists(struct container *proxy)
{
	bool all_are_restricted = true;
	FOR_EACH(edge, &proxy->incoming_edges) {
		bool is_restricted = (*edge)->endpoint->port != proxy->egress.proxy_port;
		FOR_EACH(list, &proxy->egress.host_lists)
			is_restricted |= host_list_applies_to(list, (*edge)->from);
		all_are_restricted &= is_restricted;
	}
	FOR_EACH(list, &proxy->egress.host_lists)
		if (count_proxy_clients(proxy, list))
			list->clients.count = 0;
	if (!all_are_restricted)
		proxy->egress.host_lists.count = 0;
}

static void apply_waivers(struct container *container)
{
	FOR_EACH(mount, &container->mounts)
		mount->executable =
			mount->kind == MOUNT_SCRATCH &&
			(container->unsupported_features & UNSUPPORTED_BIT(UNSUPPORTED_NOEXEC));
	if (container->unsupported_features & UNSUPPORTED_BIT(UNSUPPORTED_CALLER_HOSTS))
		merge_host_lists(container);
}

static void require_waiver(struct deployment_builder *builder, const struct call_sets *sets,
			   enum unsupported_feature feature)
{
	const struct container *first = nullptr;
	size_t count = 0;
	FOR_EACH(each, &builder->containers)
		if (((*each)->container.unsupported_features & UNSUPPORTED_BIT(feature)) &&
		    !count++)
			first = &(*each)->container;
	if (!first || kubernetes_find_waiver(builder->kubernetes, feature).lo)
		return;
	const char *others =
		count > 1 ? arena_format(builder->arena, " and %zu more", count - 1) : "";
	diagnostic_set_help(ERROR(builder->resolver, "not-enforceable",
				  find_requiring_statement(sets, first, feature),
				  "Kubernetes %s, so `%s`%s could %s",
				  unsupported_feature_descriptions[feature].limitation, first->name,
				  others, unsupported_feature_descriptions[feature].effect),
			    "to accept that, add `waive %s` to the deployment's `kubernetes` block",
			    unsupported_feature_keywords.items[feature].name);
}

static void reject_mount(struct deployment_builder *builder, const struct mount *mount,
			 const char *message, const char *help)
{
	diagnostic_set_help(ERROR(builder->resolver, "not-enforceable", mount->at, "%s", message),
			    "%s", help);
}

static void check_host_mount(struct deployment_builder *builder, const struct mount *mount,
			     bool writes_volume)
{
	const struct volume_claim *own_claim =
		kubernetes_find_claim(builder->kubernetes, mount->source, false);
	if (mount->writable && !own_claim)
		reject_mount(
			builder, mount, "a pod cannot write to a directory of this host",
			arena_format(
				builder->arena,
				"mount a volume, or add `claim \"NAME\" for %s` to `kubernetes`",
				string_quote(builder->arena, mount->source)));
	else if (mount->writable && writes_volume)
		reject_mount(builder, mount,
			     "Kubernetes would give every file of this claim to another "
			     "group, as it must for the container's volume",
			     "make both volumes, or both host paths with claims");
	if (!builder->kubernetes)
		return;
	FOR_EACH(claim, &builder->kubernetes->claims)
		if (claim != own_claim && !claim->is_for_volume &&
		    (path_is_within(mount->source, claim->source) ||
		     path_is_within(claim->source, mount->source)))
			reject_mount(builder, mount,
				     arena_format(builder->arena,
						  "this overlaps %s, but would not share the files "
						  "of its claim",
						  string_quote(builder->arena, claim->source)),
				     "mount the same path");
}

/* Reports the mounts and hosts that cannot work on Kubernetes, even with a waiver. */
static void reject_unsupported_statements(struct deployment_builder *builder,
					  const struct container *container)
{
	bool writes_volume = false;
	FOR_EACH(mount, &container->mounts)
		writes_volume |= mount->kind == MOUNT_VOLUME && mount->writable;
	FOR_EACH(mount, &container->mounts) {
		if (mount->kind == MOUNT_HOST)
			check_host_mount(builder, mount, writes_volume);
		if (container->outgoing_edges.count && strings_equal(mount->target, "/etc/hosts"))
			reject_mount(builder, mount, "a pod resolves its peers through /etc/hosts",
				     "mount the file elsewhere");
	}
	FOR_EACH(relay, &container->relays)
		if (strings_equal(relay->to_host, ENGINE_HOST))
			ERROR(builder->resolver, "not-enforceable", relay->at,
			      "a cluster has no `" ENGINE_HOST "`");
	FOR_EACH(gate, &container->egress.gates)
		if (strings_equal(gate->host, ENGINE_HOST))
			ERROR(builder->resolver, "not-enforceable", gate->at,
			      "a cluster has no `" ENGINE_HOST "`");
}

void find_unsupported_features(struct deployment_builder *builder)
{
	bool applies_block = deployment_get_target(builder->deployment)->applies_kubernetes_block;
	if (builder->resolver->diagnostics->error_count || (!applies_block && !builder->kubernetes))
		return;
	const struct call_sets *sets = create_call_sets(builder->arena);
	FOR_EACH(each, &builder->containers)
		for (enum unsupported_feature feature = 0; feature < UNSUPPORTED_FEATURE_COUNT;
		     feature++)
			if (find_requiring_statement(sets, &(*each)->container, feature).lo)
				(*each)->container.unsupported_features |= UNSUPPORTED_BIT(feature);
	if (!applies_block)
		return;

	if (!builder->kubernetes || !builder->kubernetes->runtime_image)
		diagnostic_set_help(
			ERROR(builder->resolver, "missing-statement",
			      builder->kubernetes ? builder->kubernetes->at
						  : builder->deployment->at,
			      "Kubernetes needs an image that holds avpol's runtime"),
			"add `kubernetes { runtime \"REGISTRY/avpol-runtime:" AVPOL_VERSION
			"\" }`; the output then has its Dockerfile");
	for (enum unsupported_feature feature = 0; feature < UNSUPPORTED_FEATURE_COUNT; feature++)
		require_waiver(builder, sets, feature);
	FOR_EACH(each, &builder->containers) {
		struct container *container = &(*each)->container;
		reject_unsupported_statements(builder, container);
		apply_waivers(container);
		/* Each replica of a sandbox is a Service, and a name for each caller. */
		if (container->role == ROLE_SANDBOX)
			resolver_charge_expansion(
				builder->resolver,
				container->replicas *
					(COST_OF_REPLICA +
					 COST_OF_RULE * container->incoming_edges.count),
				container->replicas_at);
	}
}
