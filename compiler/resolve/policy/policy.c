#include "compiler/resolve/policy/policy.h"

#include "compiler/resolve/deployment/deployment.h"
#include "compiler/resolve/resolver.h"

static const char *const implied_names[IMPLIED_COUNT] = {
	[IMPLIED_TCP_CLIENT] = "tcp_client",
	[IMPLIED_TCP_SERVER] = "tcp_server",
	[IMPLIED_UDP_CLIENT] = "udp_client",
	[IMPLIED_UDP_SERVER] = "udp_server",
	[IMPLIED_LOCAL_CLIENT] = "local_client",
	[IMPLIED_LOCAL_SERVER] = "local_server",
	[IMPLIED_TCP_GUARD] = "tcp_guard",
	[IMPLIED_CONNECT_GUARD] = "connect_guard",
	[IMPLIED_LISTEN_GUARD] = "listen_guard",
	[IMPLIED_METADATA_GUARD] = "metadata_guard",
	[IMPLIED_LOCAL_GUARD] = "local_guard",
	[IMPLIED_IOCTL_GUARD] = "ioctl_guard",
	[IMPLIED_ANY_TCP_SOCKET] = "any_tcp_socket",
	[IMPLIED_ANY_UDP_SOCKET] = "any_udp_socket",
	[IMPLIED_ANY_LOCAL_SOCKET] = "any_local_socket",
};

/* Reports errors even in unused definitions. Standard modules are skipped, because tests cover
 * them. */
static void resolve_module(struct module *module)
{
	expand_unused(&module->scope);
	FOR_EACH(definition, &module->scope.definitions[NAME_PROFILE])
		if (!diagnostics_are_full(module->scope.resolver->diagnostics))
			definition_resolve(*definition, (*definition)->at,
					   resolve_profile_definition);
}

static const struct deployment *resolve_only_deployment(struct module *module)
{
	const struct statement *found = nullptr;
	FOR_EACH(statement, &module->statements) {
		if ((*statement)->kind == STATEMENT_DEPLOYMENT && found)
			diagnostic_add_note(ERROR(module->scope.resolver, "set-twice",
						  (*statement)->at,
						  "a file has at most one deployment"),
					    found->at, "the other");
		else if ((*statement)->kind == STATEMENT_DEPLOYMENT)
			found = *statement;
	}
	return found ? resolve_deployment(&module->scope, found) : nullptr;
}

/* `name` is CONTAINER or CONTAINER.TOOL. Returns nullptr if there is no such profile. */
static const struct profile *
find_derived_profile(struct arena *arena, const struct deployment *deployment, const char *name)
{
	const struct container *container =
		deployment
			? deployment_find_container(
				  deployment, arena_copy_substring(arena, name, strcspn(name, ".")))
			: nullptr;
	struct profiles profiles =
		container ? container_list_profiles(arena, container) : (struct profiles){};
	FOR_EACH(profile, &profiles)
		if (strcmp((*profile)->name, name) == 0)
			return *profile;
	return nullptr;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(const struct profile *const *)left)->name,
		      (*(const struct profile *const *)right)->name);
}

static void collect_profiles(struct module *main_module, const char *selected_name,
			     struct policy *policy)
{
	struct scope *scope = &main_module->scope;
	LIST(const char *) names = {};
	const struct profile *derived =
		selected_name ? find_derived_profile(scope->resolver->arena, policy->deployment,
						     selected_name)
			      : nullptr;
	if (derived && !map_find_string(&scope->names[NAME_PROFILE], selected_name))
		PUSH(scope->resolver->arena, &policy->profiles, derived);
	else if (selected_name)
		PUSH(scope->resolver->arena, &names, selected_name);
	else
		FOR_EACH(definition, &scope->definitions[NAME_PROFILE])
			PUSH(scope->resolver->arena, &names, (*definition)->name);
	FOR_EACH(name, &names) {
		const struct profile *profile = resolve_profile(scope, *name, (struct span){});
		if (profile)
			PUSH(scope->resolver->arena, &policy->profiles, profile);
	}
	SORT(&policy->profiles, compare_names);
}

int resolve_policy(struct policy_input input, struct sources *sources,
		   struct diagnostics *diagnostics, struct policy *ret_policy)
{
	struct resolver resolver = resolver_create(sources, diagnostics);
	resolver.names = input.names;
	resolver.host_sandbox = input.host_sandbox;
	resolver.target = input.target;
	struct module *main_module;
	*ret_policy = (struct policy){ .host_sandbox_name = input.host_sandbox.name };
	int result = module_load_main(&resolver, input, &main_module);
	if (result < 0 || !main_module || resolver.remaining_tokens == 0)
		return result;

	/* A statement that could not be read may have defined any name. */
	FOR_EACH(module, &resolver.modules)
		(*module)->scope.is_incomplete = diagnostics->error_count > 0;
	/* By index, because a host rule loads a module. */
	for (size_t i = 0; i < resolver.modules.count; i++)
		if (!resolver.modules.items[i]->is_standard)
			resolve_module(resolver.modules.items[i]);
	ret_policy->deployment = resolve_only_deployment(main_module);
	if (diagnostics->error_count)
		return 0;
	collect_profiles(main_module, input.profile, ret_policy);
	FOR_EACH(profile, &ret_policy->profiles)
		((struct profile *)*profile)->is_container |= input.as_container;

	resolver.names = nullptr;
	resolver.remaining_tokens = POLICY_TOKEN_LIMIT;
	resolver.remaining_expansion = POLICY_EXPANSION_LIMIT;
	struct module *implied = module_load_standard(&resolver, "std/implied", (struct span){});
	for (enum implied i = 0; i < IMPLIED_COUNT; i++)
		ret_policy->implied[i] =
			resolve_profile(&implied->scope, implied_names[i], (struct span){});
	return 0;
}
