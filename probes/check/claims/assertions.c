/* Each `assert` becomes one probe, which runs the underlying probes and has their most severe
 * verdict. */
#include "compiler/query/deployment_query.h"
#include "probes/check/claims/plan.h"

static struct finding run_parts(const struct probe *probe)
{
	struct finding finding = PASSED;
	FOR_EACH(part, (const struct probes *)probe->details)
		finding = max_severity(finding, run_probe(part));
	finding.at = NO_SPAN;
	return finding;
}

/* Replaces the target's probes from index `first` on with one probe that runs them all. */
static void merge_probes(struct subject *subject, size_t first, const char *claim, struct span at)
{
	struct probe_target *target = subject->target;
	struct probes *parts = NEW_ARRAY(&target->arena, struct probes, 1);
	for (size_t i = first; i < target->probes.count; i++)
		PUSH(&target->arena, parts, target->probes.items[i]);
	target->probes.count = first;
	if (parts->count)
		PLAN(subject, AREA_ASSERTIONS, "assertion", claim, at, run_parts, parts);
	else
		PLAN(subject, AREA_ASSERTIONS, "assertion", claim, at, skip_probe,
		     "it cannot be tried without contacting a host outside");
}

void plan_profile_assertions(struct subject *subject)
{
	static void (*const planners[])(struct subject *, const struct assertion *) = {
		[QUESTION_FILE] = plan_file_assertion,	     [QUESTION_PORT] = plan_port_assertion,
		[QUESTION_SCOPE] = plan_scope_assertion,     [QUESTION_HOST] = plan_host_assertion,
		[QUESTION_SYSCALL] = plan_syscall_assertion,
	};
	static_assert(ARRAY_LEN(planners) == RULE_KIND_COUNT, "add a planner for each rule kind");
	struct probe_target *target = subject->target;
	FOR_EACH(each, &subject->profile->assertions) {
		const struct assertion *assertion = *each;
		size_t first = target->probes.count;
		planners[assertion->question.kind](subject, assertion);
		merge_probes(subject, first,
			     FORMAT(target, "%s %s", assertion->can ? "can" : "cannot",
				    describe_question(&target->arena, &assertion->question)),
			     assertion->at);
	}
}

static void plan_container_reachability(struct probe_target *target,
					const struct predicate *predicate, bool holds)
{
	FOR_EACH(edge, &target->container->outgoing_edges)
		if (holds && (*edge)->to == predicate->target &&
		    (!predicate->endpoint || predicate->endpoint == (*edge)->endpoint))
			plan_reach(target, *edge);
	if (!holds && predicate->target != target->container)
		plan_no_reach(target, predicate->target, predicate->endpoint);
}

static bool is_proxy(const struct endpoint *endpoint)
{
	return strings_equal(endpoint->name, "proxy");
}

static void plan_proxy_endpoints(struct probe_target *target, const struct predicate *predicate,
				 bool holds)
{
	FOR_EACH(proxy_container, &get_deployment(target)->containers) {
		FOR_EACH(endpoint, &(*proxy_container)->endpoints) {
			const struct edge *proxy_edge = nullptr;
			FOR_EACH(edge, &target->container->outgoing_edges)
				proxy_edge = (*edge)->endpoint == endpoint ? *edge : proxy_edge;
			if (proxy_edge && is_proxy(endpoint))
				plan_proxy_decision(target, proxy_edge, predicate->host,
						    predicate->port, holds);
			else if (!holds && is_proxy(endpoint) &&
				 *proxy_container != target->container)
				plan_no_reach(target, *proxy_container, endpoint);
		}
	}
}

