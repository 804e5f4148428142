/* Resolves a deployment in passes: declarations, each container's own statements, deferred
 * statements such as edges, and then the derived addresses and profiles. */
#include "compiler/resolve/deployment/deployment.h"
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

#define DEFAULT_POOL (UINT32_C(10) << 24 | 192 << 16)
constexpr int DEFAULT_POOL_PREFIX = 12;

static void declare_container(struct deployment_builder *builder, const struct match *match)
{
	const char *keyword = match->statement->name->text,
		   *name = read_name(builder->scope, match_get_term(match, "NAME"));
	enum role role = strings_equal(keyword, "sandbox")  ? ROLE_SANDBOX
			 : strings_equal(keyword, "egress") ? ROLE_EGRESS
							    : ROLE_SERVICE;
	struct container_builder *container =
		name ? add_container(builder, role, name, match->statement->at) : nullptr;
	if (container)
		container->header = arena_copy(builder->arena, match, sizeof(*match));
}

static void declare_network(struct deployment_builder *builder, const struct match *match)
{
	const char *name = read_name(builder->scope, match_get_term(match, "NAME"));
	struct span at = match->statement->at;
	if (name)
		declare_entity(builder, ENTITY_NETWORK, name, at,
			       add_network(builder, NETWORK_NAMED, name, at));
}

static void declare_volume(struct deployment_builder *builder, const struct match *match)
{
	struct volume *volume =
		NEW(builder->arena, struct volume,
		    read_name(builder->scope, match_get_term(match, "NAME")), match->statement->at);
	if (volume->name &&
	    declare_entity(builder, ENTITY_VOLUME, volume->name, volume->at, volume))
		PUSH(builder->arena, &builder->deployment->volumes, volume);
}

static void declare_key(struct deployment_builder *builder, const struct match *match)
{
	if (builder->key.at.lo)
		diagnostic_add_note(ERROR(builder->resolver, "set-twice", match->statement->at,
					  "`signed` is set twice"),
				    builder->key.at, "the other value");
	builder->key = (struct mount){ .source = read_host_path(
					       builder->scope, match_get_term(match, "PUBLIC_KEY")),
				       .target = KEY_PATH,
				       .at = match->statement->at };
}

const struct declaration declarations[] = {
	{ "container NAME [from TEMPLATE] [extends PROFILES] [{}]", declare_container },
	{ "sandbox NAME [from TEMPLATE] [extends PROFILES] [{}]", declare_container },
	{ "egress NAME [from TEMPLATE] [extends PROFILES] [{}]", declare_container },
	{ "service NAME at ADDRESS", declare_service },
	{ secret_form, declare_secret },
	{ "network NAME", declare_network },
	{ "volume NAME", declare_volume },
	{ "subnets RANGE", read_subnets },
	{ "signed by PUBLIC_KEY", declare_key },
	{ "netguard", declare_netguard },
	{ "host NAME at ADDRESSES", declare_host },
	{ "kubernetes [{}]", declare_kubernetes },
	{ "template NAME [{}]", declare_template },
	{},
};

void apply_declaration(struct deployment_builder *builder, const struct declaration *table,
		       const char *place, const struct statement *statement)
{
	const struct node *keyword = statement->name;
	for (size_t i = 0; table[i].form; i++) {
		if (!form_starts_with(table[i].form, keyword->text))
			continue;
		struct match match;
		if (form_match(builder->scope, statement, table[i].form, &match))
			table[i].declare(builder, &match);
		return;
	}
	struct diagnostic *error = ERROR(builder->resolver, "unknown-word", keyword->at,
					 "%s has no statement `%s`", place, keyword->text);
	for (size_t i = 0; table[i].form; i++)
		suggest_form(error, keyword->text, table[i].form);
}

static void declare_all(struct deployment_builder *builder, const struct statements *body)
{
	size_t error_count = builder->resolver->diagnostics->error_count;
	FOR_EACH(each, body) {
		const struct statement *statement = *each;
		if (diagnostics_are_full(builder->resolver->diagnostics))
			break;
		if (statement->kind == STATEMENT_SETTING)
			apply_declaration(builder, declarations, "a deployment", statement);
		else if (statement->kind == STATEMENT_EDGE || statement->kind == STATEMENT_ASSERT)
			PUSH(builder->arena, &builder->deferred,
			     { builder->scope, statement, nullptr });
		else if (statement->kind != STATEMENT_LET)
			ERROR(builder->resolver, "misplaced", statement->at,
			      "this belongs in a container or a profile");
	}
	builder->scope->is_incomplete =
		error_count > 0 || builder->resolver->diagnostics->error_count > 0;
}

