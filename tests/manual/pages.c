/* Finds the pages, and reads the examples out of them. */
#include <glob.h>

#include "base/strings.h"
#include "tests/manual/manual.h"

const char *block_get_value(const struct block *block, const char *key)
{
	return string_starts_with(block->mark, key) ? block->mark + strlen(key) : nullptr;
}

bool block_is_commands(const struct block *block)
{
	return !*block->mark &&
	       (strings_equal(block->language, "console") || strings_equal(block->language, "sh"));
}

static void add_block(struct page *page, unsigned line, const char *fence, const char *text)
{
	size_t length = strcspn(fence, " ");
	struct block block = { line, arena_copy_substring(get_test_arena(), fence, length), text,
			       fence + length + (fence[length] == ' ') };
	PUSH(get_test_arena(), &page->blocks, block);
}

static void parse_markdown(struct page *page, char *rest)
{
	const char *fence = nullptr, *text = "";
	unsigned number = 0, first = 0;
	size_t indent = 0;
	bool follows_blank = false;
	for (char *line; number++, (line = strsep(&rest, "\n")); follows_blank = !*line) {
		size_t spaces = strspn(line, " ");
		bool is_fence = string_starts_with(line + spaces, "```") ||
				string_starts_with(line + spaces, "~~~");
		if (is_fence && fence) {
			add_block(page, first, fence, text);
			fence = nullptr;
		} else if (is_fence) {
			fence = line + spaces + strlen("```");
			text = "", first = number, indent = spaces;
		} else if (fence) {
			text = FORMAT("%s%s\n", text, line + (spaces < indent ? spaces : indent));
		} else if (follows_blank && (spaces >= 4 || *line == '\t')) {
			add_block(page, number, "", line);
		}
	}
	if (fence)
		fail_msg("%s:%u: this block has no end", page->path, first);
}

static const char *without_roff_escapes(const char *line)
{
	static const char *const escapes[][2] = {
		{ "\\-", "-" },	   { "\\e", "\\" },  { "\\(aq", "'" },
		{ "\\(dq", "\"" }, { "\\(ga", "`" },
	};
	struct buffer plain = { .arena = get_test_arena() };
	while (*line) {
		size_t i = 0;
		while (i < ARRAY_LEN(escapes) && !string_starts_with(line, escapes[i][0]))
			i++;
		bool is_escape = i < ARRAY_LEN(escapes);
		buffer_format(&plain, "%.1s", is_escape ? escapes[i][1] : line);
		line += is_escape ? strlen(escapes[i][0]) : 1;
	}
	return buffer_get_string(&plain);
}

static void parse_man_page(struct page *page, char *rest)
{
	static const char comment[] = ".\\\" ";
	const char *previous = "", *fence = nullptr, *text = "";
	unsigned number = 0, first = 0;
	for (char *line; number++, (line = strsep(&rest, "\n")); previous = line) {
		if (strings_equal(line, ".EX") || strings_equal(line, ".nf")) {
			fence = string_starts_with(previous, comment) ? previous + strlen(comment)
								      : "";
			text = "", first = number;
		} else if (fence && (strings_equal(line, ".EE") || strings_equal(line, ".fi"))) {
			add_block(page, first, fence, text);
			fence = nullptr;
		} else if (fence) {
			text = FORMAT("%s%s\n", text, without_roff_escapes(line));
		}
	}
	if (fence)
		fail_msg("%s:%u: this block has no end", page->path, first);
}

struct page parse_page(const char *path, const char *text)
{
	struct page page = { .path = path, .environment = "host" };
	(strstr(path, ".md") ? parse_markdown : parse_man_page)(&page, FORMAT("%s", text));
	return page;
}

/* The last part of the path that says anything: "audit", "avpc.1", "agent-platform". */
static const char *stage_name(const char *path)
{
	char *name = FORMAT("/%s", path), *end = strstr(name + 1, "/README.md");
	if (end || (end = strstr(name, ".md")))
		*end = '\0';
	return strrchr(name, '/') + 1;
}

static void find_stage(struct page *page)
{
	const char *directory = get_source_path("tests/manual/");
	glob_t found;
	if (glob(FORMAT("%s*/%s.sh", directory, stage_name(page->path)), 0, nullptr, &found) != 0)
		return;
	assert_int_equal(found.gl_pathc, 1);
	page->setup_script = FORMAT("%s", found.gl_pathv[0]);
	const char *place = page->setup_script + strlen(directory);
	page->environment = arena_copy_substring(get_test_arena(), place, strcspn(place, "/"));
	globfree(&found);
}

struct pages read_manual(void)
{
	struct pages pages = { 0 };
	glob_t found;
	assert_int_equal(
		glob(get_source_path(
			     "{*.md,docs/*.md,docs/*/*.md,docs/man/*,examples/*/README.md}"),
		     GLOB_BRACE, nullptr, &found),
		0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = FORMAT("%s", found.gl_pathv[i] + strlen(get_source_path("")));
		struct page page = parse_page(path, read_file(found.gl_pathv[i], nullptr));
		find_stage(&page);
		PUSH(get_test_arena(), &pages, page);
	}
	globfree(&found);
	return pages;
}
