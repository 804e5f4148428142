/* Every request of avp-sandbox. The larger server has ten times the tools and the open turns, and
 * its calls have ten times the input, output and files. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "tests/bench/bench.h"
#include "tests/bench/growth.h"
#include "tests/support/sandbox.h"

enum {
	KIB = 1024,
	FIRST_CHILD_TIME_FIELD = 16 /* of /proc/PID/stat */
};

/* The server's own, and that of the calls which it has waited for. */
static double get_server_cpu_seconds(void)
{
	char *field = strrchr(read_file(FORMAT("/proc/%d/stat", get_sandbox_pid()), nullptr), ')');
	for (int number = 2; number < FIRST_CHILD_TIME_FIELD; number++)
		field = strchr(field + 1, ' ');
	double ticks = strtod(field, &field);
	ticks += strtod(field, nullptr);
	return bench_get_cpu_seconds(get_sandbox_pid()) + ticks / (double)sysconf(_SC_CLK_TCK);
}

struct request {
	const char *name, *text, *expected;
	struct cost cost;
};

/* It neither parses nor keeps the reply, which is a line of JSON, so that the time is the server's.
 */
static void send_request(void *context)
{
	const struct request *request = context;
	static char reply[8 * KIB * KIB];
	size_t size = 0;
	int socket = sandbox_connect();
	send_text(socket, request->text);
	do {
		ssize_t part = read(socket, reply + size, sizeof(reply) - 1 - size);
		assert_true(part > 0);
		size += (size_t)part;
	} while (size < 2 || memcmp(reply + size - 2, "}\n", 2) != 0);
	reply[size] = '\0';
	assert_contains(reply, request->expected);
	tcp_reset(socket);
}

static void begin_and_end_turn(void *context)
{
	(void)context;
	end_turn(begin_turn("passer-by"));
}

static void start_scaled_server(size_t scale)
{
	struct buffer statements = { .arena = get_test_arena() };
	buffer_format(&statements,
		      "outbox csv; limit turns 2048; mount \"./data\" at \"" SANDBOX_DATA "\"\n");
	for (size_t i = 0; i < 10 * scale; i++)
		buffer_format(&statements,
			      "tool count%1$zu runs \"/usr/bin/wc\" as sealed_call {\n"
			      "description \"Counts the words of report %1$zu.\"\n"
			      "input report text \"The report.\" as stdin }\n",
			      i);
	start_sandbox((struct sandbox_config){ statements.bytes, .on_host = true });
	for (size_t i = 0; i < 100 * scale; i++)
		begin_turn(FORMAT("user%zu", i));
}

static const char *generate_lines(size_t bytes)
{
	struct buffer text = { .arena = get_test_arena() };
	while (text.size < bytes)
		buffer_format(&text, "%zu,\"Zoë\",sold\t%zu\n", text.size, text.size % 97);
	return text.bytes;
}

/* Ten kibibytes in each of a hundred files, and one file of that much in all. */
static const char *make_tree(size_t scale)
{
	const char *tree = FORMAT(SANDBOX_DATA "/%zu", scale),
		   *lines = generate_lines(10 * (size_t)KIB);
	assert_int_equal(mkdir(tree, 0755), 0);
	for (size_t i = 0; i < 100 * scale; i++)
		write_file(tree, FORMAT("%zu.csv", i), lines);
	write_file(tree, "all", FORMAT("%slast\n", generate_lines(1000 * scale * KIB)));
	return tree;
}

static const char *build_bash_request(struct test_turn turn, const char *script)
{
	return format_call_request(turn, "bash", JSON("{s[s]}", "arguments", script));
}

static size_t measure_request(size_t scale, struct request **ret_requests)
{
	start_scaled_server(scale);
	struct test_turn turn = begin_turn("owner");
	const char *tree = make_tree(scale), *done = "\"exit_code\":0";
	size_t bytes = 90 * scale * KIB;
	struct request requests[] = {
		{ .name = "PUT and DELETE a turn" },
		{ "GET /healthz", format_request("GET", "/healthz", nullptr), .expected = " 200 " },
		{ "GET /v1/status", format_request("GET", "/v1/status", nullptr),
		  .expected = "digest" },
		{ "GET /v1/tools", format_request("GET", "/v1/tools", nullptr),
		  .expected = "count9" },
		{ "a refusal", format_request("DELETE", "/v1/none", nullptr), .expected = " 404 " },
		{ "POST /v1/calls",
		  format_request(
			  "POST", "/v1/calls",
			  "{\"owner\":\"o\",\"tool\":\"count9\",\"input\":{\"report\":\"\"}}"),
		  .expected = done },
		{ "a call with 90 KiB of input",
		  format_call_request(turn, "count9",
				      JSON("{ss}", "report", generate_lines(bytes))),
		  .expected = done },
		{ "a call with 90 KiB of output",
		  build_bash_request(turn, FORMAT("head -n %zu %s/all", bytes / 24, tree)),
		  .expected = done },
		{ "the same, not UTF-8",
		  build_bash_request(turn, FORMAT("head -c %zu /bin/bash", bytes)),
		  .expected = "stdout_base64" },
		{ "90 KiB through the outbox",
		  format_request(
			  "POST", "/v1/calls",
			  FORMAT("{\"owner\":\"o\",\"tool\":\"bash\",\"input\":{\"arguments\":"
				 "[\"head -n %zu %s/all >outbox/a.csv\"]}}",
				 bytes / 24, tree)),
		  .expected = "\"refused_files\":[]" },
		{ "read, far into 1 MB",
		  format_call_request(turn, "read",
				      JSON("{ss si}", "path", FORMAT("%s/all", tree), "offset",
					   (int)(40000 * scale))),
		  .expected = "sold" },
		{ "list 100 files", format_call_request(turn, "list", JSON("{ss}", "path", tree)),
		  .expected = "10.csv" },
		{ "glob in them",
		  format_call_request(turn, "glob",
				      JSON("{ss ss}", "pattern", "**/a*", "path", tree)),
		  .expected = "/all" },
		{ "grep in 2 MB",
		  format_call_request(turn, "grep",
				      JSON("{ss ss}", "pattern", "^la[a-z]t$", "path", tree)),
		  .expected = ":last" },
	};
	for (struct request *each = requests; each < requests + ARRAY_LEN(requests); each++)
		each->cost = measure_cost(each->text ? send_request : begin_and_end_turn, each,
					  get_server_cpu_seconds);
	*ret_requests = arena_copy(get_test_arena(), requests, sizeof(requests));
	return ARRAY_LEN(requests);
}

int main(void)
{
	print_growth_header("Requests of avp-sandbox");
	if (!enter_private_network())
		return printf("  SKIP: avp-sandbox needs a network namespace of its own\n") < 0;
	struct request *small, *large;
	size_t count = measure_request(SMALL, &small);
	measure_request(LARGE, &large);
	for (size_t i = 0; i < count; i++)
		print_growth_row(small[i].name, small[i].cost, large[i].cost);
	sandbox_stops_cleanly(nullptr);
	return 0;
}
