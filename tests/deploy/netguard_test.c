/* avp-netguard under a real engine. The probes come from `docker exec`, so no profile holds them.
 */
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/helpers/netguard/names.h"
#include "tests/deploy/deployment_fixture.h"
#include "tests/support/name_server.h"
#include "tests/support/network.h"

/* Mock servers, all on the engine's host. */
#define PUBLIC "11.1.2.3"
#define PRIVATE "192.168.7.7"

#define PLAIN \
	"container caller { image \"test/busybox:1\"; command \"sleep\", \"1000\" }\n" \
	"container my-site { image \"test/busybox:1\"; listen 8000, 8001; ready on 8000\n" \
	"  command \"sh\", \"-c\", \"echo page >/tmp/index.html; httpd -p 8001 -h /tmp;" \
	" exec httpd -f -p 8000 -h /tmp\"; publish 8000 at 8080 }\n" \
	"service db at \"db.example.com:5432\"\n" \
	"allow caller -> my-site on 8000; allow caller -> db; allow caller -> internet on 443\n"
#define GUARDED PLAIN "netguard\n"
#define SMALL "netguard; container a { image \"test/busybox:1\"; command \"sleep\", \"1000\" }"

static const struct dns_record names[] = { { "db.example.com", .addresses = PRIVATE }, { 0 } };
static struct deployment_fixture deployed;

static int set_up_fixture(void **)
{
	make_image("test/busybox:1", "busybox", nullptr);
	assert_true(enter_private_network());
	tcp_listen(PUBLIC, 443);
	tcp_listen(PRIVATE, 443);
	const char *directory = create_scratch_directory();
	write_file(directory, "index.html", "rows");
	start_mock_server(ARGUMENTS("busybox", "httpd", "-f", "-p", "5432", "-h", directory));
	start_name_server(names);
	/* The engine sees this file as /etc/resolv.conf. */
	write_file(getenv("PRIVATE_ENGINE"), "resolv.conf", "nameserver " NAME_SERVER "\n");
	/* Cgroups are the whole machine's, so the name must be in no other test run. */
	deployed = write_deployment(FORMAT("guard-%x", arc4random()), PLAIN);
	return 0;
}

static int tear_down_fixture(void **)
{
	deployed.options = (struct run_options){ 0 };
	return AVPC(&deployed, "down").status;
}

static void update_deployment(const char *body)
{
	rewrite_deployment(&deployed, body);
	start_deployment(&deployed);
}

static const char *connect_to(const char *host, unsigned port)
{
	return run_probe_in_container(&deployed, "caller", ENGINE_ONLY,
				      FORMAT("connect tcp %s:%u", host, port));
}

static const char *probe_site(void)
{
	return get_container_address(&deployed, "my-site", "caller--my-site");
}

static struct run_result fetch_from_db(void)
{
	return run_in_container(&deployed, "caller", WITH_PROFILE,
				ARGUMENTS("wget", "-qO-", "http://db:5432/"));
}

static const char *list_remaining_cgroups(void)
{
	return RUN("find", "/sys/fs/cgroup", "-name",
		   netguard_format_slice(deployed.name, nullptr).text)
		.out;
}

static const char *list_containers(void)
{
	return DOCKER("ps", "--all", "--quiet");
}

static void holds_a_process_from_docker_exec(void **)
{
	update_deployment(PLAIN);
	assert_string_equal(connect_to(probe_site(), 8001), "ok");
	assert_string_equal(connect_to(PRIVATE, 443), "ok");
	assert_string_equal(connect_to(PUBLIC, 5432), "ok");
	assert_string_equal(get_output(fetch_from_db()), "rows");

	update_deployment(GUARDED);
	assert_string_equal(connect_to(probe_site(), 8000), "ok");
	assert_string_equal(connect_to(PUBLIC, 443), "ok");
	assert_string_equal(get_output(RUN("busybox", "wget", "-qO-", "http://127.0.0.1:8080/")),
			    "page");
	assert_string_equal(connect_to(probe_site(), 8001), "EPERM connect");
	assert_string_equal(connect_to(PRIVATE, 443), "EPERM connect");
	assert_string_equal(connect_to("[::ffff:" PRIVATE "]", 443), "EPERM connect");
	assert_string_equal(connect_to(PUBLIC, 5432), "EPERM connect");

	/* The relay looks its name up, and may not go where that leads until it is told. */
	assert_int_equal(fetch_from_db().status, 1);
	assert_contains(get_container_logs(&deployed, "db"), "Operation not permitted");
	const char *relay = inspect_container(&deployed, "db", "{{.Id}}");
	update_deployment(GUARDED "host \"db.example.com\" at \"" PRIVATE "\"");
	assert_string_equal(get_output(fetch_from_db()), "rows");
	assert_string_equal(inspect_container(&deployed, "db", "{{.Id}}"), relay);

	assert_string_not_equal(list_remaining_cgroups(), "");
	update_deployment(PLAIN);
	assert_string_equal(connect_to(probe_site(), 8001), "ok");
	assert_string_equal(list_remaining_cgroups(), "");
}

