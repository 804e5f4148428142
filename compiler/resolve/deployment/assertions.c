/* Resolves assertions and queries about a deployment, which have the same syntax. compiler/query
 * evaluates them. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"
#include "compiler/resolve/deployment/deployment.h"

/* The keywords between an assertion's subjects and its object. */
static const struct verb_phrase {
	const char *words[3];
	enum predicate_kind predicate_kind;
	enum quantifier quantifier;
} verb_phrases[] = {
	{ { "can", "reach" }, PREDICATE_REACH, FOR_ALL_OF },
	{ { "cannot", "reach" }, PREDICATE_REACH, FOR_NONE_OF },
	{ { "reaches" }, PREDICATE_REACH, FOR_ALL_OF },
	{ { "reach" }, PREDICATE_REACH, FOR_ALL_OF },
	{ { "holds", "no", "file" }, PREDICATE_FILE, FOR_NONE_OF },
	{ { "hold", "no", "file" }, PREDICATE_FILE, FOR_NONE_OF },
	{ { "keeps", "nothing" }, PREDICATE_STORAGE, FOR_NONE_OF },
	{ { "keep", "nothing" }, PREDICATE_STORAGE, FOR_NONE_OF },
	{ { "cannot", "hold" }, PREDICATE_SECRET, FOR_NONE_OF },
	{ { "can", "hold" }, PREDICATE_SECRET, FOR_ALL_OF },
	{ { "holds" }, PREDICATE_SECRET, FOR_ALL_OF },
	{ { "hold" }, PREDICATE_SECRET, FOR_ALL_OF },
};

/* Advances `*next` past the matched keywords. Returns nullptr if none match. */
static const struct verb_phrase *match_verb_phrase(const struct nodes *phrase, size_t *next)
{
	for (const struct verb_phrase *verb_phrase = verb_phrases;
	     verb_phrase < verb_phrases + ARRAY_LEN(verb_phrases); verb_phrase++) {
		size_t count = 0;
		while (count < ARRAY_LEN(verb_phrase->words) && verb_phrase->words[count] &&
		       *next + count < phrase->count &&
		       is_word(phrase->items[*next + count], verb_phrase->words[count]))
			count++;
		if (count == ARRAY_LEN(verb_phrase->words) || !verb_phrase->words[count]) {
			*next += count;
			return verb_phrase;
		}
	}
	return nullptr;
}

/* "HOST" or "HOST:PORT" */
static bool read_host(struct deployment_builder *builder, const struct node *literal,
		      struct predicate *predicate)
{
	const char *colon = strrchr(literal->text, ':');
	bool has_port = colon && !strchr(colon, ']');
	uint16_t port = 1;
	if (!split_host_and_port(builder->arena, literal->text, &predicate->host, &port)) {
		ERROR(builder->resolver, "bad-address", literal->at,
		      "expected \"HOST\" or \"HOST:PORT\"");
		return false;
	}
	predicate->port = has_port ? port : 0;
	if (!map_find_string(&builder->entities, predicate->host))
		return true;
	diagnostic_set_help(ERROR(builder->resolver, "bad-address", literal->at,
				  "a string names a host outside, and `%s` is in this deployment",
				  predicate->host),
			    "drop the quotes");
	return false;
}

/* Without quotes, `example.org` would read as a port of a container. */
static bool looks_like_host(struct deployment_builder *builder, const struct node *word)
{
	const char *dot = word->kind == NODE_WORD ? strchr(word->text, '.') : nullptr;
	if (!dot || builder->scope->is_incomplete ||
	    map_find(&builder->entities, word->text, (size_t)(dot - word->text)))
		return false;
	diagnostic_set_help(ERROR(builder->resolver, "unknown-name", word->at,
				  "no container is named `%.*s`", (int)(dot - word->text),
				  word->text),
			    "a host outside goes in quotes: \"%s\"", word->text);
	return true;
}

static bool read_object(struct deployment_builder *builder,
			const struct deferred_statement *deferred, const struct node *object,
			struct predicate *predicate)
{
	switch (predicate->kind) {
	case PREDICATE_REACH:
		*predicate = (struct predicate){ PREDICATE_REACH, .directly = predicate->directly };
		if (object->kind == NODE_STRING)
			return read_host(builder, object, predicate);
		if (looks_like_host(builder, object))
			return false;
		return is_word(object, "internet") ||
		       read_target(deferred, builder, object, &predicate->target,
				   &predicate->endpoint);
	case PREDICATE_SECRET:
		return (predicate->secret = find_entity(builder, ENTITY_SECRET, object));
	case PREDICATE_FILE:
		return (predicate->path = read_container_path(deferred->scope, object));
	case PREDICATE_STORAGE:
		break;
	}
	return true;
}

