/* What `avpc compile` writes for a deployment. */
#include <unistd.h>

#include "tests/deploy/deployment_fixture.h"

static const char body[] =
	"secret key from env \"KEY\"; network front; volume data\n"
	"container no { image \"example/app:1\"; command \"run\", \"$HOME\", \"yes\"; user 70\n"
	"  listen 80 on front; ready on 80; holds key; after null\n"
	"  mount data at \"/data\" writable; mount \"./a$b\" at \"/in\"; mount \"/srv\" at "
	"\"/srv\" }\n"
	"container null { image \"example/web:1\"; command \"serve\"; listen 81; publish 81 at "
	"8081\n"
	"  restart on_failure; limit memory none, cpus 0.25 }\n"
	"container alone { image \"example/job:1\"; command \"job\" }\n"
	"service db at \"db.example.com:5432\"\n"
	"allow no -> null, db";

static const char *compile_to_directory(const struct deployment_fixture *deployed)
{
	const char *output = FORMAT("%s/out", create_scratch_directory());
	assert_status(AVPC(deployed, "compile", "-o", output, "--target", "compose"), 0);
	return output;
}

/* Digests change with the standard library, so the expected file has none. */
static void the_file_is_as_expected(void **)
{
	struct deployment_fixture deployed = write_deployment("shop", body);
	struct run_result masked =
		RUN("sed", "-E",
		    "s/[0-9a-f]{16,}/DIGEST/; s/:\\?[^}]*//; /avpol.version/s/[0-9.]{5,}/VERSION/",
		    FORMAT("%s/compose.yml", compile_to_directory(&deployed)));
	assert_status(RUN_WITH((struct run_options){ .input = masked.out }, "diff", "-u",
			       get_source_path("tests/golden/compose/shop.yml"), "-"),
		      0);
}

static void only_the_variables_depend_on_the_directories(void **)
{
	struct deployment_fixture first = write_deployment("shop", body),
				  second = write_deployment("shop", body);
	second.options.directory = second.directory;
	second.policy = "deployment.avpol";
	const char *one = compile_to_directory(&first), *other = compile_to_directory(&second);
	assert_string_equal(RUN("diff", "-rq", one, other).out,
			    FORMAT("Files %s/.env and %s/.env differ\n", one, other));
	assert_contains(read_file(FORMAT("%s/.env", other), nullptr),
			FORMAT("AVPOL_POLICY_FOLDER=\"%s\"\nAVPOL_OUTPUT_FOLDER=\"%s\"\n",
			       second.directory, other));
	assert_int_equal(access(FORMAT("%s/.generated", first.directory), F_OK), -1);
}

static void the_users_own_files_are_kept(void **)
{
	struct deployment_fixture deployed = write_deployment("shop", body);
	const char *output = compile_to_directory(&deployed), *path = FORMAT("%s/.env", output);
	const char *ours = read_file(path, nullptr), *extended = FORMAT("%sMINE=1\n", ours);
	for (const char *const *text = ARGUMENTS(extended, "MINE=1"); *text; text++) {
		write_file(output, ".env", *text);
		struct run_result result = AVPC(&deployed, "compile", "-o", output);
		assert_status(result, 0);
		assert_contains(result.err, FORMAT("--env-file %s/avpol.env", output));
		assert_string_equal(read_file(path, nullptr), *text);
		assert_string_equal(read_file(FORMAT("%s/avpol.env", output), nullptr), ours);
	}

	path = write_file(deployed.directory, "compose.yml", "services: {}\n");
	struct run_result result = AVPC(&deployed, "compile", "-o", deployed.directory);
	assert_status(result, 2);
	assert_contains(result.err, "compose.yml was not made by avpc");
	assert_string_equal(get_output(RUN("ls", "-A", deployed.directory)),
			    "compose.yml\ndeployment.avpol");
	assert_string_equal(read_file(path, nullptr), "services: {}\n");
}

