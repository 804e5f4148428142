/* Every kind of probe can fail. One protection at a time is weakened, in what is deployed, in its
 * Compose file, on the running container or in a runtime program; the policy that is checked stays.
 */
#include "base/strings.h"
#include "compiler/emit/json.h"
#include "tests/deploy/mock_internet.h"
#include "tests/support/findings.h"

static const char policy[] =
	"avpol 1\nuse \"std/call\"\ndeployment small {\n"
	"secret master generated; secret key generated; volume store\n"
	"container app { image \"test/busybox:1\"; command \"httpd\", \"-f\", \"-p\", \"8700\"\n"
	"  listen 8700; holds master; mount store at \"/store\" writable }\n"
	"container idle { image \"test/busybox:1\"; command \"sleep\", \"9999\" }\n"
	"sandbox box { image \"test/busybox:1\"; token from master; mount \"./data\" at \"/data\"\n"
	"  outbox csv; limit outbox_file_size 1MiB, turn_disk 32MiB, user_disk 64MiB\n"
	"  tool sh runs \"/bin/sh\", \"-c\" as sealed_call {\n"
	"    deny syscall flock; allow read on \"/dev/shm\"; limit time 20s, output 1MiB, "
	"open_files 64 } }\n"
	"egress gate { allow public on 443; hosts \"" PUBLIC_SITE
	"\" for idle; trust \"./authority\"\n"
	"  forward model to \"https://api.example.com\" with key { route GET \"/v1/models\" } }\n"
	"allow app -> box, gate; allow idle -> gate.proxy\n"
	"assert box holds no file \"/data/chats.db\"\n}\n";

#define FAULTY(service, fault) \
	.compose = service ": {environment: {FAULT: " fault "}, volumes: ['" BUILD_DIRECTORY \
			   "/faulty:/avpol/bin:ro']}"
#define IN_TOOL(rules) .old = "deny syscall flock;", .new = "deny syscall flock; " rules ";"
#define REMOUNT(service, arguments) \
	.script = "nsenter -m -p -t $(docker inspect -f '{{.State.Pid}}' small-" service \
		  "-1) /bin/mount " arguments, \
	.touches = service

