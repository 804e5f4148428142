/* `avpc up` names the dependency that made Compose fail, whatever its state is by then. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/deploy/deployment_fixture.h"

#define DEPENDENCY "container c { image \"tools\"; "
#define DEPENDENT "}\ncontainer d { image \"tools\"; command \"sleep\", \"1000\"; after c }"

/* Runs `avpc up` with a `docker` whose failed `compose` returns only once `condition`, a Go
 * template, is true of container c. That selects the losing side of the race. */
static struct run_result run_up_with_delay(struct deployment_fixture *deployed,
					   const char *condition)
{
	const char *directory = create_scratch_directory(), *path = getenv("PATH");
	const char *wrapper = write_file(
		directory, "docker",
		FORMAT("#!/bin/sh\nPATH='%s'\n[ \"$1\" = compose ] || exec docker \"$@\"\n"
		       "docker \"$@\" && exit\nfor attempt in $(seq 300); do\n"
		       "[ \"$(docker inspect --format '{{%s}}' %s)\" = true ] && break; sleep 0.1\n"
		       "done; exit 1\n",
		       path, condition, get_engine_name(deployed, "c")));
	assert_int_equal(chmod(wrapper, 0755), 0);
	deployed->options.environment = ARGUMENTS(FORMAT("PATH=%s:%s", directory, path));
	struct run_result result = AVPC(deployed, "up", "--no-check");
	deployed->options.environment = nullptr;
	return result;
}

static const struct failure {
	const char *name, *body, *condition, *expected_error, *expected_log;
} failures[] = {
	{ "it crashed and is running again",
	  DEPENDENCY "ready runs \"false\"\n"
		     "command \"sh\", \"-c\", \"seq 20; sleep 1; echo fatal; exit 7\"" DEPENDENT,
	  "eq .State.Status \"running\"", "error: `c` exited", "log: fatal" },
	{ "it exited with status 0",
	  DEPENDENCY "ready runs \"false\"; restart never; command \"echo\", \"done\"" DEPENDENT,
	  "eq .State.Status \"exited\"", "error: `c` exited with status 0", "log: done" },
	{ "it became ready after Compose failed",
	  DEPENDENCY
	  "limit ready_time 500ms; ready runs \"test\", \"-e\", \"/tmp/ready\"\n"
	  "command \"sh\", \"-c\", \"echo loading; sleep 4; : >/tmp/ready; sleep 1000\"" DEPENDENT,
	  "eq .State.Health.Status \"healthy\"", "error: `c` did not become ready",
	  "log: loading" },
};

static void check_failure(void **state)
{
	const struct failure *failure = *state;
	struct deployment_fixture deployed = write_deployment("failing", failure->body);
	struct run_result result = run_up_with_delay(&deployed, failure->condition);
	stop_deployment(&deployed);
	assert_status(result, 1);
	assert_contains(result.err, FORMAT(":4:1: %s", failure->expected_error));
	assert_contains(result.err, failure->expected_log);
	assert_null(strstr(result.err, "error: `d`"));
}

static void earlier_restart_is_not_reported(void **)
{
	const char *body = DEPENDENCY
		"command \"sh\", \"-c\", \"until test -e /tmp/stop; do sleep 0.1; done\" }\n";
	struct deployment_fixture deployed = write_deployment("restarted", body);
	start_deployment(&deployed);
	run_in_container(&deployed, "c", WITH_PROFILE, ARGUMENTS("touch", "/tmp/stop"));
	for (int attempt = 0;
	     strcmp(inspect_container(&deployed, "c", "{{.RestartCount}} {{.State.Status}}"),
		    "1 running") != 0;
	     attempt++) {
		assert_true(attempt < 300);
		usleep(100000);
	}
	rewrite_deployment(
		&deployed,
		FORMAT("%scontainer e { image \"127.0.0.1:1/absent\"; command \"x\" }", body));
	struct run_result result = AVPC(&deployed, "up", "--no-check");
	stop_deployment(&deployed);
	assert_status(result, 2);
	assert_contains(result.err, "`docker compose up` failed");
	assert_null(strstr(result.err, "error: `c`"));
}

static int create_image(void **)
{
	make_image("tools", "busybox", nullptr);
	return 0;
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	ROW_TESTS(failure_tests, failures, check_failure);
	const struct CMUnitTest tests[] = { cmocka_unit_test(earlier_restart_is_not_reported) };
	return cmocka_run_group_tests(failure_tests, create_image, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
