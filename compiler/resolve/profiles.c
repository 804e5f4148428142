/* Resolves a `profile` statement, and merges its parents into it. */
#include "base/strings.h"
#include "compiler/resolve/resolver.h"

/* A profile's own or inherited setting, before duplicates are resolved. */
struct candidate {
	const struct setting *setting;
	const struct profile *parent; /* nullptr for the profile's own */
	size_t order;
};

static int compare_keys(const struct setting *a, const struct setting *b)
{
	return a->kind != b->kind ? COMPARE(a->kind, b->kind) : strcmp(a->name, b->name);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	int order = compare_keys(a->setting, b->setting);
	return order ? order : COMPARE(a->order, b->order);
}

static bool setting_values_equal(const struct setting *a, const struct setting *b)
{
	return a->none == b->none && a->inherit == b->inherit && a->amount == b->amount &&
	       path_expression_compare(a->value, b->value) == 0;
}

static void report_setting_conflict(struct resolver *resolver, const struct profile *profile,
				    const struct candidate *first, const struct candidate *second)
{
	static const char *const keywords[] = { [SETTING_VARIABLE] = "env ",
						[SETTING_LIMIT] = "limit ",
						[SETTING_WORKDIR] = "workdir",
						[SETTING_DEFAULT] = "default" };
	const char *key = arena_format(resolver->arena, "%s%s", keywords[first->setting->kind],
				       first->setting->name);
	if (!first->parent) {
		diagnostic_add_note(
			ERROR(resolver, "set-twice", second->setting->at, "`%s` is set twice", key),
			first->setting->at, "the other value");
		return;
	}
	struct diagnostic *error =
		ERROR(resolver, "parents-disagree", profile->at,
		      "the parents of `%s` disagree on `%s`", profile->name, key);
	diagnostic_add_note(error, first->setting->at, "from `%s`", first->parent->name);
	diagnostic_add_note(error, second->setting->at, "from `%s`", second->parent->name);
	diagnostic_set_help(error, "set `%s` in `%s` to choose", key, profile->name);
}

void inherit_settings(struct resolver *resolver, struct profile *profile)
{
	LIST(struct candidate) candidates = {};
	FOR_EACH(setting, &profile->settings)
		PUSH(resolver->arena, &candidates, { *setting, nullptr, candidates.count });
	FOR_EACH(parent, &profile->parents)
		FOR_EACH(setting, &(*parent)->settings)
			PUSH(resolver->arena, &candidates, { *setting, *parent, candidates.count });
	SORT(&candidates, compare_candidates);

	profile->settings.count = 0;
	const struct candidate *chosen = nullptr;
	size_t variable_count = 0;
	FOR_EACH(candidate, &candidates) {
		if (!chosen || compare_keys(chosen->setting, candidate->setting) != 0) {
			chosen = candidate;
			variable_count += chosen->setting->kind == SETTING_VARIABLE;
			PUSH(resolver->arena, &profile->settings, chosen->setting);
		} else if (!chosen->parent == !candidate->parent &&
			   !setting_values_equal(chosen->setting, candidate->setting)) {
			report_setting_conflict(resolver, profile, chosen, candidate);
		}
	}
	if (variable_count > AVP_VARIABLE_LIMIT)
		ERROR(resolver, "too-large", profile->at, "a profile may have at most %d variables",
		      AVP_VARIABLE_LIMIT);
}

/* A grandparent that two parents share must count once. */
static bool mark_first_occurrence(struct resolver *resolver, struct map *seen, const void *rule)
{
	return !seen || map_add(resolver->arena, seen, &rule, sizeof(rule));
}

