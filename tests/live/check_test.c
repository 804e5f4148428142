/* `avpc check` of a file with only profiles, on this host. */
#include "base/strings.h"
#include "probes/check/check.h"
#include "runtime/launch/api/avp.h"
#include "tests/support/findings.h"
#include "tests/support/policies.h"
#include "tools/proxy/proxy.h"

#define PROFILE(rules) \
	"avpol 1\nuse \"std/call\"\nuse \"std/tools\"\nprofile test extends sealed_call {\n" rules \
	"\n}\n"

/* If not empty, this bundle is loaded instead of the one under check. */
static struct buffer weaker_bundle;

/* NOLINTNEXTLINE(readability-redundant-parentheses): typeof requires them */
typeof(avp_bundle_load) real_load __asm__("__real_avp_bundle_load"), load
	__asm__("__wrap_avp_bundle_load");

int load(const void *bytes, size_t size, struct avp_bundle **ret_bundle, struct avp_error *error)
{
	return weaker_bundle.size
		       ? real_load(weaker_bundle.bytes, weaker_bundle.size, ret_bundle, error)
		       : real_load(bytes, size, ret_bundle, error);
}

static const json_t *check_in_process(const char *policy, const char *loaded)
{
	weaker_bundle = loaded ? build_profile_bundle(compile_text(loaded)) : (struct buffer){ 0 };
	struct check check = { .compilation = compile_text(policy) };
	assert_string_equal(format_diagnostics(check.compilation), "");
	assert_int_equal(check_plan(&check), 0);
	assert_int_equal(check_run(&check), 0);
	json_t *document = check_render_json(&check);
	char *text = json_dumps(document, 0);
	const json_t *probes = parse_probes(text);
	free(text);
	json_decref(document);
	check_end(&check);
	return probes;
}

static const struct row {
	const char *name, *policy, *loaded, *kind;
} rows[] = {
	{ "a port is closed", PROFILE("allow connect tcp 21443"),
	  PROFILE("allow connect tcp 21444"), "open-port" },
	{ "a port is opened", PROFILE("allow connect tcp 21443"), PROFILE("allow connect tcp any"),
	  "tcp-connect" },
	{ "a UDP port is opened", PROFILE("allow connect udp 21443"),
	  PROFILE("allow connect udp any"), "udp-connect" },
	{ "only the filter enforces a port rule", PROFILE(""),
	  PROFILE("allow bind tcp any; deny syscall socket"), "landlock-ports" },
	{ "a condition is dropped",
	  PROFILE("deny syscall lseek where offset > 0x7fffffff with EOVERFLOW"), PROFILE(""),
	  "filter" },
	{ "a call no longer kills", PROFILE("deny syscall flock with kill"),
	  PROFILE("deny syscall flock"), "filter" },
	{ "signals leave", PROFILE(""), PROFILE("allow signal outside"), "signal-scope" },
	{ "a variable is inherited", PROFILE(""), PROFILE("env AVPOL_CHECK inherit"),
	  "environment" },
	{ "data can be written",
	  PROFILE("param data path; allow read on $data; assert cannot write $data"),
	  PROFILE("param data path; allow read, write on $data"), "assertion" },
	{ "a program can be run",
	  PROFILE("deny execute on \"/usr/bin/env\"; assert cannot execute \"/usr/bin/env\""),
	  PROFILE(""), "assertion" },
	{ "/dev/shm is shared", PROFILE("private shm; allow read, write on \"/dev/shm\""),
	  PROFILE("allow read, write on \"/dev/shm\""), "private-directory" },
};

static void passes_until_it_is_weakened(void **state)
{
	const struct row *row = *state;
	require_landlock_abi(strstr(row->policy, "udp") ? 10 : 6);
	assert_string_equal(list_unpassed_probes(check_in_process(row->policy, nullptr)), "");
	assert_string_equal(get_probe_verdict(check_in_process(row->policy, row->loaded), "test",
					      row->kind, ""),
			    "FAIL");
}

/* If set, the proxy allows this host instead of the profile's hosts. */
static const char *proxy_host;

/* NOLINTNEXTLINE(readability-redundant-parentheses): typeof requires them */
typeof(host_proxy_build_bundle) real_proxy_bundle __asm__("__real_host_proxy_build_bundle"),
	proxy_bundle __asm__("__wrap_host_proxy_build_bundle");

struct buffer proxy_bundle(struct arena *arena, const struct compilation *compilation,
			   const struct profile *profile, enum proxy_mode mode)
{
	if (proxy_host) {
		struct compilation *other = compile_text(
			FORMAT("avpol 1; profile p { allow connect https %s }", proxy_host));
		compilation = other;
		profile = get_default_confinement(other)->profile;
	}
	return real_proxy_bundle(arena, compilation, profile, mode);
}

/* A letter for each host rule and assertion: P if it passes, F if it fails. No other probe is run.
 */
