/* The built-in tools read, list, glob and grep. Each runs as a separate confined process and checks
 * no path itself: the kernel decides what it can open. It reports only names that it has read from
 * an open directory. Memory is released when the process exits. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A tool's arguments, after its name. One that was not given is empty. */
enum file_argument {
	FILE_ARGUMENT_PATH,
	FILE_ARGUMENT_PATTERN,
	FILE_ARGUMENT_GLOB,
	FILE_ARGUMENT_IGNORE_CASE,
	FILE_ARGUMENT_OFFSET,
	FILE_ARGUMENT_LIMIT,
	FILE_ARGUMENT_COUNT
};

/* A tool's exit status. */
enum file_tool_status {
	FILE_TOOL_DONE = 0,
	FILE_TOOL_FAILED = 1,
	FILE_TOOL_HAS_MORE = 3
};

/* The requested range of results. `offset` counts from 1. */
struct page {
	uint64_t offset, limit, seen;
	uint64_t skipped_count;
};

/* Counts a result and returns whether to print it. Exits at the first result after the page. */
bool page_accept_result(struct page *page);
/* Prints `path` and the errno `error`, and exits. */
[[noreturn]] void fail_with_errno(const char *path, int error);
[[noreturn]] void fail_with_message(const char *reason);
/* A problem with one file, which does not stop the search. */
void print_warning(const char *path, const char *problem);
/* Like print_warning(), for frequent cases: after the first few it only counts them. */
void report_skipped(struct page *page, const char *path, const char *reason);
/* Like openat(), also for a `path` longer than PATH_MAX, which a search can print. */
int open_long_path(int directory, const char *path, int flags);

/* Runs the tool `name`, and exits with its status. */
[[noreturn]] void run_file_tool(const char *name, int count, char *const *arguments);

void run_read(char *const *arguments, struct page *page);
void run_list(char *const *arguments, struct page *page);
void run_glob(char *const *arguments, struct page *page);
void run_grep(char *const *arguments, struct page *page);
