/* The example, from a question to a file. The model is a mock. */
#include "tests/deploy/deployment_fixture.h"
#include "tests/support/name_server.h"
#include "tests/support/network.h"
#include "tests/support/web_server.h"

#define MODEL "93.184.216.40"

static struct deployment_fixture deployed;

static int set_up_fixture(void **state)
{
	static const struct dns_record names[] = { { "api.example.com", .addresses = MODEL },

						   { 0 } };
	(void)state;
	deployed = copy_example();
	const char *authority = create_certificate_authority();
	assert_true(enter_private_network());
	start_name_server_at("127.0.0.1", names);
	start_mock_script("scripted_model.py", MODEL, 443,
			  create_certificate(authority, "DNS:api.example.com", 1));
	assert_status(RUN("sed", "-i", FORMAT("s|egress gate {|& trust \"%s\"|", authority),
			  deployed.policy),
		      0);
	start_deployment(&deployed);
	return 0;
}

/* The question is the model's script, and the answer has all that the tools said. */
static struct run_result send_question(const char *agent, const char *script)
{
	return RUN_WITH((struct run_options){ .directory = deployed.directory }, "./ask", agent,
			script);
}

static void a_question_comes_back_with_a_chart(void **)
{
	const char *answer = get_output(send_question(
		"analyst", "[[[\"web_search\", {\"query\": \"bar\"}], [\"chart\", {}]]]"));
	assert_contains(answer,
			"model: scripted\ntools: bash chart glob grep list read web_search\n"
			"You answer questions about the sales figures");
	assert_contains(answer, "A bar chart compares amounts by length.");
	assert_contains(answer, "chart: {\"outcome\": \"exited\", \"exit_code\": 0");
	assert_contains(answer, "\nsaved outbox/sales.svg");
	assert_contains(read_file(FORMAT("%s/outbox/sales.svg", deployed.directory), nullptr),
			"width=\"342\"");

	const char *log = get_container_logs(&deployed, "gate");
	assert_contains(log, "\"client\":\"vessel\"");
	assert_contains(log, "\"path\":\"/v1/chat/completions\",\"address\":\"" MODEL "\"");
	assert_null(strstr(log, "sk-example"));
	assert_contains(get_output(send_question("analyst", "[[[\"chart\", {}]]]")),
			"saved outbox/sales-2.svg");
}

#define BASH(command) "[[\"bash\", {\"arguments\": [\"" command "\"]}]]"

static void tools_are_confined_and_a_turn_leaves_nothing(void **)
{
	const char *answer = get_output(send_question(
		"writer",
		"[" BASH("echo kept >note") ", " BASH("cat note /run/secrets/writer.token") "]"));
	assert_contains(answer, "\"stdout\": \"kept\\n\"");
	assert_contains(answer, "Permission denied");
	assert_contains(get_output(send_question("writer", "[" BASH("cat note") "]")),
			"No such file");
}

static void tool_errors_reach_the_model(void **)
{
	const char *answer = get_output(send_question(
		"writer", "[[[\"chart\", {}], [\"read\", {\"file\": 1}], [\"list\", 3]]]"));
	assert_contains(answer, "chart: {\"error\": \"unknown_tool: ");
	assert_contains(answer, "read: {\"error\": \"bad_request: ");
	assert_contains(answer, "list: {\"error\": \"the arguments are not a JSON object\"}");
}

static void expect_failure(struct run_result result, const char *message)
{
	assert_status(result, 1);
	assert_string_equal(result.out, "");
	assert_contains(result.err, message);
}

static void a_failure_is_reported(void **)
{
	expect_failure(send_question("painter", "[]"), "there is no such agent");
	/* The model breaks off its stream at a script that it cannot read. */
	expect_failure(send_question("writer", "no script"), "cut short");
	const char *steps = BASH("true");
	for (int i = 0; i < 4; i++)
		steps = FORMAT("%s, %s", steps, steps);
	expect_failure(send_question("writer", FORMAT("[%s]", steps)), "no answer after 16 steps");
}

static const char *run_in_vessel(const char *statement)
{
	return get_output(run_in_container(
		&deployed, "vessel", WITH_PROFILE,
		ARGUMENTS("python3", "-c",
			  FORMAT("import sys; sys.path += ['/app']\n%s", statement))));
}

static void a_sandbox_with_another_digest_is_not_served(void **state)
{
	static const char list[] = "import vessel\n"
				   "print(*(name for name, agent in vessel.read_agents().items() "
				   "if vessel.can_serve(agent)))";
	(void)state;
	assert_string_equal(run_in_vessel(list), "analyst writer");
	const char *peers =
		get_output(RUN("find", deployed.directory, "-path", "*/vessel/peers.json"));
	const char *deployed_peers = read_file(peers, nullptr);
	char *changed = FORMAT("%s", deployed_peers), *digit = strstr(changed, "\"digest\": \"");
	digit[strlen("\"digest\": \"")] = 'x';
	write_file("", peers, changed);
	expect_failure(send_question("analyst", "[]"), "other_digest");
	assert_string_equal(run_in_vessel(list), "writer");
	write_file("", peers, deployed_peers);
	assert_status(send_question("analyst", "[]"), 0);
	stop_deployment(&deployed);
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_question_comes_back_with_a_chart),
		cmocka_unit_test(tools_are_confined_and_a_turn_leaves_nothing),
		cmocka_unit_test(tool_errors_reach_the_model),
		cmocka_unit_test(a_failure_is_reported),
		cmocka_unit_test(a_sandbox_with_another_digest_is_not_served),
	};
	return cmocka_run_group_tests(tests, set_up_fixture, nullptr);
}