static const struct injected_fault {
	const char *name;
	const char *subject, *kinds; /* each of these must fail */
	const char *old, *new; /* replaced in the policy that is deployed */
	const char *claimed; /* added to the policy that is checked */
	const char *compose; /* merged into the Compose file's services */
	const char *script, *touches; /* run afterwards; and the container that it breaks */
} injected_faults[] = {
	/* clang-format off */
	{ "the entry point is removed", "idle",
	  "entry-point bundle real-processes privileges filter no-dns",
	  .compose = "idle: {entrypoint: []}" },
	{ "the command runs as root", "idle", "user", .compose = "idle: {user: '0:0'}" },
	{ "a capability is added", "idle", "capabilities", .compose = "idle: {cap_add: [NET_RAW]}" },
	{ "new privileges are allowed", "idle", "no-new-privileges engine-filter",
	  .compose = "idle: {security_opt: !override [seccomp=unconfined]}" },
	{ "the root is writable", "idle", "root-read-only keeps-nothing",
	  .compose = "idle: {read_only: false}" },
	{ "the memory limit is raised", "idle", "memory",
	  .compose = "idle: {mem_limit: 2g, memswap_limit: 2g}" },
	{ "the pid limit is gone", "idle", "pids", .compose = "idle: {pids_limit: -1}" },
	{ "the CPU quota is gone", "idle", "cpus", .compose = "idle: {cpu_quota: -1}" },
	{ "a directory of the host is mounted", "idle", "no-other-mounts",
	  .compose = "idle: {volumes: ['${AVPOL_POLICY_FOLDER}/data:/extra:ro']}" },
	{ "a secret leaks into a variable", "idle", "does-not-hold",
	  .compose = "idle: {env_file: ['${AVPOL_POLICY_FOLDER}/.generated/small/carriers/gate.env']}" },
	{ "IPv6 is switched on", "idle", "no-ipv6",
	  .script = "nsenter -n -t $(docker inspect -f '{{.State.Pid}}' small-idle-1)"
		    " sh -c 'echo 0 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6'", .touches = "idle" },
	{ "a network is joined", "idle", "networks no-reach",
	  .script = "docker network connect small_app--box small-idle-1", .touches = "idle" },
	{ "a route out is added", "idle", "no-route-out no-upstream no-host",
	  .script = "docker network connect bridge small-idle-1", .touches = "idle" },
	{ "scratch is executable", "idle", "scratch-noexec", REMOUNT("idle", "-o remount,exec /tmp") },
	{ "scratch is larger", "idle", "scratch-size", REMOUNT("idle", "-o remount,size=1g /tmp") },
	{ "the bundle is writable", "idle", "runtime-read-only",
	  REMOUNT("idle", "-o remount,bind,rw /avpol/policy") },
	{ "avp-run applies no Landlock", "idle",
	  "private-channel signal-scope abstract-socket tcp-connect write-outside",
	  FAULTY("idle", "no Landlock") },
	{ "avp-run applies no filter", "idle", "real-processes", FAULTY("idle", "no filter") },
	{ "avp-run leaks a descriptor", "idle", "descriptors", FAULTY("idle", "leaks a descriptor") },
	{ "a volume is read-only", "app", "mount-writable", REMOUNT("app", "-o remount,bind,ro /store") },
	{ "an edge is cut", "app", "reach",
	  .script = "docker network disconnect small_app--box small-box-1", .touches = "box" },
	{ "a port is published", "idle", "configuration", .compose = "idle: {ports: ['127.0.0.1:19000:9000']}" },
	{ "a network has other addresses", "small", "resource", .claimed = "subnets \"10.77.0.0/16\"" },
	{ "a runtime program is replaced", "small", "runtime-programs",
	  .script = "cd .compiled/small/avpol-bin; cp --remove-destination avp-run avp-egress" },
	{ "another container mounts a volume", "small", "no-other-containers",
	  .script = "docker run -d --name small-other-1 -v small_store:/store test/busybox:1 sleep 999",
	  .touches = "other" },
	{ "netguard is not attached", "idle", "netguard", .claimed = "netguard" },

	{ "a mount is writable", "box", "mount-read-only", REMOUNT("box", "-o remount,bind,rw /data") },
	{ "a secret lies in a mount", "box", "does-not-hold",
	  .script = "install -m 644 .generated/small/master.generated data/.env" },
	{ "a store lies in a mount", "box", "assertion", .script = "touch data/chats.db" },
	{ "the token is not derived", "box", "holds", .old = "token from master; ", .new = "" },
	{ "the sandbox is unconfined", "box.sh",
	  "shared-memory semaphores message-queues posix-queues io-uring ptrace namespaces session "
	  "list-processes read-outside tool-secrets metadata other-call other-turn landlock-ports tcp-bind",
	  .compose = "box: {command: [/avpol/bin/avp-sandbox, /avpol/policy/policy.avpb, --unconfined]}",
	  .old = "sandbox box {", .new = "sandbox box { tool wide runs \"/bin/true\" as sealed_call {"
	  " allow syscall @ipc, io_uring_setup, ptrace, unshare };" },
	{ "its built-in tools are unconfined", "box.files", "glob-climb read-link",
	  .compose = "box: {command: [/avpol/bin/avp-sandbox, /avpol/policy/policy.avpb, --unconfined]}" },
	{ "its caller is told so", "app", "sandbox-status",
	  .compose = "box: {command: [/avpol/bin/avp-sandbox, /avpol/policy/policy.avpb, --unconfined]}" },
	{ "the bundle is stale", "box", "bundle", IN_TOOL("env EXTRA = \"1\""),
	  .script = "\"$0\" up strict.avpol --no-start" },
	{ "a variable is added", "box.sh", "environment", IN_TOOL("env EXTRA = \"1\"") },
	{ "a filter rule is dropped", "box.sh", "filter", .old = "deny syscall flock;", .new = "" },
	{ "UDP is allowed", "box.sh", "udp-sockets", IN_TOOL("allow connect udp 5000; waive udp_ports") },
	{ "TCP is allowed", "box.sh", "tcp-connect ipv6-sockets", IN_TOOL("allow connect tcp 8710") },
	{ "socket files are allowed", "box.sh", "socket-file", IN_TOOL("allow bind on $workspace; waive socket_files") },
	{ "a grant is missing", "box.sh", "grants", .old = "allow read on \"/dev/shm\";", .new = "" },
	{ "the workspace cannot be read", "box.sh", "shared-workspace", IN_TOOL("deny read on $workspace") },
	{ "the time limit is longer", "box.sh", "time-limit", .old = "time 20s", .new = "time 30s" },
	{ "the output cap is higher", "box.sh", "output-limit", .old = "output 1MiB", .new = "output 2MiB" },
	{ "more files may be open", "box.sh", "resource-limit", .old = "files 64", .new = "files 65" },
	{ "a turn has more disk", "box.sh", "turn-disk", .old = "disk 32MiB", .new = "disk 33MiB" },
	{ "a user has more disk", "box.sh", "user-disk", .old = "disk 64MiB", .new = "disk 65MiB" },
	{ "the outbox takes another type", "box.sh", "outbox-types outbox-returned",
	  .old = "outbox csv", .new = "outbox pdf" },
	{ "the outbox takes big files", "box.sh", "outbox-refusals", .old = "size 1MiB", .new = "size 2MiB" },
	{ "strays are not killed", "box.sh", "strays", FAULTY("box", "strays live") },
	{ "a lost workspace is made again", "box.sh", "refused-launch", FAULTY("box", "revives workspaces") },
	{ "the outbox is followed", "box.sh", "outbox-swapped", FAULTY("box", "follows the outbox") },
	{ "any key is taken", "box.files", "malformed-key", FAULTY("box", "any key") },
	{ "any owner is taken", "box.files", "other-owner", FAULTY("box", "any owner") },
	{ "turns do not end", "box", "ended-turn", FAULTY("box", "turns last") },
	{ "the sandbox takes any token", "box", "token", FAULTY("box", "any token") },

	{ "the proxy takes any address", "app",
	  "proxy-metadata proxy-private proxy-shared proxy-loopback proxy-embedded",
	  FAULTY("gate", "any address") },
	{ "the gate takes any token", "app", "gate-token", FAULTY("gate", "any token") },
	{ "the gate takes any client", "idle", "gate-stranger", FAULTY("gate", "any client") },
	{ "the proxy takes another port", "app", "proxy-port", .old = "on 443;", .new = "on 443, 25;" },
	{ "the list of hosts is gone", "idle", "proxy-unlisted", .old = "\"" PUBLIC_SITE "\" for",
	  .new = "\"" PUBLIC_SITE "\", \"*.invalid\" for" },
	{ "the gate has another route", "app", "gate-routes", .old = "route GET",
	  .new = "route GET \"/avpc-check\"; route GET" },
	{ "the gate leads elsewhere", "gate", "upstream", .old = "api.example.com", .new = PUBLIC_SITE },
	{ "the way out is cut", "app", "proxy-public gate-upstream",
	  .script = "docker network disconnect small_gate--outside small-gate-1",
	  .touches = "gate" },
	/* clang-format on */
};

