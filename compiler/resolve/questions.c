/* Resolves assertions and queries about a profile, which have the same syntax. */
#include "base/strings.h"
#include "compiler/resolve/resolver.h"

/* The terms after `can` or `cannot`. */
struct query {
	const struct node *const *terms;
	size_t count;
	const struct node *condition;
	struct span at;
};

static bool report_malformed_query(struct scope *scope, struct span at)
{
	diagnostic_set_help(ERROR(scope->resolver, "bad-question", at,
				  "this is not a valid question about a profile"),
			    "ask as in `read \"/etc\"`, `connect tcp 443`, `signal outside` or "
			    "`syscall socket(AF_INET)`");
	return false;
}

static bool append_question(struct scope *scope, struct query query, struct questions *questions,
			    struct question question)
{
	PUSH(scope->resolver->arena, questions, question);
	return resolver_charge_expansion(
		scope->resolver, COST_OF_QUESTION + strlen(question.text) / BYTES_PER_COST * 4,
		query.at);
}

static bool read_file_questions(struct scope *scope, struct query query,
				struct questions *questions)
{
	struct arena *arena = scope->resolver->arena;
	struct nodes rights = {}, paths = {};
	bool ok = expand_values(scope, query.terms[0], &rights);
	ok &= expand_values(scope, query.terms[query.count - 1], &paths);
	FOR_EACH(right, &rights) {
		const struct keyword *keyword = read_keyword(scope, *right, &file_right_keywords);
		if (!keyword)
			return false;
		FOR_EACH(path, &paths) {
			struct question question = { QUESTION_FILE, .rights = keyword->value };
			if (!read_path_expression(scope, *path, &question.location))
				return false;
			question.text =
				arena_format(arena, "%s %s", keyword->name,
					     path_expression_format(arena, question.location));
			if (!append_question(scope, query, questions, question))
				return false;
		}
	}
	return ok;
}

static bool read_port_questions(struct scope *scope, struct query query,
				struct questions *questions)
{
	struct arena *arena = scope->resolver->arena;
	struct nodes verbs = {}, ports = {};
	const struct keyword *protocol = read_keyword(scope, query.terms[1], &protocol_keywords);
	if (!protocol || !expand_values(scope, query.terms[0], &verbs) ||
	    !expand_values(scope, query.terms[2], &ports))
		return false;
	FOR_EACH(verb, &verbs) {
		const struct keyword *keyword = read_keyword(scope, *verb, &port_verb_keywords);
		if (!keyword)
			return false;
		FOR_EACH(port, &ports) {
			struct question question = { QUESTION_PORT,
						     .rights = keyword->value & protocol->value };
			if (!read_ports(scope, *port, &question.first_port, &question.last_port))
				return false;
			question.text = arena_format(
				arena, "%s %s %s", keyword->name, protocol->name,
				format_ports(arena, question.first_port, question.last_port));
			if (!append_question(scope, query, questions, question))
				return false;
		}
	}
	return true;
}

static bool read_host_questions(struct scope *scope, struct query query,
				struct questions *questions)
{
	struct nodes hosts = {};
	bool ok = expand_values(scope, query.terms[2], &hosts);
	FOR_EACH(host, &hosts) {
		/* A host name may be unquoted. */
		struct node name = **host;
		name.kind = name.kind == NODE_WORD ? NODE_STRING : name.kind;
		const char *pattern = read_host_pattern(scope, &name);
		ok = ok && pattern &&
		     append_question(
			     scope, query, questions,
			     (struct question){ QUESTION_HOST,
						arena_format(scope->resolver->arena,
							     "connect https \"%s\"", pattern),
						.host = pattern });
	}
	return ok;
}

static bool read_scope_questions(struct scope *scope, struct query query,
				 struct questions *questions)
{
	struct nodes scopes = {};
	if (!expand_values(scope, query.terms[0], &scopes))
		return false;
	FOR_EACH(name, &scopes) {
		const struct keyword *keyword = read_keyword(scope, *name, &scope_keywords);
		if (!keyword)
			return false;
		const char *text =
			arena_format(scope->resolver->arena, "%s outside", keyword->name);
		if (!append_question(
			    scope, query, questions,
			    (struct question){ QUESTION_SCOPE, text, .rights = keyword->value }))
			return false;
	}
	return true;
}

/* `socket(AF_INET, type = 1) where C` means `arg0 == AF_INET and type == 1 and C`. */
static const struct node *build_call_condition(struct arena *arena, const struct node *term,
					       const struct node *where)
{
	struct node *conjunction = NEW(arena, struct node, .kind = NODE_AND, .at = term->at);
	for (size_t i = 0; term->kind == NODE_CALL && i < term->parts.count; i++) {
		const struct node *argument = term->parts.items[i];
		bool is_named = argument->kind == NODE_BINDING;
		if (is_word(argument, "_"))
			continue;
		struct node *equal =
			NEW(arena, struct node, NODE_COMPARISON, COMPARE_IN, .at = argument->at);
		PUSH(arena, &equal->parts,
		     NEW(arena, struct node, .kind = NODE_WORD, .at = argument->at,
			 .text = is_named ? argument->text : arena_format(arena, "arg%zu", i)));
		PUSH(arena, &equal->parts, is_named ? argument->parts.items[0] : argument);
		PUSH(arena, &conjunction->parts, equal);
	}
	if (where)
		PUSH(arena, &conjunction->parts, where);
	return conjunction->parts.count ? conjunction : nullptr;
}

