/*
 * Every example in the manual is tested, and this fails on one that nothing would run. The fence
 * says what a block is. In a man page the fence is a comment above .EX, as in `.\" console`.
 *
 *   console          Commands after "$ ", each with its output, where "..." stands for any text.
 *                    One that shows no output must succeed.
 *   sh               Commands that must all succeed.
 *   avpol            A policy that compiles without a message.
 *   ANY file=NAME    Saved under that name. A command of the page or of its stage must name it.
 *   ANY from=PATH    Each of its lines stands in that file, which is a test or is run by one.
 *   text synopsis    No example, and not run. Nor is `text diagram`.
 *
 * A page is one shell session of an ordinary user, with avpol installed and an empty home
 * directory, shown as /home/you. What the page takes for granted comes from its stage, if it has
 * one: tests/manual/PLACE/PAGE.sh, which tests/manual/session reads first, with privilege. A stage
 * may make files, change directory, set variables, and define `afterwards` to check the result.
 *
 * tests/live/manual_test.c runs the pages whose PLACE is `host`, and those without a stage.
 * tests/deploy/manual_test.c runs the others, each beneath scripts/with-PLACE. For either,
 * PAGE=docs/guide/audit.md in the environment picks one page.
 */
#include <ctype.h>
#include <glob.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"
#include "tests/manual/manual.h"
#include "tests/support/policies.h"

static bool is_named_by_a_command(const struct page *page, const char *name)
{
	FOR_EACH(block, &page->blocks)
		if (block_is_commands(block) && strstr(block->text, name))
			return true;
	return page->setup_script && strstr(read_file(page->setup_script, nullptr), name);
}

static const char *line_missing_from(const char *path, const struct block *block)
{
	const char *original = read_file(get_source_path(path), nullptr);
	for (char *rest = FORMAT("%s", block->text), *line; (line = strsep(&rest, "\n"));)
		if (!strstr(original, line))
			return FORMAT("%s lacks the line: %s", path, line);
	return nullptr;
}

static const char *block_fault(const struct page *page, const struct block *block)
{
	const char *name = block_get_value(block, "file="),
		   *original = block_get_value(block, "from=");
	if (original)
		return line_missing_from(original, block);
	if (name && !is_named_by_a_command(page, name))
		return "no command uses this file";
	if (strings_equal(block->language, "avpol")) {
		const char *messages = format_diagnostics(compile_text(block->text));
		return *messages ? messages : nullptr;
	}
	bool is_no_example =
		strings_equal(block->language, "text") &&
		(strings_equal(block->mark, "synopsis") || strings_equal(block->mark, "diagram"));
	return name || is_no_example || block_is_commands(block)
		       ? nullptr
		       : "nothing runs this block; see the top of " __FILE__;
}

static const char *block_faults(const struct page *page)
{
	struct buffer faults = { .arena = get_test_arena() };
	FOR_EACH(block, &page->blocks) {
		const char *fault = block_fault(page, block);
		if (fault)
			buffer_format(&faults, "%s:%u: %s\n", page->path, block->line, fault);
	}
	return buffer_get_string(&faults);
}

static void expect_no_faults(const char *(*faults_of)(const struct page *page))
{
	struct pages pages = read_manual();
	const char *faults = "";
	FOR_EACH(page, &pages)
		faults = FORMAT("%s%s", faults, faults_of(page));
	if (*faults)
		fail_msg("\n%s", faults);
}

static void every_block_is_tested(void **)
{
	expect_no_faults(block_faults);
}

static void an_untested_block_is_found(void **state)
{
	static const char *const cases[][3] = {
		{ "a.md", "```\nls\n```\n", "a.md:1: nothing runs" },
		{ "a.md", "- item\n  ```json\n  {}\n  ```\n", "a.md:2: nothing runs" },
		{ "a.md", "text\n\n    ls\n", "a.md:3: nothing runs" },
		{ "a.md", "```sh synopsis\nls\n```\n", "nothing runs" },
		{ "a.md", "```json file=b\n{}\n```\n```sh\nls\n```\n", "no command uses" },
		{ "a.md", "```sh from=LICENSE\nls -l\n```\n", "lacks the line: ls -l" },
		{ "a.md", "```avpol\navpol 1\nprofile\n```\n", "error" },
		{ "a.1", ".SH EXAMPLES\n.EX\nls\n.EE\n", "a.1:2: nothing runs" },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct page page = parse_page(cases[i][0], cases[i][1]);
		assert_contains(block_faults(&page), cases[i][2]);
	}
}

static void every_example_and_standard_module_compiles(void **)
{
	glob_t found;
	assert_int_equal(glob(get_source_path("{examples,examples/*,policies}/*.avpol"), GLOB_BRACE,
			      nullptr, &found),
			 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct compilation *compilation = compile_policy(
			(struct policy_input){ .path = found.gl_pathv[i] }, WITH_EXPORTS);
		assert_string_equal(format_diagnostics(compilation), "");
		assert_true(compilation_succeeded(compilation));
		compilation_free(compilation);
	}
	globfree(&found);
}

/* GitHub's name for a heading: lower case, hyphens for spaces, and no other punctuation. */
static bool has_heading(const char *path, const char *anchor)
{
	for (char *rest = read_file(path, nullptr), *line; (line = strsep(&rest, "\n"));) {
		if (*line != '#')
			continue;
		struct buffer name = { .arena = get_test_arena() };
		for (line += strspn(line, "# "); *line; line++)
			if (isalnum((unsigned char)*line) || strchr(" -_", *line))
				buffer_format(&name, "%c", *line == ' ' ? '-' : tolower(*line));
		if (strings_equal(buffer_get_string(&name), anchor))
			return true;
	}
	return false;
}

static const char *link_faults(const struct page *page)
{
	const char *path = get_source_path(page->path), *faults = "";
	for (char *link = read_file(path, nullptr); (link = strstr(link, "]("));) {
		link += strlen("](");
		char *anchor = FORMAT("%.*s", (int)strcspn(link, ")"), link);
		const char *file = strsep(&anchor, "#"),
			   *target =
				   *file ? path_join_to_parent(get_test_arena(), path, file) : path;
		if (!strchr(file, ':') &&
		    (access(target, F_OK) != 0 || (anchor && !has_heading(target, anchor))))
			faults = FORMAT("%s%s: the link to %s#%s leads nowhere\n", faults,
					page->path, file, anchor ? anchor : "");
	}
	return faults;
}

static void every_link_leads_somewhere(void **)
{
	expect_no_faults(link_faults);
}

static void the_readme_has_the_measured_figures(void **)
{
	const char *measured = read_file(get_source_path("docs/reference/performance.md"), nullptr),
		   *at = strstr(read_file(get_source_path("README.md"), nullptr), "\n## Figures\n");
	assert_non_null(at);
	const char *end = strstr(at + 1, "\n## ");
	while ((at += strcspn(at, "0123456789")) < end) {
		size_t length = strspn(at, "0123456789.,");
		const char *figure = FORMAT("%.*s", (int)(length - !isdigit(at[length - 1])), at);
		if (!strstr(measured, figure))
			fail_msg("the README's %s is not in docs/reference/performance.md", figure);
		at += length;
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_block_is_tested),
		cmocka_unit_test(an_untested_block_is_found),
		cmocka_unit_test(every_example_and_standard_module_compiles),
		cmocka_unit_test(every_link_leads_somewhere),
		cmocka_unit_test(the_readme_has_the_measured_figures),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
