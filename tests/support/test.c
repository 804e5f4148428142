#include "tests/support/test.h"

#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"

constexpr int NOBODY = 65534;

static struct arena arena;
static const char *scratch_root;
static pid_t scratch_owner;

struct arena *get_test_arena(void)
{
	return &arena;
}

void expect_contains_at(const char *text, const char *part, const char *file, int line)
{
	if (strstr(text, part))
		return;
	fprintf(stderr, "expected to find:\n%s\nin:\n%s\n", part, text);
	_fail(file, line);
}

void expect_status_at(struct run_result result, int status, const char *file, int line)
{
	if (result.status == status)
		return;
	fprintf(stderr, "status %d, expected %d\nstdout:\n%s\nstderr:\n%s\n", result.status, status,
		result.out, result.err);
	_fail(file, line);
}

void require_root(const char *purpose)
{
	if (geteuid() != 0)
		SKIP("only root can %s", purpose);
}

void require_landlock_abi(int abi)
{
	long found = syscall(SYS_landlock_create_ruleset, nullptr, 0, 1);
	if (found < abi)
		SKIP("needs Landlock ABI %d, and this kernel has %ld", abi, found);
}

void require_user_namespaces(void)
{
	struct run_result result = RUN_WITH((struct run_options){ .unprivileged = true }, "unshare",
					    "-Urpf", "--mount-proc", "true");
	if (result.status != 0)
		SKIP("an ordinary user cannot make namespaces here: %s", result.err);
}

void require_program(const char *path)
{
	if (access(path, X_OK) != 0)
		SKIP("%s is not installed", path);
}

void require_no_emulator(const char *reason)
{
	if (getenv("EMULATOR"))
		SKIP("under an emulator %s", reason);
}

bool is_thorough(void)
{
	return getenv("THOROUGH") != nullptr;
}

uid_t get_test_user(void)
{
	return geteuid() == 0 ? NOBODY : geteuid();
}

static void chown_to_test_user(const char *path)
{
	if (geteuid() == 0)
		assert_int_equal(chown(path, NOBODY, NOBODY), 0);
}

static void remove_scratch(void)
{
	if (getpid() != scratch_owner)
		return;
	RUN("chmod", "-R", "u+rwX", scratch_root);
	RUN("rm", "-rf", scratch_root);
}

static const char *get_scratch_path(const char *name)
{
	if (!scratch_root) {
		char template[] = "/tmp/avpol-test.XXXXXX";
		assert_non_null(mkdtemp(template));
		assert_int_equal(chmod(template, 0755), 0);
		scratch_root = FORMAT("%s", template);
		scratch_owner = getpid();
		atexit(remove_scratch);
	}
	return FORMAT("%s/%s", scratch_root, name);
}

const char *create_scratch_directory(void)
{
	static unsigned count;
	const char *path = get_scratch_path(FORMAT("%u", count++));
	assert_int_equal(mkdir(path, 0755), 0);
	chown_to_test_user(path);
	return path;
}

const char *write_file(const char *directory, const char *name, const char *text)
{
	const char *path = FORMAT("%s/%s", directory, name);
	FILE *file = fopen(path, "we");
	assert_non_null(file);
	assert_int_not_equal(fputs(text, file), EOF);
	assert_int_equal(fclose(file), 0);
	chown_to_test_user(path);
	return path;
}

char *read_file(const char *path, size_t *ret_size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		fail_msg("cannot read %s: %m", path);
	struct buffer content = { .arena = &arena };
	char block[16384];
	ssize_t size;
	do {
		size = read(fd, block, sizeof(block));
		assert_true(size >= 0);
		buffer_add(&content, block, (size_t)size);
	} while (size > 0);
	close(fd);
	if (ret_size)
		*ret_size = content.size;
	return content.bytes;
}

const char *get_source_path(const char *relative)
{
	return FORMAT("%s/%s", SOURCE_DIRECTORY, relative);
}

const char *load_script(const char *name)
{
	return read_file(get_source_path(FORMAT("tests/scripts/%s", name)), nullptr);
}

const char *get_scripts_directory(void)
{
	const char *copy = get_scratch_path("scripts");
	if (access(copy, F_OK) != 0) {
		assert_status(RUN("cp", "-r", get_source_path("tests/scripts"), copy), 0);
		assert_status(RUN("chmod", "-R", "a+rX", copy), 0);
	}
	return copy;
}

const char *get_reference_path(const char *relative)
{
	const char *path = get_source_path(FORMAT("../shared/%s", relative));
	if (access(path, R_OK) != 0)
		SKIP("%s is absent", path);
	return path;
}

/* The kernel cannot execute a program of another architecture, so a wrapper script runs the
 * emulator. */
static void wrap_programs(const char *directory, const char *emulator)
{
	const char *script =
		"cd \"$0\"; mkdir emulated; for name in av*; do mv $name emulated\n"
		"printf '#!/bin/sh\\nexec %s %s \"$@\"\\n' \"$1\" \"$0/emulated/$name\" >$name\n"
		"chmod 755 $name; done";
	assert_status(RUN("sh", "-ec", script, directory, emulator), 0);
}

/* A copy, because the checkout may be in a directory that only its owner can enter. */
const char *get_program_path(const char *name)
{
	const char *copy = get_scratch_path(FORMAT("bin/%s", name));
	/* All of them, since avpc looks for the others beside itself. */
	if (access(copy, X_OK) == 0)
		return copy;
	assert_status(RUN("sh", "-c", "install -D -t \"$1\" \"$0\"/bin/*", BUILD_DIRECTORY,
			  get_scratch_path("bin")),
		      0);
	if (getenv("EMULATOR"))
		wrap_programs(get_scratch_path("bin"), getenv("EMULATOR"));
	return copy;
}

void use_unsanitized(const char *name)
{
	assert_status(RUN("install", get_source_path(FORMAT("build/bin/%s", name)),
			  get_program_path(name)),
		      0);
}

[[noreturn]] static void exec_child(struct run_options options, const char *const *argv,
				    const int streams[3])
{
	for (int fd = 0; fd < 3; fd++)
		dup2(streams[fd], fd);
	for (const char *const *variable = options.environment; variable && *variable; variable++)
		putenv((char *)*variable);
	bool ready = !options.directory || chdir(options.directory) == 0;
	if (ready && options.unprivileged && geteuid() == 0)
		ready = setgroups(0, nullptr) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0;
	if (ready && options.before_exec)
		options.before_exec();
	if (ready)
		execvp(argv[0], (char *const *)argv);
	perror(argv[0]);
	_exit(127);
}

struct run_result run_argv(struct run_options options, const char *const *argv)
{
	int streams[3];
	for (int i = 0; i < 3; i++) {
		streams[i] = memfd_create("stream", MFD_CLOEXEC);
		assert_true(streams[i] >= 0);
	}
	if (options.input)
		assert_int_equal(pwrite(streams[0], options.input, strlen(options.input), 0),
				 strlen(options.input));

	pid_t child = fork();
	assert_true(child >= 0);
	if (child == 0)
		exec_child(options, argv, streams);
	int status;
	if (options.wait_for)
		status = options.wait_for(child);
	else
		assert_int_equal(waitpid(child, &status, 0), child);

	struct run_result result = {
		.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
		.out = read_file(FORMAT("/proc/self/fd/%d", streams[1]), nullptr),
		.err = read_file(FORMAT("/proc/self/fd/%d", streams[2]), nullptr),
	};
	for (int i = 0; i < 3; i++)
		close(streams[i]);
	return result;
}
