#include "compiler/model/rules.h"

#include "base/strings.h"
#include "runtime/launch/bundle/hosts.h"

bool host_pattern_covers(const char *pattern, const char *inner)
{
	if (pattern[0] != '*')
		return strings_equal(pattern, inner);
	AVP_FOR_EACH_WILDCARD_SUFFIX(suffix, inner)
		if (strings_equal(suffix, pattern + 1))
			return true;
	return false;
}

bool syscall_statement_allows_calls(const struct syscall_statement *statement)
{
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		if (statement->rules[arch].count)
			return statement->rules[arch].items[0].effect == SYSCALL_ALLOW;
	return false;
}
