/* Decodes the files that a syscall names, and the rights that it needs on them. */
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/learn/trace/operation.h"

constexpr int NO_ARGUMENT = -1;
/* The kernel reads this much of a script to find its interpreter. */
constexpr int SCRIPT_HEADER_SIZE = 256;

/* Argument indexes. If `path` is NO_ARGUMENT, the descriptor refers to the file itself. */
static const struct path_argument {
	const char *call;
	int directory, path;
	enum path_use use;
} modifying_syscalls[] = {
	{ "mkdir", NO_ARGUMENT, 0, PATH_CREATED },
	{ "mkdirat", 0, 1, PATH_CREATED },
	{ "mknod", NO_ARGUMENT, 0, PATH_CREATED },
	{ "mknodat", 0, 1, PATH_CREATED },
	{ "symlink", NO_ARGUMENT, 1, PATH_CREATED },
	{ "symlinkat", 1, 2, PATH_CREATED },
	{ "rmdir", NO_ARGUMENT, 0, PATH_REMOVED },
	{ "unlink", NO_ARGUMENT, 0, PATH_REMOVED },
	{ "unlinkat", 0, 1, PATH_REMOVED },
	{ "rename", NO_ARGUMENT, 0, PATH_REMOVED },
	{ "rename", NO_ARGUMENT, 1, PATH_CREATED },
	{ "renameat", 0, 1, PATH_REMOVED },
	{ "renameat", 2, 3, PATH_CREATED },
	{ "renameat2", 0, 1, PATH_REMOVED },
	{ "renameat2", 2, 3, PATH_CREATED },
	{ "link", NO_ARGUMENT, 0, PATH_REMOVED },
	{ "link", NO_ARGUMENT, 1, PATH_CREATED },
	{ "linkat", 0, 1, PATH_REMOVED },
	{ "linkat", 2, 3, PATH_CREATED },
	{ "truncate", NO_ARGUMENT, 0, PATH_FOLLOWED },
	{ "chmod", NO_ARGUMENT, 0, PATH_FOLLOWED },
	{ "fchmod", 0, NO_ARGUMENT, PATH_FOLLOWED },
	{ "fchmodat", 0, 1, PATH_FOLLOWED },
	{ "fchmodat2", 0, 1, PATH_FOLLOWED },
	{ "chown", NO_ARGUMENT, 0, PATH_FOLLOWED },
	{ "fchown", 0, NO_ARGUMENT, PATH_FOLLOWED },
	{ "lchown", NO_ARGUMENT, 0, PATH_NOT_FOLLOWED },
	{ "fchownat", 0, 1, PATH_FOLLOWED },
	{ "utime", NO_ARGUMENT, 0, PATH_FOLLOWED },
	{ "utimes", NO_ARGUMENT, 0, PATH_FOLLOWED },
	{ "futimesat", 0, 1, PATH_FOLLOWED },
	{ "utimensat", 0, 1, PATH_FOLLOWED },
	{ "setxattr", NO_ARGUMENT, 0, PATH_FOLLOWED },
	{ "fsetxattr", 0, NO_ARGUMENT, PATH_FOLLOWED },
	{ "lsetxattr", NO_ARGUMENT, 0, PATH_NOT_FOLLOWED },
	{ "removexattr", NO_ARGUMENT, 0, PATH_FOLLOWED },
	{ "fremovexattr", 0, NO_ARGUMENT, PATH_FOLLOWED },
	{ "lremovexattr", NO_ARGUMENT, 0, PATH_NOT_FOLLOWED },
};

/* Returns nullptr for a pipe, a socket or an unlinked file. */
static const char *get_descriptor_path(struct traced_call *call, int fd)
{
	const char *link = fd == AT_FDCWD
				   ? arena_format(&call->arena, "/proc/%d/cwd", call->thread)
				   : arena_format(&call->arena, "/proc/%d/fd/%d", call->thread, fd);
	char path[PATH_MAX];
	struct stat status;
	ssize_t size = readlink(link, path, sizeof(path));
	if (size <= 0 || *path != '/' || stat(link, &status) != 0 || !status.st_nlink)
		return nullptr;
	return arena_copy_substring(&call->arena, path, (size_t)size);
}

