/* Finds the assertions of a profile that the other side's assertions do not imply. */
#include "compiler/lower/proof/proof.h"
#include "compiler/model/conditions.h"
#include "runtime/launch/bundle/hosts.h"
#include "tools/audit/diff/comparison.h"

struct assertion_list {
	const struct assertion **items;
	size_t count, capacity;
};

struct assertion_set {
	struct arena *arena;
	struct assertion_list all;
	struct map by_key; /* of struct assertion_list */
};

/* Only assertions with the same polarity, kind and rights can imply each other. */
static const char *format_key(struct arena *arena, const struct assertion *assertion,
			      const char *object)
{
	return arena_format(arena, "%d %d %llx %s", assertion->can, assertion->question.kind,
			    (unsigned long long)assertion->question.rights, object);
}

static const char *format_object(struct arena *arena, const struct question *question)
{
	switch (question->kind) {
	case QUESTION_FILE:
		return path_expression_format(arena, question->location);
	case QUESTION_HOST:
		return question->host;
	case QUESTION_SYSCALL:
		return question->syscall->name;
	case QUESTION_PORT:
	case QUESTION_SCOPE:
		break;
	}
	return "";
}

static struct assertion_set build_set(struct arena *arena, const struct confinement *confinement)
{
	struct assertion_set set = { .arena = arena };
	PUSH_ALL(arena, &set.all, &confinement->profile->assertions);
	PUSH_ALL(arena, &set.all, &confinement->stored_assertions);
	FOR_EACH(assertion, &set.all) {
		const char *object = format_object(arena, &(*assertion)->question);
		void **slot = map_get_string_slot(arena, &set.by_key,
						  format_key(arena, *assertion, object));
		*slot = *slot ?: NEW_ARRAY(arena, struct assertion_list, 1);
		PUSH(arena, (struct assertion_list *)*slot, *assertion);
	}
	return set;
}

static const struct assertion_list *find_assertions(const struct assertion_set *set,
						    const struct assertion *assertion,
						    const char *object)
{
	return map_find_string(&set->by_key, format_key(set->arena, assertion, object));
}

/* `cannot` covers every descendant of its path. `can` covers only the path itself. */
static bool implies_path(const struct assertion_set *set, const struct assertion *assertion)
{
	struct path_expression location = assertion->question.location;
	while (!find_assertions(set, assertion, path_expression_format(set->arena, location)))
		if (assertion->can || !path_expression_move_to_parent(set->arena, &location))
			return false;
	return true;
}

static bool implies_host(const struct assertion_set *set, const struct assertion *assertion)
{
	const char *host = assertion->question.host;
	AVP_FOR_EACH_WILDCARD_SUFFIX(suffix, host)
		if (find_assertions(set, assertion, arena_format(set->arena, "*%s", suffix)))
			return true;
	return find_assertions(set, assertion, host);
}

/* A null condition matches every call. A proof that exceeds its limit gives false. */
static bool is_subset(struct arena *arena, const struct condition *inner,
		      const struct condition *outer)
{
	return !outer || prove_disjoint(build_condition_difference(arena, inner, outer), nullptr,
					&(struct witness){}) == PROOF_HOLDS;
}

/* `can` needs one call that matches, so a narrower condition implies it. `cannot` is implied when
 * the union of the other conditions contains its own. */
static bool implies_condition(struct arena *arena, const struct assertion_list *candidates,
			      const struct assertion *assertion, enum arch arch)
{
	const struct condition *condition = assertion->question.when[arch];
	/* An unchanged assertion is the common case, and needs the smallest proof. */
	FOR_EACH(candidate, candidates) {
		const struct condition *other = (*candidate)->question.when[arch];
		if (strings_equal((*candidate)->question.text, assertion->question.text) &&
		    is_subset(arena, other, condition) && is_subset(arena, condition, other))
			return true;
	}
	LIST(const struct condition *) parts = {};
	FOR_EACH(candidate, candidates) {
		const struct condition *other = (*candidate)->question.when[arch];
		if (assertion->can ? is_subset(arena, other, condition) : !other)
			return true;
		PUSH(arena, &parts, other);
	}
	return !assertion->can && is_subset(arena, condition,
					    &(struct condition){ CONDITION_OR, .count = parts.count,
								 .parts = parts.items });
}

static bool implies_syscall(const struct assertion_set *set, const struct assertion *assertion)
{
	const struct syscall *call = assertion->question.syscall;
	const struct assertion_list *candidates = find_assertions(set, assertion, call->name);
	for (enum arch arch = 0; candidates && arch < ARCH_COUNT; arch++)
		if (call->number[arch] != SYSCALL_ABSENT &&
		    !implies_condition(set->arena, candidates, assertion, arch))
			return false;
	return candidates;
}

static struct port_ranges list_port_ranges(const struct assertion_set *set,
					   const struct assertion *assertion)
{
	const struct assertion_list *assertions = find_assertions(set, assertion, "");
	struct port_ranges ranges = {};
	if (assertions)
		FOR_EACH(each, assertions)
			PUSH(set->arena, &ranges,
			     { (*each)->question.first_port, (*each)->question.last_port,
			       (*each)->at });
	return ranges;
}

static void report_assertion(const struct comparison *comparison, const struct assertion *assertion,
			     const char *question, struct span at)
{
	add_assertion_change(comparison, TEXT("%s %s", assertion->can ? "can" : "cannot", question),
			     at);
}

/* Port ranges are compared as sets, once for all assertions with the key of `assertion`. */
static void compare_port_assertions(const struct comparison *comparison,
				    const struct assertion_set *before,
				    const struct assertion_set *after,
				    const struct assertion *assertion)
{
	if (find_assertions(before, assertion, "")->items[0] != assertion)
		return;
	struct arena *arena = comparison->arena;
	uint64_t right = assertion->question.rights;
	struct port_ranges uncovered = subtract_port_ranges(
		arena, list_port_ranges(after, assertion), list_port_ranges(before, assertion));
	FOR_EACH(range, &uncovered)
		report_assertion(comparison, assertion,
				 TEXT("%s %s %s",
				      format_keywords(arena, &port_verb_keywords, right),
				      format_keywords(arena, &protocol_keywords, right),
				      format_ports(arena, range->first, range->last)),
				 range->at);
}

void compare_profile_assertions(const struct profile_pair *pair)
{
	const struct comparison *comparison = pair->comparison;
	if (comparison->is_ceiling || comparison->is_new)
		return;
	comparison->state->has_unknown_assertions |= pair->before.confinement->lacks_assertions;
	struct assertion_set before = build_set(comparison->arena, pair->before.confinement),
			     after = build_set(comparison->arena, pair->after.confinement);
	FOR_EACH(each, &before.all) {
		const struct assertion *assertion = *each;
		bool is_implied = false;
		switch (assertion->question.kind) {
		case QUESTION_FILE:
			is_implied = implies_path(&after, assertion);
			break;
		case QUESTION_HOST:
			is_implied = implies_host(&after, assertion);
			break;
		case QUESTION_SYSCALL:
			is_implied = implies_syscall(&after, assertion);
			break;
		case QUESTION_SCOPE:
			is_implied = find_assertions(&after, assertion, "");
			break;
		case QUESTION_PORT:
			compare_port_assertions(comparison, &before, &after, assertion);
			continue;
		}
		if (!is_implied)
			report_assertion(comparison, assertion, assertion->question.text,
					 assertion->at);
	}
}
