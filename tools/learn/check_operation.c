/* Evaluates an operation against the policy model. */
#include "base/files.h"
#include "base/strings.h"
#include "compiler/lower/proof/proof.h"
#include "compiler/lower/seccomp/evaluate.h"
#include "compiler/model/keywords.h"
#include "tools/learn/suggestions.h"

struct suggestion_context *suggestion_context_new(struct compilation *compilation)
{
	struct suggestion_context *suggester =
		NEW(&compilation->arena, struct suggestion_context, &compilation->arena,
		    compilation, { get_host_arch(), .follow_links = true },
		    .confinement = compilation->confinements.items[0]);
	/* As at launch, each rule's path is resolved only once. */
	suggester->query_options.locations =
		NEW(suggester->arena, struct rule_locations, .arena = suggester->arena);
	suggester->lowering = (struct lowering){ &suggester->diagnostics, &compilation->policy,
						 .skip_exported = true };
	return suggester;
}

static const char *find_parameter_value(const struct parameter *parameter, char *const *arguments)
{
	size_t length = strlen(parameter->name);
	for (; *arguments && !strings_equal(*arguments, "--"); arguments++) {
		const char *setting = string_starts_with(*arguments, "--set=")
					      ? *arguments + strlen("--set=")
				      : strings_equal(*arguments, "--set") ? arguments[1]
									   : nullptr;
		if (setting && string_starts_with(setting, parameter->name) &&
		    setting[length] == '=')
			return setting + length + 1;
	}
	return parameter->variable ? getenv(parameter->variable) : nullptr;
}

const char *suggestion_get_parameter(const struct suggestion_context *suggester,
				     const char *parameter)
{
	FOR_EACH(value, &suggester->query_options.values)
		if (strings_equal(value->parameter, parameter))
			return value->path;
	return nullptr;
}

void suggestion_set_parameters(struct suggestion_context *suggester, char *const *arguments)
{
	struct arena *arena = suggester->arena;
	FOR_EACH(parameter, &suggester->confinement->profile->parameters) {
		const char *path = find_parameter_value(parameter, arguments);
		struct path_expression fallback = parameter->default_value;
		const char *base = fallback.parameter
					   ? suggestion_get_parameter(suggester, fallback.parameter)
					   : "/";
		if ((!path || !*path) && fallback.path && base)
			path = path_join(arena, base, fallback.path);
		if (parameter->type == AVP_PARAMETER_PATH && path &&
		    (path = path_resolve(arena, path)))
			PUSH(arena, &suggester->query_options.values, { parameter->name, path });
	}
}

uint32_t suggestion_evaluate_filter(const struct suggestion_context *suggester,
				    const struct seccomp_data *call)
{
	return filter_evaluate(&suggester->confinement->filters->enforced[get_host_arch()], call,
			       nullptr);
}

static struct query_result check_syscall(const struct suggestion_context *suggester,
					 struct arena *arena, const struct seccomp_data *call)
{
	struct query_result result = { .is_allowed = action_permits_call(
					       suggestion_evaluate_filter(suggester, call)) };
	const struct syscall *syscall_info = find_syscall_by_name(get_syscall_name(call));
	if (!result.is_allowed && syscall_info)
		query_syscall(arena, suggester->confinement, get_host_arch(), syscall_info,
			      build_exact_condition(arena, call), &result);
	return result;
}

static struct query_result check_file_right(const struct suggestion_context *suggester,
					    struct arena *arena, const struct operation *operation,
					    uint64_t right)
{
	struct question question = { QUESTION_FILE, "", right,
				     .location = { nullptr, operation->target } };
	/* A created or removed entry may be a symbolic link, which is not followed. */
	if (operation->changes_directory)
		question.location.path = path_get_parent(arena, operation->target);
	struct query_result result =
		query_profile(arena, suggester->confinement, &question, &suggester->query_options);
	if (!result.is_allowed || !operation->changes_directory ||
	    !suggester->confinement->ruleset.denials.count)
		return result;
	question.location.path = operation->target;
	return query_profile(arena, suggester->confinement, &question, &suggester->query_options);
}

static struct query_result check_file(const struct suggestion_context *suggester,
				      struct arena *arena, const struct operation *operation)
{
	if (operation->rights != (RIGHT_READ | RIGHT_WRITE))
		return check_file_right(suggester, arena, operation, operation->rights);
	struct query_result result = check_file_right(suggester, arena, operation, RIGHT_WRITE);
	return result.is_allowed ? check_file_right(suggester, arena, operation, RIGHT_READ)
				 : result;
}

static struct query_result check_port(const struct suggestion_context *suggester,
				      struct arena *arena, const struct operation *operation)
{
	struct span private_network =
		suggester->confinement->profile->privates[AVP_PRIVATE_NETWORK];
	struct question question = { QUESTION_PORT, "", operation->rights,
				     .first_port = operation->port, .last_port = operation->port };
	if (!private_network.lo)
		return query_profile(arena, suggester->confinement, &question,
				     &suggester->query_options);
	struct query_result result = { .is_allowed = operation->is_own };
	PUSH(arena, &result.reasons, { private_network, "the host's network is out of reach" });
	return result;
}

struct query_result suggestion_check_operation(const struct suggestion_context *suggester,
					       struct arena *arena,
					       const struct operation *operation)
{
	switch (operation->kind) {
	case OPERATION_FILE:
		return check_file(suggester, arena, operation);
	case OPERATION_PORT:
		return check_port(suggester, arena, operation);
	case OPERATION_SCOPE:
		return query_profile(
			arena, suggester->confinement,
			&(struct question){ QUESTION_SCOPE, "", .rights = operation->rights },
			&suggester->query_options);
	case OPERATION_SYSCALL:
		break;
	}
	return check_syscall(suggester, arena, &operation->call);
}
