/* Replaces `$names` by their values. */
#include <limits.h>

#include "compiler/resolve/resolver.h"

/* Each use of a value copies its string, so the cost grows with its length. */
static size_t compute_value_cost(const struct node *value)
{
	if (value->kind == NODE_VARIABLE && value->parts.count)
		return compute_value_cost(value->parts.items[0]);
	return 1 + (value->kind == NODE_STRING ? strlen(value->text) / BYTES_PER_COST
					       : value->parts.count);
}

static bool append_value(struct scope *scope, struct nodes *values, const struct node *value,
			 struct span at)
{
	if (!resolver_charge_expansion(scope->resolver, compute_value_cost(value), at))
		return false;
	PUSH(scope->resolver->arena, values, value);
	return true;
}

static struct node *copy_node_with_span(struct scope *scope, const struct node *node,
					struct span at)
{
	struct node *copy = arena_copy(scope->resolver->arena, node, sizeof(*node));
	copy->at = at;
	return copy;
}

static bool expand_definition(struct definition *let)
{
	return expand_values(let->scope, let->statement->value, &let->values);
}

void expand_unused(struct scope *scope)
{
	FOR_EACH(definition, &scope->definitions[NAME_VALUE])
		definition_resolve(*definition, (*definition)->at, expand_definition);
}

static bool expand_variable(struct scope *scope, const struct node *variable, struct nodes *values)
{
	struct definition *definition = scope_find(scope, NAME_VALUE, variable->text, variable->at);
	if (!definition || !definition_resolve(definition, variable->at, expand_definition))
		return false;
	FOR_EACH(value, &definition->values) {
		/* A parameter's node has no source span, so it takes the span of the use. */
		const struct node *located =
			(*value)->at.lo ? *value : copy_node_with_span(scope, *value, variable->at);
		if (!append_value(scope, values, located, variable->at))
			return false;
	}
	return true;
}

static const struct node *join_paths(struct scope *scope, const struct node *base,
				     const struct node *relative, struct span at)
{
	struct resolver *resolver = scope->resolver;
	if ((base->kind != NODE_VARIABLE && !expect_kind(scope, base, NODE_STRING, "a path")) ||
	    !expect_kind(scope, relative, NODE_STRING, "a string"))
		return nullptr;
	if (relative->text[0] == '/') {
		diagnostic_set_help(ERROR(resolver, "bad-path", relative->at,
					  "only a relative path can follow `/`"),
				    "drop the leading slash");
		return nullptr;
	}

	const struct node *prefix = base->kind == NODE_STRING ? base
				    : base->parts.count	      ? base->parts.items[0]
							      : nullptr;
	struct node *path_node = copy_node_with_span(scope, relative, at);
	if (prefix && *prefix->text)
		path_node->text =
			arena_format(resolver->arena, "%s/%s", prefix->text, relative->text);
	size_t length = strlen(path_node->text);
	if (length >= PATH_MAX) {
		ERROR(resolver, "bad-path", at, "a path may have at most %d bytes", PATH_MAX - 1);
		return nullptr;
	}
	if (!resolver_charge_expansion(resolver, COST_OF_RULE, at))
		return nullptr;
	if (base->kind == NODE_STRING)
		return path_node;
	struct node *subpath = copy_node_with_span(scope, base, at);
	subpath->parts = (struct nodes){};
	PUSH(resolver->arena, &subpath->parts, path_node);
	return subpath;
}

/* With a list on either side, every pair is joined. */
static bool expand_join(struct scope *scope, const struct node *node, struct nodes *values)
{
	struct nodes bases = {};
	if (!expand_values(scope, node->parts.items[0], &bases))
		return false;
	for (size_t i = 1; i < node->parts.count; i++) {
		struct nodes relatives = {}, joined = {};
		if (!expand_values(scope, node->parts.items[i], &relatives))
			return false;
		FOR_EACH(base, &bases) {
			FOR_EACH(relative, &relatives) {
				const struct node *path =
					join_paths(scope, *base, *relative, node->at);
				if (!path || !append_value(scope, &joined, path, node->at))
					return false;
			}
		}
		bases = joined;
	}
	PUSH_ALL(scope->resolver->arena, values, &bases);
	return true;
}

/* Expands NODE_BITS and NODE_RANGE, whose parts must be single values. */
static bool expand_parts(struct scope *scope, const struct node *node, struct nodes *values)
{
	struct node *copy = copy_node_with_span(scope, node, node->at);
	copy->parts = (struct nodes){};
	FOR_EACH(part, &node->parts) {
		const struct node *value = expand_one(scope, *part);
		if (!value)
			return false;
		bool nested = value->kind == NODE_BITS && node->kind == NODE_BITS;
		for (size_t i = 0; i < (nested ? value->parts.count : 1); i++)
			if (!append_value(scope, &copy->parts,
					  nested ? value->parts.items[i] : value, node->at))
				return false;
	}
	return append_value(scope, values, copy, node->at);
}

bool expand_values(struct scope *scope, const struct node *node, struct nodes *values)
{
	if (node->kind == NODE_VARIABLE)
		return expand_variable(scope, node, values);
	if (node->kind == NODE_JOIN)
		return expand_join(scope, node, values);
	if (node->kind == NODE_BITS || node->kind == NODE_RANGE)
		return expand_parts(scope, node, values);
	if (node->kind != NODE_LIST)
		return append_value(scope, values, node, node->at);

	bool ok = true;
	FOR_EACH(part, &node->parts)
		ok &= expand_values(scope, *part, values);
	return ok;
}

const struct node *expand_one(struct scope *scope, const struct node *node)
{
	if (node->kind == NODE_WORD || node->kind == NODE_STRING || node->kind == NODE_NUMBER)
		return node;
	struct nodes values = {};
	if (!expand_values(scope, node, &values))
		return nullptr;
	if (values.count == 1)
		return values.items[0];
	ERROR(scope->resolver, "wrong-type", node->at, "expected one value, found a list of %zu",
	      values.count);
	return nullptr;
}
