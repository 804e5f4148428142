/* avp-sandbox in real containers: one with nothing in its image, and one with little room. */
#include "tests/deploy/deployment_fixture.h"

static struct deployment_fixture deployed;

static const char client[] =
	"import json, sys, urllib.error, urllib.request\n"
	"def ask(path, body=None, method=None):\n"
	"    token = open(f'/run/secrets/{sys.argv[1]}.token').read().strip()\n"
	"    request = urllib.request.Request(f'http://{sys.argv[1]}:8710/v1/{path}',\n"
	"        body and json.dumps(body).encode(), {'Authorization': 'Bearer ' + token}, "
	"method=method)\n"
	"    try: return json.load(urllib.request.urlopen(request))\n"
	"    except urllib.error.HTTPError as refusal: return json.load(refusal)\n"
	"def call(tool, turn='', **input):\n"
	"    return ask(turn + 'calls', {'owner': 'u', 'tool': tool, 'input': input})\n"
	"def bash(script, turn=''): return call('bash', turn, arguments=[script])\n"
	"turn = 'turns/' + '7' * 32\n"
	"print(eval(sys.argv[2]), end='')\n";

static const char *evaluate_python(const char *sandbox, const char *expression)
{
	return get_output(
		run_in_container(&deployed, "vessel", WITH_PROFILE,
				 ARGUMENTS("python3", "-c", client, sandbox, expression)));
}

static int set_up_fixture(void **)
{
	make_image("test/python:1", "python", nullptr);
	assert_status(RUN("sh", "-c", "tar -c -T /dev/null | docker import - test/empty:1"), 0);
	deployed = write_deployment(
		"served",
		"container vessel { image \"test/python:1\"; command \"sleep\", \"9999\" }\n"
		"sandbox bare { image \"test/empty:1\"; mount \"./data\" at \"/data\" }\n"
		"sandbox small { image \"test/python:1\"; limit scratch 64MiB, pids 40\n"
		"tool bash runs \"/bin/bash\", \"-c\" as sealed_call { limit time 3s } }\n"
		"allow vessel -> bare, small");
	assert_status(RUN("install", "-D", "-m", "644",
			  write_file(create_scratch_directory(), "f", "north,10\n"),
			  FORMAT("%s/data/sales.csv", deployed.directory)),
		      0);
	start_deployment(&deployed);
	return 0;
}

static int tear_down_fixture(void **)
{
	stop_deployment(&deployed);
	return 0;
}

static void the_file_tools_need_nothing_of_the_image(void **)
{
	assert_string_equal(
		evaluate_python("bare", "'{confined} {own_profile}'.format(**ask('status'))"),
		"True True");
	assert_string_equal(
		evaluate_python("bare",
				"''.join(each['stdout'] + each['stderr'] for each in ("
				"call('read', path='/data/sales.csv'), call('list', path='/data'),"
				"call('glob', pattern='/data/**'), call('grep', "
				"pattern='h,\\\\d', path='/data'),"
				"call('read', path='/run/secrets/bare.token')))"),
		"north,10\nsales.csv\n/data/sales.csv\n/data/sales.csv:1:north,10\n"
		"/run/secrets/bare.token: Permission denied (EACCES)");
}

static void unlinked_files_are_found_without_capabilities(void **)
{
	assert_string_equal(
		evaluate_python("small",
				"[bash(f'for i in {{1..{count}}}; do exec {{f}}>f; rm f;'"
				"'dd if=/dev/zero bs=1M count=5 >&$f; done; sleep 1')['outcome'] "
				"for count in (3, 4)]"),
		"['exited', 'disk_limit']");
}

/* With no process to spare, the server has no thread for measuring either. */
static void a_call_that_takes_every_process_is_still_measured(void **)
{
	assert_string_equal(evaluate_python("small",
					    "bash('''exec python3 -c 'import os, time\n"
					    "try:\n while os.fork(): pass\n"
					    "except BlockingIOError:\n for i in range(20): "
					    "open(str(i), \"wb\").write(bytes(1 << 20))\n"
					    "time.sleep(9)' ''')['outcome']"),
			    "disk_limit");
	assert_string_equal(evaluate_python("small", "bash('echo well')['stdout']"), "well");
}

static void after_a_kill_the_engine_starts_it_clean(void **)
{
	evaluate_python("small", "ask(turn, {'owner': 'u'}, 'PUT')");
	assert_string_equal(evaluate_python("small", "bash('touch f', turn + '/')['exit_code']"),
			    "0");
	assert_contains(run_shell_in_container(&deployed, "small", "find /tmp -type f"), "/f");
	run_in_container(&deployed, "small", ENGINE_ONLY,
			 ARGUMENTS("sh", "-c", "kill -9 $(cat /proc/1/task/1/children)"));
	WAIT_UNTIL(strcmp(inspect_container(&deployed, "small", "{{.RestartCount}}"), "1") == 0);
	WAIT_UNTIL(strcmp(run_probe_in_container(&deployed, "vessel", WITH_PROFILE,
						 FORMAT("connect tcp %s:8710",
							get_container_address(&deployed, "small",
									      "small--vessel"))),
			  "ok") == 0);
	assert_string_equal(evaluate_python("small", "bash('ls', turn + '/')['error']"),
			    "unknown_turn");
	assert_string_equal(run_shell_in_container(&deployed, "small", "find /tmp -type f"), "");
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_file_tools_need_nothing_of_the_image),
		cmocka_unit_test(unlinked_files_are_found_without_capabilities),
		cmocka_unit_test(a_call_that_takes_every_process_is_still_measured),
		cmocka_unit_test(after_a_kill_the_engine_starts_it_clean),
	};
	return cmocka_run_group_tests(tests, set_up_fixture, tear_down_fixture);
}
