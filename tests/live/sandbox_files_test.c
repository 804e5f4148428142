/* avp-sandbox: read, list, glob and grep. */
#include <unistd.h>

#include "tests/support/sandbox.h"

#define STATEMENTS \
	"mount \"./data\" at \"" SANDBOX_DATA "\"\n" \
	"limit read_lines 3, max_read_lines 5, list_entries 6, glob_matches 6, grep_hits 4"
#define NOT_FOLLOWED ": a symbolic link is not followed; give it as `path` to search it\n"
#define BINARY ": it has a zero byte, so it is not searched as text\n"
#define TREE_NOTES "t/a/loop" NOT_FOLLOWED "t/bin.c" BINARY
#define DENIED ": Permission denied (EACCES)\n"

static struct test_turn create_populated_turn(void)
{
	static struct test_turn turn;
	use_sandbox(STATEMENTS);
	if (turn.path)
		return turn;
	turn = begin_turn("owner");
	write_file(SANDBOX_DATA, "sales.csv", "region,total\nnorth,10\n");
	get_bash_output(
		turn,
		"set -e; seq 9 >numbers; printf '\\xef\\xbb\\xbfone\\r\\n\\ttwo' >saved\n"
		"mkdir -p t/a/b t/.hidden odd out; cd t; echo 'Été 1' >x.c; echo 'été 22' >a/y.c\n"
		"printf 'no\\nété\\r\\n' >a/b/z.h; echo été >.hidden/h.c; printf 'été\\0' >bin.c\n"
		"ln -s .. a/loop; cd ..; : >odd/$'a\\nb\\\\'; mkfifo odd/pipe\n"
		"ln -s /run/secrets out/directory; ln -s /run/secrets/box.token out/file\n"
		"printf '%05000000d needle %0600d\\nneedle\\n' 0 0 >long; printf '%040db' 0 "
		">zeros");
	return turn;
}

