/* The gate between the official OpenAI and Anthropic SDKs and a mock model over TLS. */
#include <unistd.h>

#include "tests/support/egress.h"
#include "tests/support/web_server.h"

#define MODEL_ADDRESS "127.0.0.2"
#define GATES(limits) \
	"egress door { " limits "\n" \
	"forward model to \"https://model.test\" with key\n" \
	"forward other to \"https://model.test\" with key on 8081 {\n" \
	"header \"x-api-key\"; route POST \"/v1/messages\" } }; allow a -> door"
#define DEFAULT_TIMEOUT GATES("")
#define SHORT_TIMEOUT GATES("limit idle_time 1s")

constexpr int SMALL_PROMPT = 64;
/* More than the socket buffers hold, so the gate is still writing when the reply comes. */
constexpr int LARGE_PROMPT = 16 << 20;
/* The first attempt and the SDKs' default of two retries. */
constexpr int ALL_ATTEMPTS = 3;

static const struct sdk_case {
	const char *name, *statements, *behaviour;
	int prompt_size;
	const char *expected_output;
	size_t expected_request_count;
} cases[] = {
	{ "success", DEFAULT_TIMEOUT, "prompt_reply", SMALL_PROMPT, "ok reply_1\n", 1 },
	{ "the upstream's error is retried", DEFAULT_TIMEOUT, "overloaded", SMALL_PROMPT,
	  "error 503 -\n", ALL_ATTEMPTS },
	{ "an early 429 keeps its status", DEFAULT_TIMEOUT, "early_429", LARGE_PROMPT,
	  "error 429 -\n", ALL_ATTEMPTS },
	{ "a lost connection is not retried", DEFAULT_TIMEOUT, "disconnect", SMALL_PROMPT,
	  "error 502 bad_reply\n", 1 },
	{ "an idle timeout is not retried", SHORT_TIMEOUT, "no_reply", SMALL_PROMPT,
	  "error 504 idle_time\n", 1 },
	{ "an idle timeout in the body is not retried", SHORT_TIMEOUT, "stalled_body", SMALL_PROMPT,
	  "error transport -\n", 1 },
};

static const struct sdk_api {
	const char *name, *path, *url, *token;
} apis[] = {
	{ "chat", "/v1/chat/completions", "http://127.0.0.1:8080", GATE_TOKEN },
	{ "responses", "/v1/responses", "http://127.0.0.1:8080", GATE_TOKEN },
	{ "messages", "/v1/messages", "http://127.0.0.1:8081", "other-" GATE_TOKEN },
};

/* Returns the path of the mock's request log. */
static const char *start_gate_and_mock(const char *statements)
{
	static const char *authority, *request_log;
	if (access(get_source_path("build/mcp/node_modules/openai"), F_OK) != 0)
		SKIP("the model SDKs are not installed; `make setup` does that");
	require_own_network();
	if (!request_log) {
		authority = create_certificate_authority();
		request_log = start_mock_script("mock_model.py", MODEL_ADDRESS, 443,
						create_certificate(authority, "DNS:model.test", 1));
	}
	use_egress((struct egress_config){ statements, .hosts = MODEL_ADDRESS " model.test\n",
					   .authorities = authority,
					   .options = ARGUMENTS("--client", "a=127.0.0.1") });
	return request_log;
}

static size_t count_lines(const char *path, const char *line)
{
	size_t line_count = 0;
	for (char *rest = read_file(path, nullptr); rest;)
		line_count += strcmp(strsep(&rest, "\n"), line) == 0;
	return line_count;
}

static void test_sdk_call(void **state)
{
	const struct sdk_case *row = *state;
	const char *request_log = start_gate_and_mock(row->statements);
	const char *node = RUN("sh", "-c", "printf %s \"$(command -v node)\"").out;
	for (const struct sdk_api *api = apis; api < apis + ARRAY_LEN(apis); api++) {
		size_t previous_count = count_lines(request_log, api->path);
		struct run_result result =
			RUN("env", "-i", FORMAT("HOME=%s", create_scratch_directory()), node,
			    get_source_path("tests/support/sdk_client.mjs"),
			    get_source_path("build/mcp"), api->name, api->url, api->token,
			    row->behaviour, FORMAT("%d", row->prompt_size));
		assert_status(result, 0);
		size_t request_count = count_lines(request_log, api->path) - previous_count;
		if (strcmp(result.out, row->expected_output) != 0 ||
		    request_count != row->expected_request_count)
			fail_msg("%s: expected %zu requests and %sgot %zu requests and %s%s",
				 api->name, row->expected_request_count, row->expected_output,
				 request_count, result.out, result.err);
	}
}

int main(void)
{
	ROW_TESTS(sdk_tests, cases, test_sdk_call);
	return cmocka_run_group_tests(sdk_tests, nullptr, nullptr);
}
