/* Why a connection was allowed, refused or failed, for the log and for the reply to the client. */
#pragma once

#include "runtime/launch/bundle/format.h"

struct connection;

enum rule {
	/* Allowed. */
	RULE_PUBLIC,
	RULE_LISTED_HOST,
	RULE_ROUTE,
	RULE_RELAY,
	/* Refused. */
	RULE_UNKNOWN_CLIENT,
	RULE_MALFORMED,
	RULE_METHOD,
	RULE_PORT,
	RULE_UNLISTED_HOST,
	RULE_SPECIAL_ADDRESS,
	RULE_TOKEN,
	RULE_UNDECLARED_ROUTE,
	RULE_CONNECTIONS,
	RULE_HEAD_SIZE,
	RULE_HEAD_TIME,
	RULE_BODY_SIZE,
	RULE_REDIRECT,
	RULE_ENCODED_REPLY,
	RULE_DRY_RUN,
	/* Failed. */
	RULE_UNRESOLVED,
	RULE_UNREACHABLE,
	RULE_CONNECT_TIME,
	RULE_IDLE_TIME,
	RULE_TLS,
	RULE_BAD_REPLY,
	RULE_COUNT
};

struct decision {
	enum rule rule;
	const struct avp_record *record; /* the source of the policy line to log, or nullptr */
	const char *detail; /* or nullptr. Never text that a client or an upstream sent. */
};

static inline bool decision_allows(struct decision decision)
{
	return decision.rule <= RULE_RELAY;
}

/* The header of a refusal that names its rule. */
#define RULE_HEADER "Avpol-Rule"

/* Unless this header is "false", model SDKs repeat a request after 408, 5xx or a truncated body,
 * and the upstream bills each attempt. */
#define RETRY_HEADER "X-Should-Retry"

/* A request with this header gets only the decision, with no DNS lookup or connection. */
#define DRY_RUN_HEADER "Avpol-Only-Ask"

void decision_log(const struct connection *connection, struct decision decision);
/* Sends the HTTP reply to a request that was not allowed. */
void decision_reply(const struct connection *connection, struct decision decision);
