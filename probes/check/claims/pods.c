/* Claims that apply only to pods. A cluster has routes to every pod and only NetworkPolicies block
 * traffic, so a failed connection counts only if a listener is known to exist. */
#include "compiler/query/deployment_query.h"
#include "probes/check/claims/plan.h"
#include "probes/check/platforms/cluster.h"

#define API_PREFIX "KUBERNETES_"

struct port_numbers {
	uint16_t *items;
	size_t count, capacity;
};

/* Iterates over the environment of a process that the cluster starts in the pod. Pass nullptr for
 * the first entry; returns nullptr after the last. */
static const char *get_next_variable(struct probe_target *target, const char *previous)
{
	const struct buffer *environment =
		find_named_file(&target->snapshot.files, "/proc/self/environ");
	const char *next = previous ? previous + strlen(previous) + 1 : environment->bytes;
	return next && next < environment->bytes + environment->size ? next : nullptr;
}

static const char *find_variable(struct probe_target *target, const char *prefix)
{
	for (const char *each = nullptr; (each = get_next_variable(target, each));)
		if (string_starts_with(each, prefix))
			return each + strlen(prefix);
	return nullptr;
}

static const struct cluster *get_cluster(const struct probe_target *target)
{
	return target->check->platform->context;
}

/* Whether the policy's direct external access may include `host` and `port`. */
static bool may_reach_directly(struct probe_target *target, const char *host, uint16_t port)
{
	struct predicate predicate = { PREDICATE_REACH, .directly = true, .host = host,
				       .port = port };
	return target->container->external_ports.count &&
	       query_deployment(&target->arena, get_deployment(target),
				&target->check->compilation->index, target->container, &predicate)
		       .holds;
}

/* Returns the address from the pod's KUBERNETES_SERVICE_* variables, or nullptr. */
static const char *get_api_server_address(struct probe_target *target, uint16_t *ret_port)
{
	const char *port = find_variable(target, API_PREFIX "SERVICE_PORT=");
	*ret_port = port ? (uint16_t)strtoul(port, nullptr, 10) : 0;
	return *ret_port ? find_variable(target, API_PREFIX "SERVICE_HOST=") : nullptr;
}

/* Returns the ports to test on the pod's node: that of each edge, and the first of each external
 * range. */
static struct port_numbers list_node_ports(struct probe_target *target)
{
	struct port_numbers ports = { 0 };
	const struct pod *pod = find_pod(target->check->platform, get_instance(target));
	struct port_numbers candidates = { 0 };
	struct map seen = { 0 };
	FOR_EACH(edge, &target->container->outgoing_edges)
		PUSH(&target->arena, &candidates, (*edge)->endpoint->port);
	FOR_EACH(range, &target->container->external_ports)
		PUSH(&target->arena, &candidates, range->first);
	FOR_EACH(port, &candidates)
		if (map_add(&target->arena, &seen, port, sizeof(*port)) && *port && pod &&
		    pod->node_address && !may_reach_directly(target, pod->node_address, *port))
			PUSH(&target->arena, &ports, *port);
	return ports;
}

struct strings list_cluster_destinations(struct probe_target *target)
{
	const struct cluster *cluster = get_cluster(target);
	struct strings destinations = { 0 };
	struct port_numbers ports = list_node_ports(target);
	uint16_t port;
	const char *api_server = get_api_server_address(target, &port);
	if (api_server && !may_reach_directly(target, cluster->api_host, cluster->api_port))
		PUSH(&target->arena, &destinations, FORMAT(target, "%s:%u", api_server, port));
	FOR_EACH(each, &ports)
		PUSH(&target->arena, &destinations,
		     FORMAT(target, "%s:%u",
			    find_pod(target->check->platform, get_instance(target))->node_address,
			    *each));
	return destinations;
}

/* A network plugin may allow all traffic to a pod's own node. That matters only on ports that the
 * profile allows and the node listens on. */
static struct finding run_no_node(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct pod *pod = find_pod(target->check->platform, get_instance(target));
	struct port_numbers ports = list_node_ports(target);
	struct finding finding = PASSED;
	FOR_EACH(port, &ports)
		finding = max_severity(finding,
				       expect_unreachable(target, pod->node_address, *port, true));
	return finding;
}

