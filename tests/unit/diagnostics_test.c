/* Each error gives one diagnostic, with its code, at exactly the text between [[ and ]]. */
#include <glob.h>

#include "base/strings.h"
#include "tests/support/policies.h"

/* clang-format off */
static const struct row {
	const char *name, *policy, *code, *says;
} rows[] = {
	{ "no version", "avpol[[]]", "syntax", "expected a number" },
	{ "a newer version", "avpol [[2]]", "version", "reads version 1" },
	{ "a version with a fraction", "avpol [[1.5]]", "version", "reads version 1" },
	{ "two versions", "avpol 1\n[[avpol 1]]", "version", "must appear once" },

	{ "an unclosed string", "allow read on [[\"/a]]", "bad-character", "not closed" },
	{ "Latin-1 in a string", "allow read on [[\"/caf\xe9\"]]", "bad-character", "UTF-8" },
	{ "a direction override", "allow read on [[\"/\xe2\x80\xae" "a\xe2\x80\xac\"]]", "bad-character", "\\xe2\\x80\\xae" },
	{ "an escape in a comment", "# [[\033]][8m", "bad-character", "\\x1b" },
	{ "single quotes", "allow read on [['/a']]", "bad-character", "double quotes" },
	{ "curly quotes", "allow read on [[“/a”]]", "bad-character", "curly" },
	{ "a no-break space", "allow[[\xc2\xa0]]read on \"/a\"", "bad-character", "no-break" },
	{ "a zero-width space", "allow [[\xe2\x80\x8b]]read on \"/a\"", "bad-character", "zero-width" },
	{ "a lone carriage return", "waive scopes[[\r]]waive rename", "bad-character", "carriage return" },
	{ "only carriage returns", "avpol 1[[\r]]# notes\rprofile p {\r}\r", "bad-character", "LF or CRLF" },
	{ "C's and", "allow syscall kill where pid > 0 [[&& sig == 0]]", "bad-character", "`and`" },
	{ "C's comment", "[[// none]]", "bad-character", "starts with `#`" },
	{ "a star", "allow syscall [[*]]", "bad-character", "@all" },
	{ "an unknown escape", "env A = \"C:[[\\U]]sers\"", "bad-escape", "the escapes are" },
	{ "an escaped zero", "env A = \"[[\\x]]00\"", "bad-escape", "\\x01" },

	{ "a misspelt statement", "[[alow]] read on \"/a\"", "syntax", "did you mean `allow`?" },
	{ "a rule outside a profile", "avpol 1\n[[allow]] read on \"/a\"", "syntax", "`profile`" },
	{ "no `on`", "allow read [[\"/a\"]]", "syntax", "allow read on" },
	{ "no comma", "allow read [[write]]", "syntax", "`,` or `on`" },
	{ "a path without quotes", "allow read on [[/]]etc", "syntax", "double quotes" },
	{ "a misspelt `syscall`", "allow [[sycall]] read", "syntax", "did you mean `syscall`?" },
	{ "no `syscall`", "deny ptrace[[]]", "syntax", "`deny syscall NAME" },
	{ "no protocol", "allow connect [[443]]", "syntax", "connect tcp 443" },
	{ "no port", "allow connect [[tcp]]", "syntax", "names no port" },
	{ "a range with a dash", "allow bind tcp 80[[-90]]", "syntax", "8000..8010" },
	{ "a space before a unit", "limit time 10 [[s]]", "syntax", "without a space" },
	{ "braces round paths", "allow read on [[{]] \"/a\" }\nwaive scopes", "syntax", "commas" },
	{ "braces round ports", "allow bind tcp [[{]] 80 }\nwaive scopes", "syntax", "commas" },
	{ "one equals sign", "allow syscall kill where pid [[=]] 0", "syntax", "`==`" },
	{ "a mask without parentheses", "allow syscall kill where pid [[&]] 1 == 0", "syntax", "parentheses" },
	{ "`not in`", "allow syscall kill where pid [[not]] in { 1 }", "syntax", "comes first" },
	{ "an open parenthesis", "allow syscall kill where (pid > 0[[]]\nwaive scopes", "syntax", "`)`" },
	{ "a comma at the end", "allow syscall read,[[]]\nparam a path", "syntax", "a value" },
	{ "an open block", "profile p [[{]]\nwaive scopes", "syntax", "never closed" },
	{ "a value after `outside`", "allow signal outside [[9]]", "syntax", "nothing follows" },

	{ "C's octal", "deny syscall chmod where mode == [[0644]]", "bad-number", "0o644" },
	{ "65 bits", "limit output [[18446744073709551616]]", "bad-number", "64 bits" },
	{ "a digit of another base", "limit output [[0b12]]", "bad-number", "base" },
	{ "two prefixes", "limit output [[0x0x1]]", "bad-number", "base" },
	{ "four decimals", "limit time [[1.0001s]]", "bad-number", "three decimals" },
	{ "a duration without a unit", "limit time [[10]]", "bad-number", "10s" },
	{ "no time", "limit time [[0s]]", "bad-number", "`none`" },
	{ "a negative size", "limit memory [[-1]]", "bad-number", "negative" },
	{ "a size that overflows", "limit memory [[99999999TiB]]", "bad-number", "too large" },
	{ "half a byte", "limit memory [[1.5]]", "bad-number", "whole" },
	{ "half a CPU second", "limit cpu_time [[1500ms]]", "bad-number", "whole seconds" },
	{ "a port past the last", "allow bind tcp [[65536]]", "bad-number", "0 to 65535" },
	{ "a backward range", "allow bind tcp [[90..80]]", "bad-number", "greater than its end" },
	{ "an errno past the last", "deny syscall read with [[4096]]", "bad-number", "0 to 4095" },
	{ "a fraction of an argument", "deny syscall kill where pid == [[1.5]]", "bad-number", "whole" },

	{ "a relative path", "allow read on [[\"data\"]]", "bad-path", "not absolute" },
	{ "a variable in a string", "allow read on [[\"$HOME/a\"]]", "bad-path", "literal" },
	{ "a step up", "allow read on [[\"/a/../b\"]]", "bad-path", "`..`" },
	{ "a step up from a parameter", "param a path; allow read on [[$a / \"..\"]]", "bad-path", "`..`" },
	{ "an absolute part", "param a path; allow read on $a / [[\"/b\"]]", "bad-path", "leading slash" },
	{ "an empty start", "allow read on [[\"\" / \"etc\"]]", "bad-path", "not absolute" },
	{ "a dot in a name", "profile [[a.b]] {}", "bad-name", "dot" },
	{ "= in a variable's name", "param a path from env [[\"A=B\"]]", "bad-name", "`=`" },

	{ "a misspelt right", "allow [[reed]] on \"/a\"", "unknown-word", "did you mean `read`?" },
	{ "an unknown right", "allow [[append]] on \"/a\"", "unknown-word", "choose from list, read" },
	{ "an unknown protocol", "allow connect [[sctp]] 1", "unknown-word", "tcp, udp" },
	{ "a misspelt limit", "limit [[tim]] 1s", "unknown-word", "`time`" },
	{ "an unknown unit", "limit time [[1week]]", "unknown-word", "ms, s, m, h" },
	{ "a misspelt claim", "waive [[scope]]", "unknown-word", "`scopes`" },
	{ "an unknown type", "param a [[directory]]", "unknown-word", "path, text" },
	{ "an unknown architecture", "allow syscall read on [[riscv]]", "unknown-word", "x86_64, aarch64" },
	{ "a misspelt syscall", "deny syscall [[ptrase]]", "unknown-syscall", "did you mean `ptrace`?" },
	{ "a misspelt group", "allow syscall [[@memry]]", "unknown-syscall", "`@memory`" },
	{ "a misspelt argument", "allow syscall socket where [[domian]] == 1", "unknown-argument", "`domain`" },
	{ "an argument too many", "allow syscall close where [[arg5]] == 1", "unknown-argument", "close(fd)" },
	{ "a misspelt constant", "allow syscall socket where domain == [[AF_INTE]]", "unknown-constant", "`AF_INET`" },
	{ "a misspelt errno", "deny syscall read with [[EPREM]]", "unknown-action", "`EPERM`" },
	{ "a misspelt name", "let fonts = \"/f\"; allow read on [[$font]]", "unknown-name", "`$fonts`" },
	{ "an undeclared home", "allow read on [[$home]]", "unknown-name", "from env \"HOME\"" },
	{ "a mistake in an unused name", "let a = [[$nothing]]", "unknown-name", "not defined" },
	{ "a parent's private name", "profile a { let x = \"/x\" }\nprofile p extends a { workdir [[$x]] }", "unknown-name", "not defined" },
	{ "a misspelt parent", "use \"std/call\"\nprofile p extends [[sealed_cal]] { workdir $workspace }", "unknown-profile", "`sealed_call`" },
	{ "a forgotten use", "profile p extends [[sealed_call]] {}", "unknown-profile", "add `use \"std/call\"`" },
	{ "a misspelt module", "use [[\"std/cal\"]]\nprofile p extends sealed_call {}", "unknown-module", "`std/call`" },
	{ "a missing file", "use [[\"no such.avpol\"]]", "unreadable-file", "No such file" },
	{ "a directory for a file", "use [[\"/\"]]", "unreadable-file", "Is a directory" },

	{ "a word for a string", "env A = [[b]]", "wrong-type", "double quotes" },
	{ "a name without its $", "param data path; allow read on [[data]]", "wrong-type", "`$data`" },
	{ "text for a path", "param a text; allow read on [[$a]]", "wrong-type", "declared here" },
	{ "a parameter for a port", "param a text; allow bind tcp [[$a]]", "wrong-type", "until launch" },
	{ "a list for one value", "let a = \"/a\", \"/b\"; workdir [[$a]]", "wrong-type", "list of 2" },
	{ "a list after ==", "let a = 1, 2; allow syscall kill where pid == [[$a]]", "wrong-type", "use `in`" },
	{ "33 bits in an int", "deny syscall socket where domain == [[0x100000002]]", "out-of-range", "signed 32-bit" },
	{ "a bound past the signed range", "deny syscall kill where pid < [[0x80000000]]", "out-of-range", "signed" },
	{ "a negative bound on a size", "deny syscall read where count > [[-1]]", "out-of-range", "unsigned 64-bit" },
	{ "bits outside the mask", "deny syscall kill where (sig & 1) == [[2]]", "out-of-range", "never match" },
	{ "a default outside its bound", "[[param a path = \"/ab\" under \"/a\"]]", "out-of-range", "not under" },
	{ "a flag that is zero", "deny syscall openat where [[flags has O_RDONLY]]", "no-bits", "O_ACCMODE" },

	{ "an optional denial", "[[deny read on \"/a\" optional]]", "misplaced", "needs no" },
	{ "an allow with an action", "allow syscall read with [[kill]]", "misplaced", "only `deny`" },
	{ "a bound on text", "param a text under [[\"/a\"]]", "misplaced", "only a path" },
	{ "a profile twice", "profile p {}\nprofile [[p]] {}", "duplicate-name", "test.avpol:2:9: note" },
	{ "a name twice", "let a = 1\nlet [[a]] = 1", "duplicate-name", "test.avpol:2:5: note" },
	{ "a limit twice", "limit time 1s\nlimit [[time 2s]]", "set-twice", "test.avpol:2:7: note" },
	{ "a variable twice", "env A inherit\n[[env A none]]", "set-twice", "`env A`" },
	{ "parents that disagree", "profile a { limit time 1s }\nprofile b { limit time none }\n[[profile p extends a, b]] {}", "parents-disagree", "from `b`" },
	{ "two types", "profile a { param x path }\nprofile p extends a { [[param x text]] }", "parameter-clash", "types" },
	{ "a changed bound", "profile a { param x path under \"/a\" }\nprofile p extends a { [[param x path under \"/\"]] }", "parameter-clash", "bounds" },
	{ "two defaults", "profile a { [[param x text = \"a\"]] }\nprofile b { param x text = \"b\" }\nprofile p extends a, b {}", "parameter-clash", "defaults" },
	{ "a profile that is its own ancestor", "profile a extends b {}\nprofile b extends [[a]] {}", "cycle", "depends on itself" },
	{ "a name made of itself", "let a = $b\nlet b = [[$a]]", "cycle", "depends on itself" },
	{ "defaults in a circle", "[[param a path = $b]]\nparam b path = $a", "cycle", "depends on itself" },

	{ "a denial beneath a grant", "allow bind on \"/ws\"\n[[deny bind on \"/ws/.git/hooks\"]]", "deny-beneath-grant", "test.avpol:2:1: note" },
	{ "the same, past a neighbour that sorts between", "allow read on \"/a\", \"/a-b\", \"/a.b\"\n[[deny list on \"/a/c\"]]", "deny-beneath-grant", "\"/a\" is granted" },
	{ "the same, beneath a parameter", "param a path; allow read on $a\n[[deny list on $a / \"b\"]]", "deny-beneath-grant", "$a is granted" },
	{ "a parameter beneath the root", "param a path; allow read on \"/\"\n[[deny list on $a]]", "deny-beneath-grant", "\"/\" is granted" },
	{ "a part of /proc", "allow read on \"/proc\"\n[[deny read on \"/proc/keys\"]]", "deny-beneath-grant", "a part out of /proc" },
	{ "a grant inside a hidden path", "allow read on \"/a\"; deny read on \"/a/b\"\n[[allow write on \"/a/b/log\"]]", "grant-inside-carve-out", "\"/a/b\" is denied" },
	{ "an unknown private part", "private [[netwrok]]", "unknown-word", "`network`" },
	{ "a port of the host in a private network", "private network\n[[allow connect tcp 443]]", "private-conflict", "has `private network`" },
	{ "a signal out of private processes", "private proc\n[[allow signal outside]]", "private-conflict", "has `private proc`" },
	{ "an abstract socket out of a private network", "private network\n[[allow abstract_socket outside]]", "private-conflict", "has `private network`" },
	{ "a carve-out in a private directory", "private tmp; allow write on \"/tmp\"\n[[deny write on \"/tmp/a\"]]", "private-conflict", "has `private tmp`" },
	{ "a denial with a pattern", "deny read on [[\"/home/*/.ssh\"]]", "literal-star", "warning" },
	{ "a denial with a shell variable", "deny read on [[\"/home/$USER/.ssh\"]]", "literal-dollar", "warning" },
	{ "two errnos", "deny syscall kill where pid > 5 with EIO\n[[deny syscall kill where pid < 7]]", "errno-conflict", "kill(pid = 6" },
	{ "two errnos through a group", "deny syscall read with EIO\n[[deny syscall @all]]", "errno-conflict", "both EIO and EPERM" },
	{ "a failed `can`", "[[assert can read \"/a\"]]", "assertion-failed", "no rule allows read" },
	{ "a failed `cannot`", "allow read on \"/a/b\"\n[[assert cannot read \"/a\"]]", "assertion-failed", "for example, read \"/a/b\"" },
	{ "a port in a range", "allow connect tcp 22\n[[assert cannot connect tcp 1..1023]]", "assertion-failed", "connect tcp 22" },
	{ "one architecture", "allow syscall ptrace on aarch64\n[[assert cannot syscall ptrace]]", "assertion-failed", "on aarch64" },
	{ "a parent's assertion", "profile a { [[assert cannot signal outside]] }\nprofile p extends a { allow signal outside }", "assertion-failed", "`p` can" },
	{ "a port without its protocol", "[[assert cannot connect 22]]", "bad-question", "connect tcp 443" },
	{ "an empty assertion", "[[assert can]]", "bad-question", "ask as in" },
};
/* clang-format on */

