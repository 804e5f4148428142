/* The example's tool client, with a real avp-sandbox on this host. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/egress.h"

static const struct row {
	const char *name, *option, *label, *expected;
} rows[] = {
	{ "a confined sandbox is used", nullptr, "sandbox:box", "ran\n" },
	{ "an unconfined one is not", "--unconfined", "sandbox:box", "not_confined\n" },
	{ "another sandbox's token is refused", nullptr, "sandbox:other", "unauthorized\n" },
};

static void check_row(void **state)
{
	const struct row *row = *state;
	require_own_network();
	const char *directory = create_scratch_directory(),
		   *output = write_file(directory, "output", "");
	const struct run_options options = {
		.directory = directory,
		.environment = ARGUMENTS(
			FORMAT("PYTHONPATH=%s", get_source_path("examples/agent-platform/vessel"))),
	};
	write_file(
		directory, "test.avpol",
		"avpol 1\nuse \"std/call\"\ndeployment test { allow a -> box\n"
		"container a { image \"i\"; command \"c\" }\n"
		"sandbox box { image \"i\"; tool sh runs \"/bin/sh\", \"-c\" as sealed_call } }\n");
	assert_status(
		RUN_WITH(options, get_program_path("avpc"), "compile", "test.avpol", "-o", "out"),
		0);
	const char *token = RUN("sh", "-c",
				"printf sandbox:box | openssl mac -digest sha256 -macopt "
				"key:master HMAC | tr A-F a-f")
				    .out;
	pid_t server =
		start_server(ARGUMENTS(get_program_path("avp-sandbox"),
				       FORMAT("%s/out/containers/box/policy.avpb", directory),
				       "--token-file", write_file(directory, "token", token),
				       "--scratch", create_scratch_directory(), row->option),
			     STDIN_FILENO, output, output);
	const char *client_stderr = RUN_WITH(options, "/usr/bin/python3", "-Bc",
					     load_script("call_example_client.py"), row->label)
					    .err;
	kill(server, SIGTERM);
	waitpid(server, nullptr, 0);
	if (strcmp(client_stderr, row->expected) != 0)
		fail_msg("the client printed '%s', and the server:\n%s", client_stderr,
			 read_file(output, nullptr));
}

int main(void)
{
	ROW_TESTS(tests, rows, check_row);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
