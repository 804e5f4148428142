/* Reads a container's template and block, and fills in the defaults. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

constexpr int DEFAULT_USER = 65532;

struct container_builder *add_container(struct deployment_builder *builder, enum role role,
					const char *name, struct span at)
{
	if (builder->containers.count == CONTAINER_LIMIT) {
		ERROR(builder->resolver, "too-large", builder->deployment->at,
		      "a deployment may have at most %d containers", CONTAINER_LIMIT);
		return nullptr;
	}
	struct container_builder *added =
		NEW(builder->arena, struct container_builder, .deployment_builder = builder,
		    .container = { name, role, at, .user = DEFAULT_USER, .group = DEFAULT_USER });
	if (!declare_entity(builder, ENTITY_CONTAINER, name, at, added))
		return nullptr;
	PUSH(builder->arena, &builder->containers, added);
	return added;
}

bool mark_assigned(struct container_builder *builder, const char *key, struct span at)
{
	void **slot = map_get_string_slot(builder->deployment_builder->arena,
					  &builder->assigned_keys, key);
	const struct span *earlier = *slot;
	if (earlier)
		diagnostic_add_note(ERROR(builder->deployment_builder->resolver, "set-twice", at,
					  "`%s` is set twice", key),
				    *earlier, "the other value");
	else
		*slot = arena_copy(builder->deployment_builder->arena, &at, sizeof(at));
	return !earlier;
}

static const struct setting_form *find_form(const struct container_builder *builder,
					    const struct node *keyword)
{
	const struct setting_form *const tables[] = { container_forms, sandbox_forms,
						      egress_forms };
	enum role role = builder->container.role;
	bool is_known = false;
	for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
		for (const struct setting_form *form = tables[i]; form->form; form++) {
			if (form_starts_with(form->form, keyword->text) &&
			    (form->roles & ROLE_BIT(role)))
				return form;
			is_known |= form_starts_with(form->form, keyword->text);
		}
	}

	struct diagnostic *error = ERROR(
		builder->deployment_builder->resolver, is_known ? "misplaced" : "unknown-word",
		keyword->at, "%s has no statement `%s`", role_nouns[role], keyword->text);
	if (role != ROLE_SERVICE && strings_equal(keyword->text, "publish"))
		diagnostic_set_help(error,
				    "it is internal: only containers with an edge to it reach it");
	for (size_t i = 0; !is_known && i < ARRAY_LEN(tables); i++)
		for (const struct setting_form *form = tables[i]; form->form; form++)
			if (form->roles & ROLE_BIT(role))
				suggest_form(error, keyword->text, form->form);
	return nullptr;
}

void apply_setting(struct container_builder *builder, struct scope *scope,
		   const struct statement *statement, bool may_defer)
{
	const struct setting_form *form = find_form(builder, statement->name);
	struct match match;
	if (form && !form->applies_on_host && may_defer)
		PUSH(builder->deployment_builder->arena, &builder->container_statements,
		     statement->at);
	if (form && form->is_deferred && may_defer)
		PUSH(builder->deployment_builder->arena, &builder->deployment_builder->deferred,
		     { scope, statement, builder });
	else if (form && form_match(scope, statement, form->form, &match) &&
		 (!form->once || mark_assigned(builder, statement->name->text, statement->at)))
		form->apply(builder, &match);
}

static void read_limit(struct container_builder *builder, struct scope *scope,
		       const struct node *limit)
{
	if (read_capacity(builder, scope, limit))
		return;
	if (builder->container.role == ROLE_SANDBOX)
		resolve_limit(scope, limit, builder->call_settings);
	else
		resolve_limit(scope, limit, builder->rules);
}

static bool is_allow_rule(const struct statement *statement)
{
	return !statement->deny &&
	       (statement->kind == STATEMENT_FILE_RULE || statement->kind == STATEMENT_REACH_RULE ||
		statement->kind == STATEMENT_SYSCALL_RULE);
}

/* The compiler derives every right that avp-sandbox and avp-egress use. */
static void reject_server_grant(struct container_builder *builder, struct scope *scope,
				const struct statement *statement)
{
	size_t error_count = scope->resolver->diagnostics->error_count;
	resolve_rule(scope, statement, builder->rules);
	if (scope->resolver->diagnostics->error_count != error_count)
		return;
	if (builder->container.role == ROLE_SANDBOX)
		report_no_effect(
			scope->resolver, statement->at,
			"an `allow` rule in a sandbox applies to its server, not its tools",
			"move the rule to a tool's block or profile");
	else
		report_no_effect(scope->resolver, statement->at,
				 "an egress does not use additional rights",
				 "write `allow public on PORTS`, `hosts` or `forward`");
}

