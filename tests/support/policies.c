#include "tests/support/policies.h"

#include "base/strings.h"

struct compilation *compile_text(const char *text)
{
	static LIST(struct compilation *) kept;
	struct compilation *compilation =
		compile_policy((struct policy_input){ "test.avpol", .text = text }, WITH_EXPORTS);
	PUSH(get_test_arena(), &kept, compilation);
	return compilation;
}

const char *format_diagnostics(struct compilation *compilation)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	diagnostics_print(&compilation->diagnostics, out, false);
	fclose(out);
	const char *copy = arena_copy_substring(get_test_arena(), text, size);
	free(text);
	return copy;
}

const struct confinement *get_default_confinement(struct compilation *compilation)
{
	assert_string_equal(format_diagnostics(compilation), "");
	FOR_EACH(confinement, &compilation->confinements)
		if (strings_equal((*confinement)->profile->name, "p"))
			return *confinement;
	fail_msg("the policy has no profile `p`");
	abort();
}

const char *expand_policy_fragment(const char *fragment)
{
	if (string_starts_with(fragment, "avpol"))
		return fragment;
	if (strstr(fragment, "profile ") || strstr(fragment, "use "))
		return FORMAT("avpol 1\n%s\n", fragment);
	return FORMAT("avpol 1; profile p {\n%s\n}\n", fragment);
}
