/* `avpc check` and `avpc evidence` on a deployment that differs from its policy. */
#include <stdlib.h>

#include "base/strings.h"
#include "compiler/emit/json.h"
#include "tests/deploy/deployment_fixture.h"
#include "tests/support/findings.h"

#define SECRET "drift-secret-0123456789"
#define SECRET_HEX_PREFIX "64726966742d736563726574"

static const char body[] =
	"secret word from env \"WORD\"; volume store; volume spare; network front\n"
	"container web { image \"test/one:1\"; command \"httpd\", \"-f\", \"-p\", \"8000\", "
	"\"-r\", "
	"\"a$b\"\n"
	"  listen 8000; ready on 8000; publish 8000 at \"127.0.0.1:18000\"; holds word\n"
	"  mount store at \"/store\" writable; mount \"./data\" at \"/data\"\n"
	"  limit memory 64MiB, logs 3MiB; restart always }\n"
	"container idle { image \"test/two:1\"; command \"sleep\", \"9999\"; listen 9000 on front "
	"}\n"
	"container job { image \"test/one:1\"; command \"true\"; restart never }\n";

static struct deployment_fixture deployed;

static void run_script(const char *script)
{
	assert_status(RUN_WITH((struct run_options){ .directory = deployed.directory }, "sh", "-ec",
			       script, get_program_path("avpc")),
		      0);
}

/* Compose recreates only what differs from the previous call. */
static void deploy_with_override(const char *override)
{
	write_file(deployed.directory, "override.yml", FORMAT("services: {%s}\n", override));
	run_script("\"$0\" up deployment.avpol --no-start; docker compose -f "
		   ".compiled/shop/compose.yml -f override.yml up -d -t 0 --remove-orphans");
}

/* A "FIELD | EXPECTED | FOUND" line for each drift probe that did not pass. */
static const char *list_drift(void)
{
	struct run_result result = AVPC(&deployed, "check", "--only", "drift", "--format", "json");
	assert_null(strstr(result.out, SECRET));
	assert_null(strstr(result.out, SECRET_HEX_PREFIX));
	const json_t *probes = parse_probes(result.out);
	assert_true(json_array_size(probes) > 0);
	struct buffer lines = { .arena = get_test_arena() };
	json_t *probe;
	size_t index;
	json_array_foreach(probes, index, probe)
		if (!strings_equal(json_get_string_member(probe, "verdict"), "PASS"))
			buffer_format(&lines, "%s %s %s | %s | %s\n",
				      json_get_string_member(probe, "verdict"),
				      json_get_string_member(probe, "subject"),
				      json_get_string_member(probe, "claim"),
				      json_get_string_member(probe, "expected"),
				      json_get_string_member(probe, "found"));
	assert_status(result, lines.size ? 1 : 0);
	return buffer_get_string(&lines);
}

static int start_fixture(void **)
{
	make_image("test/one:1", "busybox", nullptr);
	setenv("WORD", SECRET, true);
	deployed = write_deployment("shop", body);
	run_script(
		"mkdir -m 755 data other; for n in 1 2; do printf 'FROM test/one:1\\nENV N=%s' $n"
		" | docker build -q -t test/two:$n -; done; docker tag test/two:1 test/two:saved");
	start_deployment(&deployed);
	return 0;
}

#define EDIT_POLICY(expression) \
	.script = "sed -i.saved '" expression "' deployment.avpol", \
	.undo = "mv deployment.avpol.saved deployment.avpol"
#define EDIT_FILE(path, command) \
	.script = "cd .compiled/shop; cp -p " path " ../saved; " command, \
	.undo = "mv .compiled/saved .compiled/shop/" path
#define RUN_OTHER(options) \
	.script = "docker run -d --name other " options " test/one:1 sleep 999", \
	.undo = "docker rm -f other"