static const struct row {
	const char *name, *tool, *input; /* with ' for " */
	const char *out, *err;
	int status;
} rows[] = {
	{ "read keeps every byte", "read", "{'path':'saved'}", "\xef\xbb\xbfone\r\n\ttwo", "", 0 },
	{ "read a mount", "read", "{'path':'/run/data/sales.csv'}", "region,total\nnorth,10\n", "",
	  0 },
	{ "read stops at the usual limit", "read", "{'path':'numbers'}", "1\n2\n3\n",
	  "There is more, from offset 4.\n", 0 },
	{ "read stops at the highest limit", "read", "{'path':'numbers','offset':2,'limit':99}",
	  "2\n3\n4\n5\n6\n", "There is more, from offset 7.\n", 0 },
	{ "read to the very end", "read", "{'path':'numbers','offset':7}", "7\n8\n9\n", "", 0 },
	{ "read past the end", "read", "{'path':'numbers','offset':9223372036854775807}", "", "",
	  0 },
	{ "read past a very long line", "read", "{'path':'long','offset':2}", "needle\n", "", 0 },
	{ "read what is missing", "read", "{'path':'--help'}", "",
	  "--help: No such file or directory (ENOENT)\n", 1 },
	{ "read a directory", "read", "{'path':'t'}", "", "t: Is a directory (EISDIR)\n", 1 },
	{ "read a FIFO", "read", "{'path':'odd/pipe'}", "", "only a regular file can be read\n",
	  1 },
	{ "read a device", "read", "{'path':'/dev/zero'}", "", "only a regular file can be read\n",
	  1 },
	{ "read the token", "read", "{'path':'/run/secrets/box.token'}", "",
	  "/run/secrets/box.token" DENIED, 1 },
	{ "read through a link", "read", "{'path':'out/file'}", "", "out/file" DENIED, 1 },
	{ "read through ..", "read", "{'path':'/run/data/../secrets/box.token'}", "",
	  "/run/data/../secrets/box.token" DENIED, 1 },
	{ "read /proc", "read", "{'path':'/proc/self/environ'}", "", "/proc/self/environ" DENIED,
	  1 },

	{ "list", "list", "{'path':'t'}", ".hidden/\na/\nbin.c\nx.c\n", "", 0 },
	{ "list the workspace", "list", "{}", "long\nnumbers\nodd/\nout/\noutbox/\nsaved\n",
	  "There is more, from offset 7.\n", 0 },
	{ "list the rest", "list", "{'offset':7}", "t/\nzeros\n", "", 0 },
	{ "list odd names", "list", "{'path':'odd'}", "a\\x0ab\\x5c\npipe\n", "", 0 },
	{ "list a file", "list", "{'path':'saved'}", "", "saved: Not a directory (ENOTDIR)\n", 1 },
	{ "list the workspaces", "list", "{'path':'..'}", "", ".." DENIED, 1 },
	{ "list through a link", "list", "{'path':'out/directory'}", "", "out/directory" DENIED,
	  1 },

	{ "glob", "glob", "{'pattern':'t/*.[ch]'}", "t/bin.c\nt/x.c\n", "", 0 },
	{ "glob any depth", "glob", "{'pattern':'**/?.*','path':'t'}",
	  "t/a/b/z.h\nt/a/y.c\nt/x.c\n", "t/a/loop" NOT_FOLLOWED, 0 },
	{ "glob finds each path once", "glob", "{'pattern':'t/**/**/b/**/**'}", "t/a/b/z.h\n",
	  "t/a/loop" NOT_FOLLOWED, 0 },
	{ "glob a dot by name", "glob", "{'pattern':'t/.*/*'}", "t/.hidden/h.c\n", "", 0 },
	{ "glob directories", "glob", "{'pattern':'t/*/'}", "t/a/\n", "", 0 },
	{ "glob without a wildcard", "glob", "{'pattern':'t/a/y.c'}", "t/a/y.c\n", "", 0 },
	{ "glob a mount", "glob", "{'pattern':'/run/data/*','path':'t'}", "/run/data/sales.csv\n",
	  "", 0 },
	{ "glob nothing", "glob", "{'pattern':'*.none'}", "", "", 0 },
	{ "glob cannot start with ..", "glob", "{'pattern':'../secrets/*','path':'/run/data'}", "",
	  "/run/data/../secrets/" DENIED, 1 },
	{ "glob cannot contain ..", "glob", "{'pattern':'*/../../*'}", "",
	  "`..` cannot follow a wildcard\n", 1 },
	{ "glob does not reveal that a file exists", "glob", "{'pattern':'/run/secrets/box.token'}",
	  "", "/run/secrets/" DENIED, 1 },
	{ "glob through a link", "glob", "{'pattern':'out/*/*'}", "",
	  "out/directory: Permission denied\n", 0 },

	{ "grep plain text", "grep", "{'pattern':'été','path':'t'}",
	  "t/.hidden/h.c:1:été\nt/a/b/z.h:2:été\nt/a/y.c:1:été 22\n", TREE_NOTES, 0 },
	{ "grep a pattern", "grep", "{'pattern':'^.t. \\\\d+$','path':'t'}",
	  "t/a/y.c:1:été 22\nt/x.c:1:Été 1\n", TREE_NOTES, 0 },
	{ "grep to the end of a CRLF line", "grep", "{'pattern':'té$','glob':'*.h','path':'t/a/b'}",
	  "t/a/b/z.h:2:été\n", "", 0 },
	{ "grep ignoring case", "grep", "{'pattern':'ÉTÉ 1','ignore_case':true,'glob':'t/*'}",
	  "t/x.c:1:Été 1\n", "t/bin.c" BINARY, 0 },
	{ "grep a last line with no end", "grep", "{'pattern':'two','path':'saved'}",
	  "saved:2:\ttwo\n", "", 0 },
	{ "grep stops at its limit", "grep", "{'pattern':'','path':'numbers','offset':4}",
	  "numbers:4:4\nnumbers:5:5\nnumbers:6:6\nnumbers:7:7\n", "There is more, from offset 8.\n",
	  0 },
	{ "grep does not match across lines", "grep", "{'pattern':'1\\\\s2','path':'numbers'}", "",
	  "", 0 },
	{ "grep a binary file", "grep", "{'pattern':'t','path':'t/bin.c'}", "",
	  "t/bin.c: it has a zero byte, so it is not searched as text\n", 0 },
	{ "grep skips FIFOs", "grep", "{'pattern':'a','path':'odd'}", "", "", 0 },
	{ "grep an invalid pattern", "grep", "{'pattern':'a(b'}", "",
	  "the pattern is wrong at byte 3: missing closing parenthesis\n", 1 },
	{ "grep a pattern that would never end", "grep",
	  "{'pattern':'^(0|00|0*)*$','path':'zeros'}", "",
	  "zeros: the pattern takes too much work on this file\nthe search is incomplete\n", 1 },
	{ "grep follows no link", "grep", "{'pattern':'5d0c','path':'out'}", "",
	  "out/directory" NOT_FOLLOWED "out/file" NOT_FOLLOWED, 0 },
	{ "grep the secrets", "grep", "{'pattern':'.','path':'out/directory'}", "",
	  "out/directory" DENIED, 1 },
};