/* Links such as /proc/self resolve differently in the observer and in the tracee. */
static const char *resolve_self_links(struct traced_call *call, const char *path)
{
	if (fnmatch("/dev/std@(in|out|err)", path, FNM_EXTMATCH) == 0)
		return nullptr;
	if (fnmatch("/@(dev|proc/self|proc/thread-self)/fd/+([0-9])", path, FNM_EXTMATCH) == 0)
		return get_descriptor_path(call, (int)strtol(strrchr(path, '/') + 1, nullptr, 10));
	if (strings_equal(path, "/proc/self/exe"))
		return path_resolve(&call->arena,
				    arena_format(&call->arena, "/proc/%d/exe", call->thread));
	return path;
}

/* Resolves as much of the path as exists. */
static const char *resolve_existing_prefix(struct arena *arena, const char *path, bool follows_last)
{
	const char *real = follows_last ? path_resolve(arena, path) : nullptr;
	struct path_expression directory = { nullptr, path };
	if (real || !path_expression_move_to_parent(arena, &directory))
		return real ? real : path;
	directory.path = resolve_existing_prefix(arena, directory.path, true);
	return path_expression_join(arena, directory, strrchr(path, '/') + 1).path;
}

static const char *resolve_target(struct traced_call *call, const char *unresolved_path,
				  bool follows_last)
{
	const char *path = resolve_self_links(call, unresolved_path);
	if (!path)
		return nullptr;
	path = resolve_existing_prefix(&call->arena, path, follows_last);
	const char *proc_suffix =
		avp_strip_path_prefix(path, arena_format(&call->arena, "/proc/%d", getpid()));
	return proc_suffix ? arena_format(&call->arena, "/proc/self%s", proc_suffix) : path;
}

static const char *get_absolute_path(struct traced_call *call, int directory, const char *path)
{
	const char *start = path && *path != '/' ? get_descriptor_path(call, directory) : "/";
	if (!path || !start)
		return nullptr;
	path = path_join(&call->arena, start, path);
	const char *normal = path_normalize(&call->arena, path);
	return normal ? normal : path;
}

/* Returns the S_IFMT bits of `path` in the tracee's mount namespace, or 0 if it does not exist. */
static mode_t get_file_type(struct traced_call *call, const char *path)
{
	struct stat status;
	const char *inside = arena_format(&call->arena, "/proc/%d/root%s", call->thread, path);
	return lstat(inside, &status) == 0 ? status.st_mode & S_IFMT : 0;
}

void add_path_operation(struct traced_call *call, struct operations *operations, uint64_t rights,
			int directory, const char *path, enum path_use use)
{
	const char *unresolved_path = get_absolute_path(call, directory, path);
	const char *target = unresolved_path
				     ? resolve_target(call, unresolved_path, use == PATH_FOLLOWED)
				     : nullptr;
	if (target)
		PUSH(&call->arena, operations,
		     { OPERATION_FILE, rights, target, unresolved_path,
		       .changes_directory = use == PATH_CREATED || use == PATH_REMOVED,
		       .created_path = use == PATH_CREATED && !get_file_type(call, target)
					       ? target
					       : nullptr });
}

static void add_open(struct traced_call *call, struct operations *operations, int directory,
		     uint64_t address, uint64_t flags)
{
	if (flags & O_PATH)
		return;
	add_path_operation(call, operations, RIGHT_READ, directory,
			   trace_read_string(call, address), PATH_FOLLOWED);
	if (!operations->count)
		return;
	struct operation operation = operations->items[--operations->count];
	mode_t type = get_file_type(call, operation.target);
	operation.changes_directory = flags & O_CREAT && !type;
	operation.created_path = operation.changes_directory ? operation.target : nullptr;
	bool writes = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC || operation.created_path;
	operation.rights = writes ? RIGHT_WRITE : 0;
	if ((flags & O_ACCMODE) != O_WRONLY)
		operation.rights |= S_ISDIR(type) && !writes ? RIGHT_LIST : RIGHT_READ;
	PUSH(&call->arena, operations, operation);
}