static char *extract_marker(char *text, const char *mark)
{
	char *at = strstr(text, mark);
	assert_non_null(at);
	return memmove(at, at + strlen(mark), strlen(at) - strlen(mark) + 1);
}

static void is_reported(void **state)
{
	const struct row *row = *state;
	char *text = FORMAT("%s", expand_policy_fragment(row->policy));
	char *from = extract_marker(text, "[["), *to = extract_marker(from, "]]");
	struct compilation *compilation = compile_text(text);
	const char *messages = format_diagnostics(compilation);
	assert_contains(messages, FORMAT("[%s]\n", row->code));
	assert_contains(messages, row->says);

	const struct diagnostic *diagnostic = compilation->diagnostics.items[0];
	uint32_t start = compilation->sources.items[0]->start;
	if (compilation->diagnostics.count != 1 || diagnostic->at.lo != start + (from - text) ||
	    diagnostic->at.hi != start + (to - text))
		fail_msg("expected one diagnostic, at `%.*s`:\n%s", (int)(to - from), from,
			 messages);
	assert_int_equal(compilation_succeeded(compilation), !strstr(messages, "error: "));
}

static struct run_result compile_in(const char *directory, const char *name)
{
	return RUN_WITH((struct run_options){ .directory = directory }, get_program_path("avpc"),
			"compile", name, "-o", FORMAT("%s/out", create_scratch_directory()));
}

