/* Compares parameters. Profiles are compared over every launch of `after`, with the same
 * parameter values on both sides. */
#include "tools/audit/diff/comparison.h"

static bool is_set_by_server(struct side side, const struct parameter *parameter)
{
	const struct profile *profile = side.confinement->profile;
	return side.container && !profile->is_container &&
	       (strings_equal(parameter->name, "workspace") ||
		(strings_equal(parameter->name, "server") &&
		 profile == side.container->sandbox.files));
}

static bool can_keep_default(struct side side, const struct parameter *parameter)
{
	return parameter->default_value.path && !parameter->variable &&
	       !is_set_by_server(side, parameter);
}

/* Returns nullptr for a parameter that always has its default, because a deployment never sets
 * it. */
static const struct parameter *find_settable_parameter(struct side side, const char *name)
{
	const struct parameter *parameter = profile_find_parameter(side.confinement->profile, name);
	return parameter && side.container && can_keep_default(side, parameter) ? nullptr
										: parameter;
}

static struct path_expression substitute_defaults(const struct profile_pair *pair, struct side side,
						  struct path_expression location)
{
	while (location.parameter) {
		const struct parameter *parameter =
			profile_find_parameter(side.confinement->profile, location.parameter);
		if (!can_keep_default(side, parameter) ||
		    (find_settable_parameter(side, location.parameter) &&
		     find_settable_parameter(pair->after, location.parameter)))
			break;
		location = path_expression_join(pair->comparison->arena, parameter->default_value,
						location.path);
	}
	return location;
}

struct path_expression resolve_path_before(const struct profile_pair *pair,
					   struct path_expression location)
{
	return substitute_defaults(pair, pair->before, location);
}

struct path_expression resolve_path_after(const struct profile_pair *pair,
					  struct path_expression location)
{
	return substitute_defaults(pair, pair->after, location);
}

struct path_expression get_parameter_bound(const struct profile_pair *pair,
					   struct path_expression location)
{
	const struct parameter *parameter =
		location.parameter ? find_settable_parameter(pair->after, location.parameter)
				   : nullptr;
	return parameter ? resolve_path_after(pair, parameter->bound)
			 : (struct path_expression){ 0 };
}

static const char *format_optional_path(struct arena *arena, struct path_expression location)
{
	return location.path ? path_expression_format(arena, location) : "none";
}

static void mark_parameter_used(const struct profile_pair *pair, bool *is_used,
				struct path_expression location)
{
	const struct profile *profile = pair->after.confinement->profile;
	const struct parameter *parameter =
		location.parameter ? profile_find_parameter(profile, location.parameter) : nullptr;
	if (parameter)
		is_used[parameter - profile->parameters.items] = true;
}

const char *describe_path_resolution(const struct profile_pair *pair,
				     struct path_expression location)
{
	const struct profile *profile = pair->after.confinement->profile;
	struct arena *arena = pair->comparison->arena;
	struct strings parts = { 0 };
	bool is_used[AVP_PARAMETER_LIMIT] = { false };
	mark_parameter_used(pair, is_used, location);
	for (size_t i = profile->parameters.count; i-- > 0;) {
		const struct parameter *parameter = &profile->parameters.items[i];
		if (!is_used[i])
			continue;
		struct path_expression default_value =
					       resolve_path_after(pair, parameter->default_value),
				       bound = resolve_path_after(pair, parameter->bound);
		PUSH(arena, &parts,
		     arena_format(arena, "$%s from %s = %s under %s", parameter->name,
				  parameter->variable ?: "none",
				  format_optional_path(arena, default_value),
				  format_optional_path(arena, bound)));
		mark_parameter_used(pair, is_used, default_value);
		mark_parameter_used(pair, is_used, bound);
	}
	return join_sorted_unique(arena, parts, ", ");
}

static bool is_bounded_by(const struct profile_pair *pair, struct path_expression inner,
			  struct path_expression outer)
{
	for (; inner.path; inner = get_parameter_bound(pair, inner))
		if (path_expression_is_within(inner, outer))
			return true;
	return false;
}