static struct deployment_fixture deployed;
static const json_t *sound_probes;

static const char *replace_in_policy(const char *text, const char *old, const char *new)
{
	const char *found = strstr(text, old);
	assert_non_null(found);
	return FORMAT("%.*s%s%s", (int)(found - text), text, new, found + strlen(old));
}

static struct run_result run_shell(const char *script)
{
	return RUN_WITH((struct run_options){ .directory = deployed.directory }, "sh", "-ec",
			script, get_program_path("avpc"));
}

/* The engine's own health checks are slow to say so. */
static bool is_serving(const char *container, const char *port)
{
	return strstr(RUN("sh", "-c", "cat /proc/$(docker inspect -f '{{.State.Pid}}' $0)/net/tcp",
			  get_engine_name(&deployed, container))
			      .out,
		      FORMAT(":%s 00000000:0000 0A", port));
}

/* Compose recreates only what differs from the last time. */
static void deploy_with_fault(const struct injected_fault *injected_fault)
{
	write_file(deployed.directory, "deployment.avpol",
		   injected_fault->old
			   ? replace_in_policy(policy, injected_fault->old, injected_fault->new)
			   : policy);
	write_file(
		deployed.directory, "strict.avpol",
		replace_in_policy(policy, "small {",
				  FORMAT("small { %s",
					 injected_fault->claimed ? injected_fault->claimed : "")));
	write_file(
		deployed.directory, "weak.yml",
		FORMAT("services: {%s}\n", injected_fault->compose ? injected_fault->compose : ""));
	assert_status(
		run_shell("rm -f data/.env data/chats.db; \"$0\" up deployment.avpol --no-start;"
			  "docker compose -p small -f .compiled/small/compose.yml -f weak.yml up "
			  "-d -t 0"),
		0);
	WAIT_UNTIL(is_serving("box", "2206") && is_serving("gate", "1F90"));
	if (injected_fault->script)
		assert_status(run_shell(injected_fault->script), 0);
}

