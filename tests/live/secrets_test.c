/* What `avpc up` does before it needs an engine, and what avp-run does with a carrier. */
#include <sys/resource.h>
#include <unistd.h>

#include "base/strings.h"
#include "tests/deploy/deployment_fixture.h"

#define APP "image \"i\"; command \"x\"; "
#define FROM_FILE "secret s from file \"./s\"; container c { " APP "holds s }\n"

static struct run_result run_up(const struct deployment_fixture *deployed)
{
	return AVPC(deployed, "up", "--no-start");
}

static const char *read_carriers(const struct deployment_fixture *deployed, const char *container)
{
	assert_status(run_up(deployed), 0);
	return read_file(FORMAT("%s/.generated/d/carriers/%s.env", deployed->directory, container),
			 nullptr);
}

static const char *format_carrier(const char *name, const char *value)
{
	return FORMAT("AVPOL_SECRET_%s=%s\n", name,
		      string_encode_hex(get_test_arena(), value, strlen(value)));
}

static void secrets_are_private_and_persistent(void **)
{
	static const char body[] = "secret s generated; container c { " APP "holds s }";
	struct deployment_fixture deployed = write_deployment("d", body),
				  other = write_deployment("d", body);
	assert_status(RUN("mkdir", "-m", "777", FORMAT("%s/.generated", deployed.directory)), 0);
	const char *first = read_carriers(&deployed, "c");
	assert_int_equal(strlen(first), strlen("AVPOL_SECRET_s=\n") + 128);
	assert_string_not_equal(read_carriers(&other, "c"), first);
	const char *script = "cd \"$0\"; find .generated -printf '%y %m\\n' | sort -u; git init -q;"
			     "git -c safe.directory='*' status --porcelain";
	assert_string_equal(get_output(RUN("sh", "-c", script, deployed.directory)),
			    "d 700\nf 600\n?? deployment.avpol");

	/* Even through a policy that does not have it. */
	rewrite_deployment(&deployed, "container c { " APP "}");
	assert_status(run_up(&deployed), 0);
	assert_int_equal(access(FORMAT("%s/.generated/d/carriers/c.env", deployed.directory), F_OK),
			 -1);
	rewrite_deployment(&deployed, body);
	assert_string_equal(read_carriers(&deployed, "c"), first);
}

static void a_token_is_the_hmac_of_its_label(void **)
{
	struct deployment_fixture deployed = write_deployment(
		"d", "secret m from env \"M\"; sandbox box { image \"i\"; token from m }");
	deployed.options.environment = ARGUMENTS("M=the master");
	const char *token =
		get_output(RUN("python3", "-c",
			       "import hmac; print(hmac.new(b'the master', b'sandbox:box', "
			       "'sha256').hexdigest())"));
	assert_string_equal(read_carriers(&deployed, "box"), format_carrier("box.token", token));
}

static void a_variable_is_remembered_for_that_variable_alone(void **)
{
	struct deployment_fixture deployed =
		write_deployment("d", "secret s from env \"ONE\"; container c { " APP "holds s }");
	deployed.options.environment = ARGUMENTS("ONE=a\nb\n");
	assert_string_equal(read_carriers(&deployed, "c"), format_carrier("s", "a\nb\n"));
	deployed.options.environment = ARGUMENTS("ONE=");
	assert_contains(run_up(&deployed).err, "the variable ONE is empty");
	deployed.options.environment = nullptr;
	assert_string_equal(read_carriers(&deployed, "c"), format_carrier("s", "a\nb\n"));
	rewrite_deployment(&deployed, "secret s from env \"TWO\"; container c { " APP "holds s }");
	assert_contains(run_up(&deployed).err, "the variable TWO is not set");
}

static void editor_whitespace_is_stripped_from_a_single_line(void **)
{
	static const char *const rows[][2] = {
		{ "key", "key" },
		{ "key\n", "key" },
		{ "\xef\xbb\xbf k\xc3\xa9y\r\n", " k\xc3\xa9y" },
		{ "key\n \r\n\n", "key" },
		{ "key\t\n", "key\t\n" },
		{ "a\nb\n", "a\nb\n" },
		{ "\xff\xfe\n", "\xff\xfe\n" },
		{ "\x01\n", "\x01\n" },
	};
	struct deployment_fixture deployed = write_deployment("d", FROM_FILE);
	for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
		write_file(deployed.directory, "s", rows[i][0]);
		assert_string_equal(read_carriers(&deployed, "c"), format_carrier("s", rows[i][1]));
	}
}

static void a_suspicious_value_is_kept_with_a_warning(void **)
{
	struct deployment_fixture deployed = write_deployment("d", FROM_FILE);
	write_file(deployed.directory, "s", "a key\n");
	assert_string_equal(run_up(&deployed).err, "");
	write_file(deployed.directory, "s", "key \n");
	assert_contains(run_up(&deployed).err, "/s begins or ends with a space");
	assert_string_equal(read_carriers(&deployed, "c"), format_carrier("s", "key "));
	assert_status(RUN("sh", "-c", "printf '\\377\\376k\\0' >\"$0\"/s", deployed.directory), 0);
	assert_contains(run_up(&deployed).err, "/s seems to be UTF-16");
	rewrite_deployment(&deployed, "secret s from env \"S\"; container c { " APP "holds s }");
	deployed.options.environment = ARGUMENTS("S=key\r");
	assert_contains(run_up(&deployed).err, "the variable S ends with a carriage return");
}

static void concurrent_runs_agree(void **)
{
	struct deployment_fixture deployed =
		write_deployment("d", "secret s generated; container c { " APP "holds s }");
	const char *script = "for i in 1 2 3 4; do (\"$0\" up \"$1\" --no-start >/dev/null &&"
			     " cat \"$2\"/.generated/d/carriers/c.env) & done | uniq -c";
	assert_contains(get_output(RUN("sh", "-c", script, get_program_path("avpc"),
				       deployed.policy, deployed.directory)),
			" 4 AVPOL_SECRET_s=");
}

