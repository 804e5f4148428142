#include "compiler/lower/lower.h"
#include "compiler/lower/proof/proof.h"
#include "compiler/model/keywords.h"
#include "compiler/query/profile_query.h"

static const char *describe_effect(struct arena *arena, const struct syscall_rule *rule)
{
	const char *text =
		rule->action == SECCOMP_RET_ALLOW ? "allowed"
		: rule->action == SECCOMP_RET_USER_NOTIF
			? "carried out by the supervisor"
			: arena_format(arena, "denied with %s", format_action(arena, rule->action));
	return rule->reason ? arena_format(arena, "%s (%s)", text, rule->reason) : text;
}

static void cite_rules(struct arena *arena, const struct confinement *confinement, enum arch arch,
		       uint32_t number, const struct condition *when, struct query_result *result)
{
	struct arena scratch = { 0 };
	struct syscall_rules rules = get_enforced_rules(&scratch, confinement, arch);
	bool is_allowed = false, is_denied = false;
	for (enum syscall_effect effect = SYSCALL_ALLOW; effect <= SYSCALL_GUARD; effect++) {
		FOR_EACH(rule, &rules) {
			if (rule->number != number || rule->effect != effect ||
			    (effect == SYSCALL_GUARD && !is_allowed) ||
			    !conditions_may_overlap(rule->when, when))
				continue;
			is_allowed |= effect == SYSCALL_ALLOW;
			is_denied |= effect == SYSCALL_DENY;
			PUSH(arena, &result->reasons, { rule->at, describe_effect(arena, rule) });
		}
	}
	if (!is_allowed && !is_denied)
		PUSH(arena, &result->reasons,
		     { .text = arena_format(arena, "no rule allows this call of %s, so it gives %s",
					    find_syscall_by_number(arch, number)->name,
					    format_action(arena, rules.default_action)) });
	arena_free(&scratch);
}

static const char *format_witness(struct arena *arena, enum arch arch, uint32_t number,
				  struct witness witness)
{
	witness.call.nr = (int)number;
	return format_syscall(arena, arch, &witness.call);
}

void query_syscall(struct arena *arena, const struct confinement *confinement, enum arch arch,
		   const struct syscall *call, const struct condition *when,
		   struct query_result *result)
{
	if (call->number[arch] == SYSCALL_ABSENT) {
		PUSH(arena, &result->reasons,
		     { .text = arena_format(arena, "%s has no %s", get_arch_info(arch)->name,
					    call->name) });
		return;
	}
	uint32_t number = (uint32_t)call->number[arch];
	const struct filter *filter = &confinement->filters->enforced[arch];
	struct witness allowed, refused;
	enum proof_result never =
		prove_filter_never(filter, arch, number, when, VERDICT_PERMITS, &allowed);
	result->is_allowed = never == PROOF_REFUTED;
	result->is_undecided = never == PROOF_TOO_LARGE;
	if (never != PROOF_HOLDS)
		result->example = result->is_allowed ? format_witness(arena, arch, number, allowed)
						     : "a call that is too complex to rule out";
	if (!confinement->filters->lacks_rules && !result->is_undecided)
		cite_rules(arena, confinement, arch, number, when, result);
	if (result->is_allowed && prove_filter_never(filter, arch, number, when, VERDICT_DENIES,
						     &refused) == PROOF_REFUTED)
		PUSH(arena, &result->reasons,
		     { .text = arena_format(
			       arena, "only with some arguments: %s is allowed, but %s gives %s",
			       result->example, format_witness(arena, arch, number, refused),
			       format_action(arena, refused.left)) });
}

void require_any_syscall(struct arena *arena, const struct confinement *confinement, enum arch arch,
			 const char *const *names, const struct condition *when,
			 struct query_result *result)
{
	for (const char *const *name = names; *name; name++) {
		int number = find_syscall_by_name(*name)->number[arch];
		if (number != SYSCALL_ABSENT &&
		    prove_filter_never(&confinement->filters->enforced[arch], arch,
				       (uint32_t)number, when, VERDICT_PERMITS,
				       &(struct witness){ 0 }) != PROOF_HOLDS)
			return;
	}
	query_syscall(arena, confinement, arch, find_syscall_by_name(*names), when, result);
	result->is_allowed = false;
	result->example = nullptr;
}
