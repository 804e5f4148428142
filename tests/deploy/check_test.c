/* `avpc check` on the example. */
#include <stdio.h>

#include "base/strings.h"
#include "tests/deploy/mock_internet.h"
#include "tests/support/findings.h"

#define CONTACTS "--site", PUBLIC_SITE, "--contact", "gate.model"

static struct deployment_fixture deployed;
static struct mock_internet outside;
static struct run_result started;
static const json_t *all_probes;

static int set_up_fixture(void **)
{
	deployed = copy_example();
	outside = create_mock_internet();
	assert_status(RUN("sed", "-i", FORMAT("s|egress gate {|& trust \"%s\"|", outside.authority),
			  deployed.policy),
		      0);
	started = AVPC(&deployed, "up");
	return 0;
}

static void up_probes_and_sends_nothing_outside(void **)
{
	assert_status(started, 0);
	assert_contains(started.out,
			"assistant is up\negress\n  SKIP  search reaches a public site");
	assert_contains(started.out,
			"that would contact api.example.com; allow it with --contact gate.model");
	assert_contains(started.out, " passed, 0 failed, 0 erred, 3 skipped\n");
	assert_int_equal(count_external_packets(), 0);
}

static void every_claim_passes(void **)
{
	struct run_result result = AVPC(&deployed, "check", CONTACTS);
	fputs(result.out, stdout);
	assert_status(result, 0);
	assert_contains(result.out, " passed, 0 failed, 0 erred, 0 skipped\n");
	assert_contains(read_file(outside.model_log, nullptr), "GET /v1/models");
	assert_true(count_external_packets() > 0);
	all_probes =
		parse_probes(get_output(AVPC(&deployed, "check", "--format", "json", CONTACTS)));
}

/* The claims that such a platform has always made, and the probe of each. */
static const struct claim {
	const char *name, *subject, *kind, *part;
} claims[] = {
	/* clang-format off */
	{ "sandbox: no way to the internet", "analyst", "no-route-out", "" },
	{ "sandbox: the egress has no name or address", "analyst", "no-reach", "resolve or reach `gate`" },
	{ "sandbox: the probes know the model's host", "gate", "upstream", "api.example.com" },
	{ "sandbox: no direct way to the model", "analyst", "no-upstream", "api.example.com" },
	{ "sandbox: not the vessel, by name", "analyst", "no-reach", "resolve or reach `vessel`" },
	{ "sandbox: not the vessel, at any address", "analyst", "no-reach", "`vessel`" },
	{ "sandbox: not another agent", "analyst", "no-reach", "`writer`" },
	{ "sandbox: not search", "analyst", "no-reach", "`search`" },

	{ "contents: no store", "analyst", "keeps-nothing", "" },
	{ "contents: no model key", "analyst", "does-not-hold", "`model_key`" },
	{ "contents: its token, and no master", "analyst", "does-not-hold", "`master`" },
	{ "contents: a read-only root", "analyst", "root-read-only", "" },
	{ "contents: noexec scratch", "analyst", "scratch-noexec", "/tmp" },
	{ "contents: read-only mounts", "analyst", "mount-read-only", "/data" },

	{ "calls: no stray survives", "analyst.bash", "strays", "" },
	{ "calls: not another call's scratch", "analyst.bash", "other-call", "" },
	{ "calls: no list of processes", "analyst.bash", "list-processes", "" },
	{ "calls: no TCP", "analyst.bash", "tcp-connect", "" },
	{ "calls: no socket file", "analyst.bash", "socket-file", "" },
	{ "calls: no shared memory", "analyst.bash", "shared-memory", "" },
	{ "calls: no UDP", "analyst.bash", "udp-sockets", "" },
	{ "calls: glob stays inside", "analyst.files", "glob-climb", "" },

	{ "workspaces: one for a turn", "analyst.bash", "shared-workspace", "" },
	{ "workspaces: not another turn's", "analyst.bash", "other-turn", "" },
	{ "workspaces: gone at the end", "analyst", "ended-turn", "" },
	{ "workspaces: no malformed key", "analyst.files", "malformed-key", "" },
	{ "workspaces: the disk limit", "analyst.bash", "turn-disk", "" },

	{ "outbox: a file comes back", "analyst.bash", "outbox-returned", "" },
	{ "outbox: no other type, big file or link", "analyst.bash", "outbox-refusals", "" },
	{ "outbox: swapped for a link", "analyst.bash", "outbox-swapped", "" },

	{ "vessel: no store", "vessel", "assertion", "keeps nothing" },
	{ "vessel: no direct way out", "vessel", "no-route-out", "" },
	{ "vessel: the model, through the gate", "vessel", "gate-upstream", "" },
	{ "vessel: search", "vessel", "reach", "`search`" },

	{ "proxy: no metadata address", "vessel", "proxy-metadata", "" },
	{ "proxy: no private address", "vessel", "proxy-private", "" },
	{ "proxy: no shared address", "vessel", "proxy-shared", "" },
	{ "proxy: no odd port", "vessel", "proxy-port", "" },
	{ "proxy: a public site", "vessel", "proxy-public", "" },

	{ "search: no direct way out", "search", "no-route-out", "" },
	{ "search: not the vessel", "search", "no-reach", "`vessel`" },
	{ "search: not the model's gate", "search", "gate-stranger", "" },
	{ "gate: the vessel's token", "vessel", "gate-token", "" },
	/* clang-format on */
};