static void limit_file_size(void)
{
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1000, 1000 });
}

static void a_failed_write_keeps_the_old_value(void **)
{
	struct deployment_fixture deployed =
		write_deployment("d", "secret s from env \"S\"; container c { " APP "holds s }");
	deployed.options.environment = ARGUMENTS("S=old");
	read_carriers(&deployed, "c");
	deployed.options = (struct run_options){ .environment = ARGUMENTS(FORMAT("S=%02000d", 0)),
						 .before_exec = limit_file_size };
	struct run_result result = run_up(&deployed);
	assert_status(result, 2);
	assert_contains(result.err, "s.from-S: File too large");
	assert_string_equal(RUN("find", deployed.directory, "-name", "*.avpc-new").out, "");
	deployed.options = (struct run_options){ 0 };
	assert_string_equal(read_carriers(&deployed, "c"), format_carrier("s", "old"));
}

static const struct row {
	const char *name, *body, *set_up;
	int status;
	const char *message;
} rows[] = {
	{ "each missing secret",
	  FROM_FILE "secret t from env \"UNSET\"; container e { " APP "holds t }", ":", 1,
	  "/s: No such file or directory [missing-secret]*:5:1: error: the secret `t`*UNSET is not "
	  "set" },
	{ "an empty file", FROM_FILE, "echo >s", 1, "/s is empty" },
	{ "a large file", FROM_FILE, "head -c 32769 /dev/zero >s", 1, "larger than 32 KiB" },
	{ "a zero byte in a variable",
	  "secret s from file \"./s\"; container c { " APP "holds s as env \"S\" }",
	  "printf 'a\\0b' >s", 1, "`s` has a zero byte" },
	{ "a link in place of the directory", FROM_FILE, "echo x >s; mkdir o; ln -s o .generated",
	  2, "must be a directory of your own" },
	{ "a missing mount", "container c { " APP "mount \"./gone\" at \"/g\" }", ":", 1,
	  ":4:39: error: `c` cannot mount */gone: No such file" },
	{ "a mount of the policy's directory", "container c { " APP "mount \"./l\" at \"/g\" }",
	  "ln -s . l", 1, "the deployment's secrets are there" },
	{ "a mount of another's secret",
	  "secret s from file \"./k/s\"; container c { " APP "mount \"./k\" at \"/k\" }",
	  "mkdir k; echo x >k/s", 1, "the file of the secret `s`" },
	{ "a writable mount of the output",
	  "container c { " APP "mount \"./.compiled\" at \"/k\" writable }", "mkdir .compiled", 1,
	  "the policy is there" },
};

static void check_rejected_secret(void **state)
{
	const struct row *row = *state;
	struct deployment_fixture deployed = write_deployment("d", row->body);
	assert_status(RUN_WITH((struct run_options){ .directory = deployed.directory }, "sh", "-ec",
			       row->set_up),
		      0);
	struct run_result result = run_up(&deployed);
	assert_status(result, row->status);
	char *rest = FORMAT("%s", row->message);
	for (const char *part; (part = strsep(&rest, "*"));)
		assert_contains(result.err, part);
	assert_int_equal(access(FORMAT("%s/.compiled/d", deployed.directory), F_OK), -1);
}

static void an_entry_point_requires_its_carrier(void **)
{
	require_root("make a PID namespace");
	require_landlock_abi(6);
	struct deployment_fixture deployed = write_deployment(
		"d", "secret s generated; container c { " APP "holds s as env \"S\" }");
	assert_status(run_up(&deployed), 0);
	const char *const *launch =
		ARGUMENTS("unshare", "--pid", "--fork", "--mount-proc", get_program_path("avp-run"),
			  FORMAT("%s/.compiled/d/containers/c/policy.avpb", deployed.directory),
			  "c", "--", "sh", "-c", "echo \"$S ${AVPOL_SECRET_s-gone}\"");
	assert_string_equal(
		run_argv((struct run_options){ .environment = ARGUMENTS("AVPOL_SECRET_s=6869") },
			 launch)
			.out,
		"hi gone\n");
	assert_not_confined(run_argv((struct run_options){ 0 }, launch),
			    "AVPOL_SECRET_s is missing");
	for (const char *const *value = ARGUMENTS("", "686", "hi", FORMAT("%065538d", 1)); *value;
	     value++)
		assert_not_confined(
			run_argv((struct run_options){ .environment = ARGUMENTS(FORMAT(
							       "AVPOL_SECRET_s=%s", *value)) },
				 launch),
			"AVPOL_SECRET_s is malformed");
	assert_not_confined(
		run_argv((struct run_options){ .environment = ARGUMENTS("AVPOL_SECRET_s=6100") },
			 launch),
		"cannot put a secret in S");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(secrets_are_private_and_persistent),
		cmocka_unit_test(a_token_is_the_hmac_of_its_label),
		cmocka_unit_test(a_variable_is_remembered_for_that_variable_alone),
		cmocka_unit_test(editor_whitespace_is_stripped_from_a_single_line),
		cmocka_unit_test(a_suspicious_value_is_kept_with_a_warning),
		cmocka_unit_test(concurrent_runs_agree),
		cmocka_unit_test(a_failed_write_keeps_the_old_value),
		cmocka_unit_test(an_entry_point_requires_its_carrier),
	};
	ROW_TESTS(row_tests, rows, check_rejected_secret);
	return cmocka_run_group_tests(tests, nullptr, nullptr) +
	       cmocka_run_group_tests(row_tests, nullptr, nullptr);
}
