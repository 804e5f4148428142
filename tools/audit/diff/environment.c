/* Compares environment variables and the working directory. */
#include <strings.h>

#include "tools/audit/diff/comparison.h"

/* A container inherits the launcher's variables with or without `inherit`. */
static bool is_effective_variable(const struct profile *profile, const struct setting *setting)
{
	return setting->kind == SETTING_VARIABLE && !setting->none &&
	       !(setting->inherit && profile->is_container);
}

/* NO_PROXY is derived from a container's edges, so a removed entry must not count as a new
 * value. */
static void compare_no_proxy_lists(const struct comparison *comparison,
				   const struct setting *before, const struct setting *after)
{
	struct map old_hosts = { 0 };
	for (char *rest = TEXT("%s", before->value.path), *host; (host = strsep(&rest, ","));)
		*map_get_string_slot(comparison->arena, &old_hosts, host) = host;
	for (char *rest = TEXT("%s", after->value.path), *host; (host = strsep(&rest, ","));)
		if (!map_find_string(&old_hosts, host))
			GAIN("environment", TEXT("%s in %s", QUOTED(host), after->name),
			     TEXT("try %s without the proxy", QUOTED(host)), .at = after->at);
}

static const char *format_value(const struct comparison *comparison, const struct setting *setting,
				struct path_expression value)
{
	return setting->inherit ? "inherit"
				: TEXT("= %s", path_expression_format(comparison->arena, value));
}

/* A ceiling restricts only values that come from the launcher. */
static bool ceiling_allows(const struct profile_pair *pair, const struct setting *after,
			   struct path_expression value)
{
	return !after->inherit &&
	       (!value.parameter ||
		profile_find_parameter(pair->before.confinement->profile, value.parameter));
}

static void compare_variable(const struct profile_pair *pair, const struct setting *before,
			     const struct setting *after)
{
	const struct comparison *comparison = pair->comparison;
	struct path_expression old = before ? resolve_path_before(pair, before->value)
					    : (struct path_expression){ 0 },
			       new = resolve_path_after(pair, after->value);
	if ((before && before->inherit) ||
	    (comparison->is_ceiling && ceiling_allows(pair, after, new)))
		return;
	bool both_fixed = before && !after->inherit;
	if (both_fixed && path_expression_compare(old, new) == 0)
		return;
	if (both_fixed && strcasecmp(after->name, "no_proxy") == 0 && !before->value.parameter &&
	    !after->value.parameter) {
		compare_no_proxy_lists(comparison, before, after);
		return;
	}
	GAIN("environment", TEXT("env %s %s", after->name, format_value(comparison, after, new)),
	     TEXT(after->inherit ? "read the launcher's %s" : "act on this value of %s",
		  after->name),
	     before ? path_expression_format(comparison->arena, old) : nullptr, after->at,
	     before ? before->at : (struct span){ 0 }, .replaces = both_fixed,
	     .detail = describe_path_resolution(pair, new));
}

static void compare_workdirs(const struct profile_pair *pair)
{
	const struct comparison *comparison = pair->comparison;
	const struct setting *before = profile_find_setting(pair->before.confinement->profile,
							    SETTING_WORKDIR, ""),
			     *after = profile_find_setting(pair->after.confinement->profile,
							   SETTING_WORKDIR, "");
	const char *old = before && !before->none
				  ? path_expression_format(comparison->arena,
							   resolve_path_before(pair, before->value))
				  : "the launcher's",
		   *new = after && !after->none
				  ? path_expression_format(comparison->arena,
							   resolve_path_after(pair, after->value))
				  : "the launcher's";
	if (!comparison->is_ceiling && !strings_equal(old, new))
		GAIN("workdir", TEXT("workdir %s", new),
		     "find other files by the same relative paths",
		     comparison->is_new ? nullptr : old, after ? after->at : (struct span){ 0 },
		     before ? before->at : (struct span){ 0 }, .replaces = true);
}

void compare_environments(const struct profile_pair *pair)
{
	const struct profile *before = pair->before.confinement->profile,
			     *after = pair->after.confinement->profile;
	struct map variables = { 0 };
	FOR_EACH(setting, &before->settings)
		if (is_effective_variable(before, *setting))
			*map_get_string_slot(pair->comparison->arena, &variables,
					     (*setting)->name) = (void *)*setting;
	FOR_EACH(setting, &after->settings)
		if (is_effective_variable(after, *setting))
			compare_variable(pair, map_find_string(&variables, (*setting)->name),
					 *setting);
	compare_workdirs(pair);
}
