#include "runtime/servers/egress/gate.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/launch/libavp/message.h"
#include "runtime/servers/egress/dial.h"
#include "runtime/servers/egress/exchange.h"
#include "runtime/servers/egress/listeners.h"
#include "runtime/servers/egress/memory.h"
#include "runtime/servers/egress/message.h"
#include "runtime/servers/egress/status.h"

constexpr int LOGGED_PATH_LIMIT = 256;

static int read_secret(struct gate *gate, const struct avp_record *secret, const char *directory,
		       struct avp_error *error)
{
	char path[PATH_MAX];
	if (snprintf(path, sizeof(path), "%s/%s", directory, avp_get_string(secret)) >=
	    (int)sizeof(path))
		return avp_fail(error, ENAMETOOLONG, "cannot open %.300s: %m", path);
	return credential_read(path, secret->key == AVP_GATE_TOKEN ? &gate->token : &gate->key,
			       error);
}

int gate_load(struct listener *listener, const char *secrets, struct avp_error *error)
{
	struct gate *gate = listener->gate = ALLOCATE(struct gate, 1);
	gate->uses_tls = listener->record->flags & AVP_TLS;
	AVP_FOR_EACH_RECORD(record, avp_get_children(listener->record)) {
		int result = record->kind == AVP_RECORD_GATE_SECRET
				     ? read_secret(gate, record, secrets, error)
				     : 0;
		if (result < 0)
			return result;
		if (record->kind == AVP_RECORD_BASE_PATH)
			gate->base_path = avp_get_string(record);
		if (record->kind == AVP_RECORD_KEY_HEADER)
			gate->key_header = avp_get_string(record);
	}
	gate->mask = mask_create(gate->key.text);
	return 0;
}

void gate_free(struct listener *listener)
{
	if (listener->gate)
		mask_free(&listener->gate->mask);
	free(listener->gate);
}

/* A client may send the token in the header where its SDK would send the key. */
static bool has_valid_token(const struct gate *gate, const struct message *request)
{
	return credential_is_bearer(&gate->token, message_find_header(request, "Authorization")) ||
	       (gate->key_header &&
		credential_equals(&gate->token, message_find_header(request, gate->key_header)));
}

static struct decision decide_request(struct connection *connection)
{
	const struct listener *listener = connection->listener;
	const struct message *request = connection->request;
	size_t path_size = strcspn(request->target, "?");
	connection->path =
		check_allocation(strndup(request->target, MIN(path_size, LOGGED_PATH_LIMIT)));
	mask_apply(&listener->gate->mask, connection->path, strlen(connection->path));

	if (message_count_headers(request, "Authorization") > 1)
		return (struct decision){ RULE_MALFORMED,
					  .detail = "Authorization is given twice" };
	if (!has_valid_token(listener->gate, request))
		return (struct decision){ RULE_TOKEN, .record = listener->record };
	/* The path is compared byte for byte, so no upstream can interpret it as another path. */
	const struct avp_record *route =
		find_route_rule(listener, connection->method, request->target, path_size);
	if (!route)
		return (struct decision){ RULE_UNDECLARED_ROUTE, .record = listener->record };
	if (request->length != UNKNOWN_LENGTH &&
	    request->length > egress_get_limit(connection->egress, AVP_EGRESS_BODY_SIZE))
		return make_limit_decision(connection, RULE_BODY_SIZE, AVP_EGRESS_BODY_SIZE);
	return (struct decision){ RULE_ROUTE, .record = route };
}

void gate_serve(struct connection *connection)
{
	connection->allow_decision = decide_request(connection);
	if (decision_allows(connection->allow_decision))
		dial_upstream(connection, exchange_start);
	else
		connection_refuse(connection, connection->allow_decision);
}

void gate_write_request(const struct connection *connection, struct evbuffer *output)
{
	const struct gate *gate = connection->listener->gate;
	const struct message *request = connection->request;
	const char *const excluded[] = {
		"Authorization",
		/* These could make the upstream echo the key in an encoding or in ranges that the
		 * mask does not match. */
		"Accept-Encoding", "Accept-Charset", "Range", "Request-Range", "If-Range",
		/* These could turn the request into one for another route. */
		"X-HTTP-Method*", "X-Method-Override", "X-Original-*", "X-Rewrite-URL",
		"X-Forwarded-*", "Forwarded", gate->key_header, nullptr
	};
	evbuffer_add_printf(output, "%s %s%s HTTP/1.1\r\n", connection->method, gate->base_path,
			    request->target);
	write_host_header(output, connection->host, connection->port,
			  gate->uses_tls ? HTTPS_PORT : HTTP_PORT);
	if (gate->key_header)
		evbuffer_add_printf(output, "%s: %s\r\n", gate->key_header, gate->key.text);
	else
		evbuffer_add_printf(output, "Authorization: Bearer %s\r\n", gate->key.text);
	message_write_headers(request, excluded, output);
	evbuffer_add_printf(output, "Accept-Encoding: identity\r\n");
	write_end_of_head(output, request->length, request->is_chunked);
}

/* The mask cannot match in a reply that is compressed, or whose code units are wider than a
 * byte. */
static bool is_encoded(const struct message *reply)
{
	for (size_t i = 0; i < reply->header_count; i++) {
		const struct header *header = &reply->headers[i];
		if (strcasecmp(header->name, "Content-Encoding") == 0 && header->value_size &&
		    strcasecmp(header->value, "identity") != 0)
			return true;
		if (strcasecmp(header->name, "Content-Type") == 0 &&
		    (strcasestr(header->value, "utf-16") || strcasestr(header->value, "utf-32")))
			return true;
	}
	return false;
}

struct decision gate_write_reply(const struct connection *connection, const struct message *reply,
				 struct evbuffer *output)
{
	const struct listener *listener = connection->listener;
	unsigned status = reply->parser.status_code;
	/* A forwarded redirect would make the client send its token to another host. */
	if (status / 100 == 3 && status != HTTP_STATUS_NOT_MODIFIED)
		return (struct decision){ RULE_REDIRECT, .record = listener->record };
	if (is_encoded(reply))
		return (struct decision){ RULE_ENCODED_REPLY, .record = listener->record };

	/* Each name and value ends in a zero byte by now, so this changes them one by one. */
	mask_apply(&listener->gate->mask, reply->bytes, reply->head_size);
	evbuffer_add_printf(output, "HTTP/1.1 %u %s\r\n", status, get_reason_phrase(status));
	message_write_headers(reply, (const char *const[]){ RULE_HEADER, "Alt-Svc", nullptr },
			      output);
	/* The upstream has accepted the request, and the gate may still truncate the body. */
	if (status / 100 == 2 && strcmp(connection->method, "GET") != 0 &&
	    !message_find_header(reply, RETRY_HEADER))
		evbuffer_add_printf(output, RETRY_HEADER ": false\r\n");
	return connection->allow_decision;
}
