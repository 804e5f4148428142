/* A sandbox's profile includes all its tools' grants, so only its own denials can conflict with
 * them. */
#include "compiler/lower/cross_profile/checks.h"
#include "compiler/lower/lower.h"
#include "compiler/lower/proof/proof.h"
#include "compiler/model/keywords.h"

static void report_stacking_conflict(struct check_context *context, const struct profile *tool,
				     const char *needed, struct span allowed_at,
				     struct span denied_at)
{
	struct diagnostic *error = report_error(
		context->diagnostics, "container-refuses", denied_at,
		"the container refuses %s, which the tool `%s` is allowed", needed, tool->name);
	diagnostic_add_note(error, allowed_at, "allowed here");
	diagnostic_set_help(error, "deny it in the tool's profile too, or drop this denial");
}

static struct span find_allow_rule_span(const struct syscall_rules *rules,
					const struct syscall_rule *denial)
{
	FOR_EACH(rule, rules)
		if (rule->effect == SYSCALL_ALLOW && rule->number == denial->number &&
		    conditions_may_overlap(rule->when, denial->when))
			return rule->at;
	return (struct span){ 0 };
}

static void check_syscalls_for_arch(struct check_context *context, const struct profile *outer,
				    const struct confinement *tool, enum arch arch)
{
	struct arena scratch = { 0 };
	struct syscall_rules rules = get_enforced_rules(&scratch, tool, arch);
	FOR_EACH(statement, &outer->syscall_statements) {
		FOR_EACH(denial, &(*statement)->rules[arch]) {
			struct witness witness;
			if (denial->effect != SYSCALL_DENY ||
			    prove_never(&rules, denial->number, denial->when, VERDICT_PERMITS,
					&witness) == PROOF_HOLDS)
				continue;
			report_stacking_conflict(context, tool->profile,
						 find_syscall_by_number(arch, denial->number)->name,
						 find_allow_rule_span(&rules, denial), denial->at);
			break;
		}
	}
	arena_free(&scratch);
}

static void check_syscalls(struct check_context *context, const struct confinement *outer,
			   const struct confinement *tool)
{
	const struct filters *pair[] = { outer->filters, tool->filters };
	void **cached = map_get_slot(context->diagnostics->arena, &context->stacked_filters, pair,
				     sizeof(pair));
	size_t initial_error_count = context->diagnostics->error_count;
	for (enum arch arch = 0; !*cached && arch < ARCH_COUNT &&
				 context->diagnostics->error_count == initial_error_count;
	     arch++)
		check_syscalls_for_arch(context, outer->profile, tool, arch);
	*cached = context;
}

static void check_files(struct check_context *context, const struct confinement *outer,
			const struct confinement *tool)
{
	struct arena *arena = context->diagnostics->arena;
	FOR_EACH(denial, &outer->ruleset.denials) {
		FOR_EACH(grant, &tool->ruleset.grants) {
			const char *path =
				resolve_container_path(arena, tool->profile, grant->location);
			struct path_expression granted_path = { nullptr,
								path ? path : SCRATCH_DIRECTORY };
			if ((grant->rights & denial->rights) &&
			    path_expression_is_within(granted_path, denial->location))
				report_stacking_conflict(
					context, tool->profile,
					arena_format(
						arena, "%s on %s",
						format_keywords(arena, &file_right_keywords,
								grant->rights & denial->rights),
						path_expression_format(arena, grant->location)),
					grant->rules.items[0]->at, denial->rules.items[0]->at);
		}
	}
}

static void check_network(struct check_context *context, const struct profile *outer,
			  const struct confinement *tool)
{
	FOR_EACH(denial, &outer->port_rules) {
		FOR_EACH(rule, &tool->profile->port_rules) {
			unsigned rights = (*denial)->deny && !(*rule)->deny
						  ? (*denial)->rights & (*rule)->rights
						  : 0;
			unsigned first = (*denial)->first > (*rule)->first ? (*denial)->first
									   : (*rule)->first;
			unsigned port =
				rights ? ruleset_find_next_port(&tool->ruleset, rights, first)
				       : PORT_COUNT;
			if (port <= (*denial)->last && port <= (*rule)->last)
				report_stacking_conflict(
					context, tool->profile,
					arena_format(context->diagnostics->arena, "port %u", port),
					(*rule)->at, (*denial)->at);
		}
	}
}

static void check_tool(struct check_context *context, const struct confinement *outer,
		       const struct profile *profile)
{
	const struct confinement *tool = find_confinement(context->confinements, profile);
	check_syscalls(context, outer, tool);
	check_files(context, outer, tool);
	check_network(context, outer->profile, tool);
}

void check_stacking(struct check_context *context, const struct container *container)
{
	const struct confinement *outer =
		find_confinement(context->confinements, container->profile);
	FOR_EACH(tool, &container->sandbox.tools)
		check_tool(context, outer, tool->profile);
	if (container->sandbox.files)
		check_tool(context, outer, container->sandbox.files);
}
