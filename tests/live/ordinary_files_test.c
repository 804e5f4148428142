/* Line endings, byte order marks, whitespace and unusual path names do not change any result. */
#include <unistd.h>

#include "base/buffer.h"
#include "base/strings.h"
#include "tests/support/replace.h"
#include "tests/support/sandbox.h"

#define BOM "\xef\xbb\xbf"

enum variant {
	CRLF,
	WITH_BOM,
	NOTEPAD,
	NO_LAST_NEWLINE,
	BLANK_LINES,
	TABS,
	TRAILING_SPACES,
	VARIANT_COUNT
};

static const char *apply_variant(const char *text, enum variant variant)
{
	switch (variant) {
	case CRLF:
		return replace_all(text, "\n", "\r\n");
	case WITH_BOM:
		return FORMAT(BOM "%s", text);
	case NOTEPAD:
		return apply_variant(apply_variant(apply_variant(text, NO_LAST_NEWLINE), CRLF),
				     WITH_BOM);
	case NO_LAST_NEWLINE:
		return arena_copy_substring(get_test_arena(), text, strlen(text) - 1);
	case BLANK_LINES:
		return FORMAT("%s\n  \n\n", text);
	case TABS:
		return replace_all(text, "    ", "\t");
	case TRAILING_SPACES:
		return replace_all(text, "\n", " \n");
	case VARIANT_COUNT:
		break;
	}
	return text;
}

#define POLICY \
	"avpol 1\nuse \"std/call\"\n\n# Für Zoë.\nprofile p extends sealed_call {\n" \
	"    allow read on \"/srv/données\" optional\n    allow connect tcp 443,\n        8000\n" \
	"    deny syscall mmap where (prot has PROT_WRITE\n        and prot has PROT_EXEC)\n}\n"
#define DEPLOYMENT(statements) \
	"echo 'avpol 1; deployment d { " statements "; container c { image \"i\"; command \"c\"; " \
	"holds s } }' >d;"
#define WITH_A_SECRET DEPLOYMENT("secret s generated")
#define SIGNED \
	"echo 'avpol 1; profile p {}' >p; avpc compile p -o out; avpc sign --new-key key;" \
	"avpc sign out --key key;"
#define TOOLS \
	"mkdir ws; echo 'avpol 1; use \"std/call\"; deployment d { sandbox s { image \"i\";" \
	" tool say runs \"/bin/echo\" as sealed_call } }' >d;"

