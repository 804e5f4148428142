/* Real services: PostgreSQL with its own user and volume, start order, restarts, and failures. */
#include "tests/deploy/deployment_fixture.h"

#define BUSYBOX "image \"test/busybox:1\"; "

/* The client runs once, so it succeeds only if the database is ready before it starts. */
static const char database[] =
	"secret password generated; volume data\n"
	"container db { image \"test/postgres:1\"; user 70; listen 5432; holds password\n"
	"  mount data at \"/var/lib/data\" writable; env PGDATA = \"/var/lib/data\"\n"
	"  command \"sh\", \"-ec\", \"test -e $PGDATA/PG_VERSION || {"
	" initdb -N -A scram-sha-256 --pwfile /run/secrets/password;"
	" echo host all all all scram-sha-256 >>$PGDATA/pg_hba.conf; };"
	" exec postgres -h 0.0.0.0 -k /tmp\"\n"
	"  ready runs \"pg_isready\", \"-h\", \"127.0.0.1\" }\n"
	"container client { image \"test/postgres:1\"; user 1000; restart never; after db\n"
	"  holds password as env \"PGPASSWORD\"\n"
	"  command \"psql\", \"-qAt\", \"-h\", \"db\", \"-U\", \"postgres\", \"-c\","
	" \"create table if not exists visits (n int); insert into visits values (1);"
	" select 'visits: ' || count(*) from visits\" }\n"
	"container backup { " BUSYBOX
	"user 70; mount data at \"/data\"; command \"sleep\", \"1000\" }\n"
	"allow client -> db";

static int make_images(void **)
{
	make_image("test/busybox:1", "busybox", nullptr);
	make_image("test/postgres:1", "postgres", nullptr);
	return 0;
}

static void a_database_keeps_its_data_and_its_password(void **)
{
	struct deployment_fixture deployed = write_deployment("shop", database);
	start_deployment(&deployed);
	WAIT_UNTIL(*get_container_logs(&deployed, "client"));
	assert_string_equal(get_container_logs(&deployed, "client"), "visits: 1\n");
	assert_string_equal(run_shell_in_container(&deployed, "db", "id -u; stat -c %u:%g $PGDATA"),
			    "70\n70:70");
	assert_string_equal(run_shell_in_container(&deployed, "backup", "cat /data/PG_VERSION"),
			    run_shell_in_container(&deployed, "db", "cat $PGDATA/PG_VERSION"));
	assert_string_equal(
		run_probe_in_container(&deployed, "backup", ENGINE_ONLY, "create /data/new"),
		"EROFS open");

	stop_deployment(&deployed);
	assert_string_equal(DOCKER("ps", "--all", "--quiet"), "");
	assert_string_equal(DOCKER("network", "ls", "--quiet", "--filter", "name=shop"), "");
	assert_string_equal(DOCKER("volume", "ls", "--quiet"), "shop_data");
	start_deployment(&deployed);
	WAIT_UNTIL(strstr(get_container_logs(&deployed, "client"), "visits: 2\n"));
	assert_contains(get_container_logs(&deployed, "db"), "database system was shut down at");
	stop_deployment(&deployed);
}

/* The image's own directory belongs to root. */
static void a_volume_over_a_directory_of_the_image_is_writable(void **)
{
	struct deployment_fixture deployed = write_deployment(
		"over", "volume v; container c { " BUSYBOX "user 1234 group 99; restart never\n"
			"mount v at \"/etc\" writable; command \"sleep\", \"1000\" }");
	start_deployment(&deployed);
	assert_string_equal(
		run_shell_in_container(&deployed, "c", "touch /etc/new; stat -c %u:%g /etc"),
		"1234:99");
	stop_deployment(&deployed);
}

static void it_restarts_with_its_secret_and_then_rests_between_checks(void **)
{
	struct deployment_fixture deployed = write_deployment(
		"again",
		"secret s generated; container c { " BUSYBOX "holds s; restart on_failure\n"
		"command \"sh\", \"-c\", \"wc -c </run/secrets/s; touch /tmp/up;"
		" while test -e /tmp/up; do sleep 0.05; done; exit 1\"\n"
		"ready runs \"sh\", \"-c\", \"test -e /tmp/up && echo >>/tmp/checks\" }");
	start_deployment(&deployed);
	run_in_container(&deployed, "c", ENGINE_ONLY, ARGUMENTS("rm", "/tmp/up"));
	WAIT_UNTIL(strcmp(inspect_container(&deployed, "c",
					    "{{.RestartCount}} {{.State.Health.Status}}"),
			  "1 healthy") == 0);
	assert_string_equal(get_container_logs(&deployed, "c"), "64\n64\n");
	assert_string_equal(run_shell_in_container(&deployed, "c", "sleep 1; wc -l </tmp/checks"),
			    "1");
	stop_deployment(&deployed);
}

static const struct failure {
	const char *name, *body;
	const char *said[3];
} failures[] = {
	{ "a command that exits",
	  "secret s generated; container c { " BUSYBOX "holds s as env \"S\"; restart never\n"
	  "command \"sh\", \"-c\", \"echo cannot use $S; exit 7\" }",
	  { ":4:21: error: `c` exited with status 7", "log: cannot use [secret s]" } },
	{ "one that keeps restarting",
	  "container c { " BUSYBOX "command \"false\" }",
	  { "`c` exited" } },
	{ "one that is missing",
	  "container c { " BUSYBOX "restart never; command \"nothing\" }",
	  { "`c` exited with status 127", "log: avp-run: " } },
	{ "one that never listens",
	  "container c { " BUSYBOX "command \"sleep\", \"1000\"; listen 80; ready on 80\n"
	  "limit ready_time 500ms }\n"
	  "container d { " BUSYBOX "command \"sleep\", \"1000\"; after c }",
	  { "`c` did not become ready", "readiness check: ECONNREFUSED connect" } },
	{ "a check that hangs",
	  "container c { " BUSYBOX "command \"sleep\", \"1000\"; ready runs \"sleep\", \"1000\"\n"
	  "limit ready_time 500ms }",
	  { "`c` did not become ready", "the check did not end in time" } },
	{ "too little memory",
	  "container c { " BUSYBOX "limit memory 8MiB; restart never; listen 80; ready on 80\n"
	  "command \"dd\", \"if=/dev/zero\", \"of=/dev/null\", \"bs=64M\" }",
	  { "`c` ran out of memory" } },
	{ "a host port that is taken",
	  "container c { " BUSYBOX "command \"sleep\", \"1000\"; listen 80; publish 80 at 8099 }",
	  { "`c-published` could not start", "address already in use" } },
};

static void check_failure(void **state)
{
	const struct failure *failure = *state;
	struct deployment_fixture deployed = write_deployment("failing", failure->body);
	struct run_result result = AVPC(&deployed, "up");
	stop_deployment(&deployed);
	assert_status(result, 1);
	for (const char *const *part = failure->said; *part; part++)
		assert_contains(result.err, *part);
	assert_null(strstr(result.err, "error: `d`"));
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_database_keeps_its_data_and_its_password),
		cmocka_unit_test(a_volume_over_a_directory_of_the_image_is_writable),
		cmocka_unit_test(it_restarts_with_its_secret_and_then_rests_between_checks),
	};
	ROW_TESTS(failure_tests, failures, check_failure);
	listen_on_host(8099);
	return cmocka_run_group_tests(tests, make_images, nullptr) +
	       cmocka_run_group_tests(failure_tests, nullptr, nullptr);
}
