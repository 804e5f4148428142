/* The resolver's limits on expansion and nesting depth. */
#include "compiler/resolve/resolver.h"

struct resolver resolver_create(struct sources *sources, struct diagnostics *diagnostics)
{
	return (struct resolver){ .arena = diagnostics->arena,
				  .sources = sources,
				  .diagnostics = diagnostics,
				  .remaining_bytes = POLICY_SIZE_LIMIT,
				  .remaining_tokens = POLICY_TOKEN_LIMIT,
				  .remaining_expansion = POLICY_EXPANSION_LIMIT };
}

bool resolver_charge_expansion(struct resolver *resolver, size_t amount, struct span at)
{
	if (amount < resolver->remaining_expansion) {
		resolver->remaining_expansion -= amount;
		return true;
	}
	if (resolver->remaining_expansion && resolver->is_query)
		ERROR(resolver, "too-large", at, "the query expands to too many values");
	else if (resolver->remaining_expansion)
		diagnostic_set_help(
			ERROR(resolver, "too-large", at,
			      "the policy expands to too many values and rules"),
			"each use of a list and each profile that extends another counts again");
	resolver->remaining_expansion = 0;
	resolver->diagnostics->has_reached_limit = true;
	return false;
}

void resolver_report_depth(struct resolver *resolver, struct span at)
{
	ERROR(resolver, "too-large", at, "`use`, `extends` and `let` may nest at most %d deep",
	      POLICY_DEPTH_LIMIT);
	resolver->diagnostics->has_reached_limit = true;
}

void report_no_effect(struct resolver *resolver, struct span at, const char *cause, const char *fix)
{
	diagnostic_set_help(ERROR(resolver, "no-effect", at, "this has no effect: %s", cause), "%s",
			    fix);
}

bool resolver_descend(struct resolver *resolver, struct span at)
{
	if (resolver->depth == POLICY_DEPTH_LIMIT) {
		resolver_report_depth(resolver, at);
		return false;
	}
	resolver->depth++;
	return true;
}

void resolver_ascend(struct resolver *resolver)
{
	resolver->depth--;
}
