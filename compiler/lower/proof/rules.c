#include "compiler/lower/proof/rules.h"

#include <errno.h>

struct cached_comparison {
	struct cached_comparison *next; /* with the same values */
	struct condition comparison; /* its `values` pointer may dangle */
	BDD calls;
};

static BDD build_comparison(struct proof_context *context, const struct condition *comparison)
{
	struct operand operand = { offsetof(struct seccomp_data, args) +
					   comparison->argument * sizeof(uint64_t),
				   comparison->mask, comparison->is_signed };
	if (comparison->kind == CONDITION_IN)
		return set_build_membership(context, operand, comparison->values,
					    comparison->count);
	return set_build_comparison(context, operand,
				    comparison->kind == CONDITION_LESS ? BELOW : ABOVE,
				    comparison->values[0]);
}

static BDD get_comparison_set(struct proof_context *context, const struct condition *comparison)
{
	struct diagram_cache *cache = context->cache;
	size_t size = comparison->count * sizeof(uint64_t);
	void **slot = map_get_slot(&cache->arena, &cache->comparisons, comparison->values, size);
	for (const struct cached_comparison *cached = *slot; cached; cached = cached->next) {
		const struct condition *other = &cached->comparison;
		if (other->kind == comparison->kind && other->argument == comparison->argument &&
		    other->mask == comparison->mask && other->is_signed == comparison->is_signed)
			return cached->calls;
		engine_count_steps(1);
	}
	BDD calls = build_comparison(context, comparison);
	*slot = NEW(&cache->arena, struct cached_comparison, *slot, *comparison, calls);
	cache->size += size + sizeof(*comparison);
	return calls;
}

/* Joins halves, which makes fewer nodes than adding one part at a time. */
static BDD join_conditions(struct proof_context *context, int operation,
			   const struct condition *const *parts, size_t count)
{
	if (count == 1)
		return condition_build_set(context, parts[0]);
	BDD first = join_conditions(context, operation, parts, count / 2);
	BDD second = join_conditions(context, operation, parts + count / 2, count - count / 2);
	return bdd_apply(first, second, operation);
}

BDD condition_build_set(struct proof_context *context, const struct condition *when)
{
	if (!when)
		return bddtrue;
	switch (when->kind) {
	case CONDITION_IN:
	case CONDITION_LESS:
	case CONDITION_GREATER:
		return get_comparison_set(context, when);
	case CONDITION_NOT:
		return bdd_not(condition_build_set(context, when->parts[0]));
	case CONDITION_AND:
		return join_conditions(context, bddop_and, when->parts, when->count);
	case CONDITION_OR:
		return join_conditions(context, bddop_or, when->parts, when->count);
	}
	unreachable();
}

enum rank {
	RANK_GUARD,
	RANK_ALLOW,
	RANK_ERRNO,
	RANK_TRAP,
	RANK_KILL,
};

static enum rank get_rank(const struct syscall_rule *rule)
{
	if (rule->effect != SYSCALL_DENY)
		return rule->effect == SYSCALL_ALLOW ? RANK_ALLOW : RANK_GUARD;
	uint32_t action = rule->action & SECCOMP_RET_ACTION_FULL;
	if (action == SECCOMP_RET_KILL_PROCESS)
		return RANK_KILL;
	return action == SECCOMP_RET_TRAP ? RANK_TRAP : RANK_ERRNO;
}

/* The rules of one syscall, from last to first. */
struct chain {
	const struct link {
		const struct syscall_rule *rule;
		const struct link *previous;
	} *last;
	unsigned ranks; /* a bit for each enum rank among the rules */
};

struct rule_index {
	struct proof_context *context;
	const struct syscall_rules *rules;
	uint32_t first_number;
	struct chain *chains;
};

struct rule_index *rule_index_new(struct proof_context *context, const struct syscall_rules *rules,
				  uint32_t first_number, uint32_t count)
{
	struct chain *chains = NEW_ARRAY(&context->arena, struct chain, count);
	size_t link_count = 0;
	FOR_EACH(rule, rules)
		link_count += rule->number - first_number < count;
	struct link *links = NEW_ARRAY(&context->arena, struct link, link_count), *link = links;
	for (const struct syscall_rule *rule = rules->items; link < links + link_count; rule++) {
		if (rule->number - first_number >= count)
			continue;
		struct chain *chain = &chains[rule->number - first_number];
		*link = (struct link){ rule, chain->last };
		*chain = (struct chain){ link++, chain->ranks | 1U << get_rank(rule) };
	}
	return NEW(&context->arena, struct rule_index, context, rules, first_number, chains);
}

struct alternative {
	const struct condition *when, *first_comparison;
	size_t position;
};

static int compare_alternatives(const void *left, const void *right)
{
	const struct alternative *a = left, *b = right;
	const struct condition *x = a->first_comparison, *y = b->first_comparison;
	if (x->argument != y->argument)
		return COMPARE(x->argument, y->argument);
	return COMPARE(x->values[0], y->values[0]) ?: COMPARE(a->position, b->position);
}