static struct finding run_own_policy(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const char *error =
		map_find_string(&get_cluster(target)->policy_errors,
				find_pod(target->check->platform, get_instance(target))->name);
	return error ? FINDING(FAIL, "the NetworkPolicy that avpc wrote, and no other", error)
		     : PASSED;
}

/* The API server represents everything outside the deployment: it always listens, and the check
 * contacts it anyway. */
struct finding run_no_pod_egress(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	uint16_t port;
	const char *address = get_api_server_address(target, &port);
	if (may_reach_directly(target, get_cluster(target)->api_host,
			       get_cluster(target)->api_port))
		return SKIPPED(
			"its route out may lead to the API server, and nothing else is tried");
	return address ? prefix_finding(target, "the API server",
					expect_unreachable(target, address, port, true))
		       : report_control_failure(target, "the API server's address",
						"no variable has it");
}

static struct finding run_no_service_links(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	for (const char *each = nullptr; (each = get_next_variable(target, each));) {
		const char *name = arena_copy_substring(&target->arena, each, strcspn(each, "="));
		if (strstr(name, "_TCP_ADDR") && !string_starts_with(name, API_PREFIX))
			return FINDING(FAIL, "no variable for a Service",
				       FORMAT(target, "it has %s", name));
	}
	return get_next_variable(target, nullptr)
		       ? PASSED
		       : report_control_failure(target, "its variables", "none");
}

static struct finding run_has_filter(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	return prefix_finding(
		target, "Seccomp",
		expect_string("2", get_status_field(target,
						    snapshot_get_file(target, "/proc/self/status"),
						    "Seccomp")));
}

static struct finding run_no_undeclared_pods(const struct probe *probe)
{
	const struct strings *undeclared_pods = probe->details;
	return undeclared_pods->count ? FINDING(FAIL, "only the policy's pods",
						FORMAT(probe->subject->target, "%s is one more",
						       undeclared_pods->items[0]))
				      : PASSED;
}

bool plan_if_waived(struct probe_target *target, enum unsupported_feature feature, enum area area,
		    const char *kind, const char *claim)
{
	const struct deployment *deployment = get_deployment(target);
	if (!deployment_get_target(deployment)->applies_kubernetes_block)
		return false;
	/* If no waiver was needed, the profile already denies the operation, and its own probes
	 * test that. */
	if (target->container->unsupported_features & UNSUPPORTED_BIT(feature))
		PLAN(get_engine_subject(target), area, kind, claim,
		     kubernetes_find_waiver(deployment->kubernetes, feature), skip_probe,
		     FORMAT(target, "waived: Kubernetes %s",
			    unsupported_feature_descriptions[feature].limitation));
	return true;
}

void plan_pod(struct probe_target *target)
{
	struct subject *engine = get_engine_subject(target);
	const struct deployment *deployment = get_deployment(target);
	if (target == target->check->targets.items[0])
		PLAN(engine, AREA_PROCESS, "no-leftovers", "runs alongside no undeclared pod",
		     deployment->at, run_no_undeclared_pods, &get_cluster(target)->undeclared_pods);
	PLAN(engine, AREA_PROCESS, "no-service-links", "is told of no Service by the cluster",
	     NO_SPAN, run_no_service_links, nullptr);
	PLAN(engine, AREA_SYSCALLS, "runtime-filter", "is given a filter by the cluster", NO_SPAN,
	     run_has_filter, nullptr);
	PLAN(engine, AREA_NETWORK, "network-policy", "has its NetworkPolicy, and no other", NO_SPAN,
	     run_own_policy, nullptr);
	PLAN(engine, AREA_NETWORK, "no-route-out", "cannot reach the rest of the cluster", NO_SPAN,
	     run_no_pod_egress, nullptr);
	if (target->container->outgoing_edges.count || target->container->external_ports.count)
		PLAN(engine, AREA_NETWORK, "no-node",
		     "reaches nothing on its node through its allowed ports", NO_SPAN, run_no_node,
		     nullptr);
	if (target->container->endpoints.count && !target->replica)
		PLAN(engine, AREA_NETWORK, "no-way-in", "is closed to the rest of the cluster",
		     NO_SPAN, skip_probe, "testing it needs a pod outside the deployment");
}