static const struct drift_case {
	const char *name;
	const char *const *expected_parts; /* of list_drift() */
	const char *override; /* services that are merged without any check */
	const char *script, *undo;
} drift_cases[] = {
	/* clang-format off */
	{ "the policy names another image",
	  ARGUMENTS("FAIL web matches the policy in its configuration: Config.Image | \"test/two:2\" | \"test/one:1\"",
		"FAIL job matches the policy in its configuration: Image | test/two:2, which is sha256:"),
	  EDIT_POLICY("s|test/one:1|test/two:2|") },
	{ "the policy names another mount source", ARGUMENTS("Mounts./data.Source | ", "/other\" | ", "/data\"\n"),
	  EDIT_POLICY("s|\\./data|./other|") },
	{ "the policy names another published address",
	  ARGUMENTS("PortBindings.8000/tcp[0].HostIp | \"127.0.0.2\" | \"127.0.0.1\"", "HostPort | \"18001\" | \"18000\""),
	  EDIT_POLICY("s|127.0.0.1:18000|127.0.0.2:18001|") },
	{ "the policy names another volume", ARGUMENTS("Mounts./store.Source | \"shop_spare\" | \"shop_store\""),
	  EDIT_POLICY("s|mount store|mount spare|") },
	{ "the policy has other limits",
	  ARGUMENTS("HostConfig.Memory | 134217728 | 67108864", "max-size | \"2097152\" | \"1048576\"",
		"RestartPolicy.Name | \"unless-stopped\" | \"always\""),
	  EDIT_POLICY("s|64MiB, logs 3MiB; restart always|128MiB, logs 6MiB|") },
	{ "the policy has other rules",
	  ARGUMENTS("SecurityOpt.seccomp | \"sha256:", "Labels.avpol.digest", "containers/web/policy.avpb | bundle "),
	  EDIT_POLICY("s|holds word|&; allow syscall personality|") },
	{ "the policy has other subnets", ARGUMENTS("network `front`: IPAM.Config[0].Subnet | \"10.77.", "Networks.shop_front.IPAddress"),
	  EDIT_POLICY("s|network front|&; subnets \"10.77.0.0/16\"|") },
	{ "the policy drops a container", ARGUMENTS("FAIL shop matches the policy in its set of containers: shop-idle-1 | absent"),
	  EDIT_POLICY("/container idle/d") },
	{ "the policy adds a container", ARGUMENTS("FAIL last matches the policy in its configuration: container | present | absent"),
	  EDIT_POLICY("s|^container job|container last { image \"test/one:1\"; command \"true\" }; &|") },
	{ "a tag names another image", ARGUMENTS("FAIL idle matches the policy in its configuration: Image | test/two:1, which is sha256:"),
	  .script = "docker tag test/two:2 test/two:1", .undo = "docker tag test/two:saved test/two:1" },
	{ "a tag names no image", ARGUMENTS("Image | test/two:1, which is not on this engine | sha256:"),
	  .script = "docker rmi test/two:1", .undo = "docker tag test/two:saved test/two:1" },
	{ "a secret has another value", ARGUMENTS("Config.Env.AVPOL_SECRET_word | the secret's current value | another value (not shown)"),
	  .override = "web: {environment: {AVPOL_SECRET_word: '" SECRET_HEX_PREFIX "'}}" },
	{ "a mounted bundle is replaced", ARGUMENTS("containers/job/policy.avpb | bundle "),
	  EDIT_FILE("containers/job/policy.avpb", "cp containers/idle/policy.avpb containers/job") },
	{ "a mounted program is replaced", ARGUMENTS("avpol-bin/avp-egress | sha256:"),
	  EDIT_FILE("avpol-bin/avp-egress", "cp --remove-destination avpol-bin/avp-run avpol-bin/avp-egress") },
	{ "a limit is updated in place", ARGUMENTS("HostConfig.PidsLimit | 256 | 100"),
	  .script = "docker update --pids-limit 100 shop-idle-1", .undo = "docker update --pids-limit 256 shop-idle-1" },
	{ "a container is stopped", ARGUMENTS("State.Status | running | exited"),
	  .script = "docker kill shop-idle-1", .undo = "docker start shop-idle-1" },
	{ "a network is connected", ARGUMENTS("Networks.bridge | absent | {IPAddress: "),
	  .script = "docker network connect bridge shop-idle-1", .undo = "docker network disconnect bridge shop-idle-1" },
	{ "a container has extra settings",
	  ARGUMENTS("Mounts./extra | absent | {Type: \"bind\"", "HostConfig.CapAdd | absent | [\"", "HostConfig.PidMode | absent | \"host\"",
		"HostConfig.PortBindings | absent | {9000/tcp: ", "HostConfig.Tmpfs./more | absent", "HostConfig.GroupAdd | absent",
		"HostConfig.Devices | absent", "HostConfig.MaskedPaths | the engine's default paths"),
	  .override = "idle: {volumes: ['${AVPOL_POLICY_FOLDER}/other:/extra:ro'], cap_add: [NET_RAW], pid: host, tmpfs: [/more],"
		      "ports: ['127.0.0.1:19000:9000'], group_add: ['0'], devices: ['/dev/null:/dev/other'], security_opt: [systempaths=unconfined]}" },
	{ "a container was privileged", ARGUMENTS("FAIL job matches the policy in its configuration: HostConfig.Privileged | absent | true"),
	  .override = "job: {privileged: true}" },
	{ "a secret is in other fields",
	  ARGUMENTS("Config.Cmd | [\"true\"] | [\"true\", \"[secret word]\", \"[secret word]\"]", "Config.Env.LEAK | absent | a value (not shown)"),
	  .override = "job: {command: ['true', " SECRET ", " SECRET_HEX_PREFIX "2d30313233343536373839]}, web-published: {environment: {LEAK: " SECRET "}}" },
	{ "a service is run a second time", ARGUMENTS("set of containers: other | absent | a running container with the label avpol.digest"),
	  .script = "docker run -d --name other -l com.docker.compose.project=shop -l avpol.digest=0 test/one:1 sleep 999",
	  .undo = "docker rm -f other" },
	{ "another container mounts a volume", ARGUMENTS("other | absent | a running container with volume shop_store"),
	  RUN_OTHER("-v shop_store:/store") },
	{ "another container joins an edge", ARGUMENTS("other | absent | a running container on network shop_web--web-published"),
	  RUN_OTHER("--network shop_web--web-published") },
	{ "another container shares a namespace", ARGUMENTS("other | absent | a running container with NetworkMode container:"),
	  RUN_OTHER("--network container:shop-web-1") },
	/* clang-format on */
};

