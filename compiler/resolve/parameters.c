/* A profile's parameters: its own and its parents', merged by name and put in launch order. */
#include "base/strings.h"
#include "compiler/resolve/resolver.h"

static bool path_expressions_equal(struct path_expression a, struct path_expression b)
{
	return a.path && b.path ? path_expression_compare(a, b) == 0 : a.path == b.path;
}

static bool has_default(const struct parameter *parameter)
{
	return parameter->variable || parameter->default_value.path;
}

static void report_conflict(struct resolver *resolver, const struct parameter *later,
			    const struct parameter *earlier, const char *attribute)
{
	diagnostic_add_note(ERROR(resolver, "parameter-clash", later->at,
				  "`$%s` has two different %s", later->name, attribute),
			    earlier->at, "the other declaration");
}

/* `is_overridden`: the child profile declares its own default, so its parents' defaults may differ.
 */
static void merge_parameter(struct resolver *resolver, struct parameter *merged,
			    const struct parameter *inherited, bool is_overridden)
{
	if (merged->type != inherited->type)
		report_conflict(resolver, merged, inherited, "types");
	if (!merged->bound.path)
		merged->bound = inherited->bound;
	else if (inherited->bound.path && !path_expressions_equal(merged->bound, inherited->bound))
		report_conflict(resolver, merged, inherited, "bounds");

	if (!has_default(merged)) {
		merged->variable = inherited->variable;
		merged->default_value = inherited->default_value;
	} else if (!is_overridden && has_default(inherited) &&
		   !(strings_equal(merged->variable, inherited->variable) &&
		     path_expressions_equal(merged->default_value, inherited->default_value))) {
		report_conflict(resolver, merged, inherited, "defaults");
	}
}

static void add_parameter(struct scope *scope, struct profile *profile, struct parameter parameter)
{
	if (profile->parameters.count == AVP_PARAMETER_LIMIT) {
		ERROR(scope->resolver, "too-large", profile->at,
		      "a profile may have at most %d parameters", AVP_PARAMETER_LIMIT);
		return;
	}
	scope_declare_parameter(scope, &parameter);
	PUSH(scope->resolver->arena, &profile->parameters, parameter);
}

static void read_default_and_bound(struct scope *scope, const struct statement *statement,
				   struct parameter *parameter)
{
	bool is_path = parameter->type == AVP_PARAMETER_PATH;
	if (statement->origin && check_variable_name(scope, statement->origin))
		parameter->variable = statement->origin->text;

	const struct node *default_value =
		statement->value ? expand_one(scope, statement->value) : nullptr;
	if (default_value && is_path)
		read_path_expression(scope, default_value, &parameter->default_value);
	else if (default_value && expect_kind(scope, default_value, NODE_STRING, "a string"))
		parameter->default_value.path = default_value->text;

	const struct node *bound = statement->bound ? expand_one(scope, statement->bound) : nullptr;
	if (bound && is_path)
		read_path_expression(scope, bound, &parameter->bound);
	else if (bound)
		ERROR(scope->resolver, "misplaced", bound->at, "only a path can have a bound");
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct parameter *)left)->name,
		      ((const struct parameter *)right)->name);
}

struct topological_sort {
	struct resolver *resolver;
	const struct profile *profile;
	enum resolution_state state[AVP_PARAMETER_LIMIT];
	struct profile ordered;
};

static void append_after_dependencies(struct topological_sort *topological_sort, const char *name)
{
	const struct parameter *parameter =
		name ? profile_find_parameter(topological_sort->profile, name) : nullptr;
	if (!parameter)
		return;
	enum resolution_state *state =
		&topological_sort->state[parameter - topological_sort->profile->parameters.items];
	if (*state == VISITING)
		ERROR(topological_sort->resolver, "cycle", parameter->at,
		      "the default or bound of `$%s` depends on itself", name);
	if (*state != UNVISITED)
		return;
	*state = VISITING;
	append_after_dependencies(topological_sort, parameter->default_value.parameter);
	append_after_dependencies(topological_sort, parameter->bound.parameter);
	*state = RESOLVED;
	PUSH(topological_sort->resolver->arena, &topological_sort->ordered.parameters, *parameter);
}

/* Sorts by name, except that each parameter follows those that it refers to. */
static void sort_parameters(struct resolver *resolver, struct profile *profile)
{
	struct topological_sort topological_sort = { resolver, .profile = profile };
	SORT(&profile->parameters, compare_names);
	FOR_EACH(parameter, &profile->parameters)
		append_after_dependencies(&topological_sort, parameter->name);
	profile->parameters = topological_sort.ordered.parameters;
}

void check_default_within_bound(struct resolver *resolver, const struct parameter *parameter)
{
	struct path_expression default_value = parameter->default_value, bound = parameter->bound;
	if (default_value.path && bound.path &&
	    strings_equal(default_value.parameter, bound.parameter) &&
	    !path_expression_is_within(default_value, bound))
		ERROR(resolver, "out-of-range", parameter->at,
		      "the default of `$%s` is not under %s", parameter->name,
		      path_expression_format(resolver->arena, bound));
}

void resolve_parameters(struct scope *scope, const struct statements *body, struct profile *profile)
{
	struct resolver *resolver = scope->resolver;
	struct statements own = {};
	FOR_EACH(statement, body) {
		if ((*statement)->kind != STATEMENT_PARAMETER)
			continue;
		const struct keyword *type =
			read_keyword(scope, (*statement)->qualifier, &parameter_type_keywords);
		add_parameter(scope, profile,
			      (struct parameter){ (*statement)->name->text,
						  type ? type->value : AVP_PARAMETER_PATH,
						  .at = (*statement)->at });
		if (own.count < profile->parameters.count)
			PUSH(resolver->arena, &own, *statement);
	}
	FOR_EACH(parent, &profile->parents) {
		if (!resolver_charge_expansion(
			    resolver, COST_OF_PARAMETER * (*parent)->parameters.count, profile->at))
			return;
		FOR_EACH(inherited, &(*parent)->parameters)
			if (!profile_find_parameter(profile, inherited->name))
				add_parameter(scope, profile, *inherited);
	}

	/* All names that a default or a bound may refer to are now defined. */
	for (size_t i = 0; i < profile->parameters.count; i++) {
		struct parameter *parameter = &profile->parameters.items[i];
		if (i < own.count)
			read_default_and_bound(scope, own.items[i], parameter);
		bool is_overridden = i < own.count && has_default(parameter);
		FOR_EACH(parent, &profile->parents) {
			const struct parameter *inherited =
				profile_find_parameter(*parent, parameter->name);
			if (inherited)
				merge_parameter(resolver, parameter, inherited, is_overridden);
		}
		check_default_within_bound(resolver, parameter);
	}
	sort_parameters(resolver, profile);
}
