/* Finds the opt-in or rule that would allow an operation. */
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "compiler/resolve/policy/policy.h"
#include "tools/learn/suggestions.h"

#define SCRATCH_DIRECTORIES (AVP_PRIVATE_BIT(AVP_PRIVATE_TMP) | AVP_PRIVATE_BIT(AVP_PRIVATE_SHM))

static struct policy resolve_auxiliary_policy(struct suggestion_context *suggester,
					      struct policy_input input)
{
	struct policy policy;
	struct sources *sources = &suggester->compilation->sources;
	suggester->diagnostics = (struct diagnostics){ suggester->arena, .sources = sources };
	resolve_policy(input, sources, &suggester->diagnostics, &policy);
	return suggester->diagnostics.error_count ? (struct policy){ 0 } : policy;
}

/*
 * Lowers the union of the current profile and `addition`, as `extends` would. Also works for a
 * profile that no policy file can name.
 */
static const struct confinement *extend_profile(struct suggestion_context *suggester,
						const struct profile *addition)
{
	struct arena *arena = suggester->arena;
	const struct profile *base = suggester->confinement->profile;
	struct profile *merged =
		NEW(arena, struct profile, base->name, base->at, base->is_container,
		    .parameters = base->parameters, .settings = base->settings);
	memcpy(merged->waivers, base->waivers, sizeof(merged->waivers));
	FOR_EACH(parameter, &addition->parameters)
		if (!profile_find_parameter(base, parameter->name))
			return nullptr;
	const struct profile *parts[] = { base, addition };
	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		FOR_EACH_RULE(each, parts[i])
			profile_add_rule(arena, merged, each.kind, each.rule);
		for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++)
			if (parts[i]->privates[kind].lo)
				merged->privates[kind] = parts[i]->privates[kind];
	}
	suggester->diagnostics =
		(struct diagnostics){ arena, .sources = &suggester->compilation->sources };
	return lower_profile(&suggester->lowering, merged);
}

const struct confinement *suggestion_try_rules(struct suggestion_context *suggester,
					       const char *statements)
{
	struct buffer text = { .arena = suggester->arena };
	buffer_format(&text, "avpol 1\nprofile advice {\n");
	FOR_EACH(value, &suggester->query_options.values)
		buffer_format(&text, "param %s path\n", value->parameter);
	buffer_format(&text, "%s\n}\n", statements);
	struct policy policy = resolve_auxiliary_policy(
		suggester, (struct policy_input){ "advice", .text = text.bytes });
	return policy.profiles.count ? extend_profile(suggester, policy.profiles.items[0])
				     : nullptr;
}

const struct confinement *suggestion_try_opt_in(struct suggestion_context *suggester,
						const struct profile *opt_in)
{
	const struct confinement **candidate =
		map_find_string(&suggester->candidates, opt_in->name);
	if (!candidate) {
		candidate = NEW(suggester->arena, const struct confinement *,
				extend_profile(suggester, opt_in));
		*map_get_string_slot(suggester->arena, &suggester->candidates, opt_in->name) =
			candidate;
	}
	return *candidate;
}

void suggestion_apply(struct suggestion_context *suggester, const struct confinement *confinement)
{
	suggester->confinement = confinement;
	suggester->candidates = (struct map){ 0 };
}

static bool allows_operation(const struct suggestion_context *suggester,
			     const struct confinement *candidate, const struct operation *operation)
{
	if (!candidate)
		return false;
	struct suggestion_context context = { .query_options = suggester->query_options,
					      .confinement = candidate };
	if (operation->kind == OPERATION_SYSCALL)
		return action_permits_call(suggestion_evaluate_filter(&context, &operation->call));
	struct arena arena = { 0 };
	bool is_permitted = suggestion_check_operation(&context, &arena, operation).is_allowed;
	arena_free(&arena);
	return is_permitted;
}