static const char *read_interpreter(struct traced_call *call, const char *program)
{
	char head[SCRIPT_HEADER_SIZE + 1] = { 0 };
	int fd = S_ISREG(get_file_type(call, program))
			 ? open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY)
			 : -1;
	if (fd < 0)
		return nullptr;
	bool is_script = read(fd, head, SCRIPT_HEADER_SIZE) > 2 && string_starts_with(head, "#!");
	close(fd);
	const char *name = head + 2 + strspn(head + 2, " \t");
	return is_script ? arena_copy_substring(&call->arena, name, strcspn(name, " \t\n"))
			 : nullptr;
}

static void add_execute(struct traced_call *call, struct operations *operations, int directory,
			uint64_t address)
{
	add_path_operation(call, operations, AVP_FS_EXECUTE, directory,
			   trace_read_string(call, address), PATH_FOLLOWED);
	if (operations->count)
		add_path_operation(call, operations, AVP_FS_EXECUTE, AT_FDCWD,
				   read_interpreter(call, operations->items[0].target),
				   PATH_FOLLOWED);
}

static void add_ioctl(struct traced_call *call, struct operations *operations, int fd)
{
	const char *path = get_descriptor_path(call, fd);
	mode_t type = path ? get_file_type(call, path) : 0;
	/* isatty() sends TCGETS to any file, and treats any error as "not a terminal". */
	bool is_general =
		fnmatch("* @(FIO*|TCGETS*)", format_syscall_rule(&call->arena, &call->data),
			FNM_EXTMATCH) == 0;
	if ((S_ISCHR(type) || S_ISBLK(type)) && !is_general)
		add_path_operation(call, operations, AVP_FS_IOCTL_DEV, fd, "", PATH_FOLLOWED);
}

static void add_modification(struct traced_call *call, struct operations *operations,
			     const struct path_argument *argument)
{
	const __u64 *arguments = call->data.args;
	bool has_path = argument->path != NO_ARGUMENT && arguments[argument->path];
	add_path_operation(
		call, operations, RIGHT_WRITE,
		argument->directory == NO_ARGUMENT ? AT_FDCWD : (int)arguments[argument->directory],
		has_path ? trace_read_string(call, arguments[argument->path]) : "", argument->use);
}

void add_file_operations(struct traced_call *call, struct operations *operations)
{
	const char *name = get_syscall_name(&call->data);
	const __u64 *arguments = call->data.args;
	uint64_t flags;
	if (strings_equal(name, "openat"))
		add_open(call, operations, (int)arguments[0], arguments[1], arguments[2]);
	else if (strings_equal(name, "open"))
		add_open(call, operations, AT_FDCWD, arguments[0], arguments[1]);
	else if (strings_equal(name, "creat"))
		add_open(call, operations, AT_FDCWD, arguments[0], O_WRONLY | O_CREAT);
	else if (strings_equal(name, "openat2") &&
		 trace_read(call, arguments[2], &flags, sizeof(flags)))
		add_open(call, operations, (int)arguments[0], arguments[1], flags);
	else if (strings_equal(name, "execve"))
		add_execute(call, operations, AT_FDCWD, arguments[0]);
	else if (strings_equal(name, "execveat"))
		add_execute(call, operations, (int)arguments[0], arguments[1]);
	else if (strings_equal(name, "ioctl"))
		add_ioctl(call, operations, (int)arguments[0]);
	for (size_t i = 0; i < ARRAY_LEN(modifying_syscalls); i++)
		if (strings_equal(name, modifying_syscalls[i].call))
			add_modification(call, operations, &modifying_syscalls[i]);
}