static void messages_match_their_golden_files(void **)
{
	const char *directory = get_source_path("tests/golden/messages");
	glob_t found;
	assert_int_equal(glob(FORMAT("%s/*.txt", directory), 0, nullptr, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *name = strrchr(found.gl_pathv[i], '/') + 1;
		struct run_result result =
			compile_in(directory, FORMAT("%.*s.avpol", (int)strcspn(name, "."), name));
		assert_status(result, 1);
		assert_string_equal(result.out, "");
		assert_string_equal(result.err, read_file(found.gl_pathv[i], nullptr));
	}
	globfree(&found);
}

static void terminal_escapes_are_shown_as_text(void **)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "\033[2J.avpol",
		   "avpol 1\nuse \"\\x1b[31m\" \033]0;title\a\xc2\x9b\n");
	struct run_result result = compile_in(directory, "\033[2J.avpol");
	assert_contains(result.err, "\\x1b[2J.avpol:2:16: error: unexpected `\\x1b`");
	assert_contains(result.err, "\\x1b]0;title\\x07\\xc2\\x9b");
	assert_null(strpbrk(result.err, "\033\a\x9b"));
	assert_contains(format_diagnostics(compile_text("avpol 1\nuse \"\\x1b[31m\"")),
			"cannot read \\x1b[31m: ");
}

