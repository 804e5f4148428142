/* Declares templates, and binds their parameters to arguments. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

static const struct node *find_template_parameter(const struct node *signature, const char *name)
{
	FOR_EACH(parameter, &signature->parts)
		if (strings_equal((*parameter)->text, name))
			return *parameter;
	return nullptr;
}

void declare_template(struct deployment_builder *builder, const struct match *match)
{
	const struct node *signature = match_get_term(match, "NAME");
	if (signature->kind != NODE_CALL &&
	    !expect_kind(builder->scope, signature, NODE_WORD, "a name"))
		return;
	FOR_EACH(parameter, &signature->parts)
		if ((*parameter)->kind != NODE_BINDING &&
		    !expect_kind(builder->scope, *parameter, NODE_WORD, "a parameter's name"))
			return;
	declare_entity(builder, ENTITY_TEMPLATE, signature->text, match->statement->at,
		       (void *)match->statement);
}

/* `value` is expanded in `outer`, where the template's own parameters are not visible. */
static bool bind_parameter(struct scope *outer, struct scope *arguments, const char *name,
			   const struct node *value)
{
	struct definition *definition = scope_define(arguments, NAME_VALUE, name, value->at);
	if (!definition)
		return false;
	definition->state = RESOLVED;
	return expand_values(outer, value->kind == NODE_BINDING ? value->parts.items[0] : value,
			     &definition->values);
}

static bool bind_argument(struct scope *outer, struct scope *arguments,
			  const struct node *signature, const struct node *call, size_t index)
{
	const struct node *argument = call->parts.items[index], *parameter = nullptr;
	if (argument->kind == NODE_BINDING)
		parameter = find_template_parameter(signature, argument->text);
	else if (index < signature->parts.count)
		parameter = signature->parts.items[index];
	if (parameter)
		return bind_parameter(outer, arguments, parameter->text, argument);

	struct diagnostic *error =
		ERROR(outer->resolver, "unknown-argument", argument->at,
		      "the template `%s` has no such parameter", signature->text);
	diagnostic_add_note(error, signature->at, "defined here");
	FOR_EACH(known, &signature->parts)
		if (argument->kind == NODE_BINDING)
			diagnostic_suggest_name(error, argument->text, (*known)->text);
	return false;
}

struct scope *bind_template(struct scope *outer, const struct statement *template,
			    const struct node *call)
{
	const struct node *signature = template->phrase.items[0];
	struct scope *arguments = scope_create_child(outer);
	bool ok = resolver_charge_expansion(
		outer->resolver,
		signature->parts.count * (COST_OF_RULE + call->parts.count / COMPARISONS_PER_COST),
		call->at);
	for (size_t i = 0; ok && i < call->parts.count; i++)
		ok = bind_argument(outer, arguments, signature, call, i);
	FOR_EACH(parameter, &signature->parts) {
		if (!ok || map_find_string(&arguments->names[NAME_VALUE], (*parameter)->text))
			continue;
		ok = (*parameter)->kind == NODE_BINDING &&
		     bind_parameter(outer, arguments, (*parameter)->text, *parameter);
		if ((*parameter)->kind != NODE_BINDING)
			diagnostic_add_note(ERROR(outer->resolver, "missing-argument", call->at,
						  "the template `%s` needs `%s`", signature->text,
						  (*parameter)->text),
					    (*parameter)->at, "declared here");
	}
	return ok ? arguments : nullptr;
}
