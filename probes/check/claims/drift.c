/* Turns comparison results into probes: one FAIL for each difference, or else one PASS. */
#include "probes/check/drift/drift.h"

#include "probes/check/claims/plan.h"
#include "tools/deploy/target.h"

/* The containers may hold secrets whose values this host does not store. */
struct finding report_comparison(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	struct finding finding = *(const struct finding *)probe->details;
	struct buffer actual = { .arena = &target->arena };
	buffer_format(&actual, "%s", finding.actual ?: "");
	if (finding.actual && contains_secret(target, &actual))
		finding.actual = "a value that contains a secret";
	return finding;
}

static void add_drift_probe(struct check *check, const struct comparison_result *result,
			    const char *claim, struct finding finding)
{
	const struct container *container = result->instance.container;
	struct probe_target *target = check->targets.items[0];
	FOR_EACH(candidate, &check->targets)
		if ((*candidate)->container == container &&
		    (*candidate)->replica == result->instance.index)
			target = *candidate;
	add_probe(get_engine_subject(target),
		  (struct probe){ AREA_DRIFT, result->kind, claim,
				  container ? container->at : get_deployment(target)->at,
				  .run = report_comparison,
				  .details = arena_copy(&target->arena, &finding, sizeof(finding)),
				  .subject_name =
					  container ? nullptr : get_deployment(target)->name });
}

static void plan_result(struct check *check, const struct comparison_result *result)
{
	const struct secret_store *secrets = check->platform->secrets;
	const char *claim =
		arena_format(result->arena, "matches the policy in %s", result->description);
	if (!result->differences.count)
		add_drift_probe(check, result, claim, PASSED);
	FOR_EACH(difference, &result->differences)
		add_drift_probe(check, result,
				arena_format(result->arena, "%s: %s", claim,
					     secret_store_redact(secrets, difference->field)),
				FINDING(FAIL, secret_store_redact(secrets, difference->expected),
					secret_store_redact(secrets, difference->actual)));
}

void plan_drift(struct check *check)
{
	struct project *project = check->platform->project;
	struct drift drift = { project, .files = build_target_output(check->compilation).files };
	int status = find_drift(check->platform, &drift);
	if (status < 0)
		add_drift_probe(check, &(struct comparison_result){ .kind = "configuration" },
				"matches the policy",
				FINDING(ERROR, "the deployment's state can be read",
					arena_copy_string(project->arena, project->error.message)));
	FOR_EACH(result, &drift.results)
		plan_result(check, *result);
}
