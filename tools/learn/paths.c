/* Selects and formats the path of a suggested file rule. */
#include <pwd.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/learn/suggestions.h"

const char *path_get_parent(struct arena *arena, const char *path)
{
	struct path_expression expression = { nullptr, path };
	path_expression_move_to_parent(arena, &expression);
	return expression.path;
}

bool path_contains_home(struct arena *arena, const char *path)
{
	const struct passwd *user = getpwuid(getuid());
	const char *homes[] = { getenv("HOME"), user ? user->pw_dir : nullptr, "/home" };
	for (size_t i = 0; i < ARRAY_LEN(homes); i++) {
		const char *home = homes[i] ? path_resolve(arena, homes[i]) : nullptr;
		if (home && avp_strip_path_prefix(home, path))
			return true;
	}
	return strings_equal(path, "/");
}

/* String literals have escape sequences only for ASCII. */
static bool fits_string_literal(struct arena *arena, const char *path)
{
	char *plain = arena_copy_string(arena, path);
	for (char *byte = plain; *byte; byte++)
		if ((unsigned char)*byte < 0x80)
			*byte = '-';
	return strings_equal(plain, string_escape_unprintable(arena, plain));
}

const char *select_path_to_grant(struct arena *arena, const struct operation *operation)
{
	const char *target_path =
		operation->created_path ? operation->created_path : operation->target;
	const char *path = operation->created_path || operation->changes_directory
				   ? path_get_parent(arena, target_path)
				   : target_path;
	/* Per-process directories differ on each run, so no rule can name one. */
	if (avp_strip_path_prefix(path, "/proc"))
		return "/proc";
	if (operation->created_path && path_contains_home(arena, path) &&
	    access(target_path, F_OK) == 0)
		path = target_path;
	while (!strings_equal(path, "/") &&
	       (!fits_string_literal(arena, path) || access(path, F_OK) != 0))
		path = path_get_parent(arena, path);
	return path_contains_home(arena, path) ? nullptr : path;
}

const char *suggest_file_rule(const struct suggestion_context *suggester, uint64_t rights,
			      const char *path)
{
	struct path_expression expression = { nullptr, path };
	FOR_EACH(value, &suggester->query_options.values) {
		const char *rest = avp_strip_path_prefix(path, value->path);
		if (rest && strlen(rest) < strlen(expression.path) &&
		    !strings_equal(value->path, "/"))
			expression =
				(struct path_expression){ value->parameter, rest + (*rest == '/') };
	}
	rights |= rights & AVP_FS_EXECUTE ? RIGHT_READ : 0;
	return arena_format(suggester->arena, "allow %s on %s",
			    format_keywords(suggester->arena, &file_right_keywords, rights),
			    path_expression_format(suggester->arena, expression));
}
