/* The aarch64 programs under qemu-user, beside this host's. `make test-aarch64` says where they
 * are. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/test.h"

/* There `host` and `arm` run a program of either build, and $source is the source tree. */
static struct run_result run_script(const char *script)
{
	if (!getenv("AARCH64_PROGRAMS"))
		SKIP("`make test-aarch64` runs this");
	return RUN_WITH(
		(struct run_options){ .directory = create_scratch_directory() }, "bash", "-euo",
		"pipefail", "-c",
		FORMAT("host() { \"$0/bin/$1\" \"${@:2}\"; }; source=$1\n"
		       "arm() { $AARCH64_EMULATOR \"$AARCH64_PROGRAMS/$1\" \"${@:2}\"; }\n%s",
		       script),
		BUILD_DIRECTORY, SOURCE_DIRECTORY);
}

static const struct policy {
	const char *name, *target;
} policies[] = {
	{ "policies/call.avpol", "compose" },
	{ "policies/tools.avpol", "compose" },
	{ "examples/build.avpol", "compose" },
	{ "examples/coding-agent/agent.avpol", "compose" },
	{ "examples/mcp/tools.avpol", "compose" },
	{ "examples/agent-platform/deployment.avpol", "compose" },
	{ "examples/agent-platform/deployment.avpol", "kubernetes" },
};

/* The runtime programs that are copied into the output differ, and .env names the directory. */
static void test_produces_identical_bytes(void **state)
{
	const struct policy *row = *state;
	struct run_result result = run_script(FORMAT(
		"policy=$source/%s; target=%s\n"
		"for side in host arm; do\n"
		"  $side avpc compile \"$policy\" --target $target -o out; rm -rf out/.env "
		"out/avpol-bin\n"
		"  for format in text json html; do\n"
		"    $side avpc explain out/policy.avpb --format $format >out/report.$format\n"
		"  done\n"
		"  $side avpc fmt - <\"$policy\" >out/formatted; mv out $side\n"
		"done\n"
		"diff -r host arm; arm avpc diff host/policy.avpb \"$policy\"",
		row->name, row->target));
	assert_status(result, 0);
	assert_contains(result.out, "equal");
}

static void signatures_and_imports_agree(void **)
{
	assert_status(run_script("arm avpc sign --new-key key; host avpc compile "
				 "\"$source/examples/build.avpol\" -o a\n"
				 "cp -r a b; host avpc sign a --key key; arm avpc sign b --key "
				 "key; diff -r a b\n"
				 "arm avpc verify a --key key.pub\n"
				 "for file in \"$source\"/tests/golden/import/*.json; do\n"
				 "  host avpc import seccomp \"$file\" >one; arm avpc import "
				 "seccomp \"$file\" | cmp one -\n"
				 "done"),
		      0);
}

/* The emulator passes on neither Landlock nor a filter. */
static const struct launch {
	const char *name, *words, *says;
} launches[] = {
	{ "avp-run", "avp-run out/policy.avpb sealed --set workspace=. --",
	  "Landlock is not available" },
	{ "with every claim waived", "avp-run out/policy.avpb lenient --set workspace=. --",
	  "Landlock is not available" },
	{ "with a supervisor apart", "avp-run out/policy.avpb tools --set workspace=. --",
	  "Landlock is not available" },
	{ "avpc run", "avpc run p sealed --set workspace=. --", "Landlock is not available" },
	{ "a bundle that is cut", "avp-run cut sealed --set workspace=. --", "cannot load cut" },
	{ "avp-verify", "avp-verify key.pub out/policy.avpb sealed --set workspace=. --",
	  "is not signed" },
};

static void fails_closed(void **state)
{
	const struct launch *row = *state;
	require_landlock_abi(6);
	struct run_result result = run_script(
		FORMAT("chmod 777 .\n"
		       "echo 'avpol 1; use \"std/tools\"; profile sealed extends sealed_call {}\n"
		       "profile tools extends dev_tools {}; profile lenient extends sealed {\n"
		       "waive scopes, device_ioctl, tcp_ports, truncate, rename }' >p\n"
		       "arm avpc compile p -o out; head -c -1 out/policy.avpb >cut; host avpc sign "
		       "--new-key key >&2\n"
		       "host avp-run out/policy.avpb sealed --set workspace=. -- touch control\n"
		       "arm %s touch marker || echo $?; ls control marker 2>/dev/null || :",
		       row->words));
	assert_string_equal(result.out, "126\ncontrol\n");
	assert_contains(result.err, row->says);
}

int main(void)
{
	ROW_TESTS(policy_tests, policies, test_produces_identical_bytes);
	ROW_TESTS(launch_tests, launches, fails_closed);
	const struct CMUnitTest tests[] = { cmocka_unit_test(signatures_and_imports_agree) };
	return cmocka_run_group_tests(policy_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(launch_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