static void test_reports_drift(void **state)
{
	const struct drift_case *row = *state;
	if (row->override)
		deploy_with_override(row->override);
	else
		run_script(row->script);
	const char *drift = list_drift();
	if (row->override)
		deploy_with_override("");
	else
		run_script(row->undo);
	for (const char *const *part = row->expected_parts; *part; part++)
		assert_contains(drift, *part);
	assert_string_equal(list_drift(), "");
}

static void test_accepts_edited_comment(void **)
{
	rewrite_deployment(&deployed, FORMAT("# A comment.\n%s", body));
	assert_status(AVPC(&deployed, "check"), 0);
	rewrite_deployment(&deployed, body);
}

static const char *read_evidence(const char *name)
{
	return get_output(RUN("tar", "-xOf", FORMAT("%s/evidence.tar", deployed.directory),
			      FORMAT("evidence/%s", name)));
}

static struct run_result write_evidence(void)
{
	return AVPC(&deployed, "evidence", "-o", FORMAT("%s/evidence.tar", deployed.directory),
		    "--key", FORMAT("%s/key", deployed.directory), "--", "--only", "limits");
}

static void test_evidence_records_drift_with_any_areas(void **)
{
	run_script("\"$0\" sign --new-key key");
	assert_status(write_evidence(), 0);
	assert_contains(read_evidence("probes.json"), "\"passed\": true");

	run_script("sed -i s/two:1/two:2/ deployment.avpol");
	struct run_result result = write_evidence();
	rewrite_deployment(&deployed, body);
	assert_status(result, 1);
	assert_contains(read_evidence("probes.json"), "\"passed\": false");
	assert_contains(read_evidence("images.json"),
			"\"image\": \"test/two:1\",\n    \"policy_image\": \"test/two:2\"");
}

static void test_accepts_merged_file(void **)
{
	const char *merged = write_file(
		deployed.directory, "app.yml",
		"services:\n"
		"  app: {image: 'test/one:1', command: [sleep, '999'], networks: [front, "
		"default],\n"
		"    volumes: ['own:/own'], stop_grace_period: 0s}\n"
		"  idle: {labels: {team: a}, environment: {N: other, MORE: b}, hostname: idle,\n"
		"    working_dir: /tmp, stop_signal: SIGKILL, stop_grace_period: 1s, attach: "
		"false,\n"
		"    pull_policy: never, depends_on: [app]}\n"
		"volumes: {own: {}}\n");
	assert_status(AVPC(&deployed, "up", "--with", merged), 0);
	assert_string_equal(list_drift(), "");
}

static void remove_deployment(void)
{
	run_script("docker compose -p shop down -t 0 --volumes --remove-orphans");
}

static void test_accepts_other_output_directory(void **)
{
	remove_deployment();
	run_script("\"$0\" compile deployment.avpol -o out; cd out; docker compose up -d");
	assert_string_equal(list_drift(), "");
}

static void test_reports_network_and_volume_options(void **)
{
	remove_deployment();
	write_file(deployed.directory, "resources.yml",
		   "networks: {front: {internal: !override false, driver_opts: !override {}}}\n"
		   "volumes: {store: {driver_opts: {type: tmpfs, device: tmpfs}}}\n");
	run_script("docker compose -f .compiled/shop/compose.yml -f resources.yml up -d");
	const char *drift = list_drift();
	assert_contains(drift, "network `front`: Internal | true | false");
	assert_contains(drift,
			"Options.com.docker.network.bridge.inhibit_ipv4 | \"true\" | absent");
	assert_contains(drift, "volume `store`: Options | absent | {device: \"tmpfs\"");
}

int main(int, char **argv)
{
	enter_private_engine(argv);
	const struct CMUnitTest first_tests[] = {
		cmocka_unit_test(test_accepts_edited_comment),
		cmocka_unit_test(test_evidence_records_drift_with_any_areas),
	};
	ROW_TESTS(drift_tests, drift_cases, test_reports_drift);
	const struct CMUnitTest redeploying_tests[] = {
		cmocka_unit_test(test_accepts_merged_file),
		cmocka_unit_test(test_accepts_other_output_directory),
		cmocka_unit_test(test_reports_network_and_volume_options),
	};
	int failure_count = cmocka_run_group_tests(first_tests, start_fixture, nullptr);
	failure_count += cmocka_run_group_tests(drift_tests, nullptr, nullptr);
	return failure_count + cmocka_run_group_tests(redeploying_tests, nullptr, nullptr);
}