static void a_long_line_is_cut_between_characters(void **)
{
	struct buffer wide = { .arena = get_test_arena() };
	for (int i = 0; i < 5000; i++)
		buffer_add(&wide, "語", strlen("語"));
	const char *messages = format_diagnostics(compile_text(expand_policy_fragment(
		FORMAT("env A = \"%s\"; env B = oh; env C = \"%s\"", wide.bytes, wide.bytes))));
	assert_contains(messages, "test.avpol:2:5021: error");
	assert_contains(messages, "| ...語");
	assert_contains(messages, "語...\n");
	assert_null(strstr(messages, "\\x"));
	assert_in_range(strlen(messages), 0, 600);
}

/* The repeat is not kept, but its notes are still worded. */
static void an_inherited_error_is_reported_once(void **)
{
	const char *messages = format_diagnostics(
		compile_text("avpol 1; profile b extends a {}\nprofile a { allow read on \"/a\"\n"
			     "deny read on \"/a/b\"; allow write on \"/a/b/log\" }"));
	const char *first = strstr(messages, "[grant-inside-carve-out]");
	assert_non_null(first);
	assert_null(strstr(first + 1, "[grant-inside-carve-out]"));
}

static void the_error_count_is_limited(void **)
{
	struct buffer typos = { .arena = get_test_arena() }, grants = typos;
	for (int i = 0; i < 100; i++) {
		buffer_format(&typos, "allow syscall typo%d\n", i);
		buffer_format(&grants, "allow read on \"/a\"\n");
	}
	assert_contains(format_diagnostics(compile_text(expand_policy_fragment(typos.bytes))),
			"\nstopped after 50 errors\n");
	buffer_format(&grants, "deny list on \"/a/b\"");
	assert_contains(format_diagnostics(compile_text(expand_policy_fragment(grants.bytes))),
			"and 90 more lines");
}

