#include "tools/deploy/process.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"

constexpr size_t OUTPUT_SIZE_LIMIT = 256 << 20;

void process_add(struct arena *arena, struct process *process, const char *const *arguments)
{
	for (; *arguments; arguments++)
		PUSH(arena, &process->arguments, *arguments);
}

static char **build_environment(struct arena *arena, const struct strings *variables)
{
	struct strings all = { 0 };
	PUSH_ALL(arena, &all, variables);
	for (char **entry = environ; *entry; entry++) {
		bool is_replaced = false;
		FOR_EACH(variable, variables)
			is_replaced |= strncmp(*entry, *variable, strcspn(*variable, "=") + 1) == 0;
		if (!is_replaced)
			PUSH(arena, &all, *entry);
	}
	PUSH(arena, &all, nullptr);
	return (char **)all.items;
}

static int spawn_and_wait(struct arena *arena, const struct process *process, const int streams[3])
{
	char **argv = NEW_ARRAY(arena, char *, process->arguments.count + 1);
	memcpy(argv, process->arguments.items, process->arguments.count * sizeof(*argv));
	posix_spawn_file_actions_t actions;
	int error = posix_spawn_file_actions_init(&actions);
	for (int fd = 0; fd < 3 && !error; fd++)
		error = posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
	pid_t child = 0;
	if (!error)
		error = posix_spawnp(&child, argv[0], &actions, nullptr, argv,
				     build_environment(arena, &process->environment));
	posix_spawn_file_actions_destroy(&actions);
	int status;
	if (error || waitpid(child, &status, 0) < 0)
		return error ? -error : -errno;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int run_with_streams(struct arena *arena, const struct process *process, const int files[3])
{
	const struct buffer *input = process->input;
	if (files[0] < 0 || files[1] < 0 || files[2] < 0 ||
	    (input && pwrite(files[0], input->bytes, input->size, 0) != (ssize_t)input->size))
		return -errno;
	struct buffer *const captured[3] = { nullptr, process->output, process->errors };
	int streams[3] = { files[0], captured[1] ? files[1] : STDERR_FILENO, STDERR_FILENO };
	if (captured[2])
		streams[2] = captured[2] == captured[1] ? files[1] : files[2];

	int status = spawn_and_wait(arena, process, streams);
	for (int fd = 1; fd < 3 && status >= 0; fd++) {
		const char *path = arena_format(arena, "/proc/self/fd/%d", files[fd]);
		int result = captured[fd] ? file_read(path, OUTPUT_SIZE_LIMIT, captured[fd]) : 0;
		status = result < 0 ? result : status;
	}
	return status;
}

int process_run(const struct process *process, struct system_error *error)
{
	int files[3];
	for (int i = 0; i < 3; i++)
		files[i] = memfd_create("stream", MFD_CLOEXEC);
	struct arena scratch = { 0 };
	int status = run_with_streams(&scratch, process, files);
	arena_free(&scratch);
	for (int i = 0; i < 3; i++)
		if (files[i] >= 0)
			close(files[i]);
	return status < 0 ? system_error_set(error, status, "cannot run %s: %m",
					     process->arguments.items[0])
			  : status;
}
