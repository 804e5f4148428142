#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"
#include "tools/cli/cli.h"
#include "tools/editor/format.h"

/* Follows symbolic links and preserves the file's mode and owner. */
static int rewrite_file(struct arena *arena, const char *path, const struct buffer *text)
{
	const char *real_path = path_resolve(arena, path);
	struct stat status;
	if (!real_path || stat(real_path, &status) != 0 || access(real_path, W_OK) != 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EINVAL;
	umask(0);
	return file_replace(arena, real_path, buffer_get_string(text), text->size,
			    status.st_mode & ACCESSPERMS);
}

static int format_file(struct arena *arena, const char *path, bool only_check)
{
	bool is_stdin = strings_equal(path, "-");
	struct buffer text = { .arena = arena }, formatted;
	int result = is_stdin ? file_read_descriptor(STDIN_FILENO, POLICY_SIZE_LIMIT, &text)
			      : file_read(path, POLICY_SIZE_LIMIT, &text);
	if (result == -EFBIG)
		return cli_fail("%s is larger than %d MiB", path, POLICY_SIZE_LIMIT >> 20);
	if (result < 0)
		return cli_fail("cannot read %s: %s", path, strerror(-result));
	struct sources sources = { 0 };
	struct diagnostics diagnostics = { arena, .sources = &sources };
	if (!format_policy(path, &text, &sources, &diagnostics, &formatted))
		return cli_print_diagnostics(&diagnostics);

	bool is_changed = !strings_equal(buffer_get_string(&text), buffer_get_string(&formatted));
	if (only_check && is_changed)
		puts(string_escape_unprintable(arena, path));
	if (only_check)
		return is_changed ? EXIT_NO : EXIT_YES;
	if (is_stdin)
		fputs(buffer_get_string(&formatted), stdout);
	else if (is_changed && (result = rewrite_file(arena, path, &formatted)) < 0)
		return cli_fail("cannot write %s: %s", path, strerror(-result));
	return EXIT_YES;
}

static int run(const struct command *command, int argc, char **argv)
{
	static const struct option options[] = { { "check", no_argument, nullptr, 'c' }, { 0 } };
	bool only_check = false;
	while (cli_get_next_option(command, argc, argv, ":", options) != -1)
		only_check = true;
	if (optind == argc)
		return cli_fail_usage(command, "name the files to format");

	/* Exceeding RLIMIT_FSIZE then fails with EFBIG, and partial output is removed. */
	signal(SIGXFSZ, SIG_IGN);
	int max_status = EXIT_YES;
	for (int i = optind; i < argc; i++) {
		struct arena arena = { 0 };
		int status = format_file(&arena, argv[i], only_check);
		max_status = MAX(max_status, status);
		arena_free(&arena);
	}
	return max_status;
}

const struct command fmt_command = {
	"fmt",
	"[--check] FILE...",
	"Format policies in place",
	"  --check  change nothing; list the files that would change, and exit 1 if there are "
	"any\n\n"
	"FILE may be -, to format stdin to stdout. Comments and line breaks stay as they are.\n",
	run,
};