static struct run_result run_check(const char *areas)
{
	return run_shell(FORMAT("\"$0\" check strict.avpol --format json --site " PUBLIC_SITE
				" --contact gate.model %s",
				areas));
}

static void nothing_fails_without_a_fault(void **)
{
	deploy_with_fault(&(struct injected_fault){ 0 });
	struct run_result result = run_check("");
	sound_probes = parse_probes(result.out);
	assert_string_equal(list_unpassed_probes(sound_probes), "");
	assert_status(result, 0);
}

static const char *get_probe_area(const char *kind)
{
	for (size_t i = 0; i < json_array_size(sound_probes); i++)
		if (strings_equal(json_get_string_member(json_array_get(sound_probes, i), "kind"),
				  kind))
			return json_get_string_member(json_array_get(sound_probes, i), "area");
	return "network";
}

static void matching_probes_fail(void **state)
{
	const struct injected_fault *injected_fault = *state;
	struct buffer areas = { .arena = get_test_arena() };
	for (char *rest = FORMAT("%s", injected_fault->kinds), *kind; (kind = strsep(&rest, " "));)
		buffer_format(&areas, " --only %s", get_probe_area(kind));
	deploy_with_fault(injected_fault);
	struct run_result result = run_check(areas.bytes);
	if (injected_fault->touches)
		DOCKER("rm", "--force", get_engine_name(&deployed, injected_fault->touches));
	const json_t *probes = parse_probes(result.out);
	for (char *rest = FORMAT("%s", injected_fault->kinds), *kind; (kind = strsep(&rest, " "));)
		if (!strings_equal(get_probe_verdict(probes, injected_fault->subject, kind, ""),
				   "FAIL"))
			fail_msg("%s did not fail:\n%.2000s", kind, list_unpassed_probes(probes));
	assert_status(result, 1);
}

static void every_probe_kind_has_a_fault(void **)
{
	struct buffer kinds = { .arena = get_test_arena() };
	for (size_t i = 0; i < ARRAY_LEN(injected_faults); i++)
		buffer_format(&kinds, " %s ", injected_faults[i].kinds);
	assert_true(json_array_size(sound_probes) > 0);
	for (size_t i = 0; i < json_array_size(sound_probes); i++)
		assert_contains(kinds.bytes,
				FORMAT(" %s ", json_get_string_member(
						       json_array_get(sound_probes, i), "kind")));
}

static int set_up_fixture(void **)
{
	make_image("test/busybox:1", "busybox", nullptr);
	deployed = write_deployment("small", "");
	assert_status(run_shell(FORMAT("mkdir data; install -m 644 %s authority",
				       create_mock_internet().authority)),
		      0);
	return 0;
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest sound[] = {
		cmocka_unit_test(nothing_fails_without_a_fault),
		cmocka_unit_test(every_probe_kind_has_a_fault),
	};
	ROW_TESTS(fault_tests, injected_faults, matching_probes_fail);
	int failed = cmocka_run_group_tests(sound, set_up_fixture, nullptr);
	if (argv[1])
		cmocka_set_test_filter(argv[1]);
	failed += cmocka_run_group_tests(fault_tests, nullptr, nullptr);
	return failed + cmocka_run_group_tests(sound, nullptr, nullptr);
}
