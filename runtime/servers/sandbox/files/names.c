/* The tools list and glob. */
#include <dirent.h>
#include <stdio.h>

#include "base/arena.h"
#include "runtime/servers/sandbox/files/encoding.h"
#include "runtime/servers/sandbox/files/search.h"

struct name_printer {
	struct page *page;
	bool whole_paths;
};

static void print_match(void *context, const struct search_match *found)
{
	const struct name_printer *printer = context;
	if (!page_accept_result(printer->page))
		return;
	write_escaped_path(stdout, printer->whole_paths ? found->path : found->name);
	fputs_unlocked(found->type == DT_DIR ? "/\n" : "\n", stdout);
}

void run_list(char *const *arguments, struct page *page)
{
	search_run(&(struct search){ arguments[FILE_ARGUMENT_PATH], "*",
				     .wildcards_match_dot = true, .page = page, print_match,
				     &(struct name_printer){ .page = page } });
}

/* The directories before the first wildcard are opened as one path, so those above need not be
 * readable. */
void run_glob(char *const *arguments, struct page *page)
{
	struct arena arena = { 0 };
	const char *pattern = arguments[FILE_ARGUMENT_PATTERN],
		   *path = arguments[FILE_ARGUMENT_PATH];
	size_t length = strlen(pattern);
	struct name_printer printer = { page, .whole_paths = true };
	size_t literal_length = strcspn(pattern, "*?[{\\");
	if (literal_length == length && length > 0 && pattern[length - 1] == '/')
		literal_length--;
	while (literal_length > 0 && pattern[literal_length - 1] != '/')
		literal_length--;

	if (*pattern == '/')
		path = "";
	const char *separator = *path && literal_length && path[strlen(path) - 1] != '/' ? "/" : "";
	search_run(&(struct search){
		arena_format(&arena, "%s%s%.*s", path, separator, (int)literal_length, pattern),
		pattern + literal_length, .page = page, print_match, &printer });
	arena_free(&arena);
}
