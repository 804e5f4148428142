/* Compares the hosts that a profile reaches through its proxy. */
#include "compiler/query/profile_query.h"
#include "tools/audit/diff/comparison.h"

void compare_host_rules(const struct profile_pair *pair)
{
	const struct comparison *comparison = pair->comparison;
	FOR_EACH(rule, &pair->after.confinement->profile->host_rules) {
		const char *pattern = (*rule)->pattern;
		struct query_result before =
			query_profile(comparison->arena, pair->before.confinement,
				      &(struct question){ QUESTION_HOST, "", .host = pattern },
				      &(struct query_options){ .arch = ARCH_X86_64 });
		if (!before.is_allowed)
			GAIN("hosts", TEXT("connect https %s", QUOTED(pattern)),
			     TEXT("send data to %s%s", pattern[0] == '*' ? "any" : "",
				  pattern + (pattern[0] == '*')),
			     .at = (*rule)->at);
	}
}
