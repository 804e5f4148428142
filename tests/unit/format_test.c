#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "grammar/tokens.h"
#include "tests/support/random.h"
#include "tests/support/test.h"
#include "tools/editor/format.h"

static const char *format_string(const char *text)
{
	struct sources sources = { 0 };
	struct diagnostics diagnostics = { get_test_arena(), .sources = &sources };
	struct buffer input = { .arena = get_test_arena() }, output;
	buffer_add(&input, text, strlen(text));
	bool ok = format_policy("test.avpol", &input, &sources, &diagnostics, &output);
	diagnostics_print(&diagnostics, stderr, false);
	assert_true(ok);
	return buffer_get_string(&output);
}

static const struct row {
	const char *name, *before, *after;
} rows[] = {
	{ "spacing", "profile  a extends b ,c{allow read,write on $x/\"y\"}",
	  "profile a extends b, c { allow read, write on $x / \"y\" }\n" },
	{ "conditions", "profile a {\ndeny syscall x where not( ( a&B|C )==1 )and b in{1,-2}\n}",
	  "profile a {\n    deny syscall x where not ((a & B | C) == 1) and b in { 1, -2 }\n}\n" },
	{ "calls and ranges", "deployment d {\nsandbox s from t( a=1 ) ;allow s->x on 1 .. 2\n}",
	  "deployment d {\n    sandbox s from t(a = 1); allow s -> x on 1..2\n}\n" },
	{ "blank lines",
	  "\n\navpol 1\n\n\n\nprofile a {\n\n\tworkdir \"/\"\n\n\n\tlet x = 1\n\n}\n\n\n",
	  "avpol 1\n\nprofile a {\n    workdir \"/\"\n\n    let x = 1\n}\n" },
	{ "comments",
	  "#top  \nprofile a { # why\n# own line\nlet x = 1     # lined up\nlet y = \"#\"#close\n  "
	  "# last\n}\n# end",
	  "#top\nprofile a { # why\n    # own line\n    let x = 1     # lined up\n    let y = "
	  "\"#\" #close\n    # last\n}\n# end\n" },
	{ "continued lines", "profile a {\nallow syscall a,\n# why\nb\nwhere c in {\n1,\n2\n}\n}",
	  "profile a {\n    allow syscall a,\n        # why\n        b\n        where c in {\n     "
	  "       1,\n            2\n        }\n}\n" },
	{ "CRLF and a byte-order mark",
	  "\xef\xbb\xbf"
	  "avpol 1\r\nprofile a {  # c\r\n\tlet x=1\n}",
	  "\xef\xbb\xbf"
	  "avpol 1\r\nprofile a {  # c\r\n    let x = 1\r\n}\r\n" },
	{ "strings", "let x = \" a  ,\tb \\\" ü\"", "let x = \" a  ,\tb \\\" ü\"\n" },
	{ "an empty file", "\n\n", "" },
};

static void test_format(void **state)
{
	const struct row *row = *state;
	assert_string_equal(format_string(row->before), row->after);
	assert_string_equal(format_string(row->after), row->after);
}

/* The same tokens and comments, with any amount of space before and between them. */
static const char *randomize_spacing(const char *text, struct random *random)
{
	struct sources sources = { 0 };
	const struct source *source =
		source_add(get_test_arena(), &sources, "", "", text, strlen(text));
	struct tokens tokens = scan_tokens(get_test_arena(), source);
	struct buffer out = { .arena = get_test_arena() };
	uint32_t offset = source->start;
	FOR_EACH(token, &tokens) {
		buffer_add(&out, source_get_text_at(source, offset), token->at.lo - offset);
		if (token->kind != TOKEN_KIND_LINE_END)
			buffer_add(&out, " \t  ", random_below(random, 5));
		buffer_add(&out, source_get_text_at(source, token->at.lo),
			   token->at.hi - token->at.lo);
		offset = token->at.hi;
	}
	buffer_format(&out, "%s", source_get_text_at(source, offset));
	return out.bytes;
}

static void our_policies_are_formatted_and_spacing_does_not_matter(void **)
{
	struct random random = { 1 };
	glob_t files;
	assert_int_equal(glob(get_source_path("{policies,examples,examples/*}/*.avpol"), GLOB_BRACE,
			      nullptr, &files),
			 0);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		const char *text = read_file(files.gl_pathv[i], nullptr);
		if (strcmp(format_string(text), text) != 0)
			fail_msg("run avpc fmt on %s", files.gl_pathv[i]);
		assert_string_equal(format_string(randomize_spacing(text, &random)), text);
	}
	globfree(&files);
}

static void the_command_checks_rewrites_and_refuses(void **)
{
	const char *avpc = get_program_path("avpc"), *directory = create_scratch_directory();
	const char *path = write_file(directory, "a.avpol", "let  x=1"),
		   *link = FORMAT("%s/link.avpol", directory);
	assert_int_equal(chmod(path, 0640), 0);
	assert_int_equal(symlink(path, link), 0);

	struct run_result check = RUN(avpc, "fmt", "--check", link);
	assert_status(check, 1);
	assert_string_equal(check.out, FORMAT("%s\n", link));
	assert_status(RUN("prlimit", "--fsize=4", avpc, "fmt", link), 2);
	assert_string_equal(read_file(path, nullptr), "let  x=1");

	assert_status(RUN(avpc, "fmt", link), 0);
	assert_string_equal(read_file(path, nullptr), "let x = 1\n");
	assert_status(RUN(avpc, "fmt", "--check", path), 0);
	struct stat status;
	assert_int_equal(stat(path, &status), 0);
	assert_int_equal(status.st_mode & ACCESSPERMS, 0640);
	assert_int_equal(status.st_uid, get_test_user());
	assert_string_equal(RUN("ls", directory).out, "a.avpol\nlink.avpol\n");

	const char *faulty = write_file(directory, "b.avpol", "let  x=");
	struct run_result refused = RUN(avpc, "fmt", faulty);
	assert_status(refused, 1);
	assert_contains(refused.err, "b.avpol:1:8: error");
	assert_string_equal(read_file(faulty, nullptr), "let  x=");
	assert_string_equal(
		RUN_WITH((struct run_options){ .input = "let  x=1" }, avpc, "fmt", "-").out,
		"let x = 1\n");
}

int main(void)
{
	ROW_TESTS(styles, rows, test_format);
	const struct CMUnitTest others[] = {
		cmocka_unit_test(our_policies_are_formatted_and_spacing_does_not_matter),
		cmocka_unit_test(the_command_checks_rewrites_and_refuses),
	};
	return cmocka_run_group_tests(styles, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr);
}
