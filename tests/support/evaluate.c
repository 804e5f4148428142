#include "tests/support/evaluate.h"

#include <errno.h>

static bool is_below(const struct condition *test, uint64_t left, uint64_t right)
{
	if (!test->is_signed)
		return left < right;
	if (test->mask == UINT32_MAX)
		return (int32_t)left < (int32_t)right;
	return (int64_t)left < (int64_t)right;
}

static size_t count_true_parts(const struct condition *when, const struct seccomp_data *call)
{
	size_t count = 0;
	for (size_t i = 0; i < when->count; i++)
		count += evaluate_condition(when->parts[i], call);
	return count;
}

bool evaluate_condition(const struct condition *when, const struct seccomp_data *call)
{
	if (!when)
		return true;
	uint64_t operand = call->args[when->argument] & when->mask;
	switch (when->kind) {
	case CONDITION_IN:
		for (size_t i = 0; i < when->count; i++)
			if (operand == when->values[i])
				return true;
		return false;
	case CONDITION_LESS:
		return is_below(when, operand, when->values[0]);
	case CONDITION_GREATER:
		return is_below(when, when->values[0], operand);
	case CONDITION_NOT:
		return !evaluate_condition(when->parts[0], call);
	case CONDITION_AND:
		return count_true_parts(when, call) == when->count;
	case CONDITION_OR:
		return count_true_parts(when, call) > 0;
	}
	__builtin_unreachable();
}

static int get_precedence(const struct syscall_rule *rule)
{
	if (rule->effect != SYSCALL_DENY)
		return 0;
	uint32_t action = rule->action & SECCOMP_RET_ACTION_FULL;
	return action == SECCOMP_RET_KILL_PROCESS ? 2 : action == SECCOMP_RET_TRAP;
}

static const struct syscall_rule *find_best_match(const struct syscall_rules *rules,
						  enum syscall_effect effect,
						  const struct seccomp_data *call)
{
	const struct syscall_rule *best = nullptr;
	for (size_t i = 0; i < rules->count; i++) {
		const struct syscall_rule *rule = &rules->items[i];
		if (rule->number == (uint32_t)call->nr && rule->effect == effect &&
		    evaluate_condition(rule->when, call) &&
		    (!best || get_precedence(rule) > get_precedence(best)))
			best = rule;
	}
	return best;
}

uint32_t evaluate_rules(const struct syscall_rules *rules, const struct seccomp_data *call)
{
	const struct arch_info *arch = get_arch_info(rules->arch);
	uint32_t number = (uint32_t)call->nr;
	if (call->arch != arch->audit_value ||
	    (arch->first_foreign_number && number >= arch->first_foreign_number))
		return SECCOMP_RET_KILL_PROCESS;
	if (!find_syscall_by_number(rules->arch, number))
		return SECCOMP_RET_ERRNO | ENOSYS;

	const struct syscall_rule *denial = find_best_match(rules, SYSCALL_DENY, call);
	if (denial)
		return denial->action;
	if (!find_best_match(rules, SYSCALL_ALLOW, call))
		return rules->default_action;
	const struct syscall_rule *guard = find_best_match(rules, SYSCALL_GUARD, call);
	return guard ? guard->action : SECCOMP_RET_ALLOW;
}
