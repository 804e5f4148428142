/* The syntax tree and the parser's entry points. No name is resolved yet. The diagnostics' arena
 * owns the tree. */
#pragma once

#include "base/diagnostics.h"

constexpr int POLICY_TOKEN_LIMIT = 1000000; /* in all files together */

enum node_kind {
	NODE_WORD, /* text */
	NODE_STRING, /* text, without quotes and escapes */
	NODE_NUMBER, /* number, and its unit as text ("" for none) */
	NODE_VARIABLE, /* $text */
	NODE_GROUP, /* @text */
	NODE_LIST, /* parts */
	NODE_JOIN, /* part / part / ... */
	NODE_BITS, /* part | part | ... */
	NODE_RANGE, /* part..part */
	NODE_CALL, /* text(parts) */
	NODE_BINDING, /* `text = part` in a call; `text part` in a limit */
	NODE_MASKED, /* (part & part) */
	NODE_COMPARISON, /* part `comparison` part */
	NODE_NOT,
	NODE_AND,
	NODE_OR,
};

enum comparison {
	COMPARE_EQUAL,
	COMPARE_NOT_EQUAL,
	COMPARE_LESS,
	COMPARE_AT_MOST,
	COMPARE_GREATER,
	COMPARE_AT_LEAST,
	COMPARE_IN,
	COMPARE_HAS,
};

struct number {
	uint64_t whole;
	uint16_t thousandths;
	bool negative;
};

struct nodes {
	const struct node **items;
	size_t count, capacity;
};

struct node {
	enum node_kind kind;
	enum comparison comparison;
	struct span at;
	const char *text;
	struct number number;
	struct nodes parts;
};

/* Each kind names the fields of struct statement that it uses; those in brackets may be nullptr. */
enum statement_kind {
	STATEMENT_VERSION, /* avpol value */
	STATEMENT_USE, /* use value */
	STATEMENT_LET, /* let name = value */
	STATEMENT_PROFILE, /* profile name [extends subjects] { body } */
	STATEMENT_DEPLOYMENT, /* deployment name { body } */
	STATEMENT_PARAMETER, /* param name qualifier [from env origin] [= value] [under bound] */
	STATEMENT_FILE_RULE, /* allow subjects on value optional */
	STATEMENT_REACH_RULE, /* allow subjects qualifier [value], as in `allow connect tcp 443` */
	STATEMENT_SYSCALL_RULE, /* allow syscall subjects [on qualifier] [condition] [with value] */
	STATEMENT_DEFAULT, /* default deny with value */
	STATEMENT_ENVIRONMENT, /* env name [= value] [qualifier] */
	STATEMENT_LIMIT, /* limit subjects */
	STATEMENT_WORKDIR, /* workdir value */
	STATEMENT_WAIVE, /* waive subjects */
	STATEMENT_PRIVATE, /* private subjects */
	STATEMENT_ASSERT, /* assert phrase [where condition] */
	STATEMENT_EDGE, /* allow subjects -> value [on qualifier] */
	/* The statements of a deployment share one shape, so that none of their words is reserved.
	 */
	STATEMENT_SETTING, /* name phrase [{ body }] */
};

struct statements {
	const struct statement **items;
	size_t count, capacity;
};

struct statement {
	enum statement_kind kind;
	struct span at; /* without the body */
	bool deny, optional, has_body;
	const struct node *name, *subjects, *qualifier, *value, *origin, *bound, *condition;
	/* Juxtaposed terms. Terms joined by commas are one NODE_LIST. */
	struct nodes phrase;
	struct statements body;
};

/* After an error, returns the statements that were parsed. `remaining_tokens` is a budget that all
 * files of a policy share. */
struct statements parse_policy(const struct source *source, struct diagnostics *diagnostics,
			       size_t *remaining_tokens);
/* Parses a query such as `write /etc/passwd`: a STATEMENT_ASSERT's phrase and condition, in which a
 * path needs no quotes. Returns nullptr after reporting an error. */
const struct statement *parse_question(const struct source *source,
				       struct diagnostics *diagnostics);
