/* The output alone, and merged with the operator's own Compose file. */
#include "tests/deploy/deployment_fixture.h"

#define KEY "sk-a$b-0123456789"
#define GUEST "services: {guest: {image: 'test/busybox:1', "

static const char policy[] =
	"secret key from env \"KEY\"; network front; volume data\n"
	"container web { image \"test/busybox:1\"; listen 80 on front; ready on 80\n"
	"  mount \"./pages\" at \"/pages\"; command \"httpd\", \"-f\", \"-h\", \"/pages\" }\n"
	"container db { image \"test/busybox:1\"; listen 81; holds key; mount data at \"/data\"\n"
	"  command \"sleep\", \"1000\" }\n"
	"service outer at \"192.0.2.1:82\"\n"
	"allow web -> db, outer";

static struct deployment_fixture deployed;
static const char *third_directory;

static int set_up_fixture(void **)
{
	static const char *const variables[] = { "KEY=" KEY, nullptr };
	make_image("test/busybox:1", "busybox", nullptr);
	/* Each of these characters means something to Compose, in some place. */
	const char *directory = FORMAT("%s/a $b \"c\" 'd' #e\\f:g", create_scratch_directory());
	assert_status(RUN("mkdir", "-p", FORMAT("%s/pages", directory)), 0);
	write_file(directory, "pages/index.html", "welcome");
	deployed = (struct deployment_fixture){ "merge",
						directory,
						FORMAT("%s/deployment.avpol", directory),
						{ .environment = variables } };
	rewrite_deployment(&deployed, policy);
	third_directory = create_scratch_directory();
	return 0;
}

static void expect_the_policy_in_force(void)
{
	WAIT_UNTIL(strcmp(inspect_container(&deployed, "web", "{{.State.Health.Status}}"),
			  "healthy") == 0);
	assert_string_equal(run_shell_in_container(&deployed, "web", "cat /pages/index.html"),
			    "welcome");
	assert_string_equal(
		run_probe_in_container(&deployed, "web", ENGINE_ONLY, "syscall ptrace 3 1"),
		"EPERM ptrace");
	assert_string_equal(run_shell_in_container(&deployed, "db", "cat /run/secrets/key"), KEY);
}

static void the_output_runs_without_avpc(void **)
{
	const char *output = FORMAT("%s/$out 'put'", create_scratch_directory()),
		   *file = FORMAT("%s/compose.yml", output);
	assert_status(AVPC(&deployed, "up", "--no-start"), 0);
	assert_string_equal(DOCKER("ps", "--all", "--quiet"), "");
	assert_status(AVPC(&deployed, "compile", "-o", output), 0);
	assert_status(RUN_WITH((struct run_options){ .directory = output }, "docker", "compose",
			       "up", "--detach"),
		      0);
	expect_the_policy_in_force();
	stop_deployment(&deployed);

	struct run_options third = { .directory = third_directory };
	write_file(third_directory, "base.yml", GUEST "command: 'true'}}");
	assert_contains(
		RUN_WITH(third, "docker", "compose", "-f", "base.yml", "-f", file, "config").err,
		"pass --env-file with the .env that avpc wrote");
	assert_status(RUN_WITH(third, "docker", "compose", "--env-file", FORMAT("%s/.env", output),
			       "-f", "base.yml", "-f", file, "up", "--detach"),
		      0);
	expect_the_policy_in_force();

	/* The other two ways give the same containers. */
	const char *id = inspect_container(&deployed, "web", "{{.Id}}");
	assert_status(RUN_WITH(third, "docker", "compose", "-f", file, "-f", "base.yml", "up",
			       "--detach"),
		      0);
	assert_status(RUN("ln", "-s", output, FORMAT("%s/linked", third_directory)), 0);
	write_file(third_directory, "including.yml",
		   "{name: merge, include: [linked/compose.yml]}");
	assert_status(RUN_WITH(third, "docker", "compose", "-f", "including.yml", "up", "--detach"),
		      0);
	assert_string_equal(inspect_container(&deployed, "web", "{{.Id}}"), id);
	stop_deployment(&deployed);
}

static void harmless_files_are_merged(void **)
{
	write_file(third_directory, ".env", "WORD=beside\nCOMPOSE_PROJECT_NAME=other\n");
	write_file(third_directory, "note", "mine");
	const char *first = write_file(
		third_directory, "first.yml",
		GUEST "networks: [front, default], volumes: ['./note:/note:ro', 'own:/own'],\n"
		      "  security_opt: ['no-new-privileges:true'], depends_on: {web: {condition: "
		      "service_healthy}},\n"
		      "  command: [sh, -c, 'wget -qO- web; cat /note; echo $WORD']}}\nvolumes: "
		      "{own: {}}\nname: other");
	const char *second = write_file(third_directory, "second.yml",
					"services: {web: {environment: {MORE: '1'}, labels: {team: "
					"a}, stop_grace_period: 3s}}");
	assert_status(AVPC(&deployed, "up", "--with", first, "--with", second), 0);
	expect_the_policy_in_force();
	WAIT_UNTIL(strcmp(get_container_logs(&deployed, "guest"), "welcomeminebeside\n") == 0);
	assert_string_equal(run_probe_in_container(&deployed, "web", WITH_PROFILE, "variable MORE"),
			    "ok 1");
}

