/* The entry of a built-in tool's process, and its output. */
#include "runtime/servers/sandbox/files/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/strings.h"
#include "runtime/servers/sandbox/files/encoding.h"

constexpr int SKIPPED_NAME_LIMIT = 5;

/* Uses _exit(): exit handlers are unnecessary, and /proc may be inaccessible. */
[[noreturn]] static void flush_and_exit(int status)
{
	_exit(fflush(stdout) == 0 ? status : FILE_TOOL_FAILED);
}

void print_warning(const char *path, const char *problem)
{
	write_escaped_path(stderr, path);
	fprintf(stderr, ": %s\n", problem);
}

void report_skipped(struct page *page, const char *path, const char *reason)
{
	if (++page->skipped_count <= SKIPPED_NAME_LIMIT)
		print_warning(path, reason);
}

static void report_skipped_count(const struct page *page)
{
	if (page->skipped_count > SKIPPED_NAME_LIMIT)
		fprintf(stderr,
			"Further binary files or symbolic links not searched: %" PRIu64 ".\n",
			page->skipped_count - SKIPPED_NAME_LIMIT);
}

int open_long_path(int directory, const char *path, int flags)
{
	const char *slash =
		strnlen(path, PATH_MAX) < PATH_MAX ? nullptr : memrchr(path, '/', PATH_MAX - 1);
	if (!slash)
		return openat(directory, path, flags);
	char prefix[PATH_MAX] = "";
	memcpy(prefix, path, (size_t)(slash + 1 - path));
	int parent = openat(directory, prefix, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (parent < 0)
		return -1;
	const char *rest = slash + strspn(slash, "/");
	int fd = open_long_path(parent, *rest ? rest : ".", flags), error = errno;
	close(parent);
	errno = error;
	return fd;
}

void fail_with_message(const char *reason)
{
	fprintf(stderr, "%s\n", reason);
	flush_and_exit(FILE_TOOL_FAILED);
}

void fail_with_errno(const char *path, int error)
{
	write_escaped_path(stderr, path);
	fprintf(stderr, ": %s (%s)\n", strerrordesc_np(error), strerrorname_np(error));
	flush_and_exit(FILE_TOOL_FAILED);
}

bool page_accept_result(struct page *page)
{
	if (++page->seen < page->offset)
		return false;
	if (page->seen - page->offset < page->limit)
		return true;
	report_skipped_count(page);
	fprintf(stderr, "There is more, from offset %" PRIu64 ".\n", page->seen);
	flush_and_exit(FILE_TOOL_HAS_MORE);
}

void run_file_tool(const char *name, int argc, char *const *argv)
{
	static const struct {
		const char *name;
		void (*run)(char *const *argv, struct page *page);
	} tools[] = { { "read", run_read },
		      { "list", run_list },
		      { "glob", run_glob },
		      { "grep", run_grep } };
	for (size_t i = 0; i < ARRAY_LEN(tools) && argc == FILE_ARGUMENT_COUNT; i++) {
		if (!strings_equal(name, tools[i].name))
			continue;
		struct page page = { .offset = strtoull(argv[FILE_ARGUMENT_OFFSET], nullptr, 10),
				     .limit = strtoull(argv[FILE_ARGUMENT_LIMIT], nullptr, 10) };
		struct arena arena = {};
		char *arguments[FILE_ARGUMENT_COUNT];
		memcpy(arguments, argv, sizeof(arguments));
		arguments[FILE_ARGUMENT_PATH] = unescape_path(&arena, argv[FILE_ARGUMENT_PATH]);
		tools[i].run(arguments, &page);
		report_skipped_count(&page);
		flush_and_exit(FILE_TOOL_DONE);
	}
	fail_with_message("the built-in tools are for the server's own use");
}