static bool read_syscall_questions(struct scope *scope, struct query query, const struct node *term,
				   struct questions *questions)
{
	struct resolver *resolver = scope->resolver;
	struct node name = *term;
	if (term->kind == NODE_CALL)
		name = (struct node){ NODE_WORD, .at = term->at, .text = term->text };
	struct syscalls calls;
	if (!read_syscalls(scope, &name, &calls))
		return false;

	const struct node *condition = build_call_condition(resolver->arena, term, query.condition);
	const char *where = query.condition
				    ? source_format_statement(resolver->arena, resolver->sources,
							      query.condition->at)
				    : nullptr;
	FOR_EACH(call, &calls) {
		struct question question = { QUESTION_SYSCALL, .syscall = *call };
		question.text =
			arena_format(resolver->arena, "syscall %s%s%s",
				     term->kind == NODE_CALL
					     ? source_format_statement(resolver->arena,
								       resolver->sources, term->at)
					     : (*call)->name,
				     where ? " where " : "", where ? where : "");
		for (enum arch arch = 0; condition && arch < ARCH_COUNT; arch++) {
			question.when[arch] = resolve_condition(scope, condition, *call, arch);
			if (!question.when[arch])
				return false;
		}
		if (!append_question(scope, query, questions, question))
			return false;
	}
	return true;
}

static bool read_questions(struct scope *scope, struct query query, struct questions *questions)
{
	if (query.count == 2 && is_word(query.terms[0], "syscall")) {
		struct nodes terms = {};
		bool ok = expand_values(scope, query.terms[1], &terms);
		FOR_EACH(term, &terms)
			ok &= read_syscall_questions(scope, query, *term, questions);
		return ok;
	}
	if (query.count < 2 || query.count > 3 || query.condition)
		return report_malformed_query(scope, query.at);
	if (query.count == 3 && is_word(query.terms[0], "connect") &&
	    is_word(query.terms[1], "https"))
		return read_host_questions(scope, query, questions);
	enum node_kind last = query.terms[query.count - 1]->kind;
	if (query.count == 3 && !is_word(query.terms[1], "on"))
		return last == NODE_STRING ? report_malformed_query(scope, query.at)
					   : read_port_questions(scope, query, questions);
	if (is_word(query.terms[1], "outside"))
		return read_scope_questions(scope, query, questions);
	if (query.count == 2 && (last == NODE_WORD || last == NODE_NUMBER))
		return report_malformed_query(scope, query.at);
	return read_file_questions(scope, query, questions);
}

void resolve_assertion(struct scope *scope, const struct statement *statement,
		       struct profile *profile)
{
	static const struct keyword polarities[] = { { "can", true }, { "cannot", false } };
	struct arena *arena = scope->resolver->arena;
	const struct nodes *phrase = &statement->phrase;
	const struct keyword *polarity =
		read_keyword(scope, phrase->items[0],
			     &(struct keyword_table){ "start of an assertion", polarities,
						      ARRAY_LEN(polarities) });
	struct query query = { phrase->items + 1, phrase->count - 1, statement->condition,
			       statement->at };
	struct questions questions = {};
	if (polarity && read_questions(scope, query, &questions))
		FOR_EACH(question, &questions)
			PUSH(arena, &profile->assertions,
			     NEW(arena, struct assertion, polarity->value, *question,
				 statement->at));
}

bool resolve_profile_query(const char *text, const struct profile *profile, struct sources *sources,
			   struct diagnostics *diagnostics, struct questions *questions)
{
	struct resolver resolver = resolver_create(sources, diagnostics);
	resolver.is_query = true;
	struct scope scope = { .resolver = &resolver };
	FOR_EACH(parameter, &profile->parameters)
		scope_declare_parameter(&scope, parameter);
	const struct statement *parsed = parse_question(
		source_add(resolver.arena, sources, "question", "question", text, strlen(text)),
		diagnostics);
	if (!parsed || !read_questions(&scope,
				       (struct query){ parsed->phrase.items, parsed->phrase.count,
						       parsed->condition, parsed->at },
				       questions))
		return false;
	size_t comparisons = questions->count * count_syscall_rules(profile);
	FOR_EACH(question, questions)
		comparisons += count_question_comparisons(profile, question);
	return resolver_charge_expansion(&resolver, comparisons / COMPARISONS_PER_COST, parsed->at);
}
