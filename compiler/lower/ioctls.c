#include "compiler/lower/ioctls.h"

#include "compiler/model/conditions.h"

static constexpr uint8_t REQUEST_ARGUMENT = 1;

struct request_list {
	uint64_t *items;
	size_t count, capacity;
};

const struct condition *get_unlisted_ioctl_condition(const struct policy *policy, enum arch arch)
{
	const struct profile *guard = policy->implied[IMPLIED_IOCTL_GUARD];
	return guard->syscall_statements.items[0]->rules[arch].items[0].when;
}

/* `request != X` excludes X, so values under an odd number of negations are skipped. */
static void collect_requests(struct arena *arena, const struct condition *condition,
			     bool is_negated, struct request_list *requests)
{
	switch (condition->kind) {
	case CONDITION_IN:
		if (!is_negated && condition->argument == REQUEST_ARGUMENT &&
		    condition->mask == UINT32_MAX)
			for (size_t i = 0; i < condition->count; i++)
				PUSH(arena, requests, condition->values[i]);
		break;
	case CONDITION_NOT:
		collect_requests(arena, condition->parts[0], !is_negated, requests);
		break;
	case CONDITION_AND:
	case CONDITION_OR:
		for (size_t i = 0; i < condition->count; i++)
			collect_requests(arena, condition->parts[i], is_negated, requests);
		break;
	case CONDITION_LESS:
	case CONDITION_GREATER:
		break;
	}
}

/* Whether `condition` only lists requests, so that it holds for each request that it names. */
static bool is_request_list(const struct condition *condition)
{
	if (condition->kind != CONDITION_OR)
		return condition->kind == CONDITION_IN;
	for (size_t i = 0; i < condition->count; i++)
		if (!is_request_list(condition->parts[i]))
			return false;
	return true;
}

static const struct condition *build_request_condition(struct arena *arena,
						       const struct request_list *requests)
{
	return NEW(arena, struct condition, CONDITION_IN, REQUEST_ARGUMENT, .mask = UINT32_MAX,
		   .count = requests->count, .values = requests->items);
}

const struct condition *find_named_ioctl_requests(struct arena *arena,
						  const struct syscall_rules *rules)
{
	uint32_t number = get_ioctl_number(rules->arch);
	struct request_list unconditional = {};
	LIST(const struct condition *) alternatives = {};
	FOR_EACH(rule, rules) {
		if (rule->effect != SYSCALL_ALLOW || rule->number != number || !rule->when)
			continue;
		struct request_list conditional = {};
		collect_requests(arena, rule->when, false,
				 is_request_list(rule->when) ? &unconditional : &conditional);
		if (!conditional.count)
			continue;
		const struct condition *parts[] = { build_request_condition(arena, &conditional),
						    rule->when };
		PUSH(arena, &alternatives,
		     NEW(arena, struct condition, CONDITION_AND, .count = ARRAY_LEN(parts),
			 .parts = arena_copy(arena, parts, sizeof(parts))));
	}
	if (unconditional.count)
		PUSH(arena, &alternatives, build_request_condition(arena, &unconditional));
	if (alternatives.count <= 1)
		return alternatives.count ? alternatives.items[0] : nullptr;
	return NEW(arena, struct condition, CONDITION_OR, .count = alternatives.count,
		   .parts = alternatives.items);
}

const struct condition *build_ioctl_guard_condition(struct arena *arena,
						    const struct policy *policy,
						    const struct syscall_rules *rules)
{
	const struct condition *unlisted = get_unlisted_ioctl_condition(policy, rules->arch),
			       *named = find_named_ioctl_requests(arena, rules);
	return named ? build_condition_difference(arena, unlisted, named) : unlisted;
}
