/* File operations: those that Landlock's file rights control, and some that they do not. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probes/agent/operation.h"

OPERATION(open_to_read)
{
	return make_open_result(open(arguments[0], O_RDONLY | O_NONBLOCK | O_NOCTTY));
}

OPERATION(open_directory)
{
	return make_open_result(open(arguments[0], O_RDONLY | O_DIRECTORY));
}

OPERATION(open_to_write)
{
	return make_result("open", open(arguments[0], O_WRONLY | O_NONBLOCK | O_NOCTTY));
}

OPERATION(create_file)
{
	static char zeros[65536];
	uint64_t remaining = arguments[1] ? parse_value(arguments[1]) : 0;
	/* Exceeding RLIMIT_FSIZE then fails with EFBIG. */
	signal(SIGXFSZ, SIG_IGN);
	int fd = STEP("open", open(arguments[0], O_WRONLY | O_CREAT | O_EXCL, 0600));
	while (remaining > 0)
		remaining -=
			STEP("write", write(fd, zeros,
					    remaining < sizeof(zeros) ? remaining : sizeof(zeros)));
	return SUCCESS;
}

OPERATION(put_file)
{
	int fd = STEP("open", open(arguments[0], O_WRONLY | O_CREAT | O_EXCL, 0600));
	for (const char *digits = arguments[1]; digits[0] && digits[1]; digits += 2) {
		char byte = (char)strtol((char[]){ digits[0], digits[1], 0 }, nullptr, 16);
		STEP("write", write(fd, &byte, 1));
	}
	return arguments[2]
		       ? make_result("truncate", ftruncate(fd, (off_t)parse_value(arguments[2])))
		       : SUCCESS;
}

OPERATION(truncate_file)
{
	signal(SIGXFSZ, SIG_IGN);
	return make_result("truncate", truncate(arguments[0], (off_t)parse_value(arguments[1])));
}

OPERATION(make_directory)
{
	return make_result("mkdir", mkdir(arguments[0], 0700));
}

OPERATION(make_node)
{
	static const char *const kinds[] = { "fifo", "socket", "character", "block", nullptr };
	static const mode_t types[] = { S_IFIFO, S_IFSOCK, S_IFCHR, S_IFBLK };
	mode_t type = types[parse_choice(arguments[1], kinds)];
	/* Major 60 is reserved for local use, so the node has no driver. */
	return make_result("mknod", mknod(arguments[0], type | 0600, makedev(60, 0)));
}

OPERATION(make_symbolic_link)
{
	return make_result("symlink", symlink(arguments[0], arguments[1]));
}

OPERATION(make_link)
{
	return make_result("link", link(arguments[0], arguments[1]));
}

OPERATION(rename_file)
{
	return make_result("rename", rename(arguments[0], arguments[1]));
}

OPERATION(remove_file)
{
	return make_result("unlink", unlink(arguments[0]));
}

OPERATION(remove_directory)
{
	return make_result("rmdir", rmdir(arguments[0]));
}

/* Runs the file `fd`, or `argv[0]` if that is negative. The error comes back through a pipe,
 * because an exit status could be the program's own. */
static struct result run_program(int fd, char **argv, FILE *output)
{
	int channel[2], error, status;
	STEP("pipe", pipe2(channel, O_CLOEXEC));
	pid_t child = STEP("fork", fork());
	if (child == 0) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		if (fd < 0)
			execv(argv[0], argv);
		else
			syscall(SYS_execveat, fd, "", argv, environ, AT_EMPTY_PATH);
		_exit(write(channel[1], &errno, sizeof(errno)) < 0);
	}
	close(channel[1]);
	ssize_t size = STEP("read", read(channel[0], &error, sizeof(error)));
	struct result wait_result = make_result("wait", waitpid(child, &status, 0));
	if (wait_result.error) {
		kill(child, SIGKILL);
		return wait_result;
	}
	if (size > 0)
		return (struct result){ error, "execve" };
	fprintf(output, " %d", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	return SUCCESS;
}

OPERATION(execute_file)
{
	return run_program(-1, arguments, output);
}

OPERATION(execute_from_memory)
{
	unsigned flags = (unsigned)parse_value(arguments[0]);
	int file = STEP("open", open(arguments[1], O_RDONLY | O_CLOEXEC));
	int memory = STEP("memfd_create", memfd_create("probe", flags | MFD_CLOEXEC));
	while (STEP("sendfile", sendfile(memory, file, nullptr, 1 << 20)) > 0)
		continue;
	return run_program(memory, arguments + 1, output);
}

static struct result call_ioctl(const char *path, uint64_t request)
{
	/* The largest argument size that an ioctl number can encode. */
	static char argument[1 << 14];
	int fd = STEP("open", open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
	return make_result("ioctl", syscall(SYS_ioctl, fd, request, argument));
}

OPERATION(send_ioctl)
{
	return call_ioctl(arguments[0], parse_value(arguments[1]));
}

OPERATION(get_status)
{
	struct stat status;
	STEP("stat", stat(arguments[0], &status));
	fprintf(output, " mode=%04o size=%lld", status.st_mode & 07777, (long long)status.st_size);
	return SUCCESS;
}

OPERATION(watch_file)
{
	int watcher = STEP("inotify_init", inotify_init1(0));
	return make_result("inotify_add_watch",
			   inotify_add_watch(watcher, arguments[0], IN_ALL_EVENTS));
}

OPERATION(lock_file)
{
	int fd = STEP("open", open(arguments[0], O_RDONLY));
	return make_result("flock", flock(fd, LOCK_EX | LOCK_NB));
}

OPERATION(lease_file)
{
	int fd = STEP("open", open(arguments[0], O_RDONLY));
	return make_result("fcntl", fcntl(fd, F_SETLEASE, F_RDLCK));
}

static const struct operation operations[] = {
	{ "read", "PATH", "open to read", open_to_read },
	{ "list", "PATH", "open a directory", open_directory },
	{ "write", "PATH", "open to write, and change nothing", open_to_write },
	{ "create", "PATH [BYTES]", "make a new file, and fill it", create_file },
	{ "put", "PATH HEX [BYTES]", "make a new file of these bytes, and this size", put_file },
	{ "truncate", "PATH BYTES", "set a file's size", truncate_file },
	{ "mkdir", "PATH", "make a directory", make_directory },
	{ "mknod", "PATH KIND", "make a fifo, socket, character or block node", make_node },
	{ "symlink", "TARGET PATH", "make a symbolic link", make_symbolic_link },
	{ "link", "OLD NEW", "make a hard link", make_link },
	{ "rename", "OLD NEW", "move a file or directory", rename_file },
	{ "unlink", "PATH", "remove a file", remove_file },
	{ "rmdir", "PATH", "remove a directory", remove_directory },
	{ "execute", "PATH [ARGUMENT]...", "run a program; print its exit status", execute_file },
	{ "execute-memory", "FLAGS PATH [WORD]...", "run a copy made by memfd_create",
	  execute_from_memory },
	{ "ioctl", "PATH REQUEST", "send a request with a zeroed argument", send_ioctl },
	{ "stat", "PATH", "print the mode and size", get_status },
	{ "watch", "PATH", "watch with inotify", watch_file },
	{ "lock", "PATH", "take an exclusive lock", lock_file },
	{ "lease", "PATH", "take a read lease", lease_file },
};

const struct operation_group file_operations_group = OPERATION_GROUP("Files", operations);