static void compare_bounds(const struct profile_pair *pair, const struct parameter *before,
			   const struct parameter *after)
{
	const struct comparison *comparison = pair->comparison;
	struct path_expression old = resolve_path_before(pair, before->bound),
			       new = resolve_path_after(pair, after->bound);
	if (!old.path ||
	    path_expression_is_within(new.path ? new : (struct path_expression){ nullptr, "/" },
				      old) ||
	    is_bounded_by(pair, new, old))
		return;
	const char *limit = path_expression_format(
		comparison->arena, new.path ? new : (struct path_expression){ nullptr, "/" });
	GAIN("parameters", TEXT("$%s anywhere under %s", after->name, limit),
	     TEXT("be launched with $%s = %s", after->name, limit),
	     TEXT("under %s", path_expression_format(comparison->arena, old)), after->at,
	     before->at, .detail = describe_path_resolution(pair, new));
}

/* Whether replacing the value of `parameter` with a descendant can only reduce access. */
static bool is_monotonic_parameter(const struct confinement *confinement,
				   const struct parameter *parameter)
{
	bool is_monotonic = parameter->type == AVP_PARAMETER_PATH;
	FOR_EACH(grant, &confinement->ruleset.grants)
		is_monotonic &= !strings_equal(grant->location.parameter, parameter->name) ||
				!*grant->location.path;
	FOR_EACH(denial, &confinement->ruleset.denials)
		is_monotonic &= !strings_equal(denial->location.parameter, parameter->name);
	FOR_EACH(other, &confinement->profile->parameters)
		is_monotonic &= !strings_equal(other->default_value.parameter, parameter->name) &&
				!strings_equal(other->bound.parameter, parameter->name);
	return is_monotonic;
}

static void compare_sources(const struct profile_pair *pair, const struct parameter *before,
			    const struct parameter *after)
{
	const struct comparison *comparison = pair->comparison;
	if (after->variable && !strings_equal(after->variable, before->variable))
		GAIN("parameters", TEXT("$%s from env %s", after->name, QUOTED(after->variable)),
		     TEXT("be launched with whatever is in %s", after->variable),
		     before->variable ? QUOTED(before->variable) : nullptr, after->at, before->at,
		     .replaces = before->variable);

	struct path_expression old = resolve_path_before(pair, before->default_value),
			       new = resolve_path_after(pair, after->default_value);
	if (!new.path || (old.path && path_expression_compare(old, new) == 0))
		return;
	bool is_ordered = old.path && is_monotonic_parameter(pair->before.confinement, before) &&
			  is_monotonic_parameter(pair->after.confinement, after);
	if (is_ordered && path_expression_is_within(new, old))
		return;
	const char *value = path_expression_format(comparison->arena, new);
	GAIN("parameters", TEXT("the default $%s = %s", after->name, value),
	     TEXT("be launched with $%s = %s, unasked", after->name, value),
	     format_optional_path(comparison->arena, old), after->at, before->at,
	     .replaces = old.path && !(is_ordered && path_expression_is_within(old, new)),
	     .detail = describe_path_resolution(pair, new));
}

/* A parameter that only one side has is reported through the rules that use it. */
void compare_parameters(const struct profile_pair *pair)
{
	const struct comparison *comparison = pair->comparison;
	FOR_EACH(after, &pair->after.confinement->profile->parameters) {
		const struct parameter *before = find_settable_parameter(pair->before, after->name);
		if (!before || !find_settable_parameter(pair->after, after->name))
			continue;
		if (before->type != after->type) {
			const char *type = parameter_type_keywords.items[after->type].name;
			GAIN("parameters", TEXT("$%s as a %s", after->name, type),
			     TEXT("be launched with any %s in it", type), .at = after->at,
			     .replaces = true,
			     .detail = describe_path_resolution(
				     pair, (struct path_expression){ after->name, "" }));
			continue;
		}
		compare_bounds(pair, before, after);
		/* Under a ceiling, any value within the ceiling's bound is accepted. */
		if (!is_set_by_server(pair->after, after) &&
		    !(comparison->is_ceiling && before->bound.path))
			compare_sources(pair, before, after);
	}
}
