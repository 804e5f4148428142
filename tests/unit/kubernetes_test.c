/* The Kubernetes target, as far as it needs no cluster. */
#include <unistd.h>

#include "base/buffer.h"
#include "tests/kubernetes/applied_deployment.h"

#define PROGRAM "image \"i\"; command \"c\"; "
#define BLOCK(more) "\nkubernetes { " DEFAULT_KUBERNETES_BLOCK more " }"
#define TARGET "--target", "kubernetes"
#define CALLS_B "container b { " PROGRAM "listen 81 }; allow a -> b"
#define TWO_CALLERS \
	"container a { " PROGRAM "}; container b { " PROGRAM "}; allow a, b -> e\n" \
	"egress e { allow public on 443; hosts \"a.test\" for a; hosts \"b.test\" for b }"

static struct run_result compile_for(const struct deployment_fixture *deployed, const char *target)
{
	return AVPC(deployed, "compile", "-o", FORMAT("%s/%s", deployed->directory, target),
		    "--target", target);
}

/* The body is a whole policy for Compose, and lacks one waiver for Kubernetes. */
static const struct waiver_case {
	const char *name, *body, *others;
	unsigned line;
} waiver_cases[] = {
	{ "pids", "container a { " PROGRAM "\nlimit pids 9 }", "noexec, inodes, logs", 5 },
	{ "noexec", "container a { " PROGRAM "}", "pids, inodes, logs", 4 },
	{ "inodes", "sandbox a { image \"i\"\nlimit scratch 1MiB }", "pids, noexec, logs", 5 },
	{ "logs", "egress a { allow public on 443 }", nullptr, 4 },
	{ "dns", "container a { " PROGRAM "\nallow connect udp 53 }; " CALLS_B,
	  "pids, noexec, inodes, logs", 5 },
	{ "dns", "container a { " PROGRAM "\nwaive tcp_ports }; " CALLS_B,
	  "pids, noexec, inodes, logs", 5 },
	{ "caller_hosts", TWO_CALLERS, "pids, noexec, inodes, logs", 5 },
	{ "published_address",
	  "container a { " PROGRAM "listen 80\npublish 80 at \"10.1.1.1:80\" }",
	  "pids, noexec, inodes, logs", 5 },
	{ "start_order",
	  "container b { " PROGRAM "restart never }\ncontainer a { " PROGRAM "after b }",
	  "pids, noexec, inodes, logs", 5 },
	{ "syscalls", "container a { " PROGRAM "\nallow syscall keyctl }",
	  "pids, noexec, inodes, logs", 5 },
	{ "syscalls",
	  "sandbox a { image \"i\"; tool t runs \"t\" as sealed_call {\nallow bind tcp 9000 } }",
	  "pids, noexec, inodes, logs", 5 },
};

static struct deployment_fixture format_waiver_block(const char *body, const char *names)
{
	return write_deployment("d", FORMAT("%s\nkubernetes { runtime \"r\"; %s%s }", body,
					    names ? "waive " : "", names ?: ""));
}

static void is_an_error_until_it_is_waived(void **state)
{
	const struct waiver_case *row = *state;
	struct deployment_fixture without = format_waiver_block(row->body, row->others),
				  with = format_waiver_block(row->body,
							     FORMAT("%s%s%s", row->name,
								    row->others ? ", " : "",
								    row->others ?: ""));
	assert_status(compile_for(&without, "compose"), 0);
	struct run_result result = compile_for(&without, "kubernetes");
	assert_status(result, 1);
	assert_contains(result.err, FORMAT("deployment.avpol:%u:", row->line));
	assert_contains(result.err, FORMAT("add `waive %s`", row->name));
	assert_null(strstr(strstr(result.err, "[not-enforceable]") + 1, "[not-enforceable]"));
	assert_int_equal(access(FORMAT("%s/kubernetes", without.directory), F_OK), -1);

	assert_status(compile_for(&with, "kubernetes"), 0);
	assert_null(strstr(AVPC(&with, "lint").err, "needs the waiver"));
	const char *avpc = get_program_path("avpc"), *listed = FORMAT("Waived: %s", row->name);
	assert_contains(AVPC(&with, "explain").out, listed);
	assert_contains(RUN(avpc, "explain", FORMAT("%s/kubernetes", with.directory)).out, listed);
	result = RUN(avpc, "diff", without.policy, with.policy);
	assert_status(result, 1);
	assert_contains(result.out, FORMAT("a waiver of %s on Kubernetes", row->name));
	assert_status(RUN(avpc, "diff", with.policy, without.policy), 0);
}

