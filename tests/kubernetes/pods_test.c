/* What the example does not use, on a real node: signatures, volumes, jobs, relays and restarts. */
#include "tests/deploy/mock_internet.h"
#include "tests/kubernetes/applied_deployment.h"

#define IMAGE "image \"test/busybox:1\"; "

static const char body[] =
	"signed by \"key.pub\"; secret pass_word generated; volume store\n"
	"container web_app { " IMAGE
	"command \"httpd\", \"-f\", \"-p\", \"80\", \"-h\", \"/site\"\n"
	"  listen 80; ready on 80; publish 80 at 8080; mount \"./my site\" at \"/site\" }\n"
	"container worker { " IMAGE "user 1234; after web_app\n"
	"  command \"sh\", \"-c\", \"echo \\\"$0 $WORD\\\" >/store/said; exec sleep 10000\",\n"
	"    \"$(HOSTNAME) $$\"\n"
	"  holds pass_word; holds pass_word as env \"WORD\"; mount store at \"/store\" writable\n"
	"  mount \"./my site/index.html\" at \"/tmp/in/page\"; mount \"./large\" at \"/large\"\n"
	"  scratch \"/cache\" size 100KiB; allow self -> web_app, site, inside }\n"
	"volume tables; container backup { " IMAGE "user 70; mount tables at \"/data\"\n"
	"  limit memory 32MiB; command \"sh\", \"-c\", \"until [ -e /dev/shm/go ]; do sleep 1; "
	"done;"
	" exec dd if=/dev/zero of=/tmp/f bs=1M count=60\" }\n"
	"container keeper { " IMAGE "command \"sleep\", \"10000\"\n"
	"  mount \"./kept\" at \"/kept\" writable }\n"
	"container db { image \"test/postgres:1\"; user 70; listen 5432; ready on 5432\n"
	"  mount tables at \"/data\" writable; env PGDATA = \"/data\"\n"
	"  command \"sh\", \"-c\", \"initdb -N; exec postgres -h 0.0.0.0 -k /tmp\" }\n"
	"container migrate { " IMAGE "command \"true\"; restart never }\n"
	"service site at \"" PUBLIC_SITE ":443\"\n"
	"service inside at \"kube-dns.kube-system.svc:53\"\n"
	"kubernetes { " DEFAULT_KUBERNETES_BLOCK ", dns; claim \"given\" for \"./large\"\n"
	"  claim \"kept\" for \"./kept\"\n"
	"  host \"kube-dns.kube-system.svc\" from \"kube-system\" with \"k8s-app=kube-dns\" }\n";

static struct deployment_fixture deployed;
static const char *key;

static int set_up_fixture(void **)
{
	create_mock_internet();
	make_image("test/busybox:1", "busybox", nullptr);
	make_image("test/postgres:1", "postgres", nullptr);
	deployed = write_deployment("shop", body);
	key = FORMAT("%s/key", deployed.directory);
	assert_status(RUN(get_program_path("avpc"), "sign", "--new-key", key), 0);
	const char *script =
		"cd \"$0\"; mkdir -p 'my site/ü/empty'; cd 'my site'; echo hello >index.html;"
		"ln -s ../index.html ü/link; printf '#!/bin/sh\\necho ran' >ü/run; chmod 700 "
		"ü/run";
	assert_status(RUN("sh", "-ec", script, deployed.directory), 0);
	const char *large = create_scratch_directory();
	write_file(large, "note", "claimed");
	assert_status(RUN("chmod", "-R", "a+rX", large), 0);
	make_runtime_image(compile_manifests(&deployed));
	enter_restricted_namespace("shop");
	assert_status(RUN("test-node", "volume", "shop", "given", large), 0);
	const char *kept = create_scratch_directory();
	assert_status(RUN("install", "-o", "1234", "-g", "1234", "-m", "600", "/dev/null",
			  FORMAT("%s/file", kept)),
		      0);
	assert_status(RUN("chmod", "755", kept), 0);
	assert_status(RUN("test-node", "volume", "shop", "kept", kept), 0);
	enforce_network_policies();
	apply_deployment(&deployed, ARGUMENTS("--key", key));
	wait_for_workloads();
	return 0;
}

static void every_probe_passes(void **)
{
	struct run_result result = AVPC(&deployed, "check", "--target", "kubernetes", "--contact",
					"site", "--contact", "inside");
	assert_status(result, 0);
	assert_contains(result.out, "PASS  worker reaches `inside`");
	assert_contains(result.out, "the container has done its work and exited");
}

static void files_arrive_as_they_are_here(void **)
{
	assert_string_equal(get_output(run_in_pod("web_app", "cd /site/ü; cat link; ./run; ls")),
			    "hello\nran\nempty\nlink\nrun");
	assert_string_equal(get_output(run_in_pod("worker", "cat /tmp/in/page /large/note")),
			    "hello\nclaimed");
}

static void arguments_and_secrets_arrive_unchanged(void **)
{
	const char *kept = read_file(
		FORMAT("%s/.generated/shop/pass_word.generated", deployed.directory), nullptr);
	assert_string_equal(get_output(run_in_pod("worker", "cat /store/said /run/secrets/*")),
			    FORMAT("$(HOSTNAME) $$ %s\n%s", kept, kept));
}

