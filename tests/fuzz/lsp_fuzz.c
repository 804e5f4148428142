/* A session of the language server. The first piece is a document, which is opened and asked about
 * at several positions. The others are sent as they are. */
#include <jansson.h>

#include "base/files.h"
#include "tests/fuzz/socket_peer.h"
#include "tools/editor/server.h"

#define URI "untitled:a"
#define DOCUMENT "\"params\": {\"textDocument\": {\"uri\": \"" URI "\"}"
#define MESSAGE BREAK SIZED

enum {
	PLACE_COUNT = 4
};

/* clang-format off */
static const char *const sessions[] = {
	MESSAGE "{\"id\": 1, \"method\": \"initialize\"}"
	MESSAGE "{\"id\": \"a\", \"method\": \"shutdown\"}"
	MESSAGE "{\"method\": \"exit\"}",

	"avpol 1\nuse \"other.avpol\"\nprofile p extends other {}\n"
	MESSAGE "{\"id\": 1, \"method\": \"textDocument/definition\",\n" DOCUMENT ",\n"
		"\"position\": {\"line\": 2, \"character\": 20}}}"
	MESSAGE "{\"method\": \"textDocument/didChange\",\n" DOCUMENT ",\n"
		"\"contentChanges\": [{\"text\": \"avpol 1 # \\ud83d\\ude00\\r\\nlet\"}]}}"
	MESSAGE "{\"method\": \"textDocument/didSave\",\n" DOCUMENT "}}"
	MESSAGE "{\"method\": \"textDocument/didClose\",\n" DOCUMENT "}}",

	MESSAGE "{\"method\": \"textDocument/didOpen\", \"params\": {\"textDocument\":\n"
		"{\"uri\": \"file:///a%20b/c.avpol\",\n\"text\": \"avpol 1; use \\\"d\\\"\"}}}",
};
/* clang-format on */

static void set_up(struct seeds *seeds)
{
	write_file(".", "other.avpol", "avpol 1\n# Another file's.\nprofile other {}\n");
	setenv("XDG_CACHE_HOME", path_resolve(get_test_arena(), "."), true);
	*seeds = read_project_policies();
	for (size_t i = 0; i < ARRAY_LEN(sessions); i++)
		add_text_seed(seeds, sessions[i]);
	struct seeds literals = extract_string_literals("tests/unit/editor_test.c");
	FOR_EACH(text, &literals)
		if (buffer_contains(text, " "))
			add_text_seed(seeds, FORMAT("avpol 1\nuse \"std/call\"\n%s", text->bytes));
}

static void add_message(struct buffer *stream, json_t *message)
{
	char *text = json_dumps(message, 0);
	buffer_format(stream, "Content-Length: %zu\r\n\r\n%s", strlen(text), text);
	free(text);
	json_decref(message);
}

static void add_request(struct buffer *stream, const char *method, const char *text, size_t offset)
{
	int line = 0;
	const char *start = text;
	for (const char *end; (end = memchr(start, '\n', offset - (size_t)(start - text))); line++)
		start = end + 1;
	add_message(stream, json_pack("{si ss s{s{ss} s{si si}}}", "id", 0, "method", method,
				      "params", "textDocument", "uri", URI, "position", "line",
				      line, "character", (int)(text + offset - start)));
}

/* Returns how many replies are due. */
static size_t add_session(struct buffer *stream, const char *text)
{
	static const char *const methods[] = { "textDocument/hover", "textDocument/definition",
					       "textDocument/completion" };
	json_t *opening = json_pack("{ss s{s{ss ss}}}", "method", "textDocument/didOpen", "params",
				    "textDocument", "uri", URI, "text", text);
	if (!opening || !*text)
		return json_decref(opening), 0;
	add_message(stream, opening);
	add_request(stream, "textDocument/formatting", text, 0);
	for (size_t place = 1; place <= PLACE_COUNT; place++)
		for (size_t i = 0; i < ARRAY_LEN(methods); i++)
			add_request(stream, methods[i], text, strlen(text) * place / PLACE_COUNT);
	return 2 + PLACE_COUNT * ARRAY_LEN(methods);
}

static size_t count_messages(const char *output)
{
	static const char header[] = "Content-Length: ", blank_line[] = "\r\n\r\n";
	size_t count = 0;
	for (; *output; count++) {
		char *end;
		assert_memory_equal(output, header, strlen(header));
		size_t size = strtoul(output + strlen(header), &end, 10);
		assert_memory_equal(end, blank_line, strlen(blank_line));
		output = end + strlen(blank_line) + size;
		assert_int_equal(output[-1], '}');
	}
	return count;
}

static void try_input(const struct buffer *input)
{
	struct buffer rest = *input, piece, stream = { .arena = input->arena };
	size_t due = read_next_message(&rest, &piece)
			     ? add_session(&stream, buffer_get_string(&piece))
			     : 0;
	while (read_next_message(&rest, &piece))
		buffer_add(&stream, piece.bytes, piece.size);
	if (!stream.size)
		return;

	char *output;
	size_t size;
	FILE *in = fmemopen(stream.bytes, stream.size, "r"), *out = open_memstream(&output, &size);
	lsp_serve(in, out);
	fclose(in);
	fclose(out);
	assert_true(count_messages(output) >= due);
	free(output);
}

const struct fuzz_target fuzz_target = { set_up, .try_input = try_input };
