/* examples/agent-platform: its containers, tokens and edges. */
#include "tests/deploy/deployment_fixture.h"

static struct deployment_fixture deployed;

/* All that a vessel needs to call a neighbour is in peers.json. */
static const char client[] =
	"import hmac, json, sys, urllib.request\n"
	"peers = json.load(open('/avpol/policy/peers.json'))['peers']\n"
	"peer = next(each for each in peers if each['name'] == sys.argv[1])\n"
	"def ask(path, body=None):\n"
	"    master = open(peer['token']['file'], 'rb').read()\n"
	"    token = hmac.new(master, peer['token']['hmac_of'].encode(), 'sha256').hexdigest()\n"
	"    request = urllib.request.Request(peer['url'] + path, body and "
	"json.dumps(body).encode(),\n"
	"        {'Authorization': 'Bearer ' + token, 'Content-Type': 'application/json'})\n"
	"    return json.load(urllib.request.urlopen(request))\n"
	"def call(tool, *arguments):\n"
	"    return ask('/v1/calls', {'owner': 'u', 'tool': tool, 'input': {'arguments': "
	"arguments}})\n"
	"print(eval(sys.argv[2]), end='')\n";

static const char *run_in_vessel(const char *peer, const char *expression, const char *argument)
{
	return get_output(
		run_in_container(&deployed, "vessel", WITH_PROFILE,
				 ARGUMENTS("python3", "-c", client, peer, expression, argument)));
}

static const char *call_bash_tool(const char *sandbox, const char *script)
{
	return run_in_vessel(sandbox, "call('bash', 'exec 2>&1; ' + sys.argv[3])['stdout']",
			     script);
}

static int set_up_fixture(void **)
{
	deployed = copy_example();
	start_deployment(&deployed);
	return 0;
}

static void each_sandbox_runs_the_digest_that_the_vessel_expects(void **)
{
	for (const char *const *name = ARGUMENTS("analyst", "writer"); *name; name++) {
		const char *label = inspect_container(&deployed, *name,
						      "{{index .Config.Labels \"avpol.digest\"}}");
		assert_string_equal(run_in_vessel(*name, "peer['digest']", nullptr), label);
		assert_string_equal(
			run_in_vessel(*name, "'{digest} {confined}'.format(**ask('/v1/status'))",
				      nullptr),
			FORMAT("%s True", label));
	}
}

static void a_call_stacks_beneath_its_container(void **)
{
	assert_string_equal(
		call_bash_tool("analyst",
			       "mkdir a b; touch a/f; before=$(stat -c %i a/f); mv a/f b/f;"
			       "ln b/f a/g; chmod 640 a/g; stat -c '%h %a' b/f;"
			       "test $before = $(stat -c %i a/g) && echo renamed"),
		"2 640\nrenamed");
	/* The container's own profile allows each of these. */
	for (const char *const *command =
		     ARGUMENTS("ls /proc", "ls /tmp", "cat /run/secrets/analyst.token");
	     *command; command++) {
		assert_contains(call_bash_tool("analyst", *command), "Permission denied");
		run_shell_in_container(&deployed, "analyst", *command);
	}
}

static void each_agent_has_its_own_mounts(void **)
{
	assert_contains(call_bash_tool("analyst", "cat /agent/prompt.md"), "sales figures");
	assert_contains(call_bash_tool("writer", "cat /agent/prompt.md"), "short texts");
	assert_contains(call_bash_tool("writer", "ls /data"), "No such file");
	assert_contains(call_bash_tool("analyst", "touch /data/new"), "Read-only file system");
	assert_string_equal(run_in_vessel("analyst",
					  "[file['name'] for file in call('chart')['files']]",
					  nullptr),
			    "['sales.svg']");
}

static void each_secret_is_with_its_holders_alone(void **)
{
	static const struct {
		const char *container, *carriers;
	} rows[] = {
		{ "vessel", "master" },
		{ "search", "search_secret" },
		{ "analyst", "analyst.token" },
		{ "writer", "writer.token" },
		{ "gate", "gate.model.token model_key" },
	};
	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		const char *variables = inspect_container(&deployed, rows[i].container,
							  "{{join .Config.Env \"\\n\"}}");
		assert_string_equal(
			get_output(RUN_WITH(
				(struct run_options){ .input = variables }, "sh", "-c",
				"sed -n 's/^AVPOL_SECRET_\\(.*\\)=.*/\\1/p' | sort | xargs")),
			rows[i].carriers);
	}
	assert_string_equal(run_probe_in_container(&deployed, "gate", WITH_PROFILE,
						   "read /run/secrets/model_key"),
			    "ok");
	assert_string_not_equal(run_shell_in_container(&deployed, "analyst", "cat /run/secrets/*"),
				run_shell_in_container(&deployed, "writer", "cat /run/secrets/*"));
}

static void no_secret_is_in_the_output_a_log_or_a_command_line(void **)
{
	const char *script = "cd \"$0\"; hex=$(cut -d = -f 2 .generated/assistant/carriers/*.env);"
			     "for each in $hex; do echo $each; echo $each | busybox xxd -r -p; "
			     "echo; done >values;"
			     "{ docker compose -p assistant logs; cat /proc/[0-9]*/cmdline "
			     "\"$PRIVATE_ENGINE/engine.log\"; } >seen;"
			     "wc -l <values; grep -rlFf values .compiled seen "
			     ".generated/assistant/master.generated";
	assert_string_equal(RUN("sh", "-c", script, deployed.directory).out,
			    "12\n.generated/assistant/master.generated\n");
}

static const char *connect_to(const char *from, const char *to, const char *network, unsigned port)
{
	return run_probe_in_container(
		&deployed, from, WITH_PROFILE,
		FORMAT("connect tcp %s:%u", get_container_address(&deployed, to, network), port));
}

static void only_the_declared_edges_connect(void **)
{
	assert_contains(
		run_shell_in_container(&deployed, "vessel",
				       "wget -Y off -qO- http://search:8080/search?q=chart"),
		"example.org/charts");
	assert_string_equal(connect_to("vessel", "gate", "gate--vessel", 8080), "ok");
	assert_string_equal(connect_to("search", "gate", "gate--search", 3128), "ok");
	assert_string_equal(connect_to("search", "gate", "gate--search", 8080), "EACCES connect");
	assert_string_equal(connect_to("search", "vessel", "search--vessel", 8700),
			    "EACCES connect");
	assert_string_equal(connect_to("gate", "vessel", "gate--vessel", 8700), "EACCES connect");
	assert_string_equal(connect_to("analyst", "vessel", "analyst--vessel", 8700),
			    "EPERM connect");
	assert_string_equal(connect_to("analyst", "writer", "vessel--writer", 8710),
			    "EPERM connect");
	DOCKER("run", "--rm", "--network", "assistant_front", "example/tools:1", "nc", "vessel",
	       "8700", "-e", "true");
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_sandbox_runs_the_digest_that_the_vessel_expects),
		cmocka_unit_test(a_call_stacks_beneath_its_container),
		cmocka_unit_test(each_agent_has_its_own_mounts),
		cmocka_unit_test(each_secret_is_with_its_holders_alone),
		cmocka_unit_test(no_secret_is_in_the_output_a_log_or_a_command_line),
		cmocka_unit_test(only_the_declared_edges_connect),
	};
	return cmocka_run_group_tests(tests, set_up_fixture, nullptr);
}
