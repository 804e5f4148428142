/* `avpc mcp` on the wire: request ids, protocol revisions, and the end of a session. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/test.h"

#define VERSION(version) "\"io.modelcontextprotocol/protocolVersion\":\"" version "\""
#define CAPABILITIES "\"io.modelcontextprotocol/clientCapabilities\":{}"
#define REQUEST(method, meta) \
	"{\"id\":1,\"method\":\"" method "\",\"params\":{\"_meta\":{" meta "}}}"
#define STATELESS(method) REQUEST(method, VERSION("2026-07-28") "," CAPABILITIES)
/* The official client also sends the id last. */
#define PING_START "{\"method\":\"ping\",\"params\":{\"id\":9,\"a\":"
#define PING_END "},\"id\":1}"
#define ERROR_FOR_1(code) "\"id\":1,\"error\":{\"code\":" #code

constexpr int TIMEOUT_MS = 15'000;

static const char *const *create_server_argv(const char *workspace)
{
	get_program_path("avp-sandbox");
	const char *policy =
		write_file(create_scratch_directory(), "tools.avpol",
			   read_file(get_source_path("examples/mcp/tools.avpol"), nullptr));
	const char *argv[] = {
		get_program_path("avpc"), "mcp", policy, "coder", "--workspace", workspace, nullptr
	};
	return arena_copy(get_test_arena(), argv, sizeof(argv));
}