static void neighbours_have_the_policys_names(void **)
{
	assert_string_equal(get_output(run_in_pod("worker", "wget -qO- http://web_app/")), "hello");
	assert_status(run_in_pod("worker", "nc " PUBLIC_SITE " 443 -e true"), 0);
	/* The relay leads to the DNS, which answers a question about the root over TCP. */
	assert_string_not_equal(
		get_output(run_in_pod(
			"worker",
			"{ printf '\\0\\21ab\\0\\0\\0\\1\\0\\0\\0\\0\\0\\0\\0\\0\\2\\0\\1';"
			"sleep 2; } | nc -w 5 inside 53 | wc -c")),
		"0");
}

static void a_container_starts_after_another_is_ready(void **)
{
	const char *since = "--output=jsonpath={.status.conditions[?(@.type=='Ready')]"
			    ".lastTransitionTime}";
	const char *ready = KUBECTL("get", "pod", get_pod_name("web_app"), since),
		   *started = KUBECTL("get", "pod", get_pod_name("worker"),
				      "--output=jsonpath={..containerStatuses..startedAt}");
	assert_true(*ready && strcmp(started, ready) >= 0);
	/* The log names this Service only if it was not ready after the earlier lookups. */
	assert_contains(KUBECTL("get", "pod", get_pod_name("worker"),
				"--output=jsonpath={.spec.initContainers[0].command}"),
			"\"--after\",\"shop-web-app-ready\"");
}

static void a_published_port_is_forwarded(void **)
{
	start_mock_server(
		ARGUMENTS("kubectl", "port-forward", "service/shop-web-app-published", "8080:80"));
	WAIT_UNTIL(strcmp(RUN("curl", "-s", "--noproxy", "*", "http://127.0.0.1:8080/").out,
			  "hello\n") == 0);
}

static void a_restart_empties_scratch_and_keeps_volumes(void **)
{
	assert_status(run_in_pod("worker",
				 "mkdir -p /tmp/a/b /cache/c; touch /tmp/a/b/f /store/kept;"
				 "chmod 0 /tmp/a/b /tmp/a"),
		      0);
	RUN("kubectl", "exec", get_pod_name("worker"), "--", "kill", "1");
	WAIT_UNTIL(strcmp(run_in_pod("worker", "find /tmp /cache /store -mindepth 1 | sort | xargs")
				  .out,
			  "/store/kept /store/said /tmp/in /tmp/in/page\n") == 0);
}

static void a_volume_is_its_writers_and_a_claim_is_left_alone(void **)
{
	assert_string_equal(get_output(run_in_pod("backup", "stat -c '%u:%g' /data/PG_VERSION")),
			    "70:70");
	assert_contains(run_in_pod("backup", "touch /data/new").err, "Read-only file system");
	assert_string_equal(get_output(run_in_pod("keeper", "stat -c '%u:%g %a' /kept/file")),
			    "1234:1234 600");
}

static void a_container_that_dies_of_its_scratch_starts_again(void **)
{
	assert_status(run_in_pod("backup", "touch /dev/shm/go"), 0);
	WAIT_UNTIL(strcmp(run_in_pod("backup", "find /tmp /dev/shm").out, "/tmp\n/dev/shm\n") == 0);
	WAIT_UNTIL(strstr(KUBECTL("get", "pod", get_pod_name("backup"),
				  "--output=jsonpath={..containerStatuses..lastState}"),
			  "OOMKilled"));
}

static void a_change_replaces_only_the_pods_that_it_touches(void **)
{
	const char *web = get_pod_name("web_app"), *worker = get_pod_name("worker");
	assert_status(RUN("sed", "-i", "s/user 1234;/& limit open_files 99;/; /container migrate/d",
			  deployed.policy),
		      0);
	apply_deployment(&deployed, ARGUMENTS("--key", key));
	wait_for_workloads();
	assert_string_equal(get_pod_name("web_app"), web);
	assert_string_not_equal(get_pod_name("worker"), worker);
	assert_string_equal(get_output(run_in_pod("worker", "ulimit -n; ls /store/kept")),
			    "99\n/store/kept");
}

static void an_altered_bundle_does_not_start(void **)
{
	assert_status(RUN("sed", "-i", "s/listen 80;/& allow syscall ptrace;/", deployed.policy),
		      0);
	KUBECTL("apply", "--server-side", "--filename", compile_manifests(&deployed));
	WAIT_UNTIL(strstr(RUN("kubectl", "logs", "--selector=avpol.container=web_app").out,
			  "policy.avpb has changed since it was signed"));
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_cluster(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_probe_passes),
		cmocka_unit_test(files_arrive_as_they_are_here),
		cmocka_unit_test(arguments_and_secrets_arrive_unchanged),
		cmocka_unit_test(neighbours_have_the_policys_names),
		cmocka_unit_test(a_container_starts_after_another_is_ready),
		cmocka_unit_test(a_published_port_is_forwarded),
		cmocka_unit_test(a_restart_empties_scratch_and_keeps_volumes),
		cmocka_unit_test(a_volume_is_its_writers_and_a_claim_is_left_alone),
		cmocka_unit_test(a_container_that_dies_of_its_scratch_starts_again),
		cmocka_unit_test(a_change_replaces_only_the_pods_that_it_touches),
		cmocka_unit_test(an_altered_bundle_does_not_start),
	};
	return cmocka_run_group_tests(tests, set_up_fixture, nullptr);
}
