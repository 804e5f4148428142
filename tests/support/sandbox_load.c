#include "tests/support/sandbox_load.h"

#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/random.h"

constexpr int CALLS_PER_TURN = 25;

static const struct kind {
	const char *tool, *input, *outcome;
	const char *out; /* nullptr: any */
} kinds[] = {
	{ "true", "{}", "exited", "" },
	{ "cat", "{\"stdin\":\"text\"}", "exited", "text" },
	{ "bash", "{\"arguments\":[\"echo a,b >outbox/f.csv; mkdir -p d; echo x >d/f; echo ok\"]}",
	  "exited", "ok\n" },
	{ "bash", "{\"arguments\":[\"sleep 60 & echo left\"]}", "exited", "left\n" },
	{ "bash", "{\"arguments\":[\"kill -9 $$\"]}", "signaled", "" },
	{ "bash", "{\"arguments\":[\"fallocate -l 1M big\"]}", "disk_limit", "" },
	{ "read", "{\"path\":\"/etc/passwd\",\"limit\":1}", "exited", nullptr },
	{ "list", "{\"path\":\"outbox\"}", "exited", "" },
	{ "glob", "{\"pattern\":\"/etc/passw?\"}", "exited", "/etc/passwd\n" },
	{ "grep", "{\"pattern\":\"^y+$\"}", "exited", "" },
	{ "missing", "{}", "not_found", "" },
	{ "brief", "{\"arguments\":[\"60\"]}", "time_limit", "" },
	{ "terse", "{}", "output_limit", nullptr },
	{ "undeclared", "{}", "absent", "absent" },
};

static void send_random_call(int socket, struct test_turn turn, struct random *random)
{
	/* One more kind: a client that disconnects. */
	size_t kind_index = random_below(random, ARRAY_LEN(kinds) + 1);
	if (kind_index == ARRAY_LEN(kinds)) {
		close(send_bash((struct test_turn){ "/v1", .owner = turn.owner }, "sleep 60"));
		return;
	}
	const struct kind *kind = &kinds[kind_index];
	send_text(socket, format_call_request(turn, kind->tool,
					      retain_json(json_loads(kind->input, 0, nullptr))));
	json_t *result = receive_reply(socket).body;
	assert_member(result, "outcome", kind->outcome);
	if (kind->out)
		assert_member(result, "stdout", kind->out);
}

[[noreturn]] static void run_client(unsigned number, unsigned calls)
{
	/* After a failed assertion the child must not continue with the parent's next test. */
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	struct random random = { number + 1 };
	int socket = sandbox_connect();
	while (calls > 0) {
		struct test_turn turn = begin_turn(FORMAT("owner %u", number));
		for (unsigned i = 0; i < CALLS_PER_TURN && calls > 0; i++, calls--)
			send_random_call(socket, turn, &random);
		end_turn(turn);
	}
	_exit(0);
}

void run_sandbox_load(unsigned clients, unsigned calls_each)
{
	pid_t *pids = NEW_ARRAY(get_test_arena(), pid_t, clients);
	for (unsigned i = 0; i < clients; i++) {
		pids[i] = fork();
		assert_true(pids[i] >= 0);
		if (pids[i] == 0)
			run_client(i, calls_each);
	}
	int failures = 0;
	for (unsigned i = 0; i < clients; i++) {
		int status;
		failures += waitpid(pids[i], &status, 0) != pids[i] || status != 0;
	}
	assert_int_equal(failures, 0);
}

static bool has_only_its_listener(void)
{
	const char *connections = RUN("ss", "-Htn", "state", "established", "state", "close-wait",
				      "sport", "=", ":8710")
					  .out;
	return !*connections;
}

struct resource_usage measure_sandbox_usage(void)
{
	WAIT_FOR_SANDBOX(
		strcmp(get_member_string(send_sandbox_request("GET", "/v1/status", nullptr).body,
					 "turns"),
		       "0") == 0);
	WAIT_FOR_SANDBOX(has_only_its_listener());
	/* The server releases free memory after one idle second. */
	usleep(1200000);
	return (struct resource_usage){
		.processes = count_sandbox_children(),
		.threads = count_entries(FORMAT("/proc/%d/task", get_sandbox_pid())),
		.descriptors = count_entries(FORMAT("/proc/%d/fd", get_sandbox_pid())),
		.files = count_entries(FORMAT("%s/avp-sandbox.box", get_sandbox_scratch())),
		.resident_kib = get_resident_kib(get_sandbox_pid()),
	};
}