static struct test_turn get_unusual_files_turn(void)
{
	static struct test_turn turn;
	use_sandbox(STATEMENTS);
	if (turn.path)
		return turn;
	turn = begin_turn("owner");
	get_bash_output(
		turn,
		"set -e; mkdir -p n/lib n/.ci 'n/[id]' text bin; cd n; ln -s lib link\n"
		"echo hit | tee a.ts b.tsx lib/c.ts .ci/d.yml '[id]/p.js' >/dev/null\n"
		"touch é.txt $'e\\xcc\\x81.md' $'\\xe9.old' 日本.txt $(printf a%.0s {1..200})\n"
		"cd ../text; printf 'caf\\xe9 end\\n' >latin1; printf 'a\\r\\nb\\r\\n' >crlf\n"
		"printf 'a\\rb\\rc\\r' >cr; printf '\\xef\\xbb\\xbfid\\n' >bom\n"
		"printf '\\xff\\xfeh\\0i\\0' >utf16; printf '%04194302dneedle\\n' 0 >long\n"
		"{ printf '%065535d\\n' 0; printf 'x\\0\\n'; } >late\n"
		"for i in {1..7}; do printf '\\0' >../bin/$i; done");
	return turn;
}

static const struct row unusual_file_rows[] = {
	{ "? matches a character", "glob", "{'pattern':'n/?.{txt,md,old}'}",
	  "n/e\u0301.md\nn/é.txt\nn/\\xe9.old\n", "", 0 },
	{ "a range matches a character", "glob", "{'pattern':'n/[à-ü].txt'}", "n/é.txt\n", "", 0 },
	{ "a named class is Unicode", "glob", "{'pattern':'n/[[:alpha:]][!a].txt'}", "n/日本.txt\n",
	  "", 0 },
	{ "an invalid class is reported", "glob", "{'pattern':'n/[z-a].ts'}", "",
	  "[z-a]: not a valid character class, so it matches only its own text\n", 0 },
	{ "braces", "glob", "{'pattern':'n/*.{tsx,ts,t?}'}", "n/a.ts\nn/b.tsx\n", "", 0 },
	{ "nested braces with a slash", "glob", "{'pattern':'n/{lib/*,{a,z}}.ts'}",
	  "n/a.ts\nn/lib/c.ts\n", "", 0 },
	{ "an empty alternative", "glob", "{'pattern':'n/{,lib}/*.ts'}", "n/a.ts\nn/lib/c.ts\n", "",
	  0 },
	{ "too many alternatives", "glob", "{'pattern':'{a,b,c}{a,b,c}{a,b,c}{a,b,c}{a,b,c}{a,b}'}",
	  "", "the braces expand to more than 256 patterns\n", 1 },
	{ "an absolute alternative", "glob", "{'pattern':'{/usr,n}/*'}", "",
	  "`/usr/*` must be relative; give its directory as `path`\n", 1 },
	{ "brackets in a directory name", "glob", "{'pattern':'n/[id]/*.js'}", "n/[id]/p.js\n", "",
	  0 },
	{ "a trailing slash matches a link", "glob", "{'pattern':'n/l*/'}", "n/lib/\nn/link/\n", "",
	  0 },
	{ "many stars do not backtrack", "glob", "{'pattern':'n/a*a*a*a*a*a*a*a*a*a*a*a*a?b'}", "",
	  "", 0 },
	{ "hidden names are reported", "glob", "{'pattern':'n/*/*.yml'}", "",
	  "No match. Wildcards skipped names that begin with a dot; `.*` matches those.\n", 0 },
	{ "unsupported syntax is reported", "glob", "{'pattern':'n/@(a|b).ts'}", "",
	  "No match. A glob has only *, **, ?, [...], {a,b} and \\ as an escape.\n", 0 },

	{ "grep with braces", "grep", "{'pattern':'hit','path':'n','glob':'{*.tsx,lib/*}'}",
	  "n/b.tsx:1:hit\nn/lib/c.ts:1:hit\n", "n/link" NOT_FOLLOWED, 0 },
	{ "grep with a glob that matches no file", "grep",
	  "{'pattern':'hit','path':'n','glob':'n/*.ts'}", "",
	  "No file was searched: none matches `glob`, which is relative to `path`.\n", 0 },
	{ "grep across a Latin-1 byte", "grep", "{'pattern':'caf.*end','path':'text/latin1'}",
	  "text/latin1:1:café end\n", "", 0 },
	{ "grep for a Latin-1 letter", "grep",
	  "{'pattern':'CAFÉ','path':'text/latin1','ignore_case':true}", "text/latin1:1:café end\n",
	  "text/latin1: its bytes that are not UTF-8 were searched as Latin-1\n", 0 },
	{ "grep after a byte-order mark", "grep", "{'pattern':'^id$','path':'text/bom'}",
	  "text/bom:1:id\n", "", 0 },
	{ "grep for a byte-order mark", "grep", "{'pattern':'^\\\\x{FEFF}','path':'text/bom'}",
	  "text/bom:1:id\n", "", 0 },
	{ "grep for CRLF", "grep", "{'pattern':'b\\\\r$','path':'text/crlf'}", "text/crlf:2:b\n",
	  "", 0 },
	{ "grep does not take CRLF for trailing space", "grep",
	  "{'pattern':'\\\\s$','path':'text/crlf'}", "", "", 0 },
	{ "grep anchors at a lone CR", "grep", "{'pattern':'^b$','path':'text/cr'}",
	  "text/cr:1:a\rb\rc\n", "", 0 },
	{ "grep reports a multi-line pattern", "grep",
	  "{'pattern':'a\\\\r\\\\nb','path':'text/crlf'}", "",
	  "No match. Each line is matched separately, so a match cannot span lines.\n", 0 },
	{ "grep reports what it did not search", "grep", "{'pattern':'needle|hi','path':'text'}",
	  "",
	  "text/late: it has a zero byte, so it is not searched from line 2\n"
	  "text/long: line 1 is searched in pieces of 4 MiB; no match spans two\n"
	  "text/utf16: it is UTF-16 or UTF-32, so it is not searched; convert it to UTF-8\n",
	  0 },
	{ "grep counts binary files", "grep", "{'pattern':'a','path':'bin'}", "",
	  "bin/1" BINARY "bin/2" BINARY "bin/3" BINARY "bin/4" BINARY "bin/5" BINARY
	  "Further binary files or symbolic links not searched: 2.\n",
	  0 },
	{ "read reports UTF-16", "read", "{'path':'text/utf16'}", "\ufffd\ufffdh",
	  "text/utf16: it is UTF-16 or UTF-32, and is printed unconverted\n", 0 },
};

