#include "tests/bench/launchers.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

typedef LIST(const char *) word_list;

static void add_arguments(word_list *list, const char *const *words)
{
	for (; *words; words++)
		PUSH(get_test_arena(), list, *words);
}

static void *finish_command(word_list *list, const char *const *command)
{
	add_arguments(list, command);
	PUSH(get_test_arena(), list, nullptr);
	return list->items;
}

void *build_bare_command(const char *const *command)
{
	return finish_command(&(word_list){ 0 }, command);
}

void *build_confined_command(const struct confined *confinement, const char *const *command)
{
	word_list words = { 0 };
	add_arguments(&words, ARGUMENTS(get_program_path("avp-run"), confinement->bundle,
					confinement->profile, "--set",
					FORMAT("workspace=%s", confinement->workspace), "--"));
	return finish_command(&words, command);
}

pid_t spawn(char *const *argv, int input, int output)
{
	pid_t pid;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, 0);
	posix_spawn_file_actions_adddup2(&actions, output, 1);
	char *environment[] = { "PATH=/usr/bin:/bin", "LANG=C.UTF-8", nullptr };
	assert_int_equal(posix_spawn(&pid, argv[0], &actions, nullptr, argv, environment), 0);
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

bool command_succeeds(void *argv)
{
	static int nowhere = -1;
	int status;
	if (nowhere < 0)
		nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
	return waitpid(spawn(argv, nowhere, nowhere), &status, 0) > 0 && status == 0;
}

void run_to_completion(void *argv)
{
	if (!command_succeeds(argv))
		fail_msg("%s failed", *(char **)argv);
}

static const char *find_program(const char *name)
{
	struct run_result found = RUN("sh", "-c", "command -v \"$0\"", name);
	return found.status == 0
		       ? arena_copy_substring(get_test_arena(), found.out, strlen(found.out) - 1)
		       : nullptr;
}

#define SYSTEM_DIRECTORIES ARGUMENTS("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/opt")
#define DEVICES ARGUMENTS("/dev/zero", "/dev/random", "/dev/urandom")

/* Its fastest way: no preloading, and our own filter, already compiled. */
void *build_minijail_command(const char *program, const struct confined *sealed)
{
	struct utsname system;
	uname(&system);
	word_list words = { 0 };
	add_arguments(&words, ARGUMENTS(program, "-T", "static", "-n",
					FORMAT("--seccomp-bpf-binary=%.*s/seccomp/test.%s.bpf",
					       (int)(strrchr(sealed->bundle, '/') - sealed->bundle),
					       sealed->bundle, system.machine),
					"--fs-path-rw=/dev/null",
					FORMAT("--fs-path-advanced-rw=%s", sealed->workspace)));
	for (const char *const *path = SYSTEM_DIRECTORIES; *path; path++)
		if (access(*path, F_OK) == 0)
			add_arguments(&words, ARGUMENTS(FORMAT("--fs-path-rx=%s", *path)));
	for (const char *const *path = DEVICES; *path; path++)
		add_arguments(&words, ARGUMENTS(FORMAT("--fs-path-ro=%s", *path)));
	return finish_command(&words, ARGUMENTS("--", "/bin/true"));
}

static void *build_bubblewrap_base(const char *program, const struct confined *sealed,
				   const char *const *options)
{
	word_list words = { 0 };
	add_arguments(&words,
		      ARGUMENTS(program, "--unshare-all", "--die-with-parent", "--new-session",
				"--dev", "/dev", "--bind", sealed->workspace, sealed->workspace));
	for (const char *const *path = SYSTEM_DIRECTORIES; *path; path++)
		add_arguments(&words, ARGUMENTS("--ro-bind-try", *path, *path));
	add_arguments(&words, options);
	return finish_command(&words, ARGUMENTS("/bin/true"));
}

void *build_bubblewrap_command(const char *program, const struct confined *sealed)
{
	return build_bubblewrap_base(program, sealed, (const char *const[]){ nullptr });
}

void *build_bubblewrap_host_network_command(const char *program, const struct confined *sealed)
{
	return build_bubblewrap_base(program, sealed, ARGUMENTS("--share-net"));
}

size_t add_peer_case(struct benchmark_case *cases, size_t *count, const char *name,
		     void *(*command_line)(const char *program, const struct confined *sealed),
		     const struct confined *sealed)
{
	const char *program = find_program(name);
	if (!program || !command_succeeds(command_line(program, sealed))) {
		printf("  SKIP: %s %s\n", name, program ? "does not work here" : "is not on PATH");
		return 0;
	}
	cases[*count] = (struct benchmark_case){ name, run_to_completion,
						 .context = command_line(program, sealed) };
	return (*count)++;
}
