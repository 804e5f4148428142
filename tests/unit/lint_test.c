/* avpc lint, and diagnostics as JSON and SARIF. */
#include <glob.h>
#include <jansson.h>

#include "tests/support/policies.h"
#include "tools/audit/lint/lint.h"

#define CALL(rules) "profile p extends sealed_call {\n" rules "\n}"
#define PLAIN(rules) "profile p {\n" rules "\n}"
#define PROGRAM "image \"i\"; command \"c\"; "
#define DEPLOYMENT(body) "deployment d {\n" body "\n}"
#define CONTAINER(body) DEPLOYMENT("container a { " PROGRAM "\n" body "\n}")

/* The policy begins on line 1, so the rules of these macros begin on line 2. Each finding is
 * "CODE:LINE", and then ">LINE" for a note in the same file. */
static const struct row {
	const char *name, *policy, *findings, *says;
} rows[] = {
	{ "a grant under a denial", PLAIN("allow read on \"/a/b\"\ndeny read on \"/a\""),
	  "dead-rule:2>3", "read on \"/a/b\"" },
	{ "one right of a grant", PLAIN("allow read, write on \"/a\"\ndeny write on \"/a\""),
	  "dead-rule:2>3", "allow write on" },
	{ "reading without listing", PLAIN("allow read on \"/a\"\ndeny list on \"/a\""), "", "" },
	{ "a grant under a grant", PLAIN("allow read on \"/a\"\nallow list on \"/a/b\""),
	  "redundant-rule:3>2", "" },
	{ "a name is no prefix", PLAIN("allow read on \"/a\", \"/a-b\", \"/ab\""), "", "" },
	{ "a grant that adds a right", PLAIN("allow read on \"/a\"\nallow read, write on \"/a/b\""),
	  "", "" },
	{ "only the second of twins", PLAIN("deny read on \"/a\"\ndeny read on \"/a\""),
	  "redundant-rule:3>2", "denied already" },
	{ "a grant that a parent has", CALL("allow read on \"/usr/share\""), "redundant-rule:2",
	  "" },
	{ "a parent's rule that an heir makes idle",
	  PLAIN("allow read on \"/a/b\"") "\nprofile q extends p { allow read on \"/a\" }", "",
	  "" },
	{ "ports that two denials cover",
	  PLAIN("allow connect tcp 80..90\ndeny connect tcp 70..85, 86..99"), "dead-rule:2>3", "" },
	{ "ports with one left", PLAIN("allow connect tcp 80..90\ndeny connect tcp 70..85, 87..99"),
	  "", "" },
	{ "a port in a range", PLAIN("allow connect tcp 443\nallow connect tcp 400..500"),
	  "redundant-rule:2>3", "" },
	{ "another protocol's port", PLAIN("allow connect udp 443\nallow connect tcp 443"), "",
	  "" },
	{ "a denied scope", PLAIN("allow signal outside\ndeny signal outside"), "dead-rule:2>3",
	  "" },
	{ "a denied syscall", PLAIN("allow syscall read, write\ndeny syscall write"),
	  "dead-rule:2>3", "allow write" },
	{ "a denied member of a group", PLAIN("allow syscall @file_io\ndeny syscall write"), "",
	  "" },
	{ "a group that a parent has", CALL("allow syscall @memory"), "redundant-rule:2",
	  "what it names" },
	{ "a condition that two others cover",
	  PLAIN("allow syscall kill where pid < 5\nallow syscall kill where pid > 2\n"
		"allow syscall kill where pid in { 1, 9 }"),
	  "redundant-rule:4>2", "" },
	{ "a condition that is nearly covered",
	  PLAIN("allow syscall kill where pid < 5\nallow syscall kill where pid > 5\n"
		"allow syscall kill where pid in { 1, 5 }"),
	  "", "" },
	{ "twin syscall rules", PLAIN("allow syscall read\nallow syscall read"),
	  "redundant-rule:3>2", "" },
	{ "a rule that another architecture needs",
	  PLAIN("allow syscall read on x86_64\nallow syscall read"), "redundant-rule:2>3", "" },
	{ "an impossible condition", PLAIN("deny syscall kill where pid < 0 and pid > 0"),
	  "dead-rule:2", "no call of kill" },
	{ "a denial under a stronger one", PLAIN("deny syscall kill with kill\ndeny syscall kill"),
	  "redundant-rule:3>2", "" },
	{ "a stronger denial for some arguments",
	  PLAIN("deny syscall kill\ndeny syscall kill where pid == 1 with kill"), "", "" },

	{ "an executable workspace", CALL("allow execute on $workspace"), "writable-executable:2",
	  "" },
	{ "a writable part of /usr", CALL("allow write on \"/usr/local\""), "writable-executable:2",
	  "\"/usr/local\"" },
	{ "a bound under an executable directory",
	  CALL("param out path under \"/opt/out\"\nallow write on $out"), "writable-executable:3",
	  "" },
	{ "writable beside executable", CALL("allow write on \"/srv\""), "", "" },
	{ "execute without read", CALL("allow execute on \"/srv\""), "execute-without-read:2", "" },
	{ "a part that only executes", PLAIN("allow execute on \"/srv\""), "", "" },
	{ "the scratch root", CALL("allow list on \"/tmp\""), "exposes-workspaces:2", "" },
	{ "a directory in the scratch root", CALL("allow read on \"/tmp/data\""), "", "" },
	{ "the workspace's bound",
	  CALL("param workspace path under \"/srv/turns\"\nallow read on \"/srv\""),
	  "exposes-workspaces:3", "" },
	{ "the workspace's parent",
	  CALL("param home path\nparam workspace path = $home / \"w\"\nallow read on $home"),
	  "exposes-workspaces:4", "" },
	{ "io_uring beside a socket denial",
	  CALL("allow syscall io_uring_setup\ndeny syscall socket"), "undone-rule:2>3",
	  "limits on `socket`" },
	{ "io_uring beside the supervisor",
	  CALL("allow syscall io_uring_setup, socket; allow connect, bind tcp any"),
	  "undone-rule:2", "file metadata" },
	{ "io_uring that is denied again",
	  CALL("allow syscall @async_io\ndeny syscall io_uring_setup"), "", "" },
	{ "ptrace", CALL("allow syscall ptrace"), "undone-rule:2", "ptrace" },
	{ "one of two calls that do the same", CALL("deny syscall unlink"), "undone-rule:2",
	  "unlinkat does the same" },
	{ "both of them", CALL("deny syscall unlink, unlinkat"), "", "" },
	{ "signals beside a time limit", CALL("allow signal outside"), "undone-rule:2",
	  "time limit" },

	{ "an unused let", PLAIN("let a = \"/a\"\nlet b = \"/b\"\nallow read on $a"),
	  "unused-name:3", "$b" },
	{ "a let that only another block names",
	  PLAIN("let a = \"/a\"") "\nprofile q { let a = \"/b\"; allow read on $a }",
	  "unused-name:2", "" },
	{ "a file of names", "let a = 1", "", "" },
	{ "an unused parameter", CALL("param data path"), "unused-name:2", "$data" },
	{ "a parameter that an heir uses",
	  PLAIN("param data path") "\nprofile q extends p { allow read on $data }", "", "" },
	{ "a bound for a parent's parameter", CALL("param workspace path under \"/w\""), "", "" },
	{ "unused declarations",
	  DEPLOYMENT("secret s generated\nvolume v\nnetwork n\ntemplate t { image \"i\" }\n"
		     "container a { " PROGRAM "}"),
	  "unused-name:2 unused-name:3 unused-name:4 unused-name:5", "" },
	{ "a template's unused parameter",
	  DEPLOYMENT("template t(size = 1) { " PROGRAM "}\ncontainer a from t"), "unused-name:2",
	  "$size" },
	{ "a sandbox on its own", DEPLOYMENT("sandbox s { image \"i\" }"), "", "" },
	{ "a sandbox that nobody calls",
	  DEPLOYMENT("sandbox s { image \"i\" }; container a { " PROGRAM "}"), "unused-name:2",
	  "" },
	{ "hosts for a container with no edge",
	  DEPLOYMENT("container a { " PROGRAM "}; container b { " PROGRAM "}; allow b -> g\n"
		     "egress g { allow public on 443; hosts \"x.org\" for a }"),
	  "dead-rule:3", "" },
	{ "root", CONTAINER("user 0"), "root-user:2", "" },
	{ "the engine's socket", CONTAINER("mount \"/var/run/docker.sock\" at \"/s\""),
	  "engine-socket:3", "" },
	{ "a directory with that socket", CONTAINER("mount \"/run\" at \"/s\""), "engine-socket:3",
	  "" },
	{ "the policy's directory", CONTAINER("mount \".\" at \"/s\""), "exposes-policy:3", "" },
	{ "ordinary mounts",
	  CONTAINER("mount \"./data\" at \"/d\" writable; mount \"/srv\" at \"/s\""), "", "" },
	{ "a secret's file in a mount",
	  DEPLOYMENT("secret k from file \"./data/k\"\ncontainer a { " PROGRAM "holds k }\n"
		     "container b { " PROGRAM "mount \"./data\" at \"/d\" }"),
	  "exposes-secret:4>2", "" },
	{ "a template's fault, once",
	  DEPLOYMENT("template t { " PROGRAM "allow syscall ptrace }\n"
		     "container a from t; container b from t"),
	  "undone-rule:2", "" },

	{ "accepted on its line", CALL("allow syscall ptrace # lint: allow undone-rule for gdb"),
	  "", "" },
	{ "accepted above", CALL("  # lint: allow dead-rule, undone-rule\nallow syscall ptrace"),
	  "", "" },
	{ "a string accepts nothing",
	  CALL("env A = \"# lint: allow undone-rule\"; allow syscall ptrace"), "undone-rule:2",
	  "" },
	{ "another code accepted", CALL("allow syscall ptrace # lint: allow undone"),
	  "undone-rule:2", "" },
	{ "the line above accepts only its own",
	  CALL("allow syscall setsid # lint: allow undone-rule\nallow syscall ptrace"),
	  "undone-rule:3", "" },
};