static const struct refusal {
	const char *name, *body, *message;
} refusals[] = {
	{ "no block", "container a { " PROGRAM "}", "needs an image that holds avpol's runtime" },
	{ "an unknown waiver", "container a { " PROGRAM "}" BLOCK(", pid"), "did you mean `pids`" },
	{ "a writable host path",
	  "container a { " PROGRAM "mount \"./d\" at \"/d\" writable }" BLOCK(""),
	  "add `claim \"NAME\" for \"d\"`" },
	{ "a written claim beside a volume",
	  "volume v; container a { " PROGRAM
	  "mount \"./d\" at \"/d\" writable; mount v at \"/v\" writable }" BLOCK(
		  "; claim \"c\" for \"./d\""),
	  "would give every file of this claim" },
	{ "a part of a claimed path",
	  "container a { " PROGRAM
	  "mount \"./d\" at \"/d\"; mount \"./d/e\" at \"/e\" }" BLOCK("; claim \"c\" for \"./d\""),
	  "this overlaps \"d\"" },
	{ "a hosts file",
	  "container a { " PROGRAM "mount \"./h\" at \"/etc/hosts\" }; " CALLS_B BLOCK(""),
	  "resolves its peers through /etc/hosts" },
	{ "an edge on the port of the DNS's pods",
	  "container a { " PROGRAM "}; " CALLS_B BLOCK("; dns from \"n\" with \"a=b\" on 81"),
	  "add `waive dns`" },
	{ "the engine's host", "service s at \"host.docker.internal:80\"" BLOCK(""),
	  "a cluster has no `host.docker.internal`" },
	{ "names that become one",
	  "container a_b { " PROGRAM "}; container a-b { " PROGRAM "}" BLOCK(""),
	  "two objects would be the Service `d-a-b`" },
	{ "a replica's name",
	  "sandbox a { image \"i\"; replicas 2 }; container a-1 { " PROGRAM "}" BLOCK(""),
	  "two objects would be the Service `d-a-1`" },
	{ "a last underscore", "container a_ { " PROGRAM "}" BLOCK(""), "must end in a letter" },
	{ "a long name",
	  "container a12345678901234567890123456789012345678901234567890 { " PROGRAM "}" BLOCK(""),
	  "longer than 52 characters" },
	{ "no replicas", "container a { " PROGRAM "replicas 0 }" BLOCK(""), "at least 1" },
	{ "replicas of a job", "container a { " PROGRAM "replicas 2; restart never }" BLOCK(""),
	  "has no replicas" },
	{ "an idle claim", "container a { " PROGRAM "}" BLOCK("; claim \"c\" for \"./x\""),
	  "no container mounts \"x\"" },
	{ "another volume's claim",
	  "volume u; volume v; container a { " PROGRAM
	  "mount u at \"/u\"; mount v at \"/v\" }" BLOCK("; claim \"d-u\" for v"),
	  "two objects would be the claim `d-u`" },
	{ "an idle host",
	  "container a { " PROGRAM "}" BLOCK("; host \"h\" from \"n\" with \"a=b\""),
	  "no gate or service leads to a host named `h`" },
	{ "a label with no value",
	  "container a { " PROGRAM "}" BLOCK("; dns from \"n\" with \"a\""), "expected one label" },
	{ "a DNS that is nowhere", "container a { " PROGRAM "}" BLOCK("; dns on 53"),
	  "the form is" },
	{ "a rule in the block", "container a { " PROGRAM "}" BLOCK("; limit pids 9"),
	  "[misplaced]" },
	{ "two blocks", "container a { " PROGRAM "}" BLOCK("") BLOCK(""), "is set twice" },
	{ "an assertion that noexec upheld",
	  "container a { " PROGRAM "assert cannot execute \"/tmp/x\" }" BLOCK(""),
	  "[assertion-failed]" },
	{ "an assertion that the DNS breaks",
	  "container a { " PROGRAM "allow connect udp 53 }; " CALLS_B
	  "; assert a cannot reach internet" BLOCK(", dns"),
	  "by looking up a name" },
	{ "an assertion that a caller's list upheld",
	  TWO_CALLERS "; assert a cannot reach \"b.test\"" BLOCK(", caller_hosts"),
	  "[assertion-failed]" },
};

