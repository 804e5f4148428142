#include "tests/support/replace.h"

#include "base/buffer.h"
#include "tests/support/test.h"

const char *replace_all(const char *text, const char *old, const char *new)
{
	struct buffer result = { .arena = get_test_arena() };
	for (const char *found; (found = strstr(text, old)); text = found + strlen(old))
		buffer_format(&result, "%.*s%s", (int)(found - text), text, new);
	return FORMAT("%s%s", buffer_get_string(&result), text);
}
