/*
 * Evaluates and prints the queries of `avpc explain --can`. Replies are in the compilation's arena.
 */
#pragma once

#include "compiler/compile.h"
#include "compiler/query/profile_query.h"

struct reply {
	const char *question; /* as given on the command line */
	const char *sentence;
	struct query_result result;
};

struct replies {
	struct reply *items;
	size_t count, capacity;
};

/* Each appends one reply for each item in `question_text`. Returns false if it is invalid. */
bool run_profile_query(struct compilation *compilation, const struct confinement *confinement,
		       const char *question_text, const struct query_options *query_options,
		       struct replies *replies);
bool run_deployment_query(struct compilation *compilation, const char *question_text,
			  struct replies *replies);

bool are_all_allowed(const struct replies *replies);
void write_replies_as_text(struct buffer *out, const struct sources *sources,
			   const struct replies *replies);
void write_replies_as_json(struct buffer *out, const struct sources *sources,
			   const struct replies *replies);