/* A positive claim needs one working route. A negative claim needs every route to be blocked. */
static void plan_external_reachability(struct probe_target *target,
				       const struct predicate *predicate, bool holds)
{
	const struct deployment *deployment = get_deployment(target);
	const struct container *container = target->container;
	struct predicate direct = *predicate, any_host = *predicate;
	direct.directly = true;
	any_host.host = nullptr;
	if (holds && query_deployment(&target->arena, deployment,
				      &target->check->compilation->index, container, &direct)
			     .holds) {
		/* A pod has a route whatever its NetworkPolicy says. */
		if (!is_pod(target))
			PLAN(get_engine_subject(target), AREA_NETWORK, "route-out", "", NO_SPAN,
			     run_has_route_out, nullptr);
		return;
	}
	if (!holds && !container->external_ports.count && container->role != ROLE_RELAY)
		PLAN(get_engine_subject(target), AREA_NETWORK, "no-route-out", "", NO_SPAN,
		     is_pod(target) ? run_no_pod_egress : run_no_route_out, nullptr);
	else if (!holds && predicate->port &&
		 get_expected_port_error(get_command_subject(target), AVP_NET_CONNECT_TCP,
					 predicate->port))
		plan_port_assertion(
			get_command_subject(target),
			&(struct assertion){ .question = { .rights = AVP_NET_CONNECT_TCP,
							   .first_port = predicate->port,
							   .last_port = predicate->port } });
	else if (!holds)
		return;
	if (!predicate->directly &&
	    (!holds || query_deployment(&target->arena, deployment,
					&target->check->compilation->index, container, &any_host)
			       .holds))
		plan_proxy_endpoints(target, predicate, holds);
}

static struct finding run_file_exists(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct probe_options *options = probe->details;
	const char *line = session_run_operation(target, CONTEXT_UNCONFINED, options->arguments,
						 nullptr),
		   *control = RUN_UNCONFINED(target, "stat", "/");
	if (!is_ok(control))
		return report_control_failure(target, "/ exists", control);
	bool is_absent = strings_equal(line, "ENOENT stat") || strings_equal(line, "ENOTDIR stat");
	return FINDING(!is_absent && !is_ok(line)	       ? ERROR
		       : is_absent != is_ok(options->expected) ? PASS
							       : FAIL,
		       options->expected, line);
}

static struct finding run_has_persistent_storage(const struct probe *probe)
{
	struct finding finding = run_no_persistent_storage(probe);
	return finding.verdict == ERROR ? finding
					: FINDING(finding.verdict == FAIL ? PASS : FAIL,
						  "a persistent writable mount",
						  finding.actual ? finding.actual : "none");
}

static void plan_predicate(struct probe_target *target, const struct predicate *predicate,
			   bool holds)
{
	const struct secret *secret = predicate->secret;
	switch (predicate->kind) {
	case PREDICATE_REACH:
		(predicate->target ? plan_container_reachability
				   : plan_external_reachability)(target, predicate, holds);
		break;
	case PREDICATE_SECRET:
		plan_secret(target, secret);
		if (secret->master && !container_find_secret_binding(target->container, secret))
			plan_secret(target, secret->master);
		break;
	case PREDICATE_FILE:
		PLAN(get_engine_subject(target), AREA_FILES, "file", "", NO_SPAN, run_file_exists,
		     PROBE_OPTIONS(target, COPY_ARGUMENTS(target, "stat", predicate->path),
				   .expected = holds ? "ok" : "ENOENT stat"));
		break;
	case PREDICATE_STORAGE:
		PLAN(get_engine_subject(target), AREA_FILES, "keeps-nothing", "", NO_SPAN,
		     holds ? run_has_persistent_storage : run_no_persistent_storage, nullptr);
		break;
	}
}

void plan_deployment_assertions(struct probe_target *target)
{
	const struct deployment *deployment = get_deployment(target);
	const struct container *container = target->container;
	FOR_EACH(assertion, &deployment->assertions) {
		bool is_named = false;
		FOR_EACH(subject, &assertion->subjects)
			is_named |= *subject == container;
		if (is_named == (assertion->quantifier == FOR_ONLY) ||
		    assertion->predicate.target == container)
			continue;
		struct fact fact = query_deployment(&target->arena, deployment,
						    &target->check->compilation->index, container,
						    &assertion->predicate);
		size_t first = target->probes.count;
		plan_predicate(target, &assertion->predicate, fact.holds);
		/* `fact.text` starts with the container's name. */
		merge_probes(get_engine_subject(target), first, strchr(fact.text, ' ') + 1,
			     assertion->at);
	}
}