/* Joining similar conditions copies few nodes of either diagram. No part may be nullptr. */
static void sort_by_first_comparison(struct arena *arena, const struct condition **parts,
				     size_t count)
{
	LIST(struct alternative) sorted = { 0 };
	for (size_t i = 0; i < count; i++) {
		const struct condition *first = parts[i];
		while (first->kind == CONDITION_NOT || first->kind == CONDITION_AND ||
		       first->kind == CONDITION_OR)
			first = first->parts[0];
		PUSH(arena, &sorted, { parts[i], first, i });
	}
	SORT(&sorted, compare_alternatives);
	for (size_t i = 0; i < count; i++)
		parts[i] = sorted.items[i].when;
}

static bool is_pair(const struct condition *when)
{
	return when->kind == CONDITION_AND && when->count == 2;
}

/* How many of the leading parts are `A and ...` with the same A. */
static size_t count_pairs_with_same_first(struct proof_context *context,
					  const struct condition *const *parts, size_t count)
{
	size_t pair_count = 0;
	while (pair_count < count && is_pair(parts[pair_count]) &&
	       condition_build_set(context, parts[pair_count]->parts[0]) ==
		       condition_build_set(context, parts[0]->parts[0]))
		pair_count++;
	return pair_count;
}

/* Reads `(A and B) or (A and C)` as `A and (B or C)`, which takes a third of the nodes. */
static const struct condition *factor_pairs(struct arena *arena,
					    const struct condition *const *pairs, size_t count)
{
	const struct condition **seconds = NEW_ARRAY(arena, const struct condition *, count);
	for (size_t i = 0; i < count; i++)
		seconds[i] = pairs[i]->parts[1];
	const struct condition *both[] = {
		pairs[0]->parts[0],
		NEW(arena, struct condition, .kind = CONDITION_OR, .count = count,
		    .parts = seconds),
	};
	return NEW(arena, struct condition, .kind = CONDITION_AND, .count = 2,
		   .parts = arena_copy(arena, both, sizeof(both)));
}

/* Rearranges `parts`. */
static BDD build_union(struct proof_context *context, const struct condition **parts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!parts[i])
			return bddtrue;
	struct arena *arena = &context->arena;
	sort_by_first_comparison(arena, parts, count);
	size_t part_count = 0;
	for (size_t i = 0, pair_count; i < count; i += pair_count ? pair_count : 1) {
		pair_count = count_pairs_with_same_first(context, parts + i, count - i);
		parts[part_count++] =
			pair_count > 1 ? factor_pairs(arena, parts + i, pair_count) : parts[i];
	}
	return part_count ? join_conditions(context, bddop_or, parts, part_count) : bddfalse;
}

static BDD build_allowed_set(struct proof_context *context, struct chain chain)
{
	LIST(const struct condition *) parts = { 0 };
	for (const struct link *link = chain.last; link; link = link->previous) {
		const struct syscall_rule *rule = link->rule;
		if (rule->effect != SYSCALL_ALLOW)
			continue;
		if (!rule->when)
			return bddtrue;
		PUSH(&context->arena, &parts, rule->when);
	}
	return build_union(context, parts.items, parts.count);
}

/* Makes the rules of `rank` override `decision`; the first rule has the highest precedence.
 * Adjacent rules with the same action form one layer, since each layer may copy the whole
 * decision. */
static BDD overlay_rules(struct proof_context *context, struct chain chain, enum rank rank,
			 BDD decision)
{
	if (!(chain.ranks & 1U << rank))
		return decision;
	for (const struct link *link = chain.last; link;) {
		LIST(const struct condition *) layer = { 0 };
		uint32_t action = 0;
		for (; link; link = link->previous) {
			const struct syscall_rule *rule = link->rule;
			if (get_rank(rule) != rank)
				continue;
			if (layer.count && rule->action != action)
				break;
			action = rule->action;
			PUSH(&context->arena, &layer, rule->when);
		}
		if (layer.count)
			decision = bdd_ite(build_union(context, layer.items, layer.count),
					   decision_build_constant(context, action), decision);
	}
	return decision;
}

BDD rules_build_decision(const struct rule_index *index, const struct region *region)
{
	struct proof_context *context = index->context;
	const struct arch_info *arch = get_arch_info(index->rules->arch);
	uint32_t number = region->number.low;
	if (region->arch.low != arch->audit_value ||
	    (arch->first_foreign_number && number >= arch->first_foreign_number))
		return decision_build_constant(context, SECCOMP_RET_KILL_PROCESS);
	if (!find_syscall_by_number(index->rules->arch, number))
		return decision_build_constant(context, SECCOMP_RET_ERRNO | ENOSYS);

	struct chain chain = index->chains[number - index->first_number];
	BDD decision = decision_build_constant(context, index->rules->default_action);
	BDD allowed = build_allowed_set(context, chain);
	if (allowed != bddfalse) {
		BDD allow = decision_build_constant(context, SECCOMP_RET_ALLOW);
		decision = bdd_ite(allowed, overlay_rules(context, chain, RANK_GUARD, allow),
				   decision);
	}
	decision = overlay_rules(context, chain, RANK_ERRNO, decision);
	decision = overlay_rules(context, chain, RANK_TRAP, decision);
	return overlay_rules(context, chain, RANK_KILL, decision);
}