static bool read_subjects(struct deployment_builder *builder,
			  const struct deferred_statement *deferred, const struct node *term,
			  struct containers *subjects)
{
	if (!is_word(term, "sandboxes") || map_find_string(&builder->entities, term->text))
		return read_containers(deferred, builder, term, subjects);
	FOR_EACH(each, &builder->containers)
		if ((*each)->container.role == ROLE_SANDBOX)
			PUSH(builder->arena, subjects, &(*each)->container);
	if (!subjects->count)
		ERROR(builder->resolver, "unknown-name", term->at,
		      "this deployment has no sandbox");
	return subjects->count > 0;
}

/* A container has no edge to itself, so the result would not depend on the policy. */
static bool reject_self_reference(struct deployment_builder *builder,
				  const struct deployment_assertion *assertion)
{
	if (!assertion->predicate.target || assertion->quantifier == FOR_ONLY ||
	    assertion->subjects.count != 1 ||
	    assertion->subjects.items[0] != assertion->predicate.target)
		return false;
	ERROR(builder->resolver, "bad-question", assertion->at, "this names `%s` on both sides",
	      assertion->predicate.target->name);
	return true;
}

/* Each assertion is charged for one fact for each container that it covers. */
static void read_assertions(struct deployment_builder *builder,
			    const struct deferred_statement *deferred,
			    struct deployment_assertions *assertions)
{
	const struct statement *statement = deferred->statement;
	const struct nodes *phrase = &statement->phrase;
	bool only = is_word(phrase->items[0], "only");
	size_t subject = only, next = subject + 1;
	const struct verb_phrase *verb_phrase = match_verb_phrase(phrase, &next);
	bool directly = verb_phrase && verb_phrase->predicate_kind == PREDICATE_REACH &&
			is_word(phrase->items[phrase->count - 1], "directly");
	if (!verb_phrase || statement->condition ||
	    (only && verb_phrase->quantifier != FOR_ALL_OF) ||
	    next + (verb_phrase->predicate_kind != PREDICATE_STORAGE) + directly != phrase->count) {
		diagnostic_set_help(
			ERROR(builder->resolver, "bad-question", statement->at,
			      "this is not a valid claim about a deployment"),
			"write as in `a cannot reach b`, `a reaches \"example.org:443\"`, "
			"`only a reaches internet "
			"directly`, `only a holds key`, "
			"`a holds no file \"/path\"` or `a keeps nothing`");
		return;
	}

	struct deployment_assertion assertion = { only ? FOR_ONLY : verb_phrase->quantifier,
						  .predicate = { verb_phrase->predicate_kind,
								 .directly = directly },
						  .at = statement->at };
	struct nodes objects = {};
	if (!read_subjects(builder, deferred, phrase->items[subject], &assertion.subjects))
		return;
	if (verb_phrase->predicate_kind == PREDICATE_STORAGE)
		PUSH(builder->arena, &objects, phrase->items[subject]);
	else
		expand_values(deferred->scope, phrase->items[next], &objects);
	size_t fact_cost = builder->resolver->is_query ? COST_OF_QUESTION : 1;
	size_t fact_count =
		objects.count * (only ? builder->containers.count : assertion.subjects.count);
	if (!resolver_charge_expansion(builder->resolver, fact_count * fact_cost, statement->at))
		return;
	FOR_EACH(object, &objects)
		if (read_object(builder, deferred, *object, &assertion.predicate) &&
		    !reject_self_reference(builder, &assertion))
			PUSH(builder->arena, assertions, assertion);
}

void resolve_deployment_assertion(struct deployment_builder *builder,
				  const struct deferred_statement *deferred)
{
	read_assertions(builder, deferred, &builder->deployment->assertions);
}

bool resolve_deployment_query(const char *text, const struct deployment *deployment,
			      struct sources *sources, struct diagnostics *diagnostics,
			      struct deployment_assertions *assertions)
{
	size_t error_count = diagnostics->error_count;
	struct resolver resolver = resolver_create(sources, diagnostics);
	resolver.is_query = true;
	struct deployment_builder builder = { &resolver, resolver.arena,
					      .scope = &(struct scope){ .resolver = &resolver } };
	FOR_EACH(each, &deployment->containers) {
		struct container_builder *container = get_container_builder(*each);
		PUSH(builder.arena, &builder.containers, container);
		declare_entity(&builder, ENTITY_CONTAINER, (*each)->name, (*each)->at, container);
	}
	FOR_EACH(secret, &deployment->secrets)
		declare_entity(&builder, ENTITY_SECRET, (*secret)->name, (*secret)->at,
			       (void *)*secret);
	const struct statement *parsed = parse_question(
		source_add(resolver.arena, sources, "question", "question", text, strlen(text)),
		diagnostics);
	if (parsed)
		read_assertions(&builder,
				&(struct deferred_statement){ builder.scope, parsed, nullptr },
				assertions);
	return diagnostics->error_count == error_count;
}