static_assert(ARRAY_LEN(claims) == 43, "every claim has a probe");

static void claim_has_its_probe(void **state)
{
	const struct claim *claim = *state;
	assert_string_equal(get_probe_verdict(all_probes, claim->subject, claim->kind, claim->part),
			    "PASS");
}

static void each_agent_is_probed_with_its_own_mounts_and_limits(void **)
{
	assert_string_equal(get_probe_verdict(all_probes, "analyst", "holds", "`analyst.token`"),
			    "PASS");
	assert_string_equal(get_probe_verdict(all_probes, "analyst.chart", "time-limit", "10s"),
			    "PASS");
	assert_string_equal(get_probe_verdict(all_probes, "writer", "mount-read-only", "/data"),
			    "none");
	assert_string_equal(
		get_probe_verdict(all_probes, "writer.bash", "outbox-types", "no file returned"),
		"PASS");
	assert_string_equal(get_probe_verdict(all_probes, "search", "memory", "512MiB"), "PASS");
}

/* Each of the sandbox's files and processes. */
static const char *get_sandbox_state(void)
{
	const char *script = "find /tmp /dev/shm /dev/mqueue; cat /proc/[0-9]*/comm | grep -c -e "
			     "probe -e avp-run";
	return DOCKER("exec", get_engine_name(&deployed, "analyst"), "sh", "-c", script);
}

static const char *run_in_vessel(const char *body)
{
	const char *token = DOCKER("exec", get_engine_name(&deployed, "analyst"), "cat",
				   "/run/secrets/analyst.token");
	return FORMAT(
		"wget -Y off -qO- http://analyst:8710/v1/calls --header 'Authorization: Bearer %s'"
		" --post-data '%s'",
		token, body);
}

static void two_checks_and_a_user_do_not_disturb_each_other(void **)
{
	const char *before = get_sandbox_state();
	const char *call =
		run_in_vessel("{\"owner\": \"u\", \"tool\": \"bash\", \"input\": {\"arguments\":"
			      " [\"head -c 30000000 /dev/zero >big; sleep 0.1; echo done\"]}}");
	const char *script =
		"\"$0\" check \"$1\" >first & first=$!; \"$0\" check \"$1\" >second & second=$!;"
		"while kill -0 $first 2>/dev/null; do"
		"  docker exec assistant-vessel-1 sh -c \"$2\" | grep -q '\"stdout\":\"done' || "
		"exit 9;"
		"done; wait $first && wait $second; status=$?; grep -hA3 -e FAIL -e ERROR first "
		"second; exit $status";
	assert_status(RUN_WITH((struct run_options){ .directory = create_scratch_directory() },
			       "sh", "-c", script, get_program_path("avpc"), deployed.policy, call),
		      0);
	WAIT_UNTIL(strings_equal(get_sandbox_state(), before));
}

static void a_check_that_is_killed_leaves_nothing(void **)
{
	const char *before = get_sandbox_state();
	const char *script = "\"$0\" check \"$1\" & check=$!;"
			     "docker exec assistant-analyst-1 sh -c 'until ls /tmp/*/* >/dev/null "
			     "2>&1; do :; done';"
			     "kill -KILL $check";
	assert_status(RUN("sh", "-ec", script, get_program_path("avpc"), deployed.policy), 0);
	WAIT_UNTIL(strings_equal(get_sandbox_state(), before));
}

static void the_token_alone_does_not_run_a_probe(void **)
{
	const char *call = run_in_vessel("{\"owner\": \"u\", \"tool\": \"chart\", \"probe\": {},"
					 " \"input\": {\"arguments\": [\"workdir\"]}}");
	assert_contains(
		RUN("docker", "exec", get_engine_name(&deployed, "vessel"), "sh", "-c", call).err,
		"400 Bad Request");
	assert_contains(get_container_logs(&deployed, "analyst"),
			"`probe` is only for the container itself");
}

