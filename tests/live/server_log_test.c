/* The servers keep working when their log is not read, and when accept() fails. */
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/strings.h"
#include "runtime/servers/common/log.h"
#include "tests/support/sandbox.h"

constexpr int PADDING_SIZE = 1000;
/* More than any of the kernel's buffers, and less than the queue. */
constexpr int BURST_LINE_COUNT = 1000;
constexpr int OVERFLOW_LINE_COUNT = 2 * LOG_QUEUE_LIMIT / PADDING_SIZE;
/* Their log lines overflow the pipe and the buffers of avp-run's relay. */
constexpr int REQUEST_COUNT = 1200;

#define REFUSED_REQUEST "CONNECT a.test:22 HTTP/1.1\r\n\r\n"
#define EGRESS_STATEMENTS "egress door { allow public on 443 }; allow a -> door.proxy"

static void open_pipe(int ends[2])
{
	assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
}

static void open_socket_pair(int ends[2])
{
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
}

static void open_terminal(int ends[2])
{
	assert_int_equal(openpty(&ends[0], &ends[1], nullptr, nullptr, nullptr), 0);
}

static const struct channel {
	const char *name;
	void (*open_ends)(int ends[2]);
	bool has_atomic_writes;
} channels[] = {
	{ "pipe", open_pipe, true },
	{ "socket", open_socket_pair, true },
	{ "terminal", open_terminal, false },
};

struct writer {
	pid_t pid;
	int read_fd, stderr_fd;
};