static void inherit_rules(struct resolver *resolver, struct profile *profile,
			  const struct profile *parent, struct map *seen)
{
	FOR_EACH_RULE(each, parent)
		if (mark_first_occurrence(resolver, seen, each.rule))
			profile_add_rule(resolver->arena, profile, each.kind, each.rule);
	FOR_EACH(assertion, &parent->assertions)
		if (mark_first_occurrence(resolver, seen, *assertion))
			PUSH(resolver->arena, &profile->assertions, *assertion);
	for (enum claim claim = 0; claim < CLAIM_COUNT; claim++)
		if (!profile->waivers[claim].lo)
			profile->waivers[claim] = parent->waivers[claim];
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++)
		if (!profile->privates[kind].lo)
			profile->privates[kind] = parent->privates[kind];
}

size_t count_syscall_rules(const struct profile *profile)
{
	size_t count = 0;
	FOR_EACH(statement, &profile->syscall_statements)
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
			count += (*statement)->rules[arch].count;
	return count;
}

static size_t compute_inheritance_cost(const struct profile *parent)
{
	size_t cost = count_syscall_rules(parent) / COMPARISONS_PER_COST +
		      parent->assertions.count + parent->settings.count;
	for (enum rule_kind kind = 0; kind < RULE_KIND_COUNT; kind++)
		cost += profile_count_rules(parent, kind) *
			(kind == RULE_KIND_FILE || kind == RULE_KIND_PORT ? COST_OF_RULE : 1);
	FOR_EACH(rule, &parent->file_rules)
		cost += strlen((*rule)->location.path) / BYTES_PER_COST;
	return cost;
}

size_t count_question_comparisons(const struct profile *profile, const struct question *question)
{
	return question->kind == QUESTION_FILE
		       ? profile->file_rules.count
		       : profile->port_rules.count + profile->scope_rules.count;
}

/* Each assertion is checked against every rule of its kind. */
static size_t compute_assertion_cost(const struct profile *profile)
{
	size_t comparisons = profile->assertions.count * count_syscall_rules(profile);
	FOR_EACH(assertion, &profile->assertions)
		comparisons += count_question_comparisons(profile, &(*assertion)->question);
	return comparisons / COMPARISONS_PER_COST;
}

void merge_parents(struct resolver *resolver, struct profile *profile)
{
	struct map seen = {};
	FOR_EACH(each, &profile->parents) {
		const struct profile *parent = *each;
		if (!resolver_charge_expansion(resolver, compute_inheritance_cost(parent),
					       profile->at))
			return;
		inherit_rules(resolver, profile, parent,
			      profile->parents.count > 1 ? &seen : nullptr);
	}
	inherit_settings(resolver, profile);
	resolver_charge_expansion(resolver, COST_OF_PROFILE + compute_assertion_cost(profile),
				  profile->at);
}

bool resolve_profile_definition(struct definition *definition)
{
	const struct statement *statement = definition->statement;
	struct resolver *resolver = definition->scope->resolver;
	struct profile *profile =
		NEW(resolver->arena, struct profile, .name = definition->name, .at = statement->at);
	bool has_every_parent = true;
	for (size_t i = 0; statement->subjects && i < statement->subjects->parts.count; i++) {
		const struct node *name = statement->subjects->parts.items[i];
		const struct profile *parent =
			resolve_profile(definition->scope, name->text, name->at);
		if (parent)
			PUSH(resolver->arena, &profile->parents, parent);
		has_every_parent &= parent != nullptr;
	}

	struct scope *scope = scope_create_for_body(definition->scope, &statement->body);
	scope->is_incomplete = !has_every_parent;
	resolve_parameters(scope, &statement->body, profile);
	FOR_EACH(inner, &statement->body)
		if (!diagnostics_are_full(resolver->diagnostics))
			resolve_rule(scope, *inner, profile);
	expand_unused(scope);
	merge_parents(resolver, profile);
	definition->profile = profile;
	return has_every_parent;
}

const struct profile *resolve_profile(struct scope *scope, const char *name, struct span used_at)
{
	struct definition *definition = scope_find(scope, NAME_PROFILE, name, used_at);
	if (!definition || !definition_resolve(definition, used_at, resolve_profile_definition))
		return nullptr;
	return definition->profile;
}
