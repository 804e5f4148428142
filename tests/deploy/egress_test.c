/* avp-egress in its container, under its own profile, with mock servers for all that is outside. */
#include "tests/deploy/deployment_fixture.h"
#include "tests/support/name_server.h"
#include "tests/support/network.h"
#include "tests/support/web_server.h"

#define SITE "93.184.216.34"
#define METADATA "169.254.169.254"

static struct deployment_fixture deployed;

static int set_up_fixture(void **state)
{
	static const struct dns_record names[] = { { "site.test", .addresses = SITE },
						   { "inner.test", .addresses = METADATA },
						   { 0 } };
	(void)state;
	const char *authority = create_certificate_authority();
	make_image("test/python:1", "python", nullptr);
	make_image("test/node:1", "node", nullptr);
	assert_true(enter_private_network());
	start_name_server_at("127.0.0.1", names);
	start_web_server(SITE, 443, create_certificate(authority, "DNS:site.test", 1));
	start_web_server(SITE, 80, nullptr);
	start_web_server(METADATA, 80, nullptr);
	deployed = write_deployment(
		"door",
		FORMAT("secret key generated\n"
		       "container app { image \"test/python:1\"; command \"sleep\", \"1000\" }\n"
		       "egress gate { allow public on 80; trust \"%s\"\n"
		       "forward model to \"https://site.test\" with key }\n"
		       "container script { image \"test/node:1\"; command \"sleep\", \"1000\" }\n"
		       "allow app, script -> gate",
		       authority));
	start_deployment(&deployed);
	return 0;
}

/* Python finds the proxy through the variables that the compiler sets. */
static struct run_result fetch_url(const char *arguments, const char *shown)
{
	return run_in_container(
		&deployed, "app", WITH_PROFILE,
		ARGUMENTS("python3", "-c",
			  FORMAT("from urllib.request import *\n"
				 "token = open('/run/secrets/gate.model.token').read()\n"
				 "body = urlopen(Request(%s)).read()\nprint(%s)",
				 arguments, shown)));
}

static void the_proxy_reaches_a_public_site(void **)
{
	assert_string_equal(get_output(fetch_url("'http://site.test/big'", "len(body)")),
			    "8388608");
	assert_contains(get_container_logs(&deployed, "gate"),
			"\"rule\":\"public\",\"source\":\"deployment.avpol:6\",\"door\":\"proxy\","
			"\"client\":\"app\"");
}

static void test_node_fetch_uses_proxy_except_for_gate(void **)
{
	const char *script =
		"const token = fs.readFileSync('/run/secrets/gate.model.token', 'utf8');"
		"const site = await fetch('http://site.test/big');"
		"const model = await fetch('http://gate:8080/v1/models',"
		"  { headers: { authorization: 'Bearer ' + token } });"
		"console.log(`${(await site.text()).length} ${model.status}`)";
	assert_string_equal(get_output(run_in_container(&deployed, "script", WITH_PROFILE,
							ARGUMENTS("node", "-e", script))),
			    "8388608 200");
	assert_contains(get_container_logs(&deployed, "gate"),
			"\"door\":\"proxy\",\"client\":\"script\"");
}

static void it_refuses_what_its_container_could_reach(void **)
{
	assert_string_equal(run_probe_in_container(&deployed, "gate", WITH_PROFILE,
						   "connect tcp " METADATA ":80"),
			    "ok");
	assert_contains(fetch_url("'http://inner.test/'", "body").err, "HTTP Error 403");
	assert_contains(get_container_logs(&deployed, "gate"), "\"detail\":\"metadata\"");
}

static void the_gate_adds_the_key(void **)
{
	assert_contains(
		get_output(fetch_url(
			"'http://gate:8080/v1/models', None, {'Authorization': 'Bearer ' + token}",
			"body")),
		"********************************");
}

static void its_profile_makes_no_process_and_no_file(void **state)
{
	/* Where clone is allowed, the kernel finds these flags invalid. */
	static const char clone[] = "syscall clone CLONE_SIGHAND", create[] = "create /tmp/file";
	(void)state;
	assert_contains(run_probe_in_container(&deployed, "gate", WITH_PROFILE, clone), "EPERM");
	assert_contains(run_probe_in_container(&deployed, "app", WITH_PROFILE, clone), "EINVAL");
	assert_contains(run_probe_in_container(&deployed, "gate", WITH_PROFILE, create), "EACCES");
	assert_string_equal(run_probe_in_container(&deployed, "gate", ENGINE_ONLY, create), "ok");
}

static void it_stops_when_it_is_asked_to(void **)
{
	DOCKER("stop", get_engine_name(&deployed, "gate"));
	assert_string_equal(inspect_container(&deployed, "gate", "{{.State.ExitCode}}"), "0");
	stop_deployment(&deployed);
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_proxy_reaches_a_public_site),
		cmocka_unit_test(test_node_fetch_uses_proxy_except_for_gate),
		cmocka_unit_test(it_refuses_what_its_container_could_reach),
		cmocka_unit_test(the_gate_adds_the_key),
		cmocka_unit_test(its_profile_makes_no_process_and_no_file),
		cmocka_unit_test(it_stops_when_it_is_asked_to),
	};
	return cmocka_run_group_tests(tests, set_up_fixture, nullptr);
}