/* `script` reads the file f, which holds `text` or else what `set_up` left there. */
static const struct format {
	const char *name, *text, *set_up, *script, *expected_output;
	/* A bit mask of the variants that this format forbids, or that change its meaning. */
	unsigned exempt;
	bool needs_compose;
} formats[] = {
	{ "a policy", POLICY, .script = "avpc compile f -o out; cksum out/*/* out/policy.avpb",
	  .expected_output = "policy.avpb" },
	{ "its report", POLICY, .script = "avpc explain f; avpc lint f",
	  .expected_output = "/srv/données" },
	{ "its format", POLICY, .script = "avpc fmt f; tr -d '\\r' <f | sed '1s/^" BOM "//'",
	  .expected_output = POLICY },
	{ "a file that is used", POLICY, "echo 'avpol 1; use \"f\"; profile q extends p {}' >main",
	  "avpc compile main -o out; cksum out/policy.avpb", .expected_output = "policy.avpb" },
	{ "a deployment",
	  "avpol 1\ndeployment d {\n    container c {\n        image \"i\"\n        command "
	  "\"c\",\n"
	  "            \"é\"\n    }\n}\n",
	  .script = "avpc compile f -o out; cat out/compose.yml", .expected_output = "services:" },
	{ "a ceiling, and the digest of an approval", POLICY, "sed 's/443/443, 22/' f >wider",
	  "avpc diff --ceiling f wider || :; avpc diff f wider || :",
	  .expected_output = "--approve " },
	{ "an imported profile",
	  "{\n    \"defaultAction\": \"SCMP_ACT_ERRNO\",\n    \"syscalls\": [\n        {\"names\": "
	  "[\"read\"], \"action\": \"SCMP_ACT_ALLOW\", \"comment\": \"für alle\"}\n    ]\n}\n",
	  .script = "avpc import seccomp f", .expected_output = "allow syscall read" },
	{ "a private key", nullptr, SIGNED "cp key f",
	  "avpc sign out --key f; avpc verify out --key key.pub; cksum out/signature",
	  .expected_output = "out/signature" },
	{ "a public key", nullptr, SIGNED "cp key.pub f",
	  "avpc verify out --key f; avp-verify f out/policy.avpb none -- true || :",
	  .expected_output = "avp-run: there is no profile 'none'" },
	{ "a signature", nullptr, SIGNED "cp out/signature f",
	  "cp f out/signature; avpc verify out --key key.pub;"
	  "avp-verify key.pub out/policy.avpb none -- true || :",
	  .expected_output = "avp-run: there is no profile 'none'" },
	{ "a secret", "clé\n", DEPLOYMENT("secret s from file \"./f\""),
	  "avpc up d --no-start; cat .generated/d/carriers/c.env", "=636cc3a9\n",
	  .exempt = 1 << TRAILING_SPACES },
	{ "a restored generated secret", "0123\n", WITH_A_SECRET "mkdir -p .generated/d",
	  "cp f .generated/d/s.generated; avpc up d --no-start; cat .generated/d/carriers/c.env",
	  "=30313233\n", .exempt = 1 << TRAILING_SPACES },
	{ "a Compose file",
	  "services:\n    web:\n        image: i\n    c:\n        privileged: true\n",
	  WITH_A_SECRET, "avpc up d --no-start --with f || :", "at services.c.privileged",
	  1 << TABS, .needs_compose = true },
	{ "a .dockerignore", "**/.generated\n",
	  WITH_A_SECRET "echo 'services: {web: {build: .}}' >y",
	  "cp f .dockerignore; avpc up d --no-start --with y", "d is prepared",
	  .needs_compose = true },
	{ "MCP requests",
	  "{\"jsonrpc\": \"2.0\",    \"id\": 1, \"method\": \"ping\"}\n{\"jsonrpc\": \"2.0\", "
	  "\"id\": 2, "
	  "\"method\": \"tools/call\", \"params\": {\"name\": \"say\", \"arguments\": "
	  "{\"arguments\": "
	  "[\"héllo\"]}}}\n",
	  TOOLS, "avpc mcp d s --workspace ws <f 2>log | sed -E 's/\"duration[a-z_]*\":[0-9.]+//'",
	  .expected_output = "héllo" },
	/* A tab is one character where four spaces were. */
	{ "an editor's document", POLICY, .script = "python3 $scripts/lsp_requests.py | avpc lsp",
	  "\"line\":6,\"character\":22", .exempt = 1 << TABS },
};

static const char *run_bash(const char *directory, const char *script)
{
	const char *programs = FORMAT("PATH=%.*s:/usr/local/bin:/usr/bin:/bin",
				      (int)(strlen(get_program_path("avpc")) - strlen("/avpc")),
				      get_program_path("avpc"));
	struct run_result result =
		RUN_WITH(((struct run_options){ .directory = directory,
						.environment = ARGUMENTS(programs) }),
			 "bash", "-eo", "pipefail", "-c",
			 FORMAT("exec 2>&1; scripts=%s\n%s", get_scripts_directory(), script));
	assert_status(result, 0);
	return result.out;
}

static void require_compose(void)
{
	if (RUN("docker", "compose", "version").status != 0)
		SKIP("`docker compose` is not installed");
}