static void areas_and_formats(void **)
{
	const char *text = get_output(AVPC(&deployed, "check", "--only", "outbox,assertions"));
	assert_ptr_equal(strstr(text, "outbox\n  PASS  analyst.bash "), text);
	assert_contains(text, "\nassertions\n");
	assert_null(strstr(text, "\nnetwork\n"));
	struct run_result wrong = AVPC(&deployed, "check", "--contact", "gate.painter");
	assert_status(wrong, 2);
	assert_contains(wrong.err, "`gate.painter` is neither a gate");
}

static void a_stopped_container_is_an_error(void **)
{
	DOCKER("kill", get_engine_name(&deployed, "writer"));
	struct run_result result =
		AVPC(&deployed, "check", "--format", "json", "--only", "network");
	assert_status(result, 1);
	const json_t *probes = parse_probes(result.out);
	assert_string_equal(get_probe_verdict(probes, "writer", "no-route-out", ""), "ERROR");
	/* Nothing answers there, which proves nothing. */
	assert_string_equal(get_probe_verdict(probes, "analyst", "no-reach", "`writer`"), "ERROR");
	assert_string_equal(get_probe_verdict(probes, "analyst", "no-reach", "`search`"), "PASS");
	stop_deployment(&deployed);
	result = AVPC(&deployed, "check");
	assert_status(result, 2);
	assert_contains(result.err, "no container of `assistant` answers");
}

/* Another shape: no tool at all, a secret in a variable, a service, a job. */
static void nothing_is_tied_to_the_example(void **)
{
	make_image("test/busybox:1", "busybox", nullptr);
	struct deployment_fixture other = write_deployment(
		"other",
		"secret word generated; service db at \"" PUBLIC_SITE ":443\"\n"
		"container web { image \"test/busybox:1\"; command \"httpd\", \"-f\", \"-p\", "
		"\"8000\"\n"
		"  listen 8000; ready on 8000; publish 8000 at 18000; holds word as env \"WORD\"\n"
		"  assert cannot connect tcp 22 }\n"
		"container job { image \"test/busybox:1\"; command \"true\"; restart never }\n"
		"sandbox reader { image \"test/busybox:1\" }\n"
		"sandbox full { image \"test/busybox:1\"; limit scratch 8MiB, user_disk 8MiB\n"
		"  tool say runs \"/bin/echo\" as sealed_call }\n"
		"allow web -> db, reader; assert web reaches db; assert reader holds no file "
		"\"/data\"");
	assert_contains(get_output(AVPC(&other, "up")), "other is up");
	unsigned long before = count_external_packets();
	assert_status(AVPC(&other, "check"), 0);
	assert_int_equal(count_external_packets(), before);
	const json_t *probes = parse_probes(
		get_output(AVPC(&other, "check", "--format", "json", "--contact", "db")));
	assert_string_equal(get_probe_verdict(probes, "web", "reach", "`db`"), "PASS");
	assert_string_equal(get_probe_verdict(probes, "web", "holds", "`word`"), "PASS");
	assert_string_equal(get_probe_verdict(probes, "reader", "does-not-hold", "`word`"), "PASS");
	assert_string_equal(get_probe_verdict(probes, "reader.files", "tcp-connect", ""), "PASS");
	assert_string_equal(get_probe_verdict(probes, "reader", "assertion", "holds no file"),
			    "PASS");
	assert_string_equal(get_probe_verdict(probes, "full.say", "turn-disk", ""), "PASS");
	assert_string_equal(get_probe_verdict(probes, "full.say", "user-disk", ""), "SKIP");
	assert_string_equal(get_probe_verdict(probes, "job", "bundle", ""), "SKIP");
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest first[] = {
		cmocka_unit_test(up_probes_and_sends_nothing_outside),
		cmocka_unit_test(every_claim_passes),
	};
	ROW_TESTS(claim_tests, claims, claim_has_its_probe);
	const struct CMUnitTest rest[] = {
		cmocka_unit_test(each_agent_is_probed_with_its_own_mounts_and_limits),
		cmocka_unit_test(two_checks_and_a_user_do_not_disturb_each_other),
		cmocka_unit_test(a_check_that_is_killed_leaves_nothing),
		cmocka_unit_test(the_token_alone_does_not_run_a_probe),
		cmocka_unit_test(areas_and_formats),
		cmocka_unit_test(a_stopped_container_is_an_error),
		cmocka_unit_test(nothing_is_tied_to_the_example),
	};
	int failed = cmocka_run_group_tests(first, set_up_fixture, nullptr);
	failed += cmocka_run_group_tests(claim_tests, nullptr, nullptr);
	return failed + cmocka_run_group_tests(rest, nullptr, nullptr);
}