static bool host_has_user_namespaces(void)
{
	int status = -1;
	pid_t child = fork();
	if (child == 0)
		_exit(unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0);
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static size_t count_rules(const struct profile *profile)
{
	return profile->file_rules.count + profile->port_rules.count +
	       profile->syscall_statements.count + profile->settings.count;
}

/* Opt-ins that expose part of the host sort last. */
static int compare_opt_ins(const void *left, const void *right)
{
	const struct profile *a = *(const struct profile *const *)left,
			     *b = *(const struct profile *const *)right;
	int order = string_starts_with(a->name, "shared_") - string_starts_with(b->name, "shared_");
	order = order ? order : COMPARE(count_rules(a), count_rules(b));
	return order ? order : strcmp(a->name, b->name);
}

static void read_opt_ins(struct suggestion_context *suggester)
{
	struct policy tools =
		resolve_auxiliary_policy(suggester, (struct policy_input){ .path = "std/tools" });
	suggester->has_user_namespaces = host_has_user_namespaces();
	/* A profile with `workdir` is a complete profile, not an opt-in. */
	FOR_EACH(profile, &tools.profiles)
		if (!profile_find_setting(*profile, SETTING_WORKDIR, "") &&
		    (suggester->has_user_namespaces ||
		     !(profile_get_private_mask(*profile) & AVP_PRIVATE_NAMESPACES)))
			PUSH(suggester->arena, &suggester->opt_ins, *profile);
	SORT(&suggester->opt_ins, compare_opt_ins);
}

bool needs_host_temporary_file(struct arena *arena, const struct operation *operation)
{
	enum avp_private kind = avp_find_private_mount(SCRATCH_DIRECTORIES, operation->target);
	return kind != AVP_PRIVATE_COUNT &&
	       !strings_equal(operation->created_path
				      ? path_get_parent(arena, operation->created_path)
				      : operation->target,
			      avp_get_private_directory(kind));
}

static bool hides_granted_path(const struct suggestion_context *suggester,
			       const struct profile *opt_in)
{
	unsigned privates = profile_get_private_mask(opt_in) & SCRATCH_DIRECTORIES;
	FOR_EACH(grant, &suggester->confinement->ruleset.grants) {
		const char *parameter = grant->location.parameter;
		const char *path = parameter ? suggestion_get_parameter(suggester, parameter)
					     : grant->location.path;
		if (path && avp_find_private_mount(privates, path) != AVP_PRIVATE_COUNT)
			return true;
	}
	return false;
}

static bool is_irrelevant_opt_in(struct arena *arena, const struct profile *opt_in,
				 const struct operation *operation)
{
	if (operation->kind == OPERATION_FILE)
		return !opt_in->parameters.count && needs_host_temporary_file(arena, operation);
	/* An opt-in for ports or the workspace allows some syscalls only as a side effect. */
	return operation->kind == OPERATION_SYSCALL &&
	       (opt_in->port_rules.count ||
		(opt_in->parameters.count &&
		 !string_starts_with(get_syscall_name(&operation->call), "socket")));
}

const struct profile *suggest_opt_in(struct suggestion_context *suggester,
				     const struct operation *operation)
{
	if (!suggester->opt_ins.count)
		read_opt_ins(suggester);
	FOR_EACH(opt_in, &suggester->opt_ins)
		if (!is_irrelevant_opt_in(suggester->arena, *opt_in, operation) &&
		    !hides_granted_path(suggester, *opt_in) &&
		    allows_operation(suggester, suggestion_try_opt_in(suggester, *opt_in),
				     operation))
			return *opt_in;
	return nullptr;
}

static const char *format_narrowest_rule(const struct suggestion_context *suggester,
					 const struct operation *operation)
{
	struct arena *arena = suggester->arena;
	const char *text;
	switch (operation->kind) {
	case OPERATION_FILE:
		text = select_path_to_grant(arena, operation);
		return text ? suggest_file_rule(suggester, operation->rights, text) : nullptr;
	case OPERATION_PORT:
		return arena_format(
			arena, "allow %s %s %s",
			format_keywords(arena, &port_verb_keywords, operation->rights),
			format_keywords(arena, &protocol_keywords, operation->rights),
			operation->is_own && !(operation->rights & NETWORK_BIND) && !operation->port
				? "any"
				: format_ports(arena, operation->port, operation->port));
	case OPERATION_SCOPE:
		return arena_format(arena, "allow %s outside",
				    format_keywords(arena, &scope_keywords, operation->rights));
	case OPERATION_SYSCALL:
		break;
	}
	text = format_syscall_rule(arena, &operation->call);
	return text ? arena_format(arena, "allow syscall %s", text) : nullptr;
}

const char *suggest_rule(struct suggestion_context *suggester, const struct operation *operation)
{
	const char *rule = format_narrowest_rule(suggester, operation);
	return rule && allows_operation(suggester, suggestion_try_rules(suggester, rule), operation)
		       ? rule
		       : nullptr;
}
