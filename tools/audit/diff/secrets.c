/* Compares the sources of secrets, and their bindings to containers. */
#include "tools/audit/diff/comparison.h"

static const char *format_secret_source(const struct comparison *comparison,
					const struct secret *secret)
{
	if (secret->master)
		return TEXT("derived from %s", secret->master->name);
	if (secret->source == SECRET_GENERATED)
		return "generated";
	return TEXT("from %s %s", secret->source == SECRET_FROM_FILE ? "file" : "env",
		    QUOTED(secret->origin));
}

static const struct secret *find_old_secret(const struct comparison *comparison,
					    const struct secret *secret)
{
	return map_find_string(comparison->before_secrets,
			       find_secret_counterpart(comparison, secret));
}

/* A new secret is reported where it is bound. A generated token is narrower than a derived one,
 * because no master can compute it. */
void compare_secrets(const struct comparison *comparison)
{
	FOR_EACH(each, &comparison->after->policy.deployment->secrets) {
		const struct secret *after = *each, *before = find_old_secret(comparison, after);
		if (!before || (before->master && after->source == SECRET_GENERATED))
			continue;
		const char *old = format_secret_source(comparison, before),
			   *new = format_secret_source(comparison, after);
		if (!strings_equal(old, new))
			GAIN("secrets", TEXT("secret %s %s", after->name, new),
			     after->master
				     ? TEXT("let whoever holds %s work it out", after->master->name)
				     : "give its holders another value",
			     old, after->at, before->at,
			     .replaces = !after->master || before->source != SECRET_GENERATED);
	}
}

static const char *format_binding(const struct comparison *comparison, const struct secret *secret,
				  const char *variable)
{
	return variable ? TEXT("%s as env %s", secret->name, QUOTED(variable)) : secret->name;
}

/* Child processes inherit a variable, so it is wider than a file, and its name is compared. */
void compare_secret_bindings(const struct comparison *comparison, const struct container *before,
			     const struct container *after)
{
	struct map old_bindings = { 0 };
	FOR_EACH(binding, &before->secret_bindings) {
		*map_get_string_slot(comparison->arena, &old_bindings, binding->secret->name) =
			binding;
		*map_get_string_slot(
			comparison->arena, &old_bindings,
			format_binding(comparison, binding->secret, binding->variable)) = binding;
	}
	FOR_EACH(binding, &after->secret_bindings) {
		const struct secret *secret = binding->secret,
				    *old = find_old_secret(comparison, secret);
		if (old && (map_find_string(&old_bindings,
					    format_binding(comparison, old, binding->variable)) ||
			    (old->master && !binding->variable &&
			     map_find_string(&old_bindings, old->master->name))))
			continue;
		GAIN("secrets",
		     TEXT("secret %s", format_binding(comparison, secret, binding->variable)),
		     TEXT("read it from %s", binding->variable ?: binding->path), .at = binding->at,
		     .detail = format_secret_source(comparison, secret));
	}
}
