/* avp-probe's own contract. The other live tests exercise its operations. */
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/confined.h"

static const struct usage_error {
	const char *name;
	const char *arguments[9];
	const char *message;
} usage_errors[] = {
	{ "no operation", { nullptr }, "name an operation" },
	{ "an unknown operation", { "reed" }, "'reed'" },
	{ "too few arguments", { "chmod", "file" }, "chmod takes PATH MODE" },
	{ "too many arguments", { "thread", "now" }, "no argument" },
	{ "a wrong number", { "hold", "1x" }, "'1x'" },
	{ "half a value", { "hold", "1|" }, "''" },
	{ "a wrong choice", { "mknod", "file", "pipe" }, "'pipe'" },
	{ "a host name", { "bind", "tcp", "localhost:0" }, "'localhost:0'" },
	{ "a port out of range", { "bind", "tcp", "127.0.0.1:65536" }, "port" },
	{ "a group of processes", { "signal", "0", "0" }, "one process" },
	{ "seven arguments", { "syscall", "getpid", "1", "2", "3", "4", "5", "6", "7" }, "six" },
};

static void usage_error_is_not_a_denial(void **state)
{
	const struct usage_error *row = *state;
	const char *argv[ARRAY_LEN(row->arguments) + 2] = { get_program_path("avp-probe") };
	memcpy(argv + 1, row->arguments, sizeof(row->arguments));
	struct run_result result =
		run_argv((struct run_options){ .directory = create_scratch_directory() }, argv);
	assert_status(result, 2);
	assert_string_equal(result.out, "");
	assert_contains(result.err, row->message);
}

static void status_follows_the_result(void **)
{
	const char *directory = create_scratch_directory();
	assert_status(RUN(get_program_path("avp-probe"), "list", directory), 0);
	struct run_result result =
		RUN(get_program_path("avp-probe"), "list", FORMAT("%s/none", directory));
	assert_status(result, 1);
	assert_string_equal(result.out, "ENOENT open\n");
}

static void attempts_are_repeated_until_one_differs(void **)
{
	const char *probe = get_program_path("avp-probe"), *directory = create_scratch_directory(),
		   *none = FORMAT("%s/none", directory);
	assert_string_equal(
		RUN(probe, "while", "ok", "list", directory, "read", none, "list", directory).out,
		"ok 1\n");
	assert_string_equal(
		RUN(probe, "while", "ENOENT open,ok", "list", directory, "read", none).out,
		"ok 2\n");
	assert_string_equal(RUN(probe, "while", "ENOENT", "read", none).out, "ok 0\n");
	assert_status(RUN(probe, "while", "ok", "list", directory, "list"), 2);
}

static void findings_stay_on_one_printable_line(void **)
{
	struct run_options options = { .environment = ARGUMENTS("TEXT=a b\n\033\\") };
	assert_string_equal(
		RUN_WITH(options, get_program_path("avp-probe"), "variable", "TEXT").out,
		"ok a\\x20b\\x0a\\x1b\\x5c\n");
}

static void an_unresponsive_peer_times_out(void **)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_int_equal(bind(server, (struct sockaddr *)&address, size), 0);
	assert_int_equal(getsockname(server, (struct sockaddr *)&address, &size), 0);
	/* The backlog holds one connection, and later ones hang. */
	assert_int_equal(listen(server, 0), 0);
	const char *command = FORMAT("connect tcp 127.0.0.1:%u", ntohs(address.sin_port));
	assert_string_equal(run_avp_probe(nullptr, command), "ok");
	assert_string_equal(run_avp_probe(nullptr, FORMAT("--timeout 100 %s", command)),
			    "ETIMEDOUT connect");
	close(server);
}

static void manual_names_every_operation(void **)
{
	const char *manual = RUN("sed", "s/\\\\-/-/g", get_source_path("docs/man/avp-probe.1")).out;
	const char *help = RUN(get_program_path("avp-probe"), "--help").out;
	size_t count = 0;
	for (const char *line = help; (line = strstr(line, "\n  "));) {
		line += strlen("\n  ");
		if (*line == ' ')
			continue;
		assert_contains(manual,
				arena_copy_substring(get_test_arena(), line, strcspn(line, " ")));
		count++;
	}
	assert_true(count > 40);
}

int main(void)
{
	ROW_TESTS(wrong_call_tests, usage_errors, usage_error_is_not_a_denial);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(status_follows_the_result),
		cmocka_unit_test(attempts_are_repeated_until_one_differs),
		cmocka_unit_test(findings_stay_on_one_printable_line),
		cmocka_unit_test(an_unresponsive_peer_times_out),
		cmocka_unit_test(manual_names_every_operation),
	};
	return cmocka_run_group_tests(wrong_call_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