/* The request is `prefix`, then `filler_count` times the `filler` byte, then `suffix`. */
static const struct exchange {
	const char *name, *expected, *prefix;
	char filler;
	size_t filler_count;
	const char *suffix;
} exchanges[] = {
	/* clang-format off */
	{ "too many bytes", ERROR_FOR_1(-32600) ",\"message\":\"a message may have at most 16 MiB",
	  .prefix = PING_START "\"\\\"", '}', 17 << 20, "\\\\\"" PING_END },
	{ "too many values", ERROR_FOR_1(-32600) ",\"message\":\"a message may have at most 500000",
	  .prefix = PING_START "[", ',', 500'000, "]" PING_END },
	{ "too deep", ERROR_FOR_1(-32700) ",\"message\":\"cannot parse the message as JSON: maximum",
	  .prefix = "{\"id\":1,\"params\":", '[', 3000 },
	{ "invalid UTF-8", ERROR_FOR_1(-32700), .prefix = PING_START "\"\xff\"" PING_END },
	{ "invalid token", ERROR_FOR_1(-32700), .prefix = PING_START "NaN" PING_END },
	{ "duplicate key", ERROR_FOR_1(-32700), .prefix = PING_START "1,\"a\":2" PING_END },
	{ "zero byte in a key", "\"id\":1,\"result\":{}", .prefix = PING_START "{\"\\u0000\":1e999}" PING_END },
	{ "escaped key", "\"id\":1,\"result\":{}", .prefix = "{\"method\":\"ping\", \"\\u0069d\" : 1 }" },
	{ "large id", "\"id\":100000000000000000001,\"result\"", .prefix = "{\"id\":100000000000000000001,\"method\":\"ping\"}" },
	{ "surrogate id", "\"id\":\"\\ud800 ,\",\"result\"", .prefix = "{\"id\":\"\\ud800 ,\",\"method\":\"ping\"}" },
	{ "null id", "\"2.0\",\"error\":{\"code\":-32600", .prefix = "{\"id\":null,\"method\":\"ping\"}" },
	{ "long id", "\"2.0\",\"error\":{\"code\":-32600", .prefix = "{\"method\":\"ping\",\"id\":", '1', 1025, "}" },
	{ "batch", "[{\"jsonrpc\":\"2.0\"," ERROR_FOR_1(-32600), .prefix = "[{\"id\":1,\"method\":\"ping\"}]" },
	{ "zero byte in a tool name", ERROR_FOR_1(-32602),
	  .prefix = "{\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"list\\u0000x\"}}" },

	{ "discovery", "\"supportedVersions\":[\"2026-07-28\",\"2025-11-25\"", .prefix = STATELESS("server/discover") },
	{ "stateless result", "\"ttlMs\":0,\"cacheScope\":\"private\",\"resultType\":\"complete\"", .prefix = STATELESS("tools/list") },
	{ "ping was removed", ERROR_FOR_1(-32601), .prefix = STATELESS("ping") },
	{ "unknown revision", "\"2024-11-05\"],\"requested\":\"2099-01-01\"", .prefix = REQUEST("tools/list", VERSION("2099-01-01") "," CAPABILITIES) },
	{ "no capabilities", ERROR_FOR_1(-32602), .prefix = REQUEST("tools/list", VERSION("2026-07-28")) },
	{ "no revision", ERROR_FOR_1(-32602), .prefix = REQUEST("tools/list", CAPABILITIES) },
	{ "oldest handshake", "\"protocolVersion\":\"2024-11-05\"",
	  .prefix = "{\"id\":1,\"method\":\"initialize\",\"params\":{\"protocolVersion\":\"2024-11-05\"}}" },
	{ "no stateless handshake", "\"protocolVersion\":\"2025-11-25\"",
	  .prefix = "{\"id\":1,\"method\":\"initialize\",\"params\":{\"protocolVersion\":\"2026-07-28\"}}" },
	/* clang-format on */
};

static void test_exchange(void **state)
{
	const struct exchange *row = *state;
	char *filler = memset(arena_allocate(get_test_arena(), 1, row->filler_count + 1),
			      row->filler, row->filler_count);
	struct run_options options = { .input = FORMAT("%s%s%s\n{\"id\":2,\"method\":\"ping\"}\n",
						       row->prefix, filler, row->suffix ?: "") };
	struct run_result result =
		run_argv(options, create_server_argv(create_scratch_directory()));
	assert_status(result, 0);
	assert_contains(result.out, row->expected);
	assert_contains(result.out, "\n{\"jsonrpc\":\"2.0\",\"id\":2,\"result\":{}}\n");
}

/* The server's parent is a separate process that stands for the client; the test holds the streams.
 */
struct fixture {
	pid_t client_pid, server_pid;
	int input_fd, output_fd, log_fd;
	int call_fd; /* a FIFO that the running call holds open */
};

static void wait_for_event(int fd, short event)
{
	struct pollfd request = { fd, .events = event };
	assert_int_equal(poll(&request, 1, TIMEOUT_MS), 1);
	assert_true(request.revents & event);
}

static struct fixture start_server(bool uses_sockets)
{
	const char *workspace = create_scratch_directory(), *fifo = FORMAT("%s/fifo", workspace);
	const char *const *argv = create_server_argv(workspace);
	int input_fds[2], output_fds[2], log_fds[2];
	assert_int_equal(mkfifo(fifo, 0) | chmod(fifo, 0666), 0);
	assert_int_equal(pipe2(input_fds, O_CLOEXEC) | pipe2(log_fds, O_CLOEXEC), 0);
	assert_int_equal(uses_sockets
				 ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, output_fds)
				 : pipe2(output_fds, O_CLOEXEC),
			 0);
	struct fixture fixture = { fork(), .input_fd = input_fds[1], output_fds[0], log_fds[0] };
	assert_true(fixture.client_pid >= 0);
	if (fixture.client_pid == 0) {
		if (fork() == 0) {
			dup2(input_fds[0], STDIN_FILENO);
			dup2(output_fds[1], STDOUT_FILENO);
			dup2(log_fds[1], STDERR_FILENO);
			if (write(STDERR_FILENO, &(pid_t){ getpid() }, sizeof(pid_t)) > 0)
				execv(argv[0], (char *const *)argv);
			_exit(127);
		}
		closefrom(0);
		int status;
		_exit(wait(&status) > 0 && status == 0 ? 0 : 1);
	}
	close(input_fds[0]);
	close(output_fds[1]);
	close(log_fds[1]);
	assert_int_equal(read(fixture.log_fd, &fixture.server_pid, sizeof(pid_t)), sizeof(pid_t));
	fixture.call_fd = open(fifo, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fixture;
}

static void start_long_call(const struct fixture *fixture)
{
	dprintf(fixture->input_fd,
		"{\"id\":\"long\",\"method\":\"tools/call\",\"params\":{\"name\":\"bash\","
		"\"arguments\":{\"command\":\"exec >fifo; echo started; sleep 50\"}}}\n");
	wait_for_event(fixture->call_fd, POLLIN);
}

/* The log pipe hangs up when the server has exited. Returns whether the server and the client both
 * exited with status 0. */
static bool wait_for_exit(const struct fixture *fixture)
{
	wait_for_event(fixture->call_fd, POLLHUP);
	wait_for_event(fixture->log_fd, POLLHUP);
	int status;
	assert_int_equal(waitpid(fixture->client_pid, &status, 0), fixture->client_pid);
	return status == 0;
}

static const struct disconnection {
	const char *name;
	bool uses_sockets, closes_input, closes_output, kills_client;
	int server_signal;
} disconnections[] = {
	{ "both pipes are closed", .closes_input = true, .closes_output = true },
	{ "only stdout is closed", .closes_output = true },
	{ "a socket is closed", .uses_sockets = true, .closes_output = true },
	{ "the client is killed and its pipes stay open", .kills_client = true },
	{ "the terminal hangs up", .server_signal = SIGHUP },
	{ "the server is killed", .server_signal = SIGKILL },
};

static void test_disconnection_ends_server_and_call(void **state)
{
	const struct disconnection *row = *state;
	struct fixture fixture = start_server(row->uses_sockets);
	start_long_call(&fixture);
	if (row->closes_input)
		close(fixture.input_fd);
	if (row->closes_output)
		close(fixture.output_fd);
	if (row->kills_client)
		assert_int_equal(kill(fixture.client_pid, SIGKILL), 0);
	if (row->server_signal)
		assert_int_equal(kill(fixture.server_pid, row->server_signal), 0);
	assert_int_equal(wait_for_exit(&fixture),
			 !row->kills_client && row->server_signal != SIGKILL);
}

static void test_unread_stdout_blocks_nothing_and_loses_nothing(void **)
{
	constexpr size_t request_count = 200;
	struct fixture fixture = start_server(false);
	for (size_t i = 0; i < request_count; i++)
		dprintf(fixture.input_fd, "{\"id\":%zu,\"method\":\"tools/list\"}\n", i);
	start_long_call(&fixture);
	dprintf(fixture.input_fd,
		"{\"method\":\"notifications/cancelled\",\"params\":{\"requestId\":\"long\"}}\n");
	wait_for_event(fixture.call_fd, POLLHUP);
	close(fixture.input_fd);

	size_t pipe_size = (size_t)fcntl(fixture.output_fd, F_GETPIPE_SZ), output_size = 0;
	size_t line_count = 0;
	FILE *output = fdopen(fixture.output_fd, "r");
	for (int byte; (byte = getc(output)) != EOF; output_size++)
		line_count += byte == '\n';
	fclose(output);
	assert_int_equal(line_count, request_count);
	assert_true(output_size > 2 * pipe_size);
	assert_true(wait_for_exit(&fixture));
}

int main(void)
{
	ROW_TESTS(exchange_tests, exchanges, test_exchange);
	ROW_TESTS(disconnection_tests, disconnections, test_disconnection_ends_server_and_call);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_unread_stdout_blocks_nothing_and_loses_nothing),
	};
	return cmocka_run_group_tests(exchange_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(disconnection_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
