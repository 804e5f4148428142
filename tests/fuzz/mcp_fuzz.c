/* What avp-sandbox reads on stdin when it speaks the Model Context Protocol. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/servers/common/json_reader.h"
#include "runtime/servers/common/json_rpc.h"
#include "runtime/servers/sandbox/mcp/mcp.h"
#include "tests/fuzz/mock_sandbox.h"
#include "tests/fuzz/socket_peer.h"

#define CALL \
	"{\"jsonrpc\": \"2.0\", \"id\": 7, \"method\": \"tools/call\", " \
	"\"params\": {\"name\": \"%1$s\", \"arguments\": %2$s}}\n"
#define STATELESS \
	"{\"id\": 1, \"method\": \"%s\", \"params\": {\"name\": \"list\", \"_meta\": {" \
	"\"io.modelcontextprotocol/protocolVersion\": \"2026-07-28\", \"progressToken\": 1, " \
	"\"io.modelcontextprotocol/clientCapabilities\": {}}}}\n"
#define CANCEL "{\"method\": \"notifications/cancelled\", \"params\": {\"requestId\": 7}}\n"

static struct sandbox_options options;

static void set_up(struct seeds *seeds)
{
	options = mock_sandbox_get_options();
	mkdir("workspace", 0700);
	assert_int_equal(dup2(memfd_create("input", 0), STDIN_FILENO), STDIN_FILENO);
	add_text_seed(seeds, "{\"id\": \"a\", \"method\": \"initialize\", "
			     "\"params\": {\"protocolVersion\": \"2025-03-26\"}}\r\n\r\n"
			     "{\"method\": \"notifications/initialized\"}\n"
			     "{\"id\": 2, \"method\": \"tools/list\"}\n"
			     "{\"id\": null, \"method\": \"ping\"}");
	add_text_seed(seeds, FORMAT(STATELESS, "server/discover"));
	add_text_seed(seeds, FORMAT(STATELESS, "subscriptions/listen"));
	add_text_seed(seeds, FORMAT(STATELESS, "tools/call"));
	add_text_seed(seeds, FORMAT(CALL, "bash", FORMAT("{\"stdin\": \"%060000d\"}", 0)));
	for (const struct sample_call *call = sample_calls; call->tool; call++) {
		add_text_seed(seeds, FORMAT(CALL, call->tool, call->input));
		add_text_seed(seeds, FORMAT(CALL CALL CALL CANCEL, call->tool, call->input));
	}
	struct seeds literals = extract_string_literals("tests/live/mcp_protocol_test.c");
	FOR_EACH(text, &literals)
		if (buffer_contains(text, "{\""))
			add_text_seed(seeds, text->bytes);
}

static char *serve_input(const struct buffer *input)
{
	assert_int_equal(ftruncate(STDIN_FILENO, 0), 0);
	assert_int_equal(pwrite(STDIN_FILENO, input->bytes, input->size, 0), input->size);
	lseek(STDIN_FILENO, 0, SEEK_SET);

	struct avp_error error;
	int saved_stdout = dup(STDOUT_FILENO), output_fd = memfd_create("output", 0);
	if (saved_stdout < 0 || output_fd < 0)
		abort();
	dup2(output_fd, STDOUT_FILENO);
	int result = mcp_serve(&options, mock_sandbox_open(&options), "workspace", &(bool){ false },
			       &error);
	dup2(saved_stdout, STDOUT_FILENO);
	close(saved_stdout);
	assert_int_equal(result, 0);

	off_t size = lseek(output_fd, 0, SEEK_CUR);
	char *output = arena_allocate(input->arena, 1, (size_t)size + 1);
	assert_int_equal(pread(output_fd, output, (size_t)size, 0), size);
	close(output_fd);
	return output;
}

/* Counts the responses that carry an id, and checks the form of every line. */
static size_t count_replies(char *output)
{
	size_t count = 0;
	for (char *line; (line = strsep(&output, "\n")) && output;) {
		struct json_parse_status status;
		json_t *message = json_parse_in_place(line, strlen(line), 0, &status);
		json_t *reply = json_is_array(message) ? json_array_get(message, 0) : message;
		json_t *id = json_object_get(reply, "id");
		assert_false(json_is_null(id));
		assert_int_equal(!!json_object_get(reply, "result") +
					 !!json_object_get(reply, "error") +
					 !!json_object_get(reply, "method"),
				 1);
		count += id != nullptr;
		json_decref(message);
	}
	return count;
}

static size_t count_requests(const struct buffer *input)
{
	size_t count = 0;
	for (const char *line = input->bytes, *last = line + input->size, *end; line < last;
	     line = end + 1) {
		end = memchr(line, '\n', (size_t)(last - line)) ?: last;
		json_t *message = json_loadb(line, (size_t)(end - line), JSON_ALLOW_NUL, nullptr);
		json_t *id = json_object_get(message, "id");
		/* An escape takes up to six bytes of the id's text for each byte of its value. */
		count += json_is_integer(id) ||
			 (json_is_string(id) && json_string_length(id) < RPC_ID_SIZE_LIMIT / 6);
		json_decref(message);
	}
	return count;
}

static void try_input(const struct buffer *input)
{
	size_t replies = count_replies(serve_input(input));
	if (!buffer_contains(input, "cancelled"))
		assert_true(replies >= count_requests(input));
}

const struct fuzz_target fuzz_target = { set_up, .try_input = try_input };