static void is_refused(void **state)
{
	const struct refusal *row = *state;
	struct deployment_fixture deployed = write_deployment("d", row->body);
	struct run_result result = compile_for(&deployed, "kubernetes");
	assert_status(result, 1);
	assert_contains(result.err, row->message);
	if (strstr(row->name, "assertion"))
		assert_status(compile_for(&deployed, "compose"), 0);
}

static const char shop[] =
	"secret key from env \"KEY\"; network front; volume data\n"
	"container no { image \"example/app:1\"; command \"run\", \"$(HOME)\", \"a: b\\n---\"; "
	"user 70\n"
	"  listen 80 on front; ready on 80; holds key; after box\n"
	"  mount data at \"/data\" writable; mount \"./in\" at \"/in\"; mount \"/srv\" at \"/srv\" "
	"}\n"
	"sandbox box { image \"example/tools:1\"; replicas 2; limit memory none, cpus 0.25 }\n"
	"container once { image \"example/job:1\"; command \"job\"; restart on_failure }\n"
	"service db at \"db.data.svc:5432\"\n"
	"allow no -> box, db" BLOCK("; claim \"srv\" for \"/srv\"; dns at \"169.254.20.10\"\n"
				    "host \"db.data.svc\" from \"data\" with \"app=db\"");

/* Bundles change with the standard library, so the expected file has none. */
static void the_files_are_as_expected(void **)
{
	struct deployment_fixture deployed = write_deployment("shop", shop),
				  other = write_deployment("shop", shop);
	const char *output = compile_manifests(&deployed);
	const char *masks = "s/(avpb|json): \".*/\\1: BASE64/; s/[0-9a-f]{64}/DIGEST/; "
			    "/avpol.version/s/[0-9.]{5,}/VERSION/";
	struct run_result masked =
		RUN("sed", "-E", masks, FORMAT("%s/kubernetes-volumes.yml", output),
		    FORMAT("%s/kubernetes.yml", output));
	assert_status(RUN_WITH((struct run_options){ .input = masked.out }, "diff", "-u",
			       get_source_path("tests/golden/kubernetes/shop.yml"), "-"),
		      0);
	assert_status(RUN("diff", "-r", output, compile_manifests(&other)), 0);
	assert_int_equal(access(FORMAT("%s/.generated", deployed.directory), F_OK), -1);
}

static void a_sandbox_has_one_bundle_on_both_targets(void **)
{
	struct deployment_fixture deployed = write_deployment("shop", shop);
	assert_status(compile_for(&deployed, "compose"), 0);
	assert_status(compile_for(&deployed, "kubernetes"), 0);
	const char *script = "cd \"$0\"; for each in box no; do"
			     " cmp */containers/$each/policy.avpb; done;"
			     "grep -l replica-1.box */containers/no/peers.json";
	assert_string_equal(get_output(RUN("sh", "-ec", script, deployed.directory)),
			    "kubernetes/containers/no/peers.json");
}

static void a_file_of_the_users_is_kept(void **)
{
	struct deployment_fixture deployed = write_deployment("shop", shop);
	const char *output = create_scratch_directory(),
		   *own = write_file(output, "kubernetes.yml", "mine");
	assert_status(AVPC(&deployed, "compile", "-o", output, TARGET), 2);
	assert_string_equal(read_file(own, nullptr), "mine");
}