/* Detaching leaves the host as a reboot would. */
static void nothing_starts_without_the_rules(void **)
{
	update_deployment(SMALL);
	const char *container = get_engine_name(&deployed, "a");
	DOCKER("restart", container);
	DOCKER("stop", container);
	assert_status(RUN(get_program_path("avp-netguard"), "detach", deployed.name), 0);
	struct run_result result = RUN("docker", "start", container);
	assert_status(result, 1);
	assert_contains(result.err, NETGUARD_MARKERS);

	start_deployment(&deployed);
	assert_string_equal(inspect_container(&deployed, "a", "{{.State.Status}}"), "running");
	stop_deployment(&deployed);
	assert_string_equal(list_remaining_cgroups(), "");
}

static void up_refuses_without_privilege(void **)
{
	struct deployment_fixture own = write_deployment(deployed.name, SMALL);
	own.options.unprivileged = true;
	struct run_result result = AVPC(&own, "up");
	assert_status(result, 2);
	assert_contains(result.err, "needs root");
	assert_contains(result.err, "nothing was started");
	assert_string_equal(list_containers(), "");
}

/* Puts a script before the real client, which it may call as $docker. */
static void wrap_docker(const char *script)
{
	static const char *variables[2];
	const char *directory = create_scratch_directory();
	const char *path = write_file(
		directory, "docker",
		FORMAT("#!/bin/bash\ndocker=$PRIVATE_ENGINE/bin/docker\n%s\nexec $docker \"$@\"\n",
		       script));
	assert_int_equal(chmod(path, 0755), 0);
	variables[0] = FORMAT("PATH=%s:%s", directory, getenv("PATH"));
	deployed.options.environment = variables;
	rewrite_deployment(&deployed, SMALL);
}

/* This shows what such an engine is asked for. It does not run one. */
static void the_systemd_driver_is_given_a_slice(void **)
{
	wrap_docker("[[ $1 == info ]] && exec echo systemd\n"
		    "for ((i = 1; i <= $#; i++)); do\n"
		    "  [[ ${!i} == up ]] && exec $docker \"${@:1:i-1}\" config\n"
		    "done");
	assert_contains(
		AVPC(&deployed, "up").err,
		FORMAT("cgroup_parent: %s\n", netguard_format_slice(deployed.name, "a").text));
}

static void a_container_outside_its_cgroup_is_stopped(void **)
{
	wrap_docker("export AVPOL_CGROUP_PATH=/${PRIVATE_ENGINE##*/}/");
	struct run_result result = AVPC(&deployed, "up");
	assert_status(result, 2);
	assert_contains(result.err, "did not put `a` in the cgroup that netguard filters");
	assert_string_equal(list_containers(), "");
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(holds_a_process_from_docker_exec, tear_down_fixture),
		cmocka_unit_test_teardown(nothing_starts_without_the_rules, tear_down_fixture),
		cmocka_unit_test_teardown(up_refuses_without_privilege, tear_down_fixture),
		cmocka_unit_test_teardown(the_systemd_driver_is_given_a_slice, tear_down_fixture),
		cmocka_unit_test_teardown(a_container_outside_its_cgroup_is_stopped,
					  tear_down_fixture),
	};
	return cmocka_run_group_tests(tests, set_up_fixture, nullptr);
}
