/* Secrets, tokens, and their bindings to containers. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

const char secret_form[] = "secret NAME [generated] [from env VARIABLE] [from file PATH]";

static const struct secret *add_secret(struct deployment_builder *builder, struct secret secret)
{
	struct secret *added = arena_copy(builder->arena, &secret, sizeof(secret));
	if (declare_entity(builder, ENTITY_SECRET, secret.name, secret.at, added))
		PUSH(builder->arena, &builder->deployment->secrets, added);
	return added;
}

static const char *read_variable(struct scope *scope, const struct node *term)
{
	const struct node *name = expand_one(scope, term);
	return name && read_one_string(scope, name) && check_variable_name(scope, name) ? name->text
											: nullptr;
}

void declare_secret(struct deployment_builder *builder, const struct match *match)
{
	const struct node *variable = match_get_term(match, "VARIABLE"),
			  *path = match_get_term(match, "PATH");
	struct secret secret = { read_name(builder->scope, match_get_term(match, "NAME")),
				 .at = match->statement->at };
	if (!!variable + !!path + !!match_get_term(match, "generated") != 1) {
		report_form_mismatch(match, secret_form);
	} else if (variable) {
		secret.source = SECRET_FROM_VARIABLE;
		secret.origin = read_variable(builder->scope, variable);
	} else if (path) {
		secret.source = SECRET_FROM_FILE;
		secret.origin = read_host_path(builder->scope, path);
	}
	if (secret.name)
		add_secret(builder, secret);
}

const struct secret *add_token(struct container_builder *builder, const char *name,
			       const char *label)
{
	struct secret token = { name, SECRET_GENERATED, .at = builder->container.at };
	if (builder->master)
		token = (struct secret){ name, SECRET_DERIVED, label,
					 builder->master->master ? nullptr : builder->master,
					 builder->master_at };
	if (builder->master && !token.master)
		ERROR(builder->deployment_builder->resolver, "wrong-type", builder->master_at,
		      "a token cannot be derived from another");
	const struct secret *added = add_secret(builder->deployment_builder, token);
	bind_secret_as_file(builder, added, added->at);
	return added;
}

void bind_secret_as_file(struct container_builder *builder, const struct secret *secret,
			 struct span at)
{
	struct arena *arena = builder->deployment_builder->arena;
	PUSH(arena, &builder->container.secret_bindings,
	     { secret, .path = arena_format(arena, SECRETS_DIRECTORY "/%s", secret->name),
	       .at = at });
}

void apply_holds(struct container_builder *builder, const struct match *match)
{
	const struct node *term = match_get_term(match, "VARIABLE");
	const char *variable = term ? read_variable(match->scope, term) : nullptr;
	struct nodes names = {};
	expand_values(match->scope, match_get_term(match, "SECRETS"), &names);
	FOR_EACH(name, &names) {
		const struct secret *secret =
			find_entity(builder->deployment_builder, ENTITY_SECRET, *name);
		if (secret)
			PUSH(builder->deployment_builder->arena, &builder->declared_bindings,
			     { secret, .variable = variable, .at = match->statement->at });
		if (secret && !term)
			bind_secret_as_file(builder, secret, match->statement->at);
		else if (secret && variable &&
			 mark_assigned(builder,
				       arena_format(builder->deployment_builder->arena, "env %s",
						    variable),
				       (*name)->at))
			PUSH(builder->deployment_builder->arena,
			     &builder->container.secret_bindings,
			     { secret, .variable = variable, .at = match->statement->at });
	}
}

static int compare_bindings(const void *left, const void *right)
{
	const struct secret_binding *a = left, *b = right;
	int order = strcmp(a->secret->name, b->secret->name);
	if (!order)
		order = strcmp(a->variable ? a->variable : "", b->variable ? b->variable : "");
	return order ? order : COMPARE(a->at.lo, b->at.lo);
}

/* Binds the token of each endpoint that the container calls, unless it can derive the token from a
 * master secret. */
static void bind_endpoint_tokens(struct container_builder *builder)
{
	struct container original = builder->container;
	FOR_EACH(edge, &original.outgoing_edges) {
		const struct secret *token = (*edge)->endpoint->token;
		if (token && !container_find_secret_binding(&original, token) &&
		    !(token->master && container_find_secret_binding(&original, token->master)))
			bind_secret_as_file(builder, token, (*edge)->at);
	}
}

void complete_secret_bindings(struct container_builder *builder)
{
	struct container *container = &builder->container;
	bind_endpoint_tokens(builder);
	SORT(&container->secret_bindings, compare_bindings);
	size_t unique_count = 0;
	FOR_EACH(binding, &container->secret_bindings) {
		const struct secret_binding *last =
			unique_count ? &container->secret_bindings.items[unique_count - 1]
				     : nullptr;
		if (binding->secret == builder->master)
			diagnostic_add_note(
				ERROR(builder->deployment_builder->resolver, "holds-master",
				      binding->at,
				      "`%s` would hold the master of its own token, and so "
				      "every other token",
				      container->name),
				builder->master_at, "derived here");
		if (!last || last->secret != binding->secret || binding->variable)
			container->secret_bindings.items[unique_count++] = *binding;
	}
	container->secret_bindings.count = unique_count;
}
