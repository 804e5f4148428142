/* A hundred sandboxes on one engine, whose default pools have room for about thirty networks. */
#include "tests/deploy/deployment_fixture.h"
#include "tests/support/fleet.h"

static void a_hundred_sandboxes_start_and_answer(void **)
{
	make_image("test/busybox:1", "busybox", nullptr);
	struct deployment_fixture deployed = write_deployment("fleet", generate_fleet_body(100));
	start_deployment(&deployed);
	assert_string_equal(
		run_shell_in_container(
			&deployed, "vessel",
			"for n in $(seq 100); do wget -qO- http://agent$n:8710/v1/status"
			" --header \"Authorization: Bearer $(cat "
			"/run/secrets/agent$n.token)\"; echo;"
			"done | grep -c '\"confined\": *true'"),
		"100");
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		a_hundred_sandboxes_start_and_answer) };
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
