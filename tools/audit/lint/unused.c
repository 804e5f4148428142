/* Finds names that the linted file defines and never references. They are absent from the model, so
 * this reads the syntax tree. */
#include "base/strings.h"
#include "grammar/syntax.h"
#include "tools/audit/lint/linter.h"

struct references {
	struct linter *linter;
	struct map variables; /* each `$name` */
	struct map targets; /* each word after `from` or `on` in a deployment's statements */
};

static void collect_from_node(struct references *references, const struct node *node)
{
	if (!node)
		return;
	if (node->kind == NODE_VARIABLE)
		map_add_string(references->linter->arena, &references->variables, node->text);
	FOR_EACH(part, &node->parts)
		collect_from_node(references, *part);
}

static bool is_named(const struct node *node, const char *word)
{
	return node && node->kind == NODE_WORD && strings_equal(node->text, word);
}

static void collect_from_statements(struct references *references,
				    const struct statements *statements)
{
	FOR_EACH(each, statements) {
		const struct statement *statement = *each;
		const struct node *const nodes[] = { statement->subjects, statement->qualifier,
						     statement->value,	  statement->origin,
						     statement->bound,	  statement->condition };
		for (size_t i = 0; i < ARRAY_LEN(nodes); i++)
			collect_from_node(references, nodes[i]);
		const struct node *previous = nullptr;
		FOR_EACH(term, &statement->phrase) {
			collect_from_node(references, *term);
			if ((is_named(previous, "from") || is_named(previous, "on")) &&
			    (*term)->text)
				map_add_string(references->linter->arena, &references->targets,
					       (*term)->text);
			previous = *term;
		}
		collect_from_statements(references, &statement->body);
	}
}

static void check_variable(struct linter *linter, const struct references *references,
			   const struct node *name, struct span at)
{
	if (name->text && !map_find_string(&references->variables, name->text))
		lint_warn(linter, "unused-name", at, "nothing uses `$%s`", name->text);
}

/* A parameter that is declared again, to give it a default or a bound, serves a parent's rules. */
static bool is_inherited(const struct linter *linter, const struct statement *owner,
			 const char *name)
{
	if (!owner || owner->kind != STATEMENT_PROFILE)
		return true;
	FOR_EACH(profile, &linter->compilation->policy.profiles)
		if ((*profile)->at.lo == owner->at.lo)
			FOR_EACH(parent, &(*profile)->parents)
				if (profile_find_parameter(*parent, name))
					return true;
	return false;
}

static void check_declaration(struct linter *linter, const struct statement *statement,
			      const struct references *file)
{
	bool is_template = is_named(statement->name, "template");
	if (!is_template && !is_named(statement->name, "network"))
		return;
	const struct node *name = statement->phrase.items[0];
	if (!map_find_string(&file->targets, name->text))
		lint_warn(linter, "unused-name", statement->at, "no container uses the %s `%s`",
			  statement->name->text, name->text);
	struct references body = { .linter = linter };
	collect_from_statements(&body, &statement->body);
	FOR_EACH(parameter, &name->parts)
		collect_from_node(&body, *parameter);
	FOR_EACH(parameter, &name->parts)
		check_variable(linter, &body, *parameter, (*parameter)->at);
}

/* A `let` is local to its block, but any derived profile in the file may use a parameter. */
static void check_block(struct linter *linter, const struct statement *owner,
			const struct statements *body, const struct references *file)
{
	struct references block = { .linter = linter };
	collect_from_statements(&block, body);
	FOR_EACH(each, body) {
		const struct statement *statement = *each;
		if (statement->kind == STATEMENT_LET)
			check_variable(linter, &block, statement->name, statement->at);
		if (statement->kind == STATEMENT_PARAMETER &&
		    !map_find_string(&file->variables, statement->name->text) &&
		    !is_inherited(linter, owner, statement->name->text))
			check_variable(linter, file, statement->name, statement->at);
		if (statement->kind == STATEMENT_SETTING && owner &&
		    owner->kind == STATEMENT_DEPLOYMENT)
			check_declaration(linter, statement, file);
		check_block(linter, statement, &statement->body, file);
	}
}

void find_unused_names(struct linter *linter)
{
	const struct policy *policy = &linter->compilation->policy;
	/* A file with no profile or deployment is a library, whose names other files use. */
	if (!policy->profiles.count && !policy->deployment)
		return;
	size_t remaining_tokens = POLICY_TOKEN_LIMIT;
	struct statements statements =
		parse_policy(linter->sources->items[0], &linter->suppressed, &remaining_tokens);
	struct references file = { .linter = linter };
	collect_from_statements(&file, &statements);
	check_block(linter, nullptr, &statements, &file);
}
