/* Finds the assertions of a deployment that the other side's assertions do not imply. Containers,
 * endpoints and secrets are matched by name. */
#include "tools/audit/diff/comparison.h"

struct assertion_index {
	struct arena *arena;
	struct map by_object; /* of struct candidate_list */
};

struct candidate_list {
	const struct deployment_assertion **items;
	size_t count, capacity;
};

/* Predicates can imply each other only if this text is equal. Paths nest, so it omits them. */
static const char *format_object(struct arena *arena, const struct predicate *predicate)
{
	return arena_format(arena, "%d %s %s %s", predicate->kind,
			    predicate->target ? predicate->target->name : "",
			    predicate->secret ? predicate->secret->name : "",
			    predicate->host ?: "");
}

static struct assertion_index build_index(struct arena *arena, const struct deployment *deployment)
{
	struct assertion_index index = { .arena = arena };
	FOR_EACH(assertion, &deployment->assertions) {
		void **slot = map_get_string_slot(arena, &index.by_object,
						  format_object(arena, &assertion->predicate));
		*slot = *slot ?: NEW_ARRAY(arena, struct candidate_list, 1);
		PUSH(arena, (struct candidate_list *)*slot, assertion);
	}
	return index;
}

/* Whether `premise` implies `conclusion`, for two predicates with the same object. */
static bool implies_predicate(const struct predicate *premise, const struct predicate *conclusion)
{
	if (premise->kind == PREDICATE_FILE)
		return path_is_within(premise->path, conclusion->path);
	return (!conclusion->endpoint ||
		(premise->endpoint &&
		 strings_equal(premise->endpoint->name, conclusion->endpoint->name))) &&
	       (!conclusion->port || premise->port == conclusion->port) &&
	       (!conclusion->directly || premise->directly || premise->target);
}

static bool has_subject(const struct deployment_assertion *assertion, const char *name)
{
	FOR_EACH(subject, &assertion->subjects)
		if (strings_equal((*subject)->name, name))
			return true;
	return false;
}

/* `subject` selects one subject of `assertion`, and is null for an `only` assertion. */
static bool implies_assertion(const struct deployment_assertion *candidate,
			      const struct deployment_assertion *assertion, const char *subject)
{
	if (assertion->quantifier == FOR_ALL_OF)
		return candidate->quantifier == FOR_ALL_OF && has_subject(candidate, subject) &&
		       implies_predicate(&candidate->predicate, &assertion->predicate);
	if (candidate->quantifier == FOR_ALL_OF ||
	    !implies_predicate(&assertion->predicate, &candidate->predicate))
		return false;
	if (subject)
		return has_subject(candidate, subject) == (candidate->quantifier == FOR_NONE_OF);
	/* Only another `only` also covers the containers that are added later. */
	if (candidate->quantifier != FOR_ONLY)
		return false;
	FOR_EACH(exempt, &candidate->subjects)
		if (!has_subject(assertion, (*exempt)->name))
			return false;
	return true;
}

/* Returns the assertion in the policy's syntax, without `assert`. */
static const char *format_assertion(const struct comparison *comparison,
				    const struct deployment_assertion *assertion,
				    const char *subject)
{
	const struct predicate *predicate = &assertion->predicate;
	bool is_negative = assertion->quantifier == FOR_NONE_OF;
	if (!subject) {
		struct strings names = {};
		FOR_EACH(exempt, &assertion->subjects)
			PUSH(comparison->arena, &names, (*exempt)->name);
		subject = TEXT("only %s", join_sorted_unique(comparison->arena, names, ", "));
	}
	switch (predicate->kind) {
	case PREDICATE_SECRET:
		return TEXT("%s %s %s", subject, is_negative ? "cannot hold" : "holds",
			    predicate->secret->name);
	case PREDICATE_FILE:
		return TEXT("%s holds no file %s", subject, QUOTED(predicate->path));
	case PREDICATE_STORAGE:
		return TEXT("%s keeps nothing", subject);
	case PREDICATE_REACH:
		break;
	}
	const char *object = "internet", *host = predicate->host;
	if (predicate->target && predicate->endpoint)
		object = TEXT("%s.%s", predicate->target->name, predicate->endpoint->name ?: "");
	else if (predicate->target)
		object = predicate->target->name;
	else if (host && predicate->port)
		object = QUOTED(
			TEXT(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, predicate->port));
	else if (host)
		object = QUOTED(host);
	return TEXT("%s %s %s%s", subject, is_negative ? "cannot reach" : "reaches", object,
		    predicate->directly ? " directly" : "");
}

static void compare_assertion(const struct comparison *comparison,
			      const struct assertion_index *after,
			      const struct deployment_assertion *assertion, const char *subject)
{
	const struct candidate_list *candidates = map_find_string(
		&after->by_object, format_object(after->arena, &assertion->predicate));
	if (candidates)
		FOR_EACH(candidate, candidates)
			if (implies_assertion(*candidate, assertion, subject))
				return;
	add_assertion_change(comparison, format_assertion(comparison, assertion, subject),
			     assertion->at);
}

void compare_deployment_assertions(const struct comparison *comparison,
				   const struct deployment *before, const struct deployment *after)
{
	if (!before || comparison->is_ceiling)
		return;
	struct assertion_index index = build_index(comparison->arena, after);
	FOR_EACH(assertion, &before->assertions) {
		if (assertion->quantifier == FOR_ONLY) {
			compare_assertion(comparison, &index, assertion, nullptr);
			continue;
		}
		/* A removed container has no behavior to assert, and adding it back is a widening.
		 */
		FOR_EACH(subject, &assertion->subjects)
			if (deployment_find_container(after, (*subject)->name))
				compare_assertion(comparison, &index, assertion, (*subject)->name);
	}
}