static void read_statement(struct container_builder *builder, struct scope *scope,
			   const struct statement *statement)
{
	enum role role = builder->container.role;
	if (statement->kind == STATEMENT_SETTING)
		apply_setting(builder, scope, statement, true);
	else if (statement->kind == STATEMENT_EDGE)
		PUSH(builder->deployment_builder->arena, &builder->deployment_builder->deferred,
		     { scope, statement, builder });
	else if (statement->kind == STATEMENT_LIMIT)
		FOR_EACH(limit, &statement->subjects->parts)
			read_limit(builder, scope, *limit);
	else if (statement->kind == STATEMENT_PARAMETER)
		ERROR(scope->resolver, "misplaced", statement->at,
		      "a container has no parameters; use a template");
	else if (role == ROLE_EGRESS && statement->kind == STATEMENT_FILE_RULE &&
		 is_word(statement->subjects->parts.items[0], "public"))
		read_public_ports(builder, scope, statement);
	else if (role == ROLE_SANDBOX && statement->kind == STATEMENT_ENVIRONMENT)
		resolve_rule(scope, statement, builder->call_settings);
	else if (role != ROLE_SERVICE && is_allow_rule(statement))
		reject_server_grant(builder, scope, statement);
	else
		resolve_rule(scope, statement, builder->rules);
}

static void read_layer(struct container_builder *builder, struct scope *outer,
		       const struct statements *body)
{
	struct resolver *resolver = outer->resolver;
	const struct container *container = &builder->container;
	builder->assigned_keys = (struct map){};
	builder->rules =
		create_profile(resolver->arena, container->name, container->at, builder->rules);
	builder->call_settings = create_profile(resolver->arena, container->name, container->at,
						builder->call_settings);

	struct scope *scope = scope_create_for_body(outer, body);
	FOR_EACH(statement, body)
		if (!diagnostics_are_full(resolver->diagnostics))
			read_statement(builder, scope, *statement);
	expand_unused(scope);
	merge_parents(resolver, builder->rules);
	merge_parents(resolver, builder->call_settings);
}

/* Builds the base layer: the role's standard profile, and the profiles after `extends`. */
static void read_parents(struct container_builder *builder, const struct node *names)
{
	static const char *const bases[ROLE_COUNT] = { "service", "sandbox_server", "egress_server",
						       "egress_server" };
	struct deployment_builder *deployment_builder = builder->deployment_builder;
	builder->rules = create_profile(
		deployment_builder->arena, builder->container.name, builder->container.at,
		find_library_profile(deployment_builder, bases[builder->container.role]));
	struct nodes parents = {};
	if (names)
		expand_values(deployment_builder->scope, names, &parents);
	FOR_EACH(name, &parents) {
		if (!expect_kind(deployment_builder->scope, *name, NODE_WORD, "a profile's name"))
			continue;
		const struct profile *parent =
			resolve_profile(deployment_builder->scope, (*name)->text, (*name)->at);
		if (parent && parent->parameters.count)
			diagnostic_add_note(
				ERROR(deployment_builder->resolver, "misplaced", (*name)->at,
				      "a container cannot extend `%s`, which has a parameter",
				      parent->name),
				parent->parameters.items[0].at, "declared here");
		else if (parent)
			PUSH(deployment_builder->arena, &builder->rules->parents, parent);
	}
	merge_parents(deployment_builder->resolver, builder->rules);
}

void read_container(struct container_builder *builder, const struct match *header)
{
	struct deployment_builder *deployment_builder = builder->deployment_builder;
	read_parents(builder, header ? match_get_term(header, "PROFILES") : nullptr);
	if (!header)
		return;

	struct scope *scope = scope_create_child(deployment_builder->scope);
	struct definition *name = scope_define(scope, NAME_VALUE, "name", builder->container.at);
	name->state = RESOLVED;
	PUSH(deployment_builder->arena, &name->values,
	     NEW(deployment_builder->arena, struct node, .kind = NODE_STRING,
		 .text = builder->container.name));

	const struct node *call = match_get_term(header, "TEMPLATE");
	const struct statement *template =
		call ? find_entity(deployment_builder, ENTITY_TEMPLATE, call) : nullptr;
	struct scope *arguments = template ? bind_template(scope, template, call) : nullptr;
	builder->is_incomplete = call && !arguments;
	if (arguments)
		read_layer(builder, arguments, &template->body);
	if (header->statement->has_body || !arguments)
		read_layer(builder, scope, &header->statement->body);
}

void add_endpoint(struct container_builder *builder, struct endpoint endpoint)
{
	struct container *container = &builder->container;
	FOR_EACH(other, &container->endpoints) {
		if (other->port == endpoint.port &&
		    (other->network == endpoint.network || other->name)) {
			diagnostic_add_note(ERROR(builder->deployment_builder->resolver,
						  "port-collision", endpoint.at,
						  "`%s` listens on port %u twice", container->name,
						  endpoint.port),
					    other->at, "the other use");
			return;
		}
	}
	if (resolver_charge_expansion(builder->deployment_builder->resolver,
				      1 + container->endpoints.count / 16, endpoint.at))
		PUSH(builder->deployment_builder->arena, &container->endpoints, endpoint);
	if (endpoint.network)
		join_network(builder->deployment_builder, (struct network *)endpoint.network,
			     container);
}

