#include "runtime/servers/egress/decision.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtime/servers/common/log.h"
#include "runtime/servers/egress/egress.h"
#include "runtime/servers/egress/memory.h"
#include "runtime/servers/egress/status.h"

static const struct rule_description {
	const char *decision, *name;
	unsigned status;
	const char *message;
} descriptions[RULE_COUNT] = {
	[RULE_PUBLIC] = { "allowed", .name = "public" },
	[RULE_LISTED_HOST] = { "allowed", .name = "listed_host" },
	[RULE_ROUTE] = { "allowed", .name = "route" },
	[RULE_RELAY] = { "allowed", .name = "relay" },
	[RULE_UNKNOWN_CLIENT] = { "refused", "unknown_client", 403,
				  "no edge leads from this address to this door" },
	[RULE_MALFORMED] = { "refused", "malformed", 400, "the request is malformed or ambiguous" },
	[RULE_METHOD] = { "refused", "method", 405,
			  "the proxy takes CONNECT, and GET or HEAD of an http URL" },
	[RULE_PORT] = { "refused", "port", 403, "the policy does not allow this port" },
	[RULE_UNLISTED_HOST] = { "refused", "unlisted_host", 403,
				 "the policy does not list this host" },
	[RULE_SPECIAL_ADDRESS] = { "refused", "special_address", 403, "the address is not public" },
	[RULE_TOKEN] = { "refused", "token", 401, "the gate's token is missing or wrong" },
	[RULE_UNDECLARED_ROUTE] = { "refused", "undeclared_route", 403,
				    "the policy does not declare this route" },
	[RULE_CONNECTIONS] = { "refused", "connections", 503, "too many connections are open" },
	[RULE_HEAD_SIZE] = { "refused", "head_size", 431, "the request's head is too large" },
	[RULE_HEAD_TIME] = { "refused", "head_time", 408, "the request's head took too long" },
	[RULE_BODY_SIZE] = { "refused", "body_size", 413, "the request's body is too large" },
	[RULE_REDIRECT] = { "refused", "redirect", 502, "the upstream answered with a redirect" },
	[RULE_ENCODED_REPLY] = { "refused", "encoded_reply", 502,
				 "the upstream's reply is compressed or encoded" },
	[RULE_DRY_RUN] = { "refused", "only_asked", 412,
			   "the policy allows this, but the request is a dry run" },
	[RULE_UNRESOLVED] = { "failed", "unresolved", 502, "the host's name has no address" },
	[RULE_UNREACHABLE] = { "failed", "unreachable", 502, "the host cannot be reached" },
	[RULE_CONNECT_TIME] = { "failed", "connect_time", 504, "the host was not reached in time" },
	[RULE_IDLE_TIME] = { "failed", "idle_time", 504, "nothing was sent for too long" },
	[RULE_TLS] = { "failed", "tls", 502, "there is no verified connection to the upstream" },
	[RULE_BAD_REPLY] = { "failed", "bad_reply", 502,
			     "the upstream's reply is malformed or cut short" },
};

void decision_log(const struct connection *connection, struct decision decision)
{
	const struct rule_description *rule = &descriptions[decision.rule];
	const struct avp_record *client = connection->client->record;
	struct address_text from = address_format(&connection->from),
			    address = address_format(&connection->address);
	log_line(STDOUT_FILENO,
		 json_pack("{ss ss sO* ss* ss ss* ss ss* ss* so* ss* ss*}", "decision",
			   rule->decision, "rule", rule->name, "source",
			   origins_find(&connection->egress->origins, decision.record), "detail",
			   decision.detail, "door", avp_get_name(connection->listener->record),
			   "client", client ? avp_get_name(client) : nullptr, "from", from.text,
			   "method", connection->method, "host",
			   *connection->host ? connection->host : nullptr, "port",
			   connection->port ? json_integer(connection->port) : nullptr, "path",
			   connection->path, "address",
			   connection->has_address ? address.text : nullptr));
}

static const char *get_extra_header(enum rule rule)
{
	return rule == RULE_TOKEN    ? "WWW-Authenticate: Bearer\r\n"
	       : rule == RULE_METHOD ? "Allow: CONNECT, GET, HEAD\r\n"
				     : "";
}

void decision_reply(const struct connection *connection, struct decision decision)
{
	const struct rule_description *rule = &descriptions[decision.rule];
	/* The error format that model SDKs expect. */
	json_t *error = json_pack("{s{ss ss ss*}}", "error", "code", rule->name, "message",
				  rule->message, "detail", decision.detail);
	char *body = check_allocation(json_dumps(error, JSON_COMPACT)), *reply;
	bool has_body = !connection->method || strcmp(connection->method, "HEAD") != 0;
	int size = asprintf(&reply,
			    "HTTP/1.1 %u %s\r\n" RULE_HEADER ": %s\r\n%s" RETRY_HEADER ": false\r\n"
			    "Content-Type: application/json\r\nContent-Length: %zu\r\n"
			    "Connection: close\r\n\r\n%s%s",
			    rule->status, get_reason_phrase(rule->status), rule->name,
			    get_extra_header(decision.rule), strlen(body) + 1, has_body ? body : "",
			    has_body ? "\n" : "");
	if (size > 0) {
		/* It fits the socket's empty buffer, and a disconnected client needs no reply. */
		send(connection->client_socket, reply, (size_t)size, 0);
		free(reply);
	}
	free(body);
	json_decref(error);
}
