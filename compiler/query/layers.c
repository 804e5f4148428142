/* Refines a profile's query result with the enclosing layers of a deployment: the container's
 * profile, mounts and networks. */
#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "compiler/query/outbound.h"
#include "compiler/query/profile_query.h"

struct layer_stack {
	struct arena *arena;
	const struct confinement_index *index;
	const struct container *container;
	const struct confinement *own, *outer; /* `outer` is nullptr if `own` is the container's */
	struct query_options options;
};

static void add_reason(const struct layer_stack *stack, struct query_result *result, struct span at,
		       const char *text)
{
	PUSH(stack->arena, &result->reasons, { at, text });
}

static void set_denied(struct query_result *result)
{
	result->is_allowed = false;
	result->example = nullptr;
}

/* This host's symlinks are irrelevant in a container, and the server sets these parameters. */
static struct query_options build_container_options(struct arena *arena, enum arch arch)
{
	struct query_options options = { .arch = arch };
	PUSH(arena, &options.values, { "workspace", SCRATCH_DIRECTORY "/WORKSPACE" });
	PUSH(arena, &options.values, { "server", RUNTIME_DIRECTORY "/avp-sandbox" });
	return options;
}

static const char *resolve_parameters(const struct layer_stack *stack,
				      struct path_expression expression)
{
	while (expression.parameter) {
		struct path_expression value =
			profile_find_parameter(stack->own->profile, expression.parameter)
				->default_value;
		FOR_EACH(assumed, &stack->options.values)
			if (strings_equal(assumed->parameter, expression.parameter))
				value = (struct path_expression){ nullptr, assumed->path };
		if (!value.path)
			return nullptr;
		expression = path_expression_join(stack->arena, value, expression.path);
	}
	return expression.path;
}

static void apply_container_profile(const struct layer_stack *stack,
				    const struct question *question, struct query_result *result)
{
	struct query_result outer =
		query_profile(stack->arena, stack->outer, question,
			      &(struct query_options){ .arch = stack->options.arch });
	const char *name = stack->container->name;
	add_reason(stack, result, (struct span){ 0 },
		   arena_format(stack->arena, "the profile of its container `%s` %s", name,
				outer.is_allowed ? "allows it too" : "refuses it"));
	if (outer.is_allowed)
		return;
	PUSH_ALL(stack->arena, &result->reasons, &outer.reasons);
	result->is_undecided = outer.is_undecided;
	result->is_allowed = false;
	result->example = outer.example;
}

static void cite_mount(const struct layer_stack *stack, const struct mount *mount,
		       struct query_result *result)
{
	bool is_default = mount->at.lo == stack->container->at.lo;
	const char *state = mount->kind == MOUNT_SCRATCH ? "as noexec scratch"
			    : mount->writable		 ? "writable"
							 : "read-only";
	add_reason(stack, result, is_default ? (struct span){ 0 } : mount->at,
		   arena_format(stack->arena, "%s is mounted %s",
				string_quote(stack->arena, mount->target), state));
}

static void apply_mounts(const struct layer_stack *stack, const struct question *question,
			 const char *path, struct query_result *result)
{
	const struct mount *mount = container_find_mount(stack->container, path);
	bool permits = container_mounts_permit(stack->container, path, question->rights);
	if (mount)
		cite_mount(stack, mount, result);
	else if (!permits)
		add_reason(stack, result, (struct span){ 0 }, "the container's root is read-only");
	if (permits)
		return;

	/* The grant still holds in the mounts beneath the path. */
	const char *inner_path = nullptr;
	FOR_EACH(inner, &stack->container->mounts)
		if (path_is_within(inner->target, path) &&
		    container_mounts_permit(stack->container, inner->target, question->rights))
			inner_path = inner->target;
	if (!inner_path)
		set_denied(result);
	if (!result->is_allowed)
		return;
	result->is_allowed = false;
	result->example =
		arena_format(stack->arena, "%s %s",
			     format_keywords(stack->arena, &file_right_keywords, question->rights),
			     string_quote(stack->arena, inner_path));
}

/* Port rules do not restrict addresses, so the networks determine what an allowed port reaches. */
static void cite_destinations(const struct layer_stack *stack, const struct question *question,
			      struct query_result *result)
{
	const struct container *container = stack->container;
	size_t initial_count = result->reasons.count;
	FOR_EACH(edge, &container->outgoing_edges)
		if (question->rights == AVP_NET_CONNECT_TCP &&
		    (*edge)->endpoint->port >= question->first_port &&
		    (*edge)->endpoint->port <= question->last_port)
			add_reason(stack, result, (*edge)->at,
				   arena_format(stack->arena, "that port of `%s` is opened",
						(*edge)->to->name));
	if (find_outbound_reach(stack->arena, stack->own->policy->deployment, stack->index,
				container)
		    .has_route)
		add_reason(stack, result,
			   container->external_ports.count ? container->external_ports.items[0].at
							   : container->at,
			   "the container is given a route out");
	else
		add_reason(stack, result, (struct span){ 0 },
			   result->reasons.count > initial_count
				   ? "the container has no route out"
				   : "the container has no route out, so "
				     "this is only its own loopback");
}

struct query_result query_all_layers(struct arena *arena, const struct confinement_index *index,
				     const struct confinement *confinement,
				     const struct question *question,
				     const struct query_options *options)
{
	const struct profile *profile = confinement->profile;
	const struct container *container =
		find_profile_container(arena, confinement->policy->deployment, profile);
	if (!container || strings_equal(container->name, confinement->policy->host_sandbox_name))
		return query_profile(arena, confinement, question, options);

	struct layer_stack stack = { arena,
				     index,
				     container,
				     confinement,
				     profile->is_container
					     ? nullptr
					     : find_confinement(index, container->profile),
				     build_container_options(arena, options->arch) };
	struct query_result result = query_profile(arena, confinement, question, &stack.options);
	struct question resolved = *question;
	if (question->kind == QUESTION_FILE)
		resolved.location =
			(struct path_expression){ nullptr,
						  resolve_parameters(&stack, question->location) };
	if (question->kind == QUESTION_FILE && !resolved.location.path)
		return result;

	if (stack.outer && result.is_allowed)
		apply_container_profile(&stack, &resolved, &result);
	if (question->kind == QUESTION_FILE)
		apply_mounts(&stack, question, resolved.location.path, &result);
	if (question->kind == QUESTION_PORT && (question->rights & NETWORK_CONNECT) &&
	    result.is_allowed)
		cite_destinations(&stack, question, &result);
	return result;
}
