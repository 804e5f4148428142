#include "tools/editor/server.h"

#include <poll.h>
#include <strings.h>
#include <sys/param.h>

#include "base/strings.h"
#include "runtime/servers/common/json_reader.h"
#include "runtime/servers/common/json_rpc.h"
#include "tools/editor/features.h"
#include "tools/editor/positions.h"

constexpr int MESSAGE_SIZE_LIMIT = 4 * POLICY_SIZE_LIMIT;
constexpr int FULL_SYNC = 1;

struct server {
	FILE *out;
	struct arena arena; /* freed after each message */
	json_t *texts; /* of the open documents, by URI */
	/*
	 * Only the most recently used document stays compiled; recompiling takes about a
	 * millisecond.
	 */
	struct document current;
	json_t *pending_uri; /* the URI of a document with unpublished diagnostics, or nullptr */
	bool is_shut_down;
};

/* Sends `value` between `prefix` and the end of the message. Takes ownership of `value`. */
static void send_message(struct server *server, const char *prefix, json_t *value)
{
	static const char suffix[] = ",\"jsonrpc\":\"2.0\"}";
	char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
	if (text)
		fprintf(server->out, "Content-Length: %zu\r\n\r\n%s%s%s",
			strlen(prefix) + strlen(text) + strlen(suffix), prefix, text, suffix);
	fflush(server->out);
	free(text);
	json_decref(value);
}

/* `id` is JSON text, as in struct rpc_message. */
static void send_response(struct server *server, const char *id, const char *member, json_t *value)
{
	send_message(server,
		     arena_format(&server->arena, "{\"id\":%s,\"%s\":", *id ? id : "null", member),
		     value);
}

static void send_error(struct server *server, const char *id, int code, const char *text)
{
	send_response(server, id, "error", rpc_create_error(code, text));
}

static void free_current_document(struct server *server)
{
	if (server->current.analysis.compilation)
		compilation_free(server->current.analysis.compilation);
	json_decref(server->current.text);
	arena_free(&server->current.arena);
	server->current = (struct document){ 0 };
}

/* Returns nullptr if `uri` is not open. */
static const struct document *load_document(struct server *server, const char *uri)
{
	json_t *text = uri ? json_object_get(server->texts, uri) : nullptr;
	if (text && text != server->current.text) {
		free_current_document(server);
		struct document *document = &server->current;
		const char *path = convert_uri_to_path(&document->arena, uri);
		document->uri = arena_copy_string(&document->arena, uri);
		document->text = json_incref(text);
		analyze_document(path ? path : "untitled", json_string_value(text),
				 json_string_length(text), &document->analysis);
	}
	return text ? &server->current : nullptr;
}

static void publish_diagnostics(struct server *server, const char *uri)
{
	const struct document *document = load_document(server, uri);
	send_message(
		server, "{\"method\":\"textDocument/publishDiagnostics\",\"params\":",
		json_pack("{ssso}", "uri", uri, "diagnostics",
			  document ? lsp_get_diagnostics(&server->arena, document) : json_array()));
}

static void publish_pending_diagnostics(struct server *server)
{
	if (server->pending_uri)
		publish_diagnostics(server, json_string_value(server->pending_uri));
	json_decref(server->pending_uri);
	server->pending_uri = nullptr;
}

static void handle_notification(struct server *server, const char *method, const char *uri,
				json_t *parameters)
{
	json_t *changes = json_object_get(parameters, "contentChanges");
	json_t *text =
		json_object_get(changes ? json_array_get(changes, json_array_size(changes) - 1)
					: json_object_get(parameters, "textDocument"),
				"text");
	if (strings_equal(method, "textDocument/didClose")) {
		json_object_del(server->texts, uri);
		publish_diagnostics(server, uri);
	} else if (strings_equal(method, "textDocument/didSave")) {
		/* Any open document may import the saved file. */
		free_current_document(server);
		json_object_foreach(server->texts, uri, text)
			publish_diagnostics(server, uri);
	} else if (json_is_string(text)) {
		json_object_set(server->texts, uri, text);
		server->pending_uri = server->pending_uri ?: json_string(uri);
		if (!changes)
			publish_pending_diagnostics(server);
	}
}

static json_t *create_capabilities(void)
{
	return json_pack("{s{s{sbsisb}s{s[ss]}sbsbsb}s{ssss}}", "capabilities", "textDocumentSync",
			 "openClose", true, "change", FULL_SYNC, "save", true, "completionProvider",
			 "triggerCharacters", "$", "@", "hoverProvider", true, "definitionProvider",
			 true, "documentFormattingProvider", true, "serverInfo", "name", "avpc",
			 "version", AVPOL_VERSION);
}

