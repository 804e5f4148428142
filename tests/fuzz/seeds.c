/* Seeds, taken from the project's own files. */
#include <glob.h>

#include "tests/fuzz/fuzz.h"

void add_seed(struct seeds *seeds, const void *bytes, size_t size)
{
	struct buffer seed = { .arena = get_test_arena() };
	buffer_add(&seed, bytes, size);
	PUSH(get_test_arena(), seeds, seed);
}

void add_text_seed(struct seeds *seeds, const char *text)
{
	add_seed(seeds, text, strlen(text));
}

struct seeds read_matching_files(const char *pattern)
{
	struct seeds files = { 0 };
	glob_t found;
	if (glob(get_source_path(pattern), GLOB_BRACE, nullptr, &found) != 0)
		fail_msg("no file matches %s", pattern);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		size_t size;
		const char *bytes = read_file(found.gl_pathv[i], &size);
		add_seed(&files, bytes, size);
	}
	globfree(&found);
	return files;
}

struct seeds extract_passages(const char *pattern, const char *opening, const char *closing)
{
	struct seeds passages = { 0 }, files = read_matching_files(pattern);
	FOR_EACH(file, &files) {
		const char *start, *end = buffer_get_string(file);
		while ((start = strstr(end, opening)) &&
		       (end = strstr(start += strlen(opening), closing)))
			add_seed(&passages, start, (size_t)(end - start));
	}
	return passages;
}

/* From its opening quote. Returns what follows it. */
static const char *read_literal(const char *next, struct buffer *text)
{
	static const char letters[] = "nrt", meanings[] = "\n\r\t";
	for (next++; *next && !strchr("\"\n", *next); next++) {
		const char *letter = *next == '\\' ? strchr(letters, *++next) : nullptr;
		buffer_add(text, letter ? &meanings[letter - letters] : next, 1);
	}
	return next + (*next != 0);
}

/* Adjacent literals, and the file's own macros among them. Returns what follows. */
static const char *read_literals(const char *file, const char *next, struct buffer *text)
{
	for (;; next += strspn(next, " \t\n\\")) {
		int length = (int)strspn(next, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
		const char *heading = length ? FORMAT("#define %.*s ", length, next) : nullptr,
			   *definition = heading ? strstr(file, heading) : nullptr;
		if (definition)
			read_literals(file, definition + strlen(heading), text);
		else if (*next != '"')
			return next;
		next = definition ? next + length : read_literal(next, text);
	}
}

struct seeds extract_string_literals(const char *pattern)
{
	struct seeds literals = { 0 }, files = read_matching_files(pattern);
	FOR_EACH(file, &files) {
		for (const char *next = buffer_get_string(file); (next = strchr(next, '"'));) {
			struct buffer text = { .arena = get_test_arena() };
			next = read_literals(file->bytes, next, &text);
			if (text.size)
				PUSH(get_test_arena(), &literals, text);
		}
	}
	return literals;
}

struct seeds read_project_policies(void)
{
	struct seeds
		policies = read_matching_files(
			"{policies,examples,examples/*,tests/golden/*,tests/stored/*}/*.avpol"),
		blocks = extract_passages("{README.md,docs/*.md,docs/*/*.md}", "```avpol\n", "```");
	PUSH_ALL(get_test_arena(), &policies, &blocks);
	return policies;
}