void add_mount(struct container_builder *builder, struct mount mount)
{
	static const char *const reserved[] = { "/avpol", SECRETS_DIRECTORY, "/proc", "/sys",
						"/dev" };
	struct path_expression target = { nullptr, mount.target };
	for (size_t i = 0; i < ARRAY_LEN(reserved); i++) {
		if (path_expression_is_within(target,
					      (struct path_expression){ nullptr, reserved[i] }) ||
		    strings_equal(mount.target, "/")) {
			ERROR(builder->deployment_builder->resolver, "bad-path", mount.at,
			      "nothing can be mounted over %s", reserved[i]);
			return;
		}
	}
	if (strings_equal(mount.target, SCRATCH_DIRECTORY))
		diagnostic_set_help(ERROR(builder->deployment_builder->resolver, "bad-path",
					  mount.at,
					  SCRATCH_DIRECTORY " is always the scratch directory"),
				    "set its size with `limit scratch`");
	else
		PUSH(builder->deployment_builder->arena, &builder->container.mounts, mount);
}

static int compare_mounts(const void *left, const void *right)
{
	const struct mount *a = left, *b = right;
	int order = strcmp(a->target, b->target);
	return order ? order : COMPARE(a->at.lo, b->at.lo);
}

static void complete_mounts(struct container_builder *builder)
{
	struct container *container = &builder->container;
	const struct amount *scratch = &container->capacities[CAPACITY_SCRATCH];
	PUSH(builder->deployment_builder->arena, &container->mounts,
	     { MOUNT_SCRATCH, .target = SCRATCH_DIRECTORY, .writable = true, .size = scratch->value,
	       .at = scratch->at.lo ? scratch->at : container->at });
	if (builder->deployment_builder->key.source)
		PUSH(builder->deployment_builder->arena, &container->mounts,
		     builder->deployment_builder->key);
	SORT(&container->mounts, compare_mounts);
	for (size_t i = 1; i < container->mounts.count; i++) {
		const struct mount *mount = &container->mounts.items[i];
		if (strings_equal(mount->target, mount[-1].target))
			diagnostic_add_note(ERROR(builder->deployment_builder->resolver,
						  "set-twice", mount->at,
						  "two mounts have the target %s", mount->target),
					    mount[-1].at, "the other");
	}
}

static void complete_readiness(struct container_builder *builder)
{
	struct container *container = &builder->container;
	struct arena *arena = builder->deployment_builder->arena;
	if (!builder->ready_port)
		return;
	bool listens = false;
	FOR_EACH(endpoint, &container->endpoints)
		listens |= endpoint->port == builder->ready_port;
	if (!listens)
		ERROR(builder->deployment_builder->resolver, "not-listening", builder->ready_at,
		      "`%s` does not listen on port %u", container->name, builder->ready_port);
	const char *arguments[] = { RUNTIME_DIRECTORY "/avp-probe", "connect", "tcp",
				    arena_format(arena, "127.0.0.1:%u", builder->ready_port) };
	container->ready_command =
		(struct strings){ arena_copy(arena, arguments, sizeof(arguments)),
				  ARRAY_LEN(arguments), ARRAY_LEN(arguments) };
}

void require_statement(struct container_builder *builder, bool is_present, const char *keyword)
{
	if (!is_present && !builder->is_incomplete &&
	    !builder->deployment_builder->scope->is_incomplete)
		ERROR(builder->deployment_builder->resolver, "missing-statement",
		      builder->container.at, "`%s` needs `%s`", builder->container.name, keyword);
}

void complete_container(struct container_builder *builder)
{
	struct container *container = &builder->container;
	struct arena *arena = builder->deployment_builder->arena;
	complete_capacities(builder);
	if (container->role == ROLE_SANDBOX)
		complete_sandbox(builder);
	if (container->role == ROLE_EGRESS)
		complete_egress(builder);
	if (container->role != ROLE_SERVICE) {
		PUSH(arena, &container->command,
		     container->role == ROLE_SANDBOX ? RUNTIME_DIRECTORY "/avp-sandbox"
						     : RUNTIME_DIRECTORY "/avp-egress");
		PUSH(arena, &container->command, BUNDLE_PATH);
		builder->ready_port =
			container->endpoints.count ? container->endpoints.items[0].port : 0;
		builder->ready_at = container->at;
	}
	/* A readiness check on a relay would connect to its upstream. */
	if (container->role != ROLE_RELAY)
		complete_readiness(builder);
	require_statement(builder,
			  container->image || container->role >= ROLE_EGRESS ||
				  builder->deployment_builder->resolver->host_sandbox.name,
			  "image");
	require_statement(builder, container->command.count, "command");
	if (container->replicas > 1 && container_runs_to_completion(container))
		ERROR(builder->deployment_builder->resolver, "misplaced", container->replicas_at,
		      "a container that is not restarted after a success has no replicas");
	complete_mounts(builder);
}
