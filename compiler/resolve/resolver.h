/* Internal interface of the resolver. A function that returns false or nullptr has reported an
 * error, unless its comment says otherwise. All memory is in `resolver->arena`, which the
 * diagnostics own. */
#pragma once

#include "compiler/model/keywords.h"
#include "compiler/resolve/resolve.h"
#include "grammar/syntax.h"

struct resolver {
	struct arena *arena;
	struct sources *sources;
	struct diagnostics *diagnostics;

	struct name_index *names; /* or nullptr */
	struct host_sandbox host_sandbox;
	enum target target;

	struct map modules_by_identity;
	LIST(struct module *) modules;
	size_t remaining_bytes, remaining_tokens, remaining_expansion;
	bool is_query; /* the input is a query, not a policy */
	unsigned depth;
	unsigned height; /* the maximum height of the definitions that the current one has used */
	struct map conditions, syscall_meanings; /* intern tables */
};

#define ERROR(resolver, ...) report_error((resolver)->diagnostics, __VA_ARGS__)

struct resolver resolver_create(struct sources *sources, struct diagnostics *diagnostics);
/* Weights for POLICY_EXPANSION_LIMIT. A value weighs 1; the others are chosen so that a policy at
 * the limit resolves within a second and 256 MiB. */
constexpr int COST_OF_RULE = 4;
constexpr int COST_OF_PARAMETER = 16;
constexpr int COST_OF_QUESTION = 16;
constexpr int COST_OF_SYSCALL_STATEMENT = 32;
constexpr int COST_OF_PROFILE = 48;
constexpr int BYTES_PER_COST = 32; /* of text */
constexpr int COMPARISONS_PER_COST = 16;

/* Charges `amount` against POLICY_EXPANSION_LIMIT. If that exceeds it, returns false and marks the
 * diagnostics as full. */
bool resolver_charge_expansion(struct resolver *resolver, size_t amount, struct span at);
/* Adds one level against POLICY_DEPTH_LIMIT, until the matching resolver_ascend(). */
bool resolver_descend(struct resolver *resolver, struct span at);
void resolver_ascend(struct resolver *resolver);
void resolver_report_depth(struct resolver *resolver, struct span at);
/* The error for a well-formed statement that nothing would act on. */
void report_no_effect(struct resolver *resolver, struct span at, const char *cause,
		      const char *fix);

/* names.c */

enum name_kind {
	NAME_VALUE,
	NAME_PROFILE,
	NAME_KIND_COUNT
};
enum resolution_state {
	UNVISITED,
	VISITING,
	RESOLVED,
	FAILED
};

/* A name's definition. It is resolved on first use, so declaration order does not matter. */
struct definition {
	const char *name;
	struct span at;
	const struct statement *statement;
	struct scope *scope;
	enum resolution_state state;
	unsigned height; /* the longest chain of definitions that starts with it */
	struct nodes values;
	enum avp_parameter_type parameter_type; /* when the value is a launch parameter */
	const struct profile *profile;
};

struct scope {
	struct resolver *resolver;
	struct scope *outer;
	struct module *module; /* set only on a file's top-level scope */
	/* An earlier error may have dropped definitions, so unknown names are not reported. */
	bool is_incomplete;
	struct map names[NAME_KIND_COUNT];
	LIST(struct definition *) definitions[NAME_KIND_COUNT];
};

struct module {
	const struct source *source;
	bool is_standard, is_loading;
	struct statements statements;
	struct scope scope;
	LIST(struct module *) visible; /* its direct and transitive imports */
	struct map found[NAME_KIND_COUNT]; /* cache of lookups in `visible` */
};

struct scope *scope_create_child(struct scope *outer);
/* Creates a scope with the `let` names of `body`, and charges for one instantiation of `body`. */
struct scope *scope_create_for_body(struct scope *outer, const struct statements *body);
struct definition *scope_define(struct scope *scope, enum name_kind kind, const char *name,
				struct span at);
/* Defines the name of a `let` or `profile` statement. */
void scope_declare(struct scope *scope, enum name_kind kind, const struct statement *statement);
void scope_declare_parameter(struct scope *scope, const struct parameter *parameter);
/* Returns nullptr for an unknown name. scope_find() also reports it. */
struct definition *scope_search(struct scope *scope, enum name_kind kind, const char *name,
				struct span at);
struct definition *scope_find(struct scope *scope, enum name_kind kind, const char *name,
			      struct span at);