static const struct row {
	const char *name, *file, *key;
} rows[] = {
#define WEB(setting, key) { key, "services: {web: {" setting "}}", "services.web." key }
	WEB("privileged: true", "privileged"),
	WEB("read_only: false", "read_only"),
	WEB("cap_add: [NET_RAW]", "cap_add"),
	WEB("cap_drop: !reset []", "cap_drop"),
	WEB("user: root", "user"),
	WEB("security_opt: ['seccomp=unconfined']", "security_opt"),
	WEB("entrypoint: [sh]", "entrypoint"),
	WEB("image: other", "image"),
	WEB("mem_limit: 2g", "mem_limit"),
	WEB("volumes: ['/srv:/srv']", "volumes"),
	WEB("tmpfs: [/x]", "tmpfs"),
	WEB("networks: [default]", "networks"),
	WEB("ports: ['80:80']", "ports"),
	WEB("pid: host", "pid"),
	WEB("dns: [192.0.2.53]", "dns"),
	WEB("healthcheck: {test: [CMD, sh]}", "healthcheck"),
	WEB("post_start: [{command: id, privileged: true}]", "post_start"),
	WEB("labels: {avpol.digest: x}", "labels.avpol.digest"),
	WEB("environment: {AVPOL_SECRET_x: '00'}", "environment.AVPOL_SECRET_x"),
	WEB("environment: {K: 'Bearer ${KEY}'}", "environment.K"),
	{ "a server's variables", "services: {outer: {environment: {A: b}}}",
	  "services.outer.environment" },
	{ "a network with a route", "networks: {db--web: {internal: false}}", "networks.db--web" },
	{ "a volume that is a directory", "volumes: {data: {driver_opts: {o: bind}}}",
	  "volumes.data" },
	{ "a guest in a pair", GUEST "networks: [db--web]}}", "services.guest.networks.db--web" },
	{ "one behind a profile", GUEST "profiles: [p], networks: [db--web]}}",
	  "services.guest.networks.db--web" },
	{ "a pair by another name",
	  GUEST "networks: [n]}}\nnetworks: {n: {name: merge_db--web, external: true}}",
	  "networks.n.name" },
	{ "a guest at our address", GUEST "networks: {front: {ipv4_address: 10.192.0.2}}}}",
	  "services.guest.networks.front" },
	{ "a shared network namespace", GUEST "network_mode: 'service:db'}}",
	  "services.guest.network_mode" },
	{ "shared processes", GUEST "pid: 'service:db'}}", "services.guest.pid" },
	{ "shared mounts", GUEST "volumes_from: [db]}}", "services.guest.volumes_from" },
	{ "a shared volume", GUEST "volumes: ['data:/d']}}", "services.guest.volumes" },
	{ "a volume by another name",
	  GUEST "volumes: ['own:/d']}}\nvolumes: {own: {name: merge_data}}", "volumes.own.name" },
	{ "the directory of secrets", GUEST "volumes: ['..:/all:ro']}}", "services.guest.volumes" },
	{ "the engine's socket", GUEST "volumes: ['/var/run/docker.sock:/s:ro']}}",
	  "services.guest.volumes" },
	{ "a build of the directory of secrets", GUEST "build: ..}}", "services.guest.build" },
	{ "a privileged guest", GUEST "privileged: true}}", "services.guest.privileged" },
	{ "a secret in a guest", GUEST "environment: [KEY]}}", "services.guest.environment.KEY" },
	{ "one as Compose's own secret", GUEST "secrets: [s]}}\nsecrets: {s: {environment: KEY}}",
	  "secrets.s.environment" },
};

static void is_refused(void **state)
{
	const struct row *row = *state;
	const char *before = DOCKER("ps", "--all", "--quiet");
	struct run_result result =
		AVPC(&deployed, "up", "--with", write_file(third_directory, "weak.yml", row->file));
	assert_status(result, 1);
	assert_contains(result.err, FORMAT("weaken the policy at %s: ", row->key));
	assert_null(strstr(result.err, "0123456789"));
	assert_string_equal(DOCKER("ps", "--all", "--quiet"), before);
}

static void a_build_may_leave_the_secrets_out(void **)
{
	const char *file =
		write_file(deployed.directory, "build.yml", "services: {web: {build: .}}");
	assert_contains(AVPC(&deployed, "up", "--no-start", "--with", file).err,
			"services.web.build: ");
	write_file(deployed.directory, ".dockerignore", ".git\r\n**/.generated\r\n");
	assert_status(AVPC(&deployed, "up", "--no-start", "--with", file), 0);
}

static void a_faulty_file_is_named(void **)
{
	struct run_result result =
		AVPC(&deployed, "up", "--with", FORMAT("%s/absent.yml", third_directory));
	assert_status(result, 2);
	assert_contains(result.err, "absent.yml: no such file");
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_output_runs_without_avpc),
		cmocka_unit_test(harmless_files_are_merged),
		cmocka_unit_test(a_build_may_leave_the_secrets_out),
		cmocka_unit_test(a_faulty_file_is_named),
	};
	ROW_TESTS(row_tests, rows, is_refused);
	return cmocka_run_group_tests(tests, set_up_fixture, nullptr) +
	       cmocka_run_group_tests(row_tests, nullptr, nullptr);
}