static void every_variant_gives_the_same_output(void **state)
{
	const struct format *row = *state;
	require_landlock_abi(6);
	if (row->needs_compose)
		require_compose();
	const char *directory = create_scratch_directory();
	if (row->text)
		write_file(directory, "f", row->text);
	run_bash(directory, row->set_up ? row->set_up : ":");
	const char *text = read_file(FORMAT("%s/f", directory), nullptr),
		   *clean = run_bash(directory, row->script);
	assert_contains(clean, row->expected_output);
	for (enum variant variant = 0; variant < VARIANT_COUNT; variant++) {
		if (row->exempt & 1U << variant)
			continue;
		write_file(directory, "f", apply_variant(text, variant));
		const char *actual = run_bash(directory, row->script);
		if (!strings_equal(actual, clean))
			fail_msg("variant %d gives:\n%s\nexpected:\n%s", variant, actual, clean);
	}
}

static void every_variant_of_a_request_and_token_is_accepted(void **)
{
	static const char body[] = "{\n    \"owner\": \"u\",\n    \"tool\": \"bash\",\n"
				   "    \"input\": {\"arguments\": [\"echo héllo\"]}\n}\n";
	const char *directory = create_scratch_directory();
	for (enum variant variant = 0; variant < VARIANT_COUNT; variant++) {
		const char *token =
			write_file(directory, "token", apply_variant(SANDBOX_TOKEN "\n", variant));
		start_sandbox((struct sandbox_config){
			"", .options = ARGUMENTS("--token-file", token), .on_host = true });
		assert_member(
			send_sandbox_request("POST", "/v1/calls", apply_variant(body, variant))
				.body,
			"stdout", "héllo\n");
	}
}

static const struct name {
	const char *name;
} names[] = {
	{ "My Projects (2)" },
	{ "données 資料 данные עברית 👩‍💻" },
	{ "de\xcc\x81"
	  "compose\xcc\x81 no\xc2\xa0"
	  "break" },
	{ "a:b,c=d#e;f&g%20h" },
	{ "it's \"$HOME\" `x` \\ *" },
	{ " ends with a space " },
};

static void works_in_a_directory_of_any_name(void **state)
{
	const char *name = ((const struct name *)*state)->name,
		   *directory = create_scratch_directory();
	require_landlock_abi(6);
	require_user_namespaces();
	require_compose();
	const char *quoted = replace_all(replace_all(name, "\\", "\\\\"), "\"", "\\\"");
	write_file(directory, "name", name);
	write_file(directory, "part",
		   "avpol 1; use \"std/call\"; profile part extends sealed_call {\n"
		   "param data path; allow read on $data; deny write on $workspace / \"kept\" }\n");
	write_file(
		directory, "policy",
		replace_all("avpol 1; use \"std/call\"; use \"@.part\"; profile p extends part {}\n"
			    "deployment d {\n"
			    "secret key from file \"./@.key\"\n"
			    "container c { image \"i\"; command \"c\"; holds key\n"
			    "mount \"./@\" at \"/mnt/@\" }\n"
			    "sandbox s { image \"i\"; tool show runs \"/bin/cat\", \"made\" as "
			    "sealed_call } }\n",
			    "@", quoted));
	assert_int_equal(chown(directory, geteuid(), getegid()), 0);
	assert_string_equal(
		run_bash(directory, load_script("unusual_names.sh")),
		"equal: both allow the same\ndata\nno\nnew\n\"text\":\"new\nd is prepared\n"
		"data\ndata\n");
}

int main(void)
{
	ROW_TESTS(format_tests, formats, every_variant_gives_the_same_output);
	ROW_TESTS(name_tests, names, works_in_a_directory_of_any_name);
	/* Last, because it moves this program into namespaces of its own. */
	const struct CMUnitTest server_tests[] = {
		cmocka_unit_test(every_variant_of_a_request_and_token_is_accepted),
		cmocka_unit_test(sandbox_stops_cleanly),
	};
	return cmocka_run_group_tests(format_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(name_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(server_tests, nullptr, nullptr);
}