static void test_findings(void **state)
{
	const struct row *row = *state;
	struct compilation *compilation =
		compile_text(FORMAT("avpol 1; use \"std/call\"; %s\n", row->policy));
	assert_string_equal(format_diagnostics(compilation), "");
	lint_policy(compilation);
	diagnostics_sort(&compilation->diagnostics);
	struct buffer found = { .arena = get_test_arena() };
	FOR_EACH(each, &compilation->diagnostics) {
		buffer_join(
			&found, " ",
			FORMAT("%s:%u", (*each)->code,
			       source_get_position(&compilation->sources, (*each)->at.lo).line));
		FOR_EACH(note, &(*each)->notes) {
			struct position position =
				source_get_position(&compilation->sources, note->at.lo);
			if (position.source->index == 0)
				buffer_format(&found, ">%u", position.line);
		}
	}
	assert_string_equal(buffer_get_string(&found), row->findings);
	assert_contains(format_diagnostics(compilation), row->says);
}

#define AVPC(in, ...) \
	RUN_WITH((struct run_options){ .directory = (in) }, get_program_path("avpc"), __VA_ARGS__)

static void the_library_and_the_examples_are_clean(void **)
{
	glob_t found;
	assert_int_equal(glob(get_source_path("{policies,examples,examples/*}/*.avpol"), GLOB_BRACE,
			      nullptr, &found),
			 0);
	for (size_t i = 0; i < found.gl_pathc; i++)
		assert_status(AVPC(nullptr, "lint", found.gl_pathv[i]), 0);
	globfree(&found);
}