/* Calls `resolve` on a definition's first use, and reports cycles. */
bool definition_resolve(struct definition *definition, struct span used_at,
			bool (*resolve)(struct definition *));

/* modules.c */

int module_load_main(struct resolver *resolver, struct policy_input input,
		     struct module **ret_module);
struct module *module_load_standard(struct resolver *resolver, const char *name, struct span at);

/* expand.c */

/*
 * Replaces `$names` and flattens lists. What is left are words, strings, numbers, groups, ranges,
 * bits, calls, and launch parameters: a NODE_VARIABLE whose one part, if any, is a relative path.
 */
bool expand_values(struct scope *scope, const struct node *node, struct nodes *values);
const struct node *expand_one(struct scope *scope, const struct node *node);
/* Reports errors in the `let` statements of `scope` that are never used. */
void expand_unused(struct scope *scope);

/* values.c: each function converts one expanded value. */

bool expect_kind(struct scope *scope, const struct node *value, enum node_kind kind,
		 const char *expected);
bool is_word(const struct node *value, const char *word);
const struct keyword *read_keyword(struct scope *scope, const struct node *value,
				   const struct keyword_table *keywords);
/* Sets `*ret_rights` to the union of the values of a keyword or a list of keywords. */
bool read_rights(struct scope *scope, const struct node *words,
		 const struct keyword_table *keywords, uint64_t *ret_rights);
bool read_integer(struct scope *scope, const struct node *value, const char *expected,
		  uint64_t maximum, uint64_t *ret_integer);
bool read_quantity(struct scope *scope, const struct node *value, enum quantity quantity,
		   uint64_t *ret_amount);
bool read_path_expression(struct scope *scope, const struct node *value,
			  struct path_expression *ret_path);
/* Accepts a string, or a parameter of any type. */
bool read_text(struct scope *scope, const struct node *value, struct path_expression *ret_text);
bool read_ports(struct scope *scope, const struct node *value, uint16_t *ret_first,
		uint16_t *ret_last);
bool check_variable_name(struct scope *scope, const struct node *name);

/* conditions.c */

const struct condition *resolve_condition(struct scope *scope, const struct node *condition,
					  const struct syscall *call, enum arch arch);

/* syscalls.c */

struct syscalls {
	const struct syscall **items;
	size_t count, capacity;
};

/* Expands syscall names and groups into `*ret_calls`, without duplicates. */
bool read_syscalls(struct scope *scope, const struct node *names, struct syscalls *ret_calls);
bool read_action(struct scope *scope, const struct node *action, uint32_t *ret_action);
void resolve_syscall_rule(struct scope *scope, const struct statement *statement,
			  struct profile *profile);

/* rules.c */

/* Adds one statement of a profile's body, other than `let` and `param`. */
void resolve_rule(struct scope *scope, const struct statement *statement, struct profile *profile);
void resolve_limit(struct scope *scope, const struct node *limit, struct profile *profile);

/* questions.c */

void resolve_assertion(struct scope *scope, const struct statement *statement,
		       struct profile *profile);

/* parameters.c */

/* Adds the parameters of `body` and of the parents to `profile`, and defines them in `scope`. */
void resolve_parameters(struct scope *scope, const struct statements *body,
			struct profile *profile);

void check_default_within_bound(struct resolver *resolver, const struct parameter *parameter);

/* profiles.c */

const struct profile *resolve_profile(struct scope *scope, const char *name, struct span used_at);
bool resolve_profile_definition(struct definition *definition);
/* Merges the parents into `profile`. Its own rules must already be added. */
void merge_parents(struct resolver *resolver, struct profile *profile);
/* The part of merge_parents() that merges and sorts the settings. */
void inherit_settings(struct resolver *resolver, struct profile *profile);

/* Cost estimates: a query is compared with all syscall rules, and with the other rules of its kind.
 */
size_t count_syscall_rules(const struct profile *profile);
size_t count_question_comparisons(const struct profile *profile, const struct question *question);

/* addresses.c */

const char *read_host_pattern(struct scope *scope, const struct node *value);
/* For a proxy's allow-list: also rejects a pattern that the proxy would never connect to. */
const char *read_public_host_pattern(struct scope *scope, const struct node *value);
/* Parses "HOST", "HOST:PORT" or "[IPv6]:PORT". On entry, `*port` is the default port, or 0 if a
 * port is required. Reports no error. */
bool split_host_and_port(struct arena *arena, const char *text, const char **ret_host,
			 uint16_t *port);

bool is_loopback_host(const char *host);
