/* Scopes. An inner name shadows an outer one, and a file's own name shadows an imported one, so
 * adding a name to the standard library never changes an existing policy. */
#include <sys/param.h>

#include "base/strings.h"
#include "compiler/resolve/resolver.h"

static const char *const sigils[] = { [NAME_VALUE] = "$", [NAME_PROFILE] = "" };

struct scope *scope_create_child(struct scope *outer)
{
	return NEW(outer->resolver->arena, struct scope, .resolver = outer->resolver,
		   .outer = outer);
}

/* A rule's own cost is charged when it is resolved. */
static size_t get_statement_cost(const struct statement *statement)
{
	bool is_rule = statement->kind == STATEMENT_FILE_RULE ||
		       statement->kind == STATEMENT_REACH_RULE ||
		       statement->kind == STATEMENT_SYSCALL_RULE;
	return is_rule ? 1 : COST_OF_RULE;
}

struct scope *scope_create_for_body(struct scope *outer, const struct statements *body)
{
	struct scope *scope = scope_create_child(outer);
	FOR_EACH(statement, body)
		if (resolver_charge_expansion(outer->resolver, get_statement_cost(*statement),
					      (*statement)->at) &&
		    (*statement)->kind == STATEMENT_LET)
			scope_declare(scope, NAME_VALUE, *statement);
	return scope;
}

struct definition *scope_define(struct scope *scope, enum name_kind kind, const char *name,
				struct span at)
{
	struct resolver *resolver = scope->resolver;
	if (strchr(name, '.'))
		ERROR(resolver, "bad-name", at, "a name cannot contain a dot");
	void **slot = map_get_string_slot(resolver->arena, &scope->names[kind], name);
	const struct definition *earlier = *slot;
	if (earlier) {
		diagnostic_add_note(ERROR(resolver, "duplicate-name", at, "`%s%s` is defined twice",
					  sigils[kind], name),
				    earlier->at, "the other definition");
		return nullptr;
	}
	struct definition *definition =
		NEW(resolver->arena, struct definition, .name = name, .at = at, .scope = scope);
	*slot = definition;
	index_definition(
		resolver->arena, resolver->names,
		(struct indexed_name){ name, kind == NAME_PROFILE ? "profile" : "value", at });
	PUSH(resolver->arena, &scope->definitions[kind], definition);
	return definition;
}

void scope_declare(struct scope *scope, enum name_kind kind, const struct statement *statement)
{
	struct definition *definition =
		scope_define(scope, kind, statement->name->text, statement->name->at);
	if (definition)
		definition->statement = statement;
}

void scope_declare_parameter(struct scope *scope, const struct parameter *parameter)
{
	struct arena *arena = scope->resolver->arena;
	struct definition *definition =
		scope_define(scope, NAME_VALUE, parameter->name, parameter->at);
	if (!definition)
		return;
	definition->state = RESOLVED;
	definition->parameter_type = parameter->type;
	PUSH(arena, &definition->values,
	     NEW(arena, struct node, .kind = NODE_VARIABLE, .text = parameter->name));
}

static struct definition *search_imports(const struct module *module, enum name_kind kind,
					 const char *name, struct span at, bool standard)
{
	struct definition *found = nullptr;
	FOR_EACH(imported, &module->visible) {
		struct definition *definition =
			map_find_string(&(*imported)->scope.names[kind], name);
		if (!definition || (*imported)->is_standard != standard)
			continue;
		if (found) {
			struct diagnostic *error =
				ERROR(module->scope.resolver, "ambiguous-name", at,
				      "two used files define `%s%s`", sigils[kind], name);
			diagnostic_add_note(error, found->at, "one definition");
			diagnostic_add_note(error, definition->at, "the other");
		}
		found = definition;
	}
	return found;
}