/* The formatter reparses the text, so the cached tree is freed first to limit peak memory. */
static json_t *format_document(struct server *server, const char *uri)
{
	const char *text = uri ? json_get_c_string(json_object_get(server->texts, uri)) : nullptr;
	free_current_document(server);
	return text ? lsp_format_document(&server->arena, text) : nullptr;
}

static void handle_request(struct server *server, const char *id, const char *method,
			   const char *uri, const json_t *parameters)
{
	static const struct {
		const char *method;
		json_t *(*handle_request)(struct arena *, const struct document *, const json_t *);
	} features[] = { { "textDocument/completion", lsp_get_completions },
			 { "textDocument/hover", lsp_get_hover },
			 { "textDocument/definition", lsp_get_definition } };
	json_t *result = strings_equal(method, "initialize") ? create_capabilities() : nullptr;
	bool is_known = result || strings_equal(method, "shutdown");
	server->is_shut_down = strings_equal(method, "shutdown");
	for (size_t i = 0; i < ARRAY_LEN(features); i++) {
		if (!strings_equal(method, features[i].method))
			continue;
		const struct document *document = load_document(server, uri);
		if (document && document->analysis.source)
			result = features[i].handle_request(&server->arena, document, parameters);
		is_known = true;
	}
	if (strings_equal(method, "textDocument/formatting")) {
		result = format_document(server, uri);
		is_known = true;
	}
	if (is_known)
		send_response(server, id, "result", result ?: json_null());
	else
		send_error(server, id, RPC_METHOD_NOT_FOUND, "no such method");
}

/* Returns false for `exit`. */
static bool handle_message(struct server *server, const struct rpc_message *message)
{
	const char *id = message->id;
	json_t *parameters = json_object_get(message->body, "params");
	const char *method = json_get_c_string(json_object_get(message->body, "method"));
	const char *uri = json_get_c_string(
		json_object_get(json_object_get(parameters, "textDocument"), "uri"));
	/* Consecutive edits of one document are coalesced into one compilation. */
	if (!strings_equal(method, "textDocument/didChange") ||
	    !strings_equal(uri, json_string_value(server->pending_uri)))
		publish_pending_diagnostics(server);
	/* A lost notification may have been an edit. Formatting stale text would undo that edit. */
	if (!message->body && !*id)
		json_object_clear(server->texts);
	if (message->error_code)
		send_error(server, id, message->error_code, message->error_message);
	else if (*id && (!method || server->is_shut_down))
		send_error(server, id, RPC_INVALID_REQUEST,
			   method ? "the server is shut down" : "the request has no method");
	else if (*id)
		handle_request(server, id, method, uri, parameters);
	else if (method && uri)
		handle_notification(server, method, uri, parameters);
	return !strings_equal(method, "exit");
}

/* Returns the body's size, or 0 at EOF or if Content-Length is missing. */
static size_t read_header(FILE *in)
{
	static const char header[] = "Content-Length:";
	char line[256];
	size_t size = 0;
	while (fgets(line, sizeof(line), in) && line[strspn(line, "\r\n")])
		if (strncasecmp(line, header, strlen(header)) == 0)
			size = strtoull(line + strlen(header), nullptr, 10);
	return size;
}

/* False if the input ends before `size` bytes. */
static bool read_body(FILE *in, size_t size, struct rpc_reader *reader)
{
	char block[BUFSIZ];
	for (size_t part = 1; size && part; size -= part) {
		part = fread(block, 1, MIN(size, sizeof(block)), in);
		rpc_reader_append(reader, block, part);
	}
	return size == 0;
}

/* False at the end of the session. */
static bool serve_message(struct server *server, FILE *in)
{
	struct rpc_reader reader = { .size_limit = MESSAGE_SIZE_LIMIT };
	size_t size = read_header(in);
	if (size == 0 || !read_body(in, size, &reader)) {
		rpc_reader_reset(&reader);
		return false;
	}
	struct rpc_message message = rpc_reader_finish(&reader);
	bool is_running = handle_message(server, &message);
	json_decref(message.body);
	return is_running;
}

bool lsp_serve(FILE *in, FILE *out)
{
	struct server server = { out, .texts = json_object() };
	/* poll() does not see input that stdio has buffered. */
	setvbuf(in, nullptr, _IONBF, 0);
	for (bool is_running = true; is_running; arena_free(&server.arena)) {
		is_running = serve_message(&server, in);
		if (!is_running ||
		    poll(&(struct pollfd){ fileno(in), .events = POLLIN }, 1, 0) <= 0)
			publish_pending_diagnostics(&server);
	}
	free_current_document(&server);
	json_decref(server.texts);
	return server.is_shut_down;
}