static void check_row(struct test_turn turn, const struct row *row)
{
	char *input = FORMAT("%s", row->input);
	for (char *quote; (quote = strchr(input, '\''));)
		*quote = '"';
	json_t *result = call_tool(turn, row->tool, retain_json(json_loads(input, 0, nullptr)));
	assert_member(result, "stdout", row->out);
	/* A sanitizer warns that it cannot read /proc. */
	if (IS_SANITIZED)
		assert_contains(get_member_string(result, "stderr"), row->err);
	else
		assert_member(result, "stderr", row->err);
	assert_member(result, "exit_code", row->status ? "1" : "0");
	assert_member(result, "truncated", strstr(row->err, "There is more") ? "true" : "false");
}

static void check_output(void **state)
{
	check_row(create_populated_turn(), *state);
}

static void test_unusual_file(void **state)
{
	check_row(get_unusual_files_turn(), *state);
}

static const char *get_stdout(struct test_turn turn, const char *tool, json_t *input)
{
	return get_member_string(call_tool(turn, tool, input), "stdout");
}

/* `path` is as a tool printed it, and the file's content is "content". */
static void check_path_is_accepted(struct test_turn turn, const char *path)
{
	const char *hit = FORMAT("%s:1:content\n", path);
	assert_string_equal(get_stdout(turn, "read", JSON("{ss}", "path", path)), "content\n");
	assert_string_equal(get_stdout(turn, "glob", JSON("{ss}", "pattern", path)),
			    FORMAT("%s\n", path));
	assert_string_equal(get_stdout(turn, "grep", JSON("{ss ss}", "pattern", "c", "path", path)),
			    hit);
	assert_string_equal(get_stdout(turn, "grep", JSON("{ss ss}", "pattern", "c", "glob", path)),
			    hit);
}