static json_t *parse_output(struct run_result result, int status)
{
	assert_status(result, status);
	assert_string_equal(result.err, "");
	json_t *value = json_loads(result.out, 0, nullptr);
	assert_non_null(value);
	return value;
}

static void findings_come_as_json_and_sarif(void **)
{
	const char *directory = create_scratch_directory(), *code, *file, *message, *level;
	write_file(directory, "a b.avpol",
		   "avpol 1\nprofile p {\n\tdeny read on \"/\"\n"
		   "env A = \"é\"; allow read on \"/[x](y){0}\\x1b\"\n}\n");
	int line, column, note_line;
	json_t *value = parse_output(AVPC(directory, "lint", "a b.avpol", "--format", "json"), 1);
	assert_int_equal(json_unpack(value, "{s[{ss s{ss si si} s[{s{si}}]}!]}", "diagnostics",
				     "code", &code, "location", "file", &file, "line", &line,
				     "column", &column, "notes", "location", "line", &note_line),
			 0);
	assert_string_equal(FORMAT("%s %s:%d:%d %d", code, file, line, column, note_line),
			    "dead-rule a b.avpol:4:14 3");
	json_decref(value);

	value = parse_output(AVPC(directory, "lint", "a b.avpol", "--format", "sarif"), 1);
	assert_int_equal(json_unpack(value, "{s[{s[{ss ss s{ss} s[{s{s{ss} s{si}}}]}!]}]}", "runs",
				     "results", "ruleId", &code, "level", &level, "message", "text",
				     &message, "locations", "physicalLocation", "artifactLocation",
				     "uri", &file, "region", "startLine", &line),
			 0);
	assert_string_equal(FORMAT("%s %s %s:%d", level, code, file, line),
			    "warning dead-rule a%20b.avpol:4");
	assert_contains(message, "/\\[x\\](y){{0}}");
	json_decref(value);
}

static void so_do_the_errors_of_a_compile(void **)
{
	const char *directory = create_scratch_directory(), *severity, *help;
	write_file(directory, "bad", "avpol 1\nprofile p { deny syscall ptrase }");
	write_file(directory, "good", "avpol 1\nprofile p { }");
	json_t *value =
		parse_output(AVPC(directory, "compile", "bad", "-o", "out", "--format", "json"), 1);
	assert_int_equal(json_unpack(value, "{s[{ss ss}!]}", "diagnostics", "severity", &severity,
				     "help", &help),
			 0);
	assert_string_equal(FORMAT("%s: %s", severity, help), "error: did you mean `ptrace`?");
	json_decref(value);
	value = parse_output(AVPC(directory, "compile", "good", "-o", "out", "--format", "sarif"),
			     0);
	assert_int_equal(json_unpack(value, "{s[{s[!]}]}", "runs", "results"), 0);
	json_decref(value);
	assert_status(AVPC(directory, "lint", "bad"), 1);
	assert_status(AVPC(directory, "lint", "missing"), 2);
	assert_status(AVPC(directory, "lint", "good", "--format", "html"), 2);
	struct run_result bundle = AVPC(directory, "lint", "out/policy.avpb");
	assert_status(bundle, 2);
	assert_contains(bundle.err, "is a bundle");
}

int main(void)
{
	ROW_TESTS(checks, rows, test_findings);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_library_and_the_examples_are_clean),
		cmocka_unit_test(findings_come_as_json_and_sarif),
		cmocka_unit_test(so_do_the_errors_of_a_compile),
	};
	return cmocka_run_group_tests(checks, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
