/* Finds syscall rules that can be removed, proved for all arguments. */
#include <ctype.h>

#include "base/strings.h"
#include "compiler/lower/ioctls.h"
#include "compiler/lower/proof/proof.h"
#include "tools/audit/lint/linter.h"

constexpr int STEP_BUDGET = 4 * PROOF_STEP_LIMIT;

/* A syscall's usefulness is the maximum over the architectures. */
enum usefulness {
	ABSENT,
	IMPOSSIBLE,
	CANCELED,
	REDUNDANT,
	NEEDED,
};

struct finding {
	enum usefulness usefulness;
	struct span other;
};

struct lint_context {
	struct linter *linter;
	struct arena scratch;
	/* The rules not yet found removable, so that all findings can be applied together. */
	LIST(const struct syscall_rule *)
	by_call[ARCH_COUNT][SYSCALL_NUMBER_LIMIT][SYSCALL_GUARD + 1];
};

/* Returns true if the syscall's other rules with `effect` match wherever `rule` does. A denial is
 * covered only by one with the same or a stronger verdict. */
static bool is_covered(struct lint_context *context, enum arch arch,
		       const struct syscall_rule *rule, enum syscall_effect effect,
		       struct span *ret_other)
{
	struct arena scratch = { 0 };
	LIST(struct syscall_rule) covering = { 0 };
	FOR_EACH(each, &context->by_call[arch][rule->number][effect]) {
		const struct syscall_rule *other = *each;
		bool is_weaker = rule->effect == SYSCALL_DENY && other->action != rule->action &&
				 (int32_t)(other->action & SECCOMP_RET_ACTION_FULL) >=
					 (int32_t)(rule->action & SECCOMP_RET_ACTION_FULL);
		if (other == rule || is_weaker || !conditions_may_overlap(rule->when, other->when))
			continue;
		PUSH(&scratch, &covering,
		     { SYSCALL_ALLOW, rule->number, SECCOMP_RET_ALLOW, other->when,
		       .at = other->at });
		if (!other->when || other->when == rule->when)
			break;
	}
	struct syscall_rules rules = { arch, SECCOMP_RET_KILL_PROCESS, covering.items,
				       covering.count };
	struct witness witness;
	bool covered = covering.count && prove_never(&rules, rule->number, rule->when,
						     VERDICT_DENIES, &witness) == PROOF_HOLDS;
	if (covered)
		*ret_other = covering.items[0].at;
	arena_free(&scratch);
	return covered;
}

/* Whether `rule` is the only rule that exempts one of its requests from the ioctl guard. A broader
 * rule does not make it redundant. */
static bool exempts_ioctl_request(struct lint_context *context, enum arch arch,
				  const struct syscall_rule *rule)
{
	struct arena scratch = {};
	const struct condition *named = find_named_ioctl_requests(
		&scratch, &(struct syscall_rules){ arch, .items = rule, .count = 1 });
	if (!named)
		return false;
	LIST(struct syscall_rule) other_rules = {};
	FOR_EACH(other, &context->by_call[arch][rule->number][SYSCALL_ALLOW])
		if (*other != rule)
			PUSH(&scratch, &other_rules, **other);
	const struct condition *guarded = build_ioctl_guard_condition(
		&scratch, &context->linter->compilation->policy,
		&(struct syscall_rules){ arch, .items = other_rules.items,
					 .count = other_rules.count });
	bool is_exemption = conditions_may_overlap(named, guarded);
	arena_free(&scratch);
	return is_exemption;
}

static struct finding classify_rule(struct lint_context *context, enum arch arch,
				    const struct syscall_rule *rule)
{
	struct finding finding = { .usefulness = NEEDED };
	if (rule->when && !conditions_may_overlap(rule->when, rule->when))
		finding.usefulness = IMPOSSIBLE;
	else if (rule->effect == SYSCALL_ALLOW &&
		 is_covered(context, arch, rule, SYSCALL_DENY, &finding.other))
		finding.usefulness = CANCELED;
	else if (is_covered(context, arch, rule, rule->effect, &finding.other) &&
		 !exempts_ioctl_request(context, arch, rule))
		finding.usefulness = REDUNDANT;
	return finding;
}

static void remove_rule(struct lint_context *context, enum arch arch,
			const struct syscall_rule *rule)
{
	auto rules = &context->by_call[arch][rule->number][rule->effect];
	/* Statements are checked in reverse order, so `rule` is near the end. */
	size_t index = --rules->count;
	while (rules->items[index] != rule)
		index--;
	memmove(&rules->items[index], &rules->items[index + 1],
		(rules->count - index) * sizeof(void *));
}

