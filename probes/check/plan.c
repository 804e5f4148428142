/* Creates a probe_target for each container replica or host profile, and calls the planners. */
#include <errno.h>

#include "probes/check/check.h"
#include "probes/check/claims/plan.h"
#include "runtime/servers/common/digest.h"

const char *const area_names[AREA_COUNT] = { "process", "syscalls",   "files",	    "network",
					     "limits",	"secrets",    "workspaces", "outbox",
					     "egress",	"assertions", "drift" };

const char *probe_get_subject_name(const struct probe *probe)
{
	struct probe_target *target = probe->subject->target;
	const struct platform *platform = target->check->platform;
	const char *name = probe->subject->profile->name;
	if (probe->subject_name)
		return probe->subject_name;
	if (!target->replica && !target->next_replica)
		return name;
	return FORMAT(target, "%s (%s)", name,
		      platform->get_name(platform, get_instance(target)) ?: "missing");
}

static struct probe_target *add_target(struct check *check, const char *name)
{
	struct arena *arena = &check->compilation->arena;
	struct probe_target *target = NEW(arena, struct probe_target, .check = check);
	PUSH(arena, &check->targets, target);
	void **first = map_get_string_slot(arena, &check->targets_by_name, name);
	if (*first) {
		struct probe_target *previous = check->targets.items[check->targets.count - 2];
		previous->next_replica = target;
		target->replica = previous->replica + 1;
	} else {
		*first = target;
	}
	return target;
}

static struct subject *add_subject(struct probe_target *target, enum subject_kind kind,
				   const struct profile *profile)
{
	struct subject *subject =
		NEW(&target->arena, struct subject, kind, target, profile,
		    find_confinement(&target->check->compilation->index, profile),
		    .query_options.arch = get_host_arch(), .landlock_abi = avp_landlock_abi());
	PUSH(&target->arena, &target->subjects, subject);
	return subject;
}

static void add_tool(struct probe_target *target, const char *name, const struct profile *profile)
{
	struct subject *subject = add_subject(target, SUBJECT_TOOL, profile);
	subject->tool = name;
	subject->outer = get_command_subject(target)->confinement;
	PUSH(&target->arena, &subject->query_options.values, { "workspace", WORKSPACE });
	PUSH(&target->arena, &subject->query_options.values,
	     { "server", RUNTIME_DIRECTORY "/avp-sandbox" });
	if (profile_permits(subject, AVP_FS_MAKE_REG, WORKSPACE))
		subject->workspace = WORKSPACE;
}

static void plan_profile(struct subject *subject)
{
	plan_process(subject);
	RULE_STEP(RULE_KIND_SYSCALL, plan_syscalls(subject));
	RULE_STEP(RULE_KIND_FILE, plan_grants(subject));
	RULE_STEP(RULE_KIND_PORT, plan_ports(subject));
	RULE_STEP_NONE(RULE_KIND_SCOPE, "planned with the ports");
	RULE_STEP(RULE_KIND_HOST, plan_host_rules(subject));
	REQUIRE_ALL_RULE_STEPS();
	plan_profile_assertions(subject);
}

static void plan_container_target(struct probe_target *target)
{
	const struct container *container = target->container;
	struct buffer bundle =
		build_container_bundle(&target->arena, target->check->compilation, container);
	target->digest = FORMAT(target, "%s",
				compute_bundle_digest((const struct avp_header *)bundle.bytes).hex);
	add_subject(target, SUBJECT_ENGINE, container->profile);
	add_subject(target, SUBJECT_CONTAINER, container->profile);
	FOR_EACH(tool, &container->sandbox.tools)
		add_tool(target, tool->name, tool->profile);
	if (container->role == ROLE_SANDBOX)
		add_tool(target, "read", container->sandbox.files);

	plan_container(target);
	if (is_pod(target))
		plan_pod(target);
	plan_mounts(target);
	plan_routes(target);
	plan_peers(target);
	plan_secrets(target);
	plan_egress(target);
	for (size_t i = 1; i < target->subjects.count; i++)
		plan_profile(target->subjects.items[i]);
	if (container->role == ROLE_SANDBOX) {
		plan_workspaces(target);
		plan_outbox(target);
	}
	plan_deployment_assertions(target);
}

static bool can_contact(const struct deployment *deployment, struct arena *arena, const char *name)
{
	FOR_EACH(container, &deployment->containers) {
		if ((*container)->role == ROLE_RELAY && strings_equal((*container)->name, name))
			return true;
		FOR_EACH(gate, &(*container)->egress.gates)
			if (strings_equal(
				    arena_format(arena, "%s.%s", (*container)->name, gate->name),
				    name))
				return true;
	}
	return false;
}

static bool is_area_selected(unsigned areas, enum area area)
{
	return !areas || areas & 1U << area;
}

static int plan_deployment(struct check *check)
{
	const struct deployment *deployment = check->compilation->policy.deployment;
	FOR_EACH(contact, &check->options.contacts)
		if (!can_contact(deployment, check->error.arena, *contact))
			return system_error_set(
				&check->error, -ENOENT,
				"`%s` is neither a gate, as in `gate.model`, nor a service",
				*contact);
	FOR_EACH(container, &deployment->containers)
		for (size_t remaining =
			     check->platform->count_instances(check->platform, *container);
		     remaining; remaining--)
			add_target(check, (*container)->name)->container = *container;
	FOR_EACH(target, &check->targets)
		plan_container_target(*target);
	if (check->targets.count && is_area_selected(check->options.areas, AREA_DRIFT))
		plan_drift(check);
	return 0;
}

static int plan_host(struct check *check)
{
	if (!check->compilation->policy.profiles.count)
		return system_error_set(&check->error, -ENOENT, "the policy has nothing to probe");
	int result = host_open(check);
	FOR_EACH(profile, &check->compilation->policy.profiles) {
		if (result < 0)
			break;
		struct subject *subject =
			add_subject(add_target(check, (*profile)->name), SUBJECT_PROFILE, *profile);
		host_fill_parameters(subject);
		if (get_expected_syscall_error(subject, "execve", 0, 0))
			PLAN(subject, AREA_PROCESS, "starts", "can start a command", NO_SPAN,
			     skip_probe,
			     "it denies execve, so it can only be inherited by other profiles");
		else
			plan_profile(subject);
	}
	return result;
}

static void filter_by_area(struct probes *probes, unsigned areas)
{
	size_t kept_count = 0;
	FOR_EACH(probe, probes)
		if (is_area_selected(areas, probe->area))
			probes->items[kept_count++] = *probe;
	probes->count = kept_count;
}

int check_plan(struct check *check)
{
	check->error.arena = &check->compilation->arena;
	int result = check->platform ? plan_deployment(check) : plan_host(check);
	FOR_EACH(target, &check->targets)
		filter_by_area(&(*target)->probes, check->options.areas);
	return result;
}

struct probe_list check_list_probes(const struct check *check)
{
	struct probe_list list = { 0 };
	for (enum area area = 0; area < AREA_COUNT; area++)
		FOR_EACH(target, &check->targets)
			FOR_EACH(probe, &(*target)->probes)
				if (probe->area == area)
					PUSH(&check->compilation->arena, &list, probe);
	return list;
}

void check_end(struct check *check)
{
	host_close(check);
	FOR_EACH(target, &check->targets) {
		FOR_EACH(document, &(*target)->documents)
			json_decref(*document);
		arena_free(&(*target)->arena);
	}
}
