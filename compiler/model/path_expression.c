#include "compiler/model/path_expression.h"

#include "base/strings.h"
#include "runtime/launch/bundle/mounts.h"

static int get_sort_rank(char byte)
{
	return byte == '/' ? 1 : 2 * (unsigned char)byte;
}

int path_expression_compare(struct path_expression a, struct path_expression b)
{
	int order = strcmp(a.parameter ? a.parameter : "", b.parameter ? b.parameter : "");
	if (order)
		return order;
	while (*a.path && *a.path == *b.path)
		a.path++, b.path++;
	return COMPARE(get_sort_rank(*a.path), get_sort_rank(*b.path));
}

static bool is_root(struct path_expression expression)
{
	return !expression.parameter && strings_equal(expression.path, "/");
}

bool path_expression_is_within(struct path_expression inner, struct path_expression outer)
{
	if (is_root(outer))
		return true;
	if (!strings_equal(inner.parameter, outer.parameter))
		return false;
	return !*outer.path || avp_strip_path_prefix(inner.path, outer.path);
}

bool path_is_within(const char *inner, const char *outer)
{
	return path_expression_is_within((struct path_expression){ nullptr, inner },
					 (struct path_expression){ nullptr, outer });
}

bool path_expression_move_to_parent(struct arena *arena, struct path_expression *expression)
{
	if (is_root(*expression))
		return false;
	const char *slash = strrchr(expression->path, '/');
	if (slash && slash != expression->path)
		expression->path = arena_copy_substring(arena, expression->path,
							(size_t)(slash - expression->path));
	else if (expression->parameter && *expression->path)
		expression->path = "";
	else
		*expression = (struct path_expression){ nullptr, "/" };
	return true;
}

struct path_expression path_expression_join(struct arena *arena, struct path_expression base,
					    const char *relative)
{
	if (*relative)
		base.path = arena_format(arena, "%s%s%s", base.path,
					 *base.path && !is_root(base) ? "/" : "", relative);
	return base;
}

const char *path_expression_format(struct arena *arena, struct path_expression expression)
{
	if (!expression.parameter)
		return string_quote(arena, expression.path);
	if (!*expression.path)
		return arena_format(arena, "$%s", expression.parameter);
	return arena_format(arena, "$%s / %s", expression.parameter,
			    string_quote(arena, expression.path));
}
