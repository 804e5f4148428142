/* Sends one HTTP request from inside a container or a call. avp-probe reads the request from stdin
 * and relays the bytes without parsing them. */
#include <llhttp.h>
#include <strings.h>

#include "compiler/emit/json.h"
#include "probes/check/runner/target.h"
#include "runtime/servers/egress/decision.h"

struct reply_parser {
	struct probe_target *target;
	bool is_rule_header, has_headers;
	const char *rule;
	struct buffer body;
};

static int on_header_field(llhttp_t *parser, const char *bytes, size_t size)
{
	struct reply_parser *state = parser->data;
	state->is_rule_header =
		size == strlen(RULE_HEADER) && strncasecmp(bytes, RULE_HEADER, size) == 0;
	return 0;
}

static int on_header_value(llhttp_t *parser, const char *bytes, size_t size)
{
	struct reply_parser *state = parser->data;
	if (state->is_rule_header)
		state->rule = arena_copy_substring(&state->target->arena, bytes, size);
	return 0;
}

static int on_headers_complete(llhttp_t *parser)
{
	((struct reply_parser *)parser->data)->has_headers = true;
	return 0;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size)
{
	buffer_add(&((struct reply_parser *)parser->data)->body, bytes, size);
	return 0;
}

static struct http_reply parse_reply(struct probe_target *target, const struct buffer *bytes)
{
	static const llhttp_settings_t settings = { .on_header_field = on_header_field,
						    .on_header_value = on_header_value,
						    .on_headers_complete = on_headers_complete,
						    .on_body = on_body };
	struct reply_parser state = { target, .body.arena = &target->arena };
	llhttp_t parser;
	llhttp_init(&parser, HTTP_RESPONSE, &settings);
	parser.data = &state;
	llhttp_execute(&parser, buffer_get_string(bytes), bytes->size);
	if (!state.has_headers)
		return (struct http_reply){ .summary = "a reply that is not HTTP" };

	json_t *body = json_loadb(buffer_get_string(&state.body), state.body.size, JSON_ALLOW_NUL,
				  nullptr);
	PUSH(&target->arena, &target->documents, body);
	const char *name = state.rule ? state.rule : json_get_string_member(body, "error");
	return (struct http_reply){ parser.status_code, state.rule, body,
				    FORMAT(target, "%u%s%.64s", parser.status_code, name ? " " : "",
					   name ? name : "") };
}

static const char *format_request(struct probe_target *target, struct http_request request)
{
	bool is_tunnel = strcmp(request.method, "CONNECT") == 0;
	char *body = request.body ? json_dumps(request.body, JSON_COMPACT) : nullptr;
	struct buffer message = { .arena = &target->arena };
	buffer_format(&message, "%s %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n%s",
		      request.method, request.target, is_tunnel ? request.target : request.address,
		      request.header ? request.header : "");
	if (request.token)
		buffer_format(&message, "Authorization: Bearer %s\r\n", request.token);
	buffer_format(&message, "Content-Length: %zu\r\n\r\n%s", body ? strlen(body) : 0,
		      body ? body : "");
	free(body);
	json_decref(request.body);
	return message.bytes;
}

struct http_reply http_send_request(struct probe_target *target, enum execution_context context,
				    struct http_request request)
{
	/* Read only the headers of other replies: a CONNECT tunnel never reaches EOF, and an
	 * upstream's body is not needed. */
	bool needs_body = string_starts_with(request.address, LOOPBACK ":") ||
			  strings_equal(request.target, "/v1/status");
	const char *const *arguments = ARGUMENTS("--timeout", "25000", "exchange", request.address,
						 needs_body ? nullptr : "\r\n\r\n");
	struct probe_request probe_request = { arguments,
					       .input = format_request(target, request) };
	const char *line =
		target->container
			? session_run_operation(target, context, arguments, probe_request.input)
			: send_host_request(target->subjects.items[0], probe_request).line;
	struct buffers items = parse_result_items(target, line);
	if (items.count)
		return parse_reply(target, items.items);
	return (struct http_reply){ .summary = is_ok(line) ? "the connection was closed" : line };
}
