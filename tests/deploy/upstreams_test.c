/* The hosts of services and gates resolve, or `avpc up` fails at their line. */
#include "tests/deploy/deployment_fixture.h"
#include "tests/support/name_server.h"

#define PRIVATE_ADDRESS "192.168.7.7"
#define BUSYBOX "image \"test/busybox:1\"; "
#define CALLER "container app { " BUSYBOX "command \"sleep\", \"1000\" }\n"

static int start_mock_servers(void **)
{
	static const struct dns_record names[] = {
		{ "db.example.com", .addresses = PRIVATE_ADDRESS }, { 0 }
	};
	make_image("test/busybox:1", "busybox", nullptr);
	add_mock_address(PRIVATE_ADDRESS);
	start_name_server_at("127.0.0.1", names);
	return 0;
}

static void check_up_fails_for_an_unknown_host(void **)
{
	struct deployment_fixture deployed =
		write_deployment("unknown", "service db at \"bd.example.com:5432\"");
	struct run_result result = AVPC(&deployed, "up");
	assert_status(result, 1);
	assert_contains(result.out, "bd.example.com does not resolve");
	assert_contains(result.out, ":4: service db at");

	rewrite_deployment(&deployed, "service db at \"db.example.com:5432\"");
	assert_status(AVPC(&deployed, "up"), 0);
	stop_deployment(&deployed);
}

static void check_up_fails_for_an_address_that_netguard_refuses(void **)
{
	const char *body = "netguard; service db at \"db.example.com:5432\"\n";
	/* Cgroup names are global to the machine. */
	struct deployment_fixture deployed =
		write_deployment(FORMAT("private-%x", arc4random()), body);
	struct run_result refused = AVPC(&deployed, "up");
	rewrite_deployment(&deployed,
			   FORMAT("%shost \"db.example.com\" at \"" PRIVATE_ADDRESS "\"", body));
	struct run_result allowed = AVPC(&deployed, "up");
	stop_deployment(&deployed);
	assert_status(refused, 1);
	assert_contains(refused.out, "db.example.com is at " PRIVATE_ADDRESS);
	assert_status(allowed, 0);
}

static void check_gate_reaches_the_engine_host(void **)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "models", "local model");
	start_mock_server(
		ARGUMENTS("busybox", "httpd", "-f", "-p", "0.0.0.0:7101", "-h", directory));
	struct deployment_fixture deployed = write_deployment(
		"local",
		CALLER "secret key generated; allow app -> gate\n"
		       "egress gate { forward model to \"http://host.docker.internal:7101\" "
		       "with key { route GET \"/models\" } }");
	start_deployment(&deployed);
	assert_string_equal(
		run_shell_in_container(&deployed, "app",
				       "wget -qO- --header \"Authorization: Bearer $(cat "
				       "/run/secrets/gate.model.token)\" http://gate:8080/models"),
		"local model");
	stop_deployment(&deployed);
}

int main(int, char **argv)
{
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(check_up_fails_for_an_unknown_host),
		cmocka_unit_test(check_up_fails_for_an_address_that_netguard_refuses),
		cmocka_unit_test(check_gate_reaches_the_engine_host),
	};
	return cmocka_run_group_tests(tests, start_mock_servers, nullptr);
}