static void a_file_that_is_not_utf8_gets_one_message(void **)
{
	const char *directory = create_scratch_directory();
	struct run_options there = { .directory = directory };
	assert_status(RUN_WITH(there, "sh", "-c",
			       "printf 'avpol 1\\n' | iconv -t UTF-16 >wide; printf 'avpol "
			       "1\\n\\0\\0' >zero"),
		      0);
	assert_contains(compile_in(directory, "wide").err, "wide:1:1: error: this file is UTF-16");
	assert_contains(compile_in(directory, "zero").err,
			"zero:2:1: error: this file holds a zero");
	assert_null(strstr(compile_in(directory, "wide").err, "errors"));
}

static void errors_in_used_files_cite_those_files(void **)
{
	const char *directory = create_scratch_directory();
	write_file(directory, "empty", "");
	write_file(directory, "a", "avpol 1\nlet x = \"/a\"\n");
	write_file(directory, "b", "avpol 1\nlet x = \"/b\"\n");
	write_file(directory, "both", "avpol 1; use \"a\"; use \"b\"\nprofile p { workdir $x }\n");
	write_file(directory, "there", "avpol 1\nuse \"back\"\n");
	write_file(directory, "back", "avpol 1\nuse \"./there\"\n");
	assert_contains(compile_in(directory, "empty").err,
			"empty:1:1: error: a policy begins with");
	const char *ambiguous = compile_in(directory, "both").err;
	assert_contains(ambiguous, "both:2:21: error: two used files define `$x` [ambiguous-name]");
	assert_contains(ambiguous, "b:2:5: note");
	assert_contains(compile_in(directory, "there").err,
			"back:2:5: error: there uses itself through this line [cycle]");
	struct run_result library = compile_in(directory, "a");
	assert_status(library, 0);
	assert_contains(library.err,
			"warning: a defines no profile, so its bundle is empty [no-profile]");
}