static void a_missing_program_is_named(void **)
{
	require_no_emulator("avpc is a script, which cannot be moved away from the others");
	struct deployment_fixture deployed = write_deployment("shop", body);
	const char *directory = create_scratch_directory();
	assert_status(RUN("cp", get_program_path("avpc"), directory), 0);
	struct run_result result = RUN(FORMAT("%s/avpc", directory), "compile", deployed.policy,
				       "-o", FORMAT("%s/out", directory));
	assert_status(result, 2);
	assert_contains(result.err, FORMAT("cannot read %s/avp-run", directory));
	assert_int_equal(access(FORMAT("%s/out", directory), F_OK), -1);
	assert_contains(AVPC(&deployed, "compile", "-o", directory, "--target", "swarm").err,
			"no target is named `swarm`");
}

static void peers_say_where_each_token_is(void **)
{
	struct deployment_fixture deployed = write_deployment(
		"d", "secret master generated; sandbox box { image \"i\"; token from master }\n"
		     "template app { image \"i\"; command \"x\"; allow self -> box }\n"
		     "container a from app; container b from app { holds master as env \"M\" }");
	const char *output = compile_to_directory(&deployed);
	const char *script =
		"tr -d ' \\n' <\"$0/containers/$1/peers.json\" | sed -E 's/[0-9a-f]{64}/D/'";
	const char *start =
		"{\"version\":1,\"peers\":[{\"name\":\"box\",\"kind\":\"sandbox\",\"host\":\"box\","
		"\"port\":8710,\"url\":\"http://box:8710\",\"digest\":\"D\",\"token\":";
	assert_string_equal(RUN("sh", "-c", script, output, "a").out,
			    FORMAT("%s{\"file\":\"/run/secrets/box.token\"}}]}", start));
	assert_string_equal(RUN("sh", "-c", script, output, "b").out,
			    FORMAT("%s{\"variable\":\"M\",\"hmac_of\":\"sandbox:box\"}}]}", start));
}

static void a_shared_host_name_leads_to_neither_service(void **)
{
	struct deployment_fixture deployed = write_deployment(
		"d", "service one at \"both.example:1\"; service two at \"both.example:2\"\n"
		     "container c { image \"i\"; command \"x\"; allow self -> one, two }");
	const char *file =
		read_file(FORMAT("%s/compose.yml", compile_to_directory(&deployed)), nullptr);
	assert_contains(file, "extra_hosts:\n      one: ");
	assert_null(strstr(file, "both.example"));
}

#define APP "image \"i\"; command \"x\"; "

static const struct row {
	const char *name, *body, *error, *note;
} rows[] = {
	{ "two users of a volume",
	  "volume v; container a { " APP "mount v at \"/v\" writable }\n"
	  "container b { " APP "user 1; mount v at \"/v\" writable }",
	  ":5:47: error: the volume `v` has one owner", ":4:49: note: `a` mounts it here" },
	{ "a variable over a secret",
	  "secret s generated; container a { " APP "holds s as env \"S\"\nenv S = \"x\" }",
	  "error: `env S` is set twice", ":5:1: note: the other value" },
	{ "a colon in scratch", "container a { " APP "scratch \"/a:b\" }", "a path with `:`", "" },
	{ "a service on loopback", "service s at \"127.0.0.1:80\"", "the service's own relay",
	  "host.docker.internal" },
	{ "a service at its own name", "service db at \"db:80\"", "the service's own relay", "" },
};

static void is_refused(void **state)
{
	const struct row *row = *state;
	struct deployment_fixture deployed = write_deployment("d", row->body);
	struct run_result result = AVPC(&deployed, "compile", "-o", deployed.directory);
	assert_status(result, 1);
	assert_contains(result.err, row->error);
	assert_contains(result.err, row->note);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_file_is_as_expected),
		cmocka_unit_test(only_the_variables_depend_on_the_directories),
		cmocka_unit_test(the_users_own_files_are_kept),
		cmocka_unit_test(a_missing_program_is_named),
		cmocka_unit_test(peers_say_where_each_token_is),
		cmocka_unit_test(a_shared_host_name_leads_to_neither_service),
	};
	ROW_TESTS(row_tests, rows, is_refused);
	return cmocka_run_group_tests(tests, nullptr, nullptr) +
	       cmocka_run_group_tests(row_tests, nullptr, nullptr);
}