static struct definition *search_visible(struct module *module, enum name_kind kind,
					 const char *name, struct span at)
{
	struct resolver *resolver = module->scope.resolver;
	void **found = map_get_string_slot(resolver->arena, &module->found[kind], name);
	if (!*found &&
	    resolver_charge_expansion(resolver, module->visible.count / COMPARISONS_PER_COST, at)) {
		*found = search_imports(module, kind, name, at, false);
		if (!*found)
			*found = search_imports(module, kind, name, at, true);
	}
	return *found;
}

struct definition *scope_search(struct scope *scope, enum name_kind kind, const char *name,
				struct span at)
{
	struct definition *found = nullptr;
	for (; scope && !found; scope = scope->outer) {
		found = map_find_string(&scope->names[kind], name);
		if (!found && scope->module)
			found = search_visible(scope->module, kind, name, at);
	}
	return found;
}

static void suggest_names(struct diagnostic *error, const struct scope *scope, enum name_kind kind,
			  const char *typed)
{
	FOR_EACH(definition, &scope->definitions[kind])
		diagnostic_suggest_name(error, typed, (*definition)->name);
}

static void suggest_standard_module(struct diagnostic *error, const char *name)
{
	const char *declaration = arena_format(error->arena, "\nprofile %s ", name);
	for (const struct standard_module *module = standard_modules; module->name; module++) {
		if (strstr(module->text, declaration) &&
		    !strings_equal(module->name, "std/implied")) {
			error->suggestion = nullptr;
			diagnostic_set_help(error, "add `use \"%s\"`", module->name);
		}
	}
}

static bool is_incomplete(const struct scope *scope)
{
	return scope && (scope->is_incomplete || is_incomplete(scope->outer));
}

struct definition *scope_find(struct scope *scope, enum name_kind kind, const char *name,
			      struct span at)
{
	struct definition *found = scope_search(scope, kind, name, at);
	if (found)
		index_use(scope->resolver->arena, scope->resolver->names,
			  (struct name_use){ at, found->at });
	if (found || is_incomplete(scope) || diagnostics_are_full(scope->resolver->diagnostics))
		return found;

	struct diagnostic *error = kind == NAME_PROFILE
					   ? ERROR(scope->resolver, "unknown-profile", at,
						   "no profile is named `%s`", name)
					   : ERROR(scope->resolver, "unknown-name", at,
						   "`$%s` is not defined here", name);
	for (; scope; scope = scope->outer) {
		suggest_names(error, scope, kind, name);
		if (scope->module)
			FOR_EACH(imported, &scope->module->visible)
				suggest_names(error, &(*imported)->scope, kind, name);
	}
	if (kind == NAME_PROFILE)
		suggest_standard_module(error, name);
	else if (error->suggestion)
		error->suggestion = arena_format(error->arena, "$%s", error->suggestion);
	else
		diagnostic_set_help(error, "declare `param %s path%s` in the profile, or use `let`",
				    name, strings_equal(name, "home") ? " from env \"HOME\"" : "");
	return nullptr;
}

bool definition_resolve(struct definition *definition, struct span used_at,
			bool (*resolve)(struct definition *))
{
	struct resolver *resolver = definition->scope->resolver;
	if (definition->state == VISITING)
		diagnostic_add_note(ERROR(resolver, "cycle", used_at, "`%s` depends on itself",
					  definition->name),
				    definition->at, "defined here");
	unsigned height = resolver->height;
	if (definition->state == UNVISITED && resolver_descend(resolver, used_at)) {
		resolver->height = 0;
		definition->state = VISITING;
		definition->state = resolve(definition) ? RESOLVED : FAILED;
		resolver_ascend(resolver);
		/* A chain declared in dependency order never recurses, so its height is checked
		 * too: the limit must not depend on order. */
		definition->height = resolver->height + 1;
		if (definition->height > POLICY_DEPTH_LIMIT)
			resolver_report_depth(resolver, definition->at);
	}
	resolver->height = MAX(height, definition->height);
	return definition->state == RESOLVED;
}