/* Returns once a child has logged `line_count` numbered lines, none of which has been read. */
static struct writer start_writer(const struct channel *channel, int line_count, bool runs_loop)
{
	int ends[2], ready[2], stderr_fd = memfd_create("stderr", MFD_CLOEXEC);
	channel->open_ends(ends);
	open_pipe(ready);
	pid_t pid = fork();
	assert_true(pid >= 0);
	if (pid == 0) {
		close(ends[0]);
		dup2(stderr_fd, STDERR_FILENO);
		struct event_base *loop = event_base_new();
		const char *padding = FORMAT("%0*d", PADDING_SIZE, 0);
		log_open(loop, "writer");
		for (int i = 0; i < line_count; i++)
			log_line(ends[1], json_pack("{si ss}", "index", i, "padding", padding));
		close(ready[1]);
		if (runs_loop)
			event_base_dispatch(loop);
		log_close();
		_exit(0);
	}
	close(ready[1]);
	assert_true(is_readable_within(ready[0], 10'000));
	assert_int_equal(fcntl(ends[1], F_GETFL) & O_NONBLOCK, 0);
	close(ready[0]);
	close(ends[1]);
	return (struct writer){ pid, ends[0], stderr_fd };
}

static void wait_for_success(pid_t pid)
{
	int status = -1;
	WAIT_FOR_SANDBOX(waitpid(pid, &status, WNOHANG) == pid);
	assert_int_equal(status, 0);
}

/* Reads to the end, and closes `fd`. */
static char *read_to_end(int fd)
{
	struct buffer content = { .arena = get_test_arena() };
	char block[65536];
	for (;;) {
		assert_true(is_readable_within(fd, 10'000));
		ssize_t size = read(fd, block, sizeof(block));
		if (size <= 0)
			break;
		buffer_add(&content, block, (size_t)size);
	}
	close(fd);
	return FORMAT("%s", buffer_get_string(&content));
}

static const char *read_stderr(struct writer writer)
{
	return read_file(FORMAT("/proc/self/fd/%d", writer.stderr_fd), nullptr);
}

struct log_summary {
	int line_count, dropped_count;
	const char *partial_line;
};

/* Each line must be JSON, and each gap in the indexes must follow a report of its size. */
static struct log_summary check_lines(char *content)
{
	struct log_summary summary = {};
	for (char *newline; (newline = strchr(content, '\n')); content = newline + 1) {
		json_t *line = json_loadb(content, (size_t)(newline - content), 0, nullptr);
		assert_non_null(line);
		if (strings_equal(get_member_string(line, "event"), "log_dropped"))
			summary.dropped_count +=
				(int)json_integer_value(json_object_get(line, "lines"));
		else
			assert_member(line, "index",
				      FORMAT("%d", summary.line_count++ + summary.dropped_count));
		json_decref(line);
	}
	summary.partial_line = content;
	return summary;
}

static void test_slow_reader_loses_nothing(void **state)
{
	struct writer writer = start_writer(*state, BURST_LINE_COUNT, true);
	struct log_summary summary = check_lines(read_to_end(writer.read_fd));
	wait_for_success(writer.pid);
	assert_int_equal(summary.line_count, BURST_LINE_COUNT);
	assert_string_equal(summary.partial_line, "");
	assert_string_equal(read_stderr(writer), "");
}

static void test_overflow_is_counted(void **state)
{
	struct writer writer = start_writer(*state, OVERFLOW_LINE_COUNT, true);
	struct log_summary summary = check_lines(read_to_end(writer.read_fd));
	wait_for_success(writer.pid);
	assert_in_range(summary.dropped_count, OVERFLOW_LINE_COUNT / 3, OVERFLOW_LINE_COUNT - 1);
	assert_int_equal(summary.line_count + summary.dropped_count, OVERFLOW_LINE_COUNT);
	assert_string_equal(summary.partial_line, "");
}

static void test_close_does_not_wait_for_stalled_reader(void **state)
{
	const struct channel *channel = *state;
	struct writer writer = start_writer(channel, BURST_LINE_COUNT, false);
	wait_for_success(writer.pid);
	struct log_summary summary = check_lines(read_to_end(writer.read_fd));
	assert_string_equal(read_stderr(writer), FORMAT("writer: log lines dropped in total: %d\n",
							BURST_LINE_COUNT - summary.line_count));
	if (channel->has_atomic_writes)
		assert_string_equal(summary.partial_line, "");
}

/* Its stdout and stderr are one FIFO of one page, which is read up to `ready_marker`. */
static struct writer start_piped_server(const char *const *argv, const char *ready_marker)
{
	const char *path = FORMAT("%s/log", create_scratch_directory());
	assert_int_equal(mkfifo(path, 0600), 0);
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	assert_true(fcntl(fd, F_SETPIPE_SZ, 4096) > 0);
	pid_t pid = start_server(argv, STDIN_FILENO, path, path);
	for (char lines[4096] = ""; !strstr(lines, ready_marker);) {
		assert_true(is_readable_within(fd, 10'000));
		if (read(fd, lines, sizeof(lines) - 1) <= 0)
			fail_msg("the server exited: %s", lines);
	}
	return (struct writer){ pid, fd, -1 };
}

static void stop_server(struct writer server)
{
	kill(server.pid, SIGTERM);
	wait_for_success(server.pid);
	close(server.read_fd);
}

static size_t count_occurrences(const char *string, const char *substring)
{
	size_t count = 0;
	for (; (string = strstr(string, substring)); string++)
		count++;
	return count;
}

static void test_sandbox_enforces_disk_limit_with_unread_log(void **)
{
	struct writer server = start_piped_server(build_sandbox_command((struct sandbox_config){
							  .statements = "limit turn_disk 1MiB" }),
						  "listening");
	for (int i = 0; i < REQUEST_COUNT; i++)
		assert_int_equal(send_sandbox_request("GET", "/nothing", nullptr).status, 404);
	json_t *result = call_bash(begin_turn("owner"),
				   "for i in 1 2 3; do printf %0500000d 0 >$i; done; sleep 60");
	assert_member(result, "outcome", "disk_limit");
	assert_member(send_sandbox_request("GET", "/v1/status", nullptr).body, "dropped_log_lines",
		      "0");
	stop_server(server);
}

/* Under the syscall rules of its container, unless it is sanitized. */
static const char *const *build_confined_egress_command(void)
{
	const char *const *command =
		build_egress_command((struct egress_config){ .statements = EGRESS_STATEMENTS });
	if (IS_SANITIZED)
		return command;
	const char *directory = create_scratch_directory();
	const char *policy = write_file(directory, "p.avpol",
					"avpol 1\nuse \"std/container\"\n"
					"profile p extends egress_base, name_lookup {\n"
					"allow read, execute on \"/\"; allow bind tcp 3128\n"
					"allow syscall access, faccessat # for --hosts\n}\n");
	assert_status(
		RUN(get_program_path("avpc"), "compile", policy, "-o", FORMAT("%s/out", directory)),
		0);
	/* A confined root has no capability to read the test user's private directory. */
	char *server_directory = FORMAT("%s", command[1]);
	*strstr(server_directory, "/out/") = '\0';
	assert_status(RUN("chmod", "-R", "a+rX", server_directory, directory), 0);
	LIST(const char *) argv = {};
	for (auto argument = ARGUMENTS(get_program_path("avp-run"),
				       FORMAT("%s/out/policy.avpb", directory), "p", "--");
	     *argument; argument++)
		PUSH(get_test_arena(), &argv, *argument);
	do
		PUSH(get_test_arena(), &argv, *command);
	while (*command++);
	return argv.items;
}

static void test_egress_serves_with_unread_log(void **)
{
	struct writer server = start_piped_server(build_confined_egress_command(), "ready");
	for (int i = 0; i < REQUEST_COUNT; i++)
		assert_contains(receive_all(send_as_container("a", PROXY_PORT, REFUSED_REQUEST)),
				" 403 ");
	kill(server.pid, SIGTERM);
	assert_int_equal(count_occurrences(read_to_end(server.read_fd), "\"refused\""),
			 REQUEST_COUNT);
	wait_for_success(server.pid);
}

static void test_mcp_serves_with_unread_log(void **)
{
	int requests[2];
	open_pipe(requests);
	const char *directory = create_scratch_directory(), *log_path = FORMAT("%s/log", directory);
	const char *replies = write_file(directory, "replies", "");
	const char *const *command = build_sandbox_command((struct sandbox_config){
		.options = ARGUMENTS("--mcp", create_scratch_directory()), .on_host = true });
	assert_int_equal(mkfifo(log_path, 0600), 0);
	int log_fd = open(log_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	assert_true(fcntl(log_fd, F_SETPIPE_SZ, 4096) > 0);
	pid_t pid = start_server(command, requests[0], replies, log_path);
	for (size_t i = 1; i <= 40; i++) {
		dprintf(requests[1],
			"{\"jsonrpc\":\"2.0\",\"id\":%zu,\"method\":\"tools/call\","
			"\"params\":{\"name\":\"list\"}}\n",
			i);
		WAIT_FOR_SANDBOX(count_occurrences(read_file(replies, nullptr), "\"result\"") == i);
	}
	close(requests[0]);
	close(requests[1]);
	wait_for_success(pid);
	close(log_fd);
}

/* Each failed accept() logs a line, so a server that spins would log thousands. */
static void wait_for_accept_retry(const char *(*read_log)(void))
{
	WAIT_FOR_SANDBOX(count_occurrences(read_log(), "\"paused\"") >= 2);
	assert_in_range(count_occurrences(read_log(), "\"paused\""), 2, 100);
}

static void test_egress_pauses_at_descriptor_limit(void **state)
{
	start_egress((struct egress_config){ .statements = EGRESS_STATEMENTS });
	struct rlimit limit;
	assert_int_equal(prlimit(get_egress_pid(), RLIMIT_NOFILE, nullptr, &limit), 0);
	struct rlimit lowered = { 3, limit.rlim_max };
	assert_int_equal(prlimit(get_egress_pid(), RLIMIT_NOFILE, &lowered, nullptr), 0);
	int client = send_as_container("a", PROXY_PORT, REFUSED_REQUEST);
	wait_for_accept_retry(read_egress_log);
	assert_int_equal(prlimit(get_egress_pid(), RLIMIT_NOFILE, &limit, nullptr), 0);
	assert_contains(receive_all(client), " 403 ");
	egress_stops_cleanly(state);
}

static void lower_descriptor_limit(void)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, 64 });
}

static void test_sandbox_pauses_at_descriptor_limit(void **state)
{
	start_sandbox(
		(struct sandbox_config){ .on_host = true, .before_exec = lower_descriptor_limit });
	int clients[70];
	for (size_t i = 0; i < ARRAY_LEN(clients); i++)
		clients[i] = sandbox_connect();
	wait_for_accept_retry(read_sandbox_log);
	for (size_t i = 0; i < ARRAY_LEN(clients); i++)
		close(clients[i]);
	assert_int_equal(send_sandbox_request("GET", "/healthz", nullptr).status, 200);
	sandbox_stops_cleanly(state);
}

int main(void)
{
	ROW_TESTS(slow_reader_tests, channels, test_slow_reader_loses_nothing);
	ROW_TESTS(overflow_tests, channels, test_overflow_is_counted);
	ROW_TESTS(close_tests, channels, test_close_does_not_wait_for_stalled_reader);
	const struct CMUnitTest server_tests[] = {
		cmocka_unit_test(test_egress_pauses_at_descriptor_limit),
		cmocka_unit_test(test_sandbox_enforces_disk_limit_with_unread_log),
		cmocka_unit_test(test_egress_serves_with_unread_log),
		cmocka_unit_test(test_mcp_serves_with_unread_log),
		cmocka_unit_test(test_sandbox_pauses_at_descriptor_limit),
	};
	return cmocka_run_group_tests(slow_reader_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(overflow_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(close_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(server_tests, nullptr, nullptr);
}