static const char *get_host_rule_verdicts(const char *substitute_host)
{
	proxy_host = substitute_host;
	weaker_bundle = (struct buffer){ 0 };
	struct check check = { .compilation = compile_text(
				       PROFILE("allow connect https \"a.test\", \"*.b.test\"\n"
					       "assert cannot connect https \"c.test\"")) };
	assert_int_equal(check_plan(&check), 0);
	struct probe_list probes = check_list_probes(&check);
	struct buffer letters = { .arena = get_test_arena() };
	FOR_EACH(probe, &probes) {
		if (!strings_equal((*probe)->kind, "host-rule") &&
		    (*probe)->area != AREA_ASSERTIONS)
			continue;
		enum verdict verdict = (*probe)->run(*probe).verdict;
		buffer_format(&letters, "%c", verdict == PASS ? 'P' : verdict == FAIL ? 'F' : '?');
	}
	check_end(&check);
	proxy_host = nullptr;
	return buffer_get_string(&letters);
}

static void host_rules_pass_until_the_proxy_lists_others(void **)
{
	require_landlock_abi(6);
	require_user_namespaces();
	/* The proxy's profile denies access that a sanitizer needs. */
	if (IS_SANITIZED)
		assert_status(RUN("install", get_source_path("build/bin/avp-egress"),
				  BUILD_DIRECTORY "/tests/live"),
			      0);
	assert_string_equal(get_host_rule_verdicts(nullptr), "PPP");
	assert_string_equal(get_host_rule_verdicts("\"a.test\", \"b.test\""), "PFP");
	assert_string_equal(get_host_rule_verdicts("\"a.test\", \"*.b.test\", \"c.test\""), "PPF");
}

static struct run_result run_avpc_check(const char *directory, const char *policy,
					const char *format)
{
	struct run_options options = { .directory = directory,
				       .environment = ARGUMENTS(FORMAT("TMPDIR=%s", directory)),
				       .unprivileged = true };
	write_file(directory, "p.avpol", policy);
	return RUN_WITH(options, get_program_path("avpc"), "check", "p.avpol", "--format", format);
}

static void no_file_of_the_user_changes(void **)
{
	const char *directory = create_scratch_directory(), *own = create_scratch_directory();
	const char *file = write_file(own, "notes", "mine"),
		   *listing = "find \"$0\" -printf '%p %s %T@ %C@\\n'";
	const char *before = RUN("sh", "-c", listing, own).out;
	struct run_result result = run_avpc_check(
		directory,
		FORMAT(PROFILE("allow read, write on \"%s\", \"%s\"; assert can write \"%s\""), own,
		       file, file),
		"text");
	assert_status(result, 0);
	assert_contains(result.out, "\nassertions\n  PASS  test can write to ");
	assert_contains(result.out, " passed, 0 failed, 0 erred, 0 skipped\n");
	assert_string_equal(RUN("sh", "-c", listing, own).out, before);
	assert_string_equal(RUN("ls", "-A", directory).out, "p.avpol\n");
}

#define MISSING PROFILE("allow read on \"/no/such/<directory>&\\x1b\"")

static void a_profile_that_cannot_start_is_an_error(void **)
{
	struct run_result result = run_avpc_check(create_scratch_directory(), MISSING, "text");
	assert_status(result, 1);
	assert_contains(result.out,
			"  ERROR test cannot list processes\n          p.avpol:4: profile test");
	assert_contains(
		result.out,
		"expected: avp-probe starts under the profile\n          found:    not_confined: ");
	assert_null(strpbrk(result.out, "\033"));
	assert_null(strstr(result.out, "PASS"));
}

static void junit_is_well_formed(void **)
{
	const char *script =
		"import sys, xml.etree.ElementTree as tree\n"
		"top = tree.parse(sys.stdin).getroot()\n"
		"errors = top.findall('testsuite/testcase/error')\n"
		"print(top.get('errors') == str(len(errors)), errors[0].get('message'))";
	struct run_options options = {
		.input = run_avpc_check(create_scratch_directory(), MISSING, "junit").out
	};
	const char *read = RUN_WITH(options, "python3", "-c", script).out;
	assert_contains(read, "True not_confined: ");
	assert_contains(read, "/no/such/<directory>&");
}

static void invalid_arguments_are_rejected(void **)
{
	const char *policy = get_source_path("examples/summarize.avpol");
	for (const char *const *option =
		     ARGUMENTS("--only=nothing", "--site=a b", "--site=a:0", "--format=html");
	     *option; option++)
		assert_status(RUN(get_program_path("avpc"), "check", policy, *option), 2);
	assert_status(run_avpc_check(create_scratch_directory(), "avpol 1\n", "text"), 2);
	assert_status(run_avpc_check(create_scratch_directory(), "avpol 1\nprofile {", "text"), 1);
}

static void every_preset_passes(void **)
{
	for (const char *const *name =
		     ARGUMENTS("basic_tools", "dev_tools", "git_tools", "c_build");
	     *name; name++)
		assert_string_equal(
			list_unpassed_probes(check_in_process(
				FORMAT("avpol 1\nuse \"std/tools\"\nprofile p extends %s { }",
				       *name),
				nullptr)),
			"");
}

int main(void)
{
	ROW_TESTS(row_tests, rows, passes_until_it_is_weakened);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(host_rules_pass_until_the_proxy_lists_others),
		cmocka_unit_test(every_preset_passes),
		cmocka_unit_test(no_file_of_the_user_changes),
		cmocka_unit_test(a_profile_that_cannot_start_is_an_error),
		cmocka_unit_test(junit_is_well_formed),
		cmocka_unit_test(invalid_arguments_are_rejected),
	};
	return cmocka_run_group_tests(row_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