static void resolve_deferred_statement(struct deployment_builder *builder,
				       const struct deferred_statement *deferred)
{
	if (deferred->statement->kind == STATEMENT_EDGE)
		resolve_edge(builder, deferred);
	else if (deferred->statement->kind == STATEMENT_ASSERT)
		resolve_deployment_assertion(builder, deferred);
	else
		apply_setting(deferred->owner, deferred->scope, deferred->statement, false);
}

static void check_start_order(struct container_builder *builder, unsigned depth)
{
	if (builder->start_order == VISITING || depth > POLICY_DEPTH_LIMIT)
		ERROR(builder->deployment_builder->resolver, "cycle", builder->container.at,
		      "`after` forms a cycle through `%s`, or deeper than %d",
		      builder->container.name, POLICY_DEPTH_LIMIT);
	if (builder->start_order != UNVISITED || depth > POLICY_DEPTH_LIMIT)
		return;
	builder->start_order = VISITING;
	FOR_EACH(dependency, &builder->container.after)
		check_start_order(get_container_builder(*dependency), depth + 1);
	builder->start_order = RESOLVED;
}

/* Compares pointers to structs whose first member is a name. */
static int compare_names(const void *remaining, const void *right)
{
	return strcmp(**(const char *const *const *)remaining, **(const char *const *const *)right);
}

static int compare_edges(const void *remaining, const void *right)
{
	const struct edge *a = *(const struct edge *const *)remaining,
			  *b = *(const struct edge *const *)right;
	int order = a->to != b->to ? strcmp(a->to->name, b->to->name)
				   : strcmp(a->from->name, b->from->name);
	return order ? order : COMPARE(a->endpoint->port, b->endpoint->port);
}

static void derive_profiles_with_budget(struct container_builder *container)
{
	struct resolver *resolver = container->deployment_builder->resolver;
	size_t remaining = resolver->remaining_expansion;
	resolver->remaining_expansion += CONTAINER_EXPANSION_BUDGET;
	derive_profiles(container);
	if (resolver->remaining_expansion > remaining)
		resolver->remaining_expansion = remaining;
}

static void complete_deployment(struct deployment_builder *builder)
{
	struct deployment *deployment = builder->deployment;
	deployment->start_profile = find_library_profile(
		builder, builder->key.at.lo ? "signed_container_start" : "container_start");
	assign_addresses(builder);
	FOR_EACH(each, &builder->containers) {
		struct container *container = &(*each)->container;
		if (diagnostics_are_full(builder->resolver->diagnostics))
			return;
		SORT(&container->outgoing_edges, compare_edges);
		SORT(&container->incoming_edges, compare_edges);
		SORT(&container->after, compare_names);
		check_start_order(*each, 0);
		complete_secret_bindings(*each);
		derive_profiles_with_budget(*each);
		PUSH(builder->arena, &deployment->containers, container);
	}
	SORT(&deployment->containers, compare_names);
	SORT(&deployment->secrets, compare_names);
	SORT(&deployment->volumes, compare_names);
	/* After an error, the statement that would use another one may be missing. */
	bool is_complete = !builder->resolver->diagnostics->error_count;
	FOR_EACH(each, &builder->containers)
		if (is_complete && !diagnostics_are_full(builder->resolver->diagnostics))
			check_effects(*each);
	check_known_hosts(builder);
	check_claims(builder);
	find_unsupported_features(builder);
}

const struct deployment *resolve_deployment(struct scope *file, const struct statement *statement)
{
	struct resolver *resolver = file->resolver;
	struct diagnostics *diagnostics = resolver->diagnostics;
	struct deployment_builder builder = {
		resolver,
		resolver->arena,
		scope_create_for_body(file, &statement->body),
		&module_load_standard(resolver, "std/container", statement->at)->scope,
		NEW(resolver->arena, struct deployment, statement->name->text, .at = statement->at,
		    .target = resolver->target),
		.pool = DEFAULT_POOL,
		.pool_prefix = DEFAULT_POOL_PREFIX
	};
	read_name(file, statement->name);
	declare_all(&builder, &statement->body);
	if (!builder.containers.count && !diagnostics->error_count)
		ERROR(resolver, "missing-statement", statement->at,
		      "a deployment needs a container");

	/* Publishing a port adds a container, which this loop then reaches too. */
	for (size_t i = 0; i < builder.containers.count && !diagnostics_are_full(diagnostics);
	     i++) {
		struct container_builder *container = builder.containers.items[i];
		read_container(container, container->header);
		complete_container(container);
		add_publisher(container);
		container->assigned_keys = (struct map){};
	}
	FOR_EACH(deferred, &builder.deferred)
		if (!diagnostics_are_full(diagnostics))
			resolve_deferred_statement(&builder, deferred);
	expand_unused(builder.scope);
	if (!diagnostics_are_full(diagnostics) && resolver->remaining_expansion)
		complete_deployment(&builder);
	return builder.deployment;
}
