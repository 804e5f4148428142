/* Types a page's commands into one shell, and compares what they print. */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/strings.h"
#include "tests/manual/manual.h"
#include "tests/support/replace.h"

/* The shell prints this before and after each step's status. */
#define SEPARATOR "\036"
#define SHOWN_HOME "/home/you"

enum {
	CANNOT_RUN_HERE = 77
};

struct step {
	unsigned line;
	const char *command;
	const char *shown; /* the output, as the page has it */
};

struct steps {
	struct step *items;
	size_t count, capacity;
};

static void add_step(struct steps *steps, unsigned line, const char *command, const char *shown)
{
	PUSH(get_test_arena(), steps, { line, command, shown });
}

/* Takes one line off the text, with its end. */
static const char *take_line(char **rest, unsigned *number)
{
	++*number;
	return FORMAT("%s\n", strsep(rest, "\n"));
}

static void add_console(struct steps *steps, const struct block *block)
{
	unsigned number = block->line;
	assert_true(string_starts_with(block->text, "$ "));
	for (char *rest = FORMAT("%s", block->text); *rest;) {
		const char *line = take_line(&rest, &number), *command = line + strlen("$ "),
			   *shown = "";
		unsigned first = number;
		while (*rest && strstr(line, "\\\n"))
			command = FORMAT("%s%s", command, line = take_line(&rest, &number));
		while (*rest && !string_starts_with(rest, "$ "))
			shown = FORMAT("%s%s", shown, take_line(&rest, &number));
		add_step(steps, first, command, shown);
	}
}

static struct steps steps_of(const struct page *page)
{
	struct steps steps = { 0 };
	FOR_EACH(block, &page->blocks) {
		const char *name = block_get_value(block, "file=");
		if (name)
			add_step(&steps, block->line,
				 FORMAT("cat >%s <<'END'\n%sEND\n", name, block->text), "");
		else if (block_is_commands(block) && strings_equal(block->language, "sh"))
			add_step(&steps, block->line, FORMAT("set -e\n%s", block->text), "...\n");
		else if (block_is_commands(block))
			add_console(&steps, block);
	}
	add_step(&steps, 0, "set -e; afterwards\n", "...\n");
	return steps;
}

static bool is_as_shown(const char *output, const char *shown)
{
	const char *pattern = FORMAT("\n%s", shown);
	static const char *const changes[][2] = {
		{ "\\", "\\\\" }, { "*", "\\*" },	{ "?", "\\?" },
		{ "[", "\\[" },	  { "\n...\n", "\n*" }, { "...", "*" },
	};
	for (size_t i = 0; i < ARRAY_LEN(changes); i++)
		pattern = replace_all(pattern, changes[i][0], changes[i][1]);
	/* A page cannot show that the last line has no end. */
	return fnmatch(pattern, FORMAT("\n%s", output), 0) == 0 ||
	       fnmatch(pattern, FORMAT("\n%s\n", output), 0) == 0;
}

static const char *step_fault(const struct step *step, const char *output, const char *status)
{
	if (!status)
		return "stops the shell";
	if (!is_as_shown(output, step->shown))
		return "prints something else";
	bool shows_result = step->shown[strspn(step->shown, ".\n")];
	return shows_result || strings_equal(status, "0") ? nullptr
							  : FORMAT("exits with %s", status);
}

const char *run_page(const struct page *page)
{
	const char *home = create_scratch_directory();
	struct steps steps = steps_of(page);
	struct buffer script = { .arena = get_test_arena() };
	FOR_EACH(step, &steps)
		buffer_format(&script, "%sprintf '" SEPARATOR "%%d" SEPARATOR "' $?; set +e\n",
			      replace_all(step->command, SHOWN_HOME, home));

	struct run_result result = RUN_WITH(
		(struct run_options){ .directory = home }, get_source_path("tests/manual/session"),
		page->environment, get_program_path("avpc"),
		page->setup_script ? page->setup_script : "/dev/null",
		write_file(create_scratch_directory(), "commands", script.bytes));
	if (result.status == CANNOT_RUN_HERE)
		SKIP("%s", result.err);

	char *rest = FORMAT("%s", replace_all(result.out, home, SHOWN_HOME));
	FOR_EACH(step, &steps) {
		const char *output = strsep(&rest, SEPARATOR), *status = strsep(&rest, SEPARATOR),
			   *fault = step_fault(step, output, status);
		if (fault)
			return FORMAT("%s:%u: this %s:\n%s--- it printed:\n%s%s", page->path,
				      step->line, fault, step->command, output, result.err);
	}
	return nullptr;
}

static void the_page_works(void **state)
{
	require_landlock_abi(6);
	require_user_namespaces();
	const char *fault = run_page(*state);
	if (fault) {
		fputs(fault, stderr);
		fail();
	}
}

static bool has_commands(const struct page *page)
{
	FOR_EACH(block, &page->blocks)
		if (block_is_commands(block))
			return true;
	return page->setup_script;
}

int test_pages(bool on_host)
{
	struct pages pages = read_manual();
	LIST(struct CMUnitTest) tests = { 0 };
	FOR_EACH(page, &pages) {
		struct CMUnitTest test = { page->path, the_page_works, .initial_state = page };
		if (has_commands(page) && strings_equal(page->environment, "host") == on_host)
			PUSH(get_test_arena(), &tests, test);
	}
	if (getenv("PAGE"))
		cmocka_set_test_filter(getenv("PAGE"));
	return _cmocka_run_group_tests("pages", tests.items, tests.count, nullptr, nullptr);
}