static bool contains_word(const char *text, const char *word)
{
	for (const char *found = text; (found = strstr(found + 1, word));) {
		char before = found[-1], after = found[strlen(word)];
		if (strchr(" ,", before) && !isalnum((unsigned char)after) && after != '_')
			return true;
	}
	return false;
}

static void report_finding(struct linter *linter, struct span at, bool deny, const char *subject,
			   struct finding finding)
{
	const char *verb = deny ? "denied" : "allowed";
	if (finding.usefulness == IMPOSSIBLE)
		lint_warn(linter, "dead-rule", at, "no call of %s meets this condition", subject);
	else if (finding.usefulness == CANCELED)
		diagnostic_add_note(
			lint_warn(linter, "dead-rule", at,
				  "this does not allow %s, because `deny` beats `allow`", subject),
			finding.other, "denied here");
	else
		diagnostic_add_note(
			lint_warn(linter, "redundant-rule", at, "%s is %s already", subject, verb),
			finding.other, "%s here", verb);
}

/* A member of a group cannot be removed alone, so it is reported only if the whole statement is
 * removable. */
static void check_statement(struct lint_context *context, const struct syscall_statement *statement)
{
	struct finding findings[SYSCALL_NUMBER_LIMIT] = { 0 }, whole = { 0 };
	size_t count, calls = 0;
	const struct syscall *table = get_syscall_table(&count);
	bool deny = false;
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		FOR_EACH(rule, &statement->rules[arch]) {
			struct finding
				*syscall_finding =
					&findings[find_syscall_by_number(arch, rule->number) -
						  table],
				arch_finding = classify_rule(context, arch, rule);
			calls += syscall_finding->usefulness == ABSENT;
			*syscall_finding = arch_finding.usefulness > syscall_finding->usefulness
						   ? arch_finding
						   : *syscall_finding;
			whole = arch_finding.usefulness > whole.usefulness ? arch_finding : whole;
			deny = rule->effect == SYSCALL_DENY;
		}
	}
	const char *text =
		source_format_statement(&context->scratch, context->linter->sources, statement->at);
	bool is_all_removable = whole.usefulness != NEEDED && calls > 1;
	if (is_all_removable)
		report_finding(context->linter, statement->at, deny, "what it names", whole);
	for (size_t i = 0; i < count; i++) {
		if (findings[i].usefulness == ABSENT || findings[i].usefulness == NEEDED ||
		    (whole.usefulness == NEEDED && !contains_word(text, table[i].name)))
			findings[i].usefulness = NEEDED;
		else if (!is_all_removable)
			report_finding(context->linter, statement->at, deny, table[i].name,
				       findings[i]);
	}
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		FOR_EACH(rule, &statement->rules[arch])
			if (findings[find_syscall_by_number(arch, rule->number) - table]
				    .usefulness != NEEDED)
				remove_rule(context, arch, rule);
}

/* A template gives each of its containers equivalent statements. */
static bool is_new_set(struct linter *linter, const struct profile *profile)
{
	struct buffer key = { .arena = linter->arena };
	FOR_EACH(statement, &profile->syscall_statements) {
		buffer_add(&key, &(*statement)->at, sizeof(struct span));
		buffer_add(&key, &(*statement)->equivalence_key, sizeof(void *));
	}
	return mark_first_occurrence(linter, "statements", key.bytes, key.size);
}

void find_redundant_syscall_rules(struct linter *linter, const struct profile *profile,
				  const struct map *inherited)
{
	LIST(const struct syscall_statement *) own = { 0 };
	FOR_EACH(statement, &profile->syscall_statements)
		if (is_own_rule(linter, inherited, (*statement)->at))
			PUSH(linter->arena, &own, *statement);
	if (!own.count || !is_new_set(linter, profile))
		return;

	struct lint_context context = { .linter = linter };
	FOR_EACH(statement, &profile->syscall_statements)
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
			FOR_EACH(rule, &(*statement)->rules[arch])
				PUSH(&context.scratch,
				     &context.by_call[arch][rule->number][rule->effect], rule);
	/* In reverse order, so that the first of two equivalent statements is kept. */
	while (own.count && proof_get_step_count() - linter->proof_steps_at_start < STEP_BUDGET)
		check_statement(&context, own.items[--own.count]);
	if (own.count)
		lint_warn(linter, "too-large", profile->at,
			  "there are too many conditions to check every syscall rule of `%s`",
			  profile->name);
	arena_free(&context.scratch);
}
