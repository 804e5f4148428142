/*
 * The kinds of rule that a profile has. Rules are allocated in the compilation's arena, are
 * immutable once resolved, and are shared by every profile that inherits them.
 *
 * To add a kind, define its struct and append a row to RULE_KINDS. Inheritance, and all other code
 * that uses FOR_EACH_RULE, then covers it. Each stage that needs code for it fails to compile until
 * it has a RULE_STEP, a `case` for the question, or a row in the bundle schema.
 */
#pragma once

#include "compiler/model/path_expression.h"
#include "compiler/model/syscalls.h"

/* One row per kind: its constant, the kind of question that asks about it, its struct, and its list
 * in struct profile. Bundles store a question's kind as its row index, so only append. */
#define RULE_KINDS(ROW) \
	ROW(RULE_KIND_FILE, QUESTION_FILE, struct file_rule, file_rules) \
	ROW(RULE_KIND_PORT, QUESTION_PORT, struct port_rule, port_rules) \
	ROW(RULE_KIND_SCOPE, QUESTION_SCOPE, struct scope_rule, scope_rules) \
	ROW(RULE_KIND_HOST, QUESTION_HOST, struct host_rule, host_rules) \
	ROW(RULE_KIND_SYSCALL, QUESTION_SYSCALL, struct syscall_statement, syscall_statements)

#define RULE_KIND_CONSTANT(kind, ...) kind,
#define QUESTION_KIND_CONSTANT(kind, question, ...) question,

enum rule_kind {
	RULE_KINDS(RULE_KIND_CONSTANT)
};

enum question_kind {
	RULE_KINDS(QUESTION_KIND_CONSTANT)
};

/* Not an enumerator, so that a switch needs no case for it. */
constexpr unsigned RULE_KIND_COUNT = sizeof((char[]){ RULE_KINDS(RULE_KIND_CONSTANT) });

/*
 * A stage handles the kinds in the order that its output needs, and the compiler checks that it has
 * exactly one step for each:
 *
 *	RULE_STEP(RULE_KIND_PORT, compare_ports(pair));
 *	RULE_STEP_NONE(RULE_KIND_HOST, "why this stage has nothing to do");
 *	...
 *	REQUIRE_ALL_RULE_STEPS();
 */
#define RULE_STEP(kind, ...) \
	constexpr bool step_for_##kind = true; \
	__VA_ARGS__
#define RULE_STEP_NONE(kind, reason) constexpr bool step_for_##kind = true
#define REQUIRE_RULE_STEP(kind, ...) step_for_##kind &&
#define REQUIRE_ALL_RULE_STEPS() static_assert(RULE_KINDS(REQUIRE_RULE_STEP) true)

#define RULE_HEADER_MEMBERS \
	struct span at; /* the statement; empty for a rule that has none */ \
	bool deny

/* What all kinds have in common. */
struct rule_header {
	RULE_HEADER_MEMBERS;
};

/* The first member of every kind's struct, accessible as `header` or directly as `at` and `deny`.
 * Initialize such a struct with designators. */
#define EMBED_RULE_HEADER \
	union { \
		struct { \
			RULE_HEADER_MEMBERS; \
		}; \
		struct rule_header header; \
	}

struct file_rule {
	EMBED_RULE_HEADER;
	bool optional;
	uint64_t rights; /* Landlock's, and AVP_ACCESS_METADATA */
	struct path_expression location;
};

constexpr int PORT_COUNT = 65536;

struct port_rule {
	EMBED_RULE_HEADER;
	unsigned rights; /* enum avp_network_right bits */
	uint16_t first, last;
};

struct scope_rule {
	EMBED_RULE_HEADER;
	unsigned scopes; /* enum avp_scope bits */
};

constexpr int HTTPS_PORT = 443;
/* On the call's private loopback. Must match policies/implied.avpol. */
constexpr int HOST_PROXY_PORT = 3128;

/* Allows HTTPS to the matching hosts, through a proxy. `deny` is always false. */
struct host_rule {
	EMBED_RULE_HEADER;
	const char *pattern; /* in lower case; "*.name" matches every subdomain of `name` */
};

/* Whether `pattern` matches every host that `inner`, a host or a pattern, matches. */
bool host_pattern_covers(const char *pattern, const char *inner);

/* One `allow syscall` or `deny syscall`. `deny` is set unless syscall_statement_allows_calls(). */
struct syscall_statement {
	EMBED_RULE_HEADER;
	LIST(struct syscall_rule) rules[ARCH_COUNT];
	/* An interned key, equal for equivalent statements, so that their filters are built once.
	 */
	const void *equivalence_key;
};

bool syscall_statement_allows_calls(const struct syscall_statement *statement);