static void answers_depend_on_the_target(void **)
{
	struct deployment_fixture deployed = write_deployment(
		"d", "container a { " PROGRAM "allow self -> internet on 443 }" BLOCK(""));
	assert_status(AVPC(&deployed, "explain", "a", "--can", "execute /tmp/x"), 1);
	assert_status(AVPC(&deployed, "explain", "a", "--can", "execute /tmp/x", TARGET), 0);
	assert_status(AVPC(&deployed, "explain", "--can", "a reaches \"10.0.0.1\""), 0);
	assert_status(AVPC(&deployed, "explain", "--can", "a reaches \"10.0.0.1\"", TARGET), 1);
	assert_contains(AVPC(&deployed, "explain", "--format", "json").out, "256 processes");
	assert_null(strstr(AVPC(&deployed, "explain", "--format", "json", TARGET).out,
			   "256 processes"));
	assert_status(RUN(get_program_path("avpc"), "explain", compile_manifests(&deployed),
			  "--target", "compose"),
		      2);
}

static void diff_knows_the_target(void **)
{
	struct deployment_fixture deployed = write_deployment("shop", shop);
	const char *avpc = get_program_path("avpc"), *output = compile_manifests(&deployed),
		   *compose = FORMAT("%s/compose", deployed.directory);
	assert_status(compile_for(&deployed, "compose"), 0);
	assert_contains(get_output(RUN(avpc, "diff", output, deployed.policy)), "equal");
	assert_contains(get_output(RUN(avpc, "diff", deployed.policy, output)), "equal");
	struct run_result result = RUN(avpc, "diff", compose, deployed.policy, TARGET);
	assert_status(result, 1);
	assert_contains(result.out, "target kubernetes");
	assert_status(RUN(avpc, "diff", compose, compose, TARGET), 2);
	assert_contains(result.out, "a waiver of pids");
	result = RUN(avpc, "diff", output, compose);
	assert_status(result, 1);
	assert_contains(result.out, "freedom from NetworkPolicies");
}

static void each_change_to_the_block_is_wider(void **)
{
	struct deployment_fixture old = write_deployment("shop", shop);
	assert_status(
		RUN(get_program_path("avpc"), "diff", "--ceiling", old.policy, old.policy, TARGET),
		0);
	for (const char *const *change = ARGUMENTS(
		     "s/runtime:1/runtime:2/", "s/replicas 2/replicas 3/", "s/\"srv\"/\"other\"/",
		     "s/claim \"srv\" for \"[^\"]*\";//", "s/app=db/app=other/",
		     "s/app=db\"/& on 1/", "s/from \"data\"/from \"other\"/", "s/20.10/20.11/",
		     "s/dns at \"[^\"]*\"//");
	     *change; change++) {
		struct deployment_fixture new = write_deployment("shop", shop);
		assert_status(RUN("sed", "-i", *change, new.policy), 0);
		assert_status(RUN(get_program_path("avpc"), "diff", old.policy, new.policy), 1);
		assert_status(RUN(get_program_path("avpc"), "diff", old.policy, new.policy, TARGET),
			      1);
		assert_status(RUN(get_program_path("avpc"), "diff", "--ceiling", old.policy,
				  new.policy, TARGET),
			      1);
	}
}

static void secrets_are_printed_whole_or_not_at_all(void **)
{
	struct deployment_fixture deployed = write_deployment("shop", shop);
	struct run_result result = AVPC(&deployed, "secrets");
	assert_status(result, 1);
	assert_string_equal(result.out, "");
	assert_contains(result.err, "the variable KEY is not set");
	assert_contains(result.err, "/in: No such file");

	deployed.options.environment = ARGUMENTS("KEY=abc");
	assert_status(RUN("sh", "-c", "head -c 2M /dev/urandom >\"$0\"/in", deployed.directory), 0);
	result = AVPC(&deployed, "secrets");
	assert_status(result, 1);
	assert_string_equal(result.out, "");
	assert_contains(result.err, "it does not fit a Secret");

	write_file(deployed.directory, "in", "small");
	const char *first = get_output(AVPC(&deployed, "secrets"));
	assert_contains(first, "hex: \"NjE2MjYz\"");
	assert_contains(first, "name: \"shop.box.token\"");
	assert_string_equal(get_output(AVPC(&deployed, "secrets")), first);

	deployed.options.environment = ARGUMENTS("KEY=");
	const char *rest = get_output(AVPC(&deployed, "secrets", "--except", "key"));
	assert_null(strstr(rest, "shop.key"));
	assert_contains(rest, "shop.box.token");
	assert_status(AVPC(&deployed, "secrets", "--except", "kee"), 2);
}

