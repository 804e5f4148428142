#include "tools/cli/replies.h"

#include "base/strings.h"
#include "compiler/emit/json.h"
#include "compiler/query/deployment_query.h"
#include "compiler/resolve/deployment/deployment.h"

bool run_profile_query(struct compilation *compilation, const struct confinement *confinement,
		       const char *question_text, const struct query_options *query_options,
		       struct replies *replies)
{
	struct arena *arena = &compilation->arena;
	struct questions questions = { 0 };
	if (!resolve_profile_query(question_text, confinement->profile, &compilation->sources,
				   &compilation->diagnostics, &questions))
		return false;
	struct proof_budget budget = { 0 };
	FOR_EACH(question, &questions) {
		if (!proof_budget_begin(&budget, &compilation->diagnostics, (struct span){ 0 }))
			return false;
		struct query_result result = query_all_layers(arena, &compilation->index,
							      confinement, question, query_options);
		proof_budget_end(&budget, confinement->filters);
		if (!require_decided(&compilation->diagnostics, &result, (struct span){ 0 }))
			return false;
		/* For an allowed operation, the example would only repeat the question. */
		result.example = result.is_allowed || !result.example
					 ? nullptr
					 : arena_format(arena, "though it can %s", result.example);
		PUSH(arena, replies,
		     { question_text,
		       arena_format(arena, "`%s` %s %s", confinement->profile->name,
				    result.is_allowed ? "can" : "cannot",
				    describe_question(arena, question)),
		       result });
	}
	return true;
}

struct query_context {
	struct arena *arena;
	const char *question;
	struct replies *replies;
};

static void add_fact(void *context, const struct fact *fact, bool expected)
{
	const struct query_context *query = context;
	struct arena *arena = query->arena;
	struct reply reply = { query->question, arena_copy_string(arena, fact->text),
			       .result.is_allowed = fact->holds == expected };
	if (fact->example)
		reply.result.example = arena_format(arena, "for example, %s", fact->example);
	FOR_EACH(reason, &fact->reasons)
		PUSH(arena, &reply.result.reasons,
		     { reason->at, arena_copy_string(arena, reason->text) });
	PUSH(arena, query->replies, reply);
}

bool run_deployment_query(struct compilation *compilation, const char *question_text,
			  struct replies *replies)
{
	const struct deployment *deployment = compilation->policy.deployment;
	struct deployment_assertions claims = { 0 };
	if (!resolve_deployment_query(question_text, deployment, &compilation->sources,
				      &compilation->diagnostics, &claims))
		return false;
	FOR_EACH(claim, &claims) {
		size_t before = replies->count;
		visit_facts(deployment, &compilation->index, claim, add_fact,
			    &(struct query_context){ &compilation->arena, question_text, replies });
		if (replies->count == before)
			PUSH(&compilation->arena, replies,
			     { question_text, "no other container does",
			       .result.is_allowed = true });
	}
	return true;
}

bool are_all_allowed(const struct replies *replies)
{
	FOR_EACH(reply, replies)
		if (!reply->result.is_allowed)
			return false;
	return true;
}

static void write_line(struct buffer *out, const char *prefix, const char *text)
{
	buffer_format(out, "%s%s\n", prefix, string_escape_unprintable(out->arena, text));
}

void write_replies_as_text(struct buffer *out, const struct sources *sources,
			   const struct replies *replies)
{
	struct arena *arena = out->arena;
	FOR_EACH(reply, replies) {
		write_line(out, reply->result.is_allowed ? "yes: " : "no: ", reply->sentence);
		if (reply->result.example)
			write_line(out, "  ", reply->result.example);
		FOR_EACH(reason, &reply->result.reasons)
			write_line(out, "  ",
				   reason->at.lo ? arena_format(arena, "%s by %s: %s", reason->text,
								source_format_location(
									arena, sources, reason->at),
								source_format_statement(
									arena, sources, reason->at))
						 : reason->text);
		FOR_EACH(assumption, &reply->result.assumptions)
			write_line(out, "  assuming that ", *assumption);
	}
}

static json_t *serialize_reason(struct arena *arena, const struct sources *sources,
				const struct note *reason)
{
	bool has_line = reason->at.lo;
	return json_pack(
		"{so so* so*}", "text", json_create_printable(arena, reason->text), "source",
		json_create_printable(arena,
				      has_line ? source_format_location(arena, sources, reason->at)
					       : nullptr),
		"statement",
		json_create_printable(arena,
				      has_line ? source_format_statement(arena, sources, reason->at)
					       : nullptr));
}

void write_replies_as_json(struct buffer *out, const struct sources *sources,
			   const struct replies *replies)
{
	struct arena *arena = out->arena;
	json_t *answers = json_array();
	FOR_EACH(reply, replies) {
		json_t *reasons = json_array(), *assumptions = json_array();
		FOR_EACH(reason, &reply->result.reasons)
			json_array_append_new(reasons, serialize_reason(arena, sources, reason));
		FOR_EACH(assumption, &reply->result.assumptions)
			json_array_append_new(assumptions,
					      json_create_printable(arena, *assumption));
		json_array_append_new(
			answers, json_pack("{so sb so so* so so}", "question",
					   json_create_printable(arena, reply->question), "yes",
					   reply->result.is_allowed, "text",
					   json_create_printable(arena, reply->sentence), "example",
					   json_create_printable(arena, reply->result.example),
					   "reasons", reasons, "assumptions", assumptions));
	}
	json_t *document =
		json_pack("{sb so}", "yes", are_all_allowed(replies), "answers", answers);
	buffer_join(out, "", json_serialize_file(arena, document).bytes);
}