static void every_code_is_in_the_manual(void **)
{
	struct run_options in_tree = { .directory = get_source_path(".") };
	char *codes = FORMAT(
		"%s",
		RUN_WITH(in_tree, "sh", "-c",
			 "cat grammar/*.[cly] compiler/compile.c tools/cli/compile.c "
			 "compiler/query/assertions.c compiler/lower/landlock/*.c "
			 "compiler/lower/*.c compiler/resolve/*.c | tr -d '\\n\\t' | "
			 "grep -oE '(ERROR|report_error|report_warning)\\([^\"]*\"[a-z-]+\"' | "
			 "cut -d '\"' -f 2 | sort -u")
			.out);
	const char *manual = RUN_WITH(in_tree, "sh", "-c", "cat docs/*.md docs/*/*.md").out;
	assert_contains(codes, "unknown-syscall\n");
	for (const char *code; *(code = strsep(&codes, "\n"));)
		if (!strstr(manual, FORMAT("`%s`", code)))
			fail_msg("no page of docs/ lists the code `%s`", code);
}

int main(void)
{
	ROW_TESTS(row_tests, rows, is_reported);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(messages_match_their_golden_files),
		cmocka_unit_test(terminal_escapes_are_shown_as_text),
		cmocka_unit_test(a_long_line_is_cut_between_characters),
		cmocka_unit_test(an_inherited_error_is_reported_once),
		cmocka_unit_test(the_error_count_is_limited),
		cmocka_unit_test(a_file_that_is_not_utf8_gets_one_message),
		cmocka_unit_test(errors_in_used_files_cite_those_files),
		cmocka_unit_test(every_code_is_in_the_manual),
	};
	return cmocka_run_group_tests(row_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