static void stored_secrets_are_never_packed(void **)
{
	struct deployment_fixture deployed = write_deployment(
		"d", "sandbox a { image \"i\"; mount \".\" at \"/all\" }" BLOCK(""));
	struct run_result result = AVPC(&deployed, "secrets");
	assert_status(result, 1);
	assert_string_equal(result.out, "");
	assert_contains(result.err, "the deployment's secrets are there");
}

static void lint_finds_an_unused_waiver(void **)
{
	struct deployment_fixture deployed =
		write_deployment("d", "container a { " PROGRAM "}" BLOCK(", dns"));
	struct run_result result = AVPC(&deployed, "lint", TARGET);
	assert_status(result, 1);
	assert_contains(result.err, "no container needs the waiver of dns");
}

static void too_many_replicas_are_refused(void **)
{
	struct buffer body = { .arena = get_test_arena() };
	for (int i = 0; i < 100; i++)
		buffer_format(&body, "sandbox s%dx { image \"i\"; replicas 256 }\n", i);
	struct deployment_fixture deployed =
		write_deployment("d", FORMAT("%s" BLOCK(""), body.bytes));
	assert_contains(compile_for(&deployed, "kubernetes").err, "[too-large]");
}

static void signatures_come_from_a_signed_directory(void **)
{
	struct deployment_fixture deployed = write_deployment(
		"d", "signed by \"key.pub\"; container a { " PROGRAM "}" BLOCK(""));
	const char *avpc = get_program_path("avpc"), *key = FORMAT("%s/key", deployed.directory),
		   *output = compile_manifests(&deployed);
	assert_status(RUN(avpc, "sign", "--new-key", key), 0);
	assert_contains(AVPC(&deployed, "secrets").err, "nothing signs the bundles");
	assert_status(RUN(avpc, "sign", output, "--key", key), 0);
	const char *secrets = get_output(AVPC(&deployed, "secrets", "--signed", output));
	assert_contains(secrets, "d.a.signature");
	assert_string_equal(secrets, get_output(AVPC(&deployed, "secrets", "--key", key)));
}

static void check_says_when_kubectl_fails(void **)
{
	struct deployment_fixture deployed = write_deployment("shop", shop);
	deployed.options.environment = ARGUMENTS("PATH=/nowhere");
	struct run_result result = AVPC(&deployed, "check", TARGET);
	assert_status(result, 2);
	assert_contains(result.err, "kubectl");
	assert_contains(AVPC(&deployed, "check", "-n", "shop").err, "go with --target kubernetes");
}

int main(void)
{
	ROW_TESTS(waiver_tests, waiver_cases, is_an_error_until_it_is_waived);
	ROW_TESTS(refusal_tests, refusals, is_refused);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_files_are_as_expected),
		cmocka_unit_test(a_sandbox_has_one_bundle_on_both_targets),
		cmocka_unit_test(a_file_of_the_users_is_kept),
		cmocka_unit_test(answers_depend_on_the_target),
		cmocka_unit_test(diff_knows_the_target),
		cmocka_unit_test(each_change_to_the_block_is_wider),
		cmocka_unit_test(secrets_are_printed_whole_or_not_at_all),
		cmocka_unit_test(stored_secrets_are_never_packed),
		cmocka_unit_test(lint_finds_an_unused_waiver),
		cmocka_unit_test(too_many_replicas_are_refused),
		cmocka_unit_test(signatures_come_from_a_signed_directory),
		cmocka_unit_test(check_says_when_kubectl_fails),
	};
	return cmocka_run_group_tests(waiver_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(refusal_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