static void test_printed_names_are_accepted(void **)
{
	static const char *const names[] = { "b\\\\s",	  "a\\nb",    "\\xe9\\xff",    "\\\\x5c",
					     "u\\\\x2dv", "[id].tsx", "[[...my-app]]", "{a,b}",
					     "*?",	  " (é) ",    "a\\\\",	       "\\x7f\\t" };
	use_sandbox(STATEMENTS);
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		struct test_turn turn = begin_turn("owner");
		get_bash_output(
			turn,
			FORMAT("n=$'%s'; mkdir -p \"d/$n\"; echo content >\"d/$n/$n\"", names[i]));
		const char *listed = get_stdout(turn, "list", JSON("{ss}", "path", "d"));
		const char *directory = FORMAT("d/%.*s", (int)strlen(listed) - 1, listed);
		listed = get_stdout(turn, "list", JSON("{ss}", "path", directory));
		check_path_is_accepted(
			turn, FORMAT("%s%.*s", directory, (int)strlen(listed) - 1, listed));
		end_turn(turn);
	}
}

static void test_path_longer_than_path_max_is_accepted(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn turn = begin_turn("owner");
	get_bash_output(turn, "perl -e 'for (1..40) { mkdir q(d) x 250; chdir q(d) x 250 }"
			      "open F, q(>f); print F qq(content\\n)'");
	const char *printed = get_stdout(turn, "glob", JSON("{ss}", "pattern", "**/f"));
	assert_int_equal(strlen(printed), 40 * 251 + 2);
	check_path_is_accepted(turn, FORMAT("%.*s", (int)strlen(printed) - 1, printed));
}

static void grep_shows_the_match_in_a_long_line(void **)
{
	json_t *result = call_tool(create_populated_turn(), "grep",
				   JSON("{ss ss}", "pattern", "needle", "path", "long"));
	assert_member(result, "stdout",
		      FORMAT("long:1:...%099d needle %0393d...\nlong:2:needle\n", 0, 0));
}

static void a_symlink_race_cannot_escape(void **)
{
	use_sandbox(STATEMENTS);
	struct test_turn turn = begin_turn("owner");
	int swapper = send_bash(
		turn, "echo harmless >real; perl -e 'for (;;) { for (q(real), "
		      "q(/run/secrets/box.token)) { symlink $_, q(n); rename q(n), q(f) } }'");
	WAIT_FOR_SANDBOX(has_file(turn, "f"));
	unsigned harmless = 0, denied = 0;
	for (unsigned i = 0; i < 40 || (i < 2000 && (!harmless || !denied)); i++) {
		json_t *result = call_tool(turn, "read", JSON("{ss}", "path", "f"));
		assert_null(strstr(get_member_string(result, "stdout"), SANDBOX_TOKEN));
		harmless += strcmp(get_member_string(result, "stdout"), "harmless\n") == 0;
		denied += strstr(get_member_string(result, "stderr"), DENIED) != nullptr;
	}
	close(swapper);
	assert_true(harmless > 0 && denied > 0);
}

static void the_policy_selects_the_file_tools_profile(void **)
{
	start_sandbox((struct sandbox_config){
		"files as narrow",
		.profiles = "profile narrow extends basic_syscalls { param workspace path\n"
			    "allow read on $workspace; workdir $workspace\n"
			    "allow read, execute on \"/usr/lib\", \"/lib64\" optional }" });
	struct test_turn turn = begin_turn("owner");
	get_bash_output(turn, "cp /etc/passwd copy");
	assert_member(call_tool(turn, "read", JSON("{ss}", "path", "copy")), "exit_code", "0");
	assert_contains(
		get_member_string(call_tool(turn, "read", JSON("{ss}", "path", "/etc/passwd")),
				  "stderr"),
		DENIED);
}

int main(void)
{
	ROW_TESTS(outputs, rows, check_output);
	ROW_TESTS(unusual_file_tests, unusual_file_rows, test_unusual_file);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(grep_shows_the_match_in_a_long_line),
		cmocka_unit_test(test_printed_names_are_accepted),
		cmocka_unit_test(test_path_longer_than_path_max_is_accepted),
		cmocka_unit_test(a_symlink_race_cannot_escape),
		cmocka_unit_test(the_policy_selects_the_file_tools_profile),
		cmocka_unit_test(sandbox_stops_cleanly),
	};
	return cmocka_run_group_tests(outputs, nullptr, nullptr) +
	       cmocka_run_group_tests(unusual_file_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
