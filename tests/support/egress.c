#include "tests/support/egress.h"

#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/strings.h"
#include "compiler/compile.h"

constexpr int MAX_ATTEMPTS = 10000;
constexpr int PAUSE_MICROSECONDS = 1000;

static struct {
	pid_t pid;
	const char *statements, *log, *errors;
	size_t log_offset;
	struct map addresses;
} server;

void require_own_network(void)
{
	if (!enter_private_network())
		SKIP("a network namespace cannot be made: %m");
}

static const char *compile_config(struct egress_config config, const char *directory)
{
	const char *text = FORMAT("avpol 1\ndeployment test { secret key generated\n"
				  "container a { image \"i\"; command \"c\" }\n"
				  "container b { image \"i\"; command \"c\" }\n%s\n}\n",
				  config.statements);
	const char *policy = write_file(directory, "test.avpol", text),
		   *name = config.container ? config.container : "door";
	assert_status(
		RUN(get_program_path("avpc"), "compile", policy, "-o", FORMAT("%s/out", directory)),
		0);

	struct compilation *compilation =
		compile_policy((struct policy_input){ .path = policy }, WITHOUT_EXPORTS);
	server.addresses = (struct map){ 0 };
	FOR_EACH(edge,
		 &deployment_find_container(compilation->policy.deployment, name)->incoming_edges) {
		const char *address = format_ipv4_address(get_test_arena(), (*edge)->from_address);
		*map_get_string_slot(get_test_arena(), &server.addresses, (*edge)->from->name) =
			(void *)address;
		add_local_address(address);
	}
	compilation_free(compilation);
	return FORMAT("%s/out/containers/%s/policy.avpb", directory, name);
}

const char *const *build_egress_command(struct egress_config config)
{
	require_own_network();
	const char *directory = create_scratch_directory();
	write_file(directory, "key", GATE_KEY "\n");
	write_file(directory, "door.model.token", GATE_TOKEN);
	write_file(directory, "door.other.token", "other-" GATE_TOKEN);
	const char *const *common = ARGUMENTS(
		get_program_path("avp-egress"), compile_config(config, directory), "--address",
		"127.0.0.1", "--secrets", directory, "--hosts",
		write_file(directory, "hosts", config.hosts ? config.hosts : ""), "--resolv-conf",
		write_file(directory, "resolv.conf", "nameserver " NAME_SERVER "\n"),
		"--authorities",
		config.authorities ? config.authorities : FORMAT("%s/absent.pem", directory));
	LIST(const char *) expected_fields = { 0 };
	while (*common)
		PUSH(get_test_arena(), &expected_fields, *common++);
	while (config.options && *config.options)
		PUSH(get_test_arena(), &expected_fields, *config.options++);
	PUSH(get_test_arena(), &expected_fields, nullptr);
	return expected_fields.items;
}

pid_t start_server(const char *const *argv, int input, const char *out, const char *err)
{
	pid_t pid = fork();
	assert_true(pid >= 0);
	if (pid > 0)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(input, STDIN_FILENO);
	dup2(open(out, O_WRONLY | O_APPEND | O_CLOEXEC), STDOUT_FILENO);
	dup2(open(err, O_WRONLY | O_APPEND | O_CLOEXEC), STDERR_FILENO);
	execv(argv[0], (char *const *)argv);
	_exit(127);
}

void egress_stops_cleanly(void **)
{
	require_own_network();
	pid_t pid = server.pid;
	int status;
	server.pid = 0;
	assert_true(pid > 0);
	kill(pid, SIGTERM);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_string_equal(read_file(server.errors, nullptr), "");
	assert_int_equal(status, 0);
}

void start_egress(struct egress_config config)
{
	if (server.pid)
		egress_stops_cleanly(nullptr);
	const char *const *command = build_egress_command(config),
			  *directory = create_scratch_directory();
	server.statements = config.statements;
	server.log = write_file(directory, "log", "");
	server.log_offset = 0;
	server.errors = write_file(directory, "errors", "");
	server.pid = start_server(command, STDIN_FILENO, server.log, server.errors);
	assert_logged("event=ready");
}

void use_egress(struct egress_config config)
{
	if (server.pid && strings_equal(server.statements, config.statements))
		server.log_offset = strlen(read_egress_log());
	else
		start_egress(config);
}

pid_t get_egress_pid(void)
{
	return server.pid;
}

size_t count_egress_descriptors(void)
{
	DIR *directory = opendir(FORMAT("/proc/%d/fd", server.pid));
	size_t count = 0;
	assert_non_null(directory);
	for (struct dirent *entry; directory && (entry = readdir(directory));) {
		char target[64] = "";
		/* The server caches pipes for later streams. */
		count += readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1) >
				 0 &&
			 !string_starts_with(target, "pipe:");
	}
	if (directory)
		closedir(directory);
	return count;
}

void wait_for_descriptor_count(size_t count)
{
	for (unsigned attempt = 0; attempt < MAX_ATTEMPTS && count_egress_descriptors() > count;
	     attempt++)
		usleep(PAUSE_MICROSECONDS);
	assert_in_range(count_egress_descriptors(), 0, count);
}

size_t get_resident_kib(pid_t pid)
{
	const char *line =
		strstr(read_file(FORMAT("/proc/%d/smaps_rollup", pid), nullptr), "\nRss:");
	return strtoul(line + strlen("\nRss:"), nullptr, 10);
}

const char *get_client_address(const char *container)
{
	const char *address = map_find_string(&server.addresses, container);
	assert_non_null(address);
	return address;
}

int send_as_container(const char *container, uint16_t port, const char *text)
{
	int client = tcp_connect(get_client_address(container), "127.0.0.1", port);
	if (*text)
		send_text(client, text);
	return client;
}

const char *read_egress_log(void)
{
	return read_file(server.log, nullptr);
}

static const char *read_next_log_line(void)
{
	for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		const char *start = read_egress_log() + server.log_offset,
			   *end = strchr(start, '\n');
		if (end) {
			server.log_offset += (size_t)(end + 1 - start);
			return FORMAT("%.*s", (int)(end - start), start);
		}
		usleep(PAUSE_MICROSECONDS);
	}
	fail_msg("nothing more was logged; stderr: %s", read_file(server.errors, nullptr));
	return "";
}

void expect_logged_at(const char *fields, const char *file, int line)
{
	const char *text = read_next_log_line();
	json_t *logged = json_loads(text, JSON_REJECT_DUPLICATES, nullptr);
	bool matches = json_is_string(json_object_get(logged, "time"));
	char *expected_fields = FORMAT("%s", fields);
	for (char *expected; (expected = strsep(&expected_fields, " "));) {
		json_t *value = json_object_get(logged, strsep(&expected, "="));
		matches &= strings_equal(json_is_integer(value)
						 ? FORMAT("%lld", json_integer_value(value))
						 : json_string_value(value),
					 expected);
	}
	json_decref(logged);
	if (!matches) {
		fprintf(stderr, "expected %s in:\n%s\n", fields, text);
		_fail(file, line);
	}
}

void expect_refusal(int client, int status, const char *rule)
{
	const char *reply = receive_all(client);
	assert_contains(reply, FORMAT("\r\nAvpol-Rule: %s\r\n", rule));
	assert_memory_equal(reply, FORMAT("HTTP/1.1 %d ", status), strlen("HTTP/1.1 200 "));
	assert_logged(FORMAT("rule=%s", rule));
}
