/* avp-pod: does for a pod what Docker does for a container before avp-run starts. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/strings.h"
#include "runtime/helpers/pod/layout.h"
#include "runtime/helpers/pod/pod.h"
#include "runtime/servers/sandbox/tree.h"

static const char help[] =
	"Usage: avp-pod prepare DIRECTORY [OPTION VALUE]...\n"
	"       avp-pod start [DIRECTORY]... -- PROGRAM [ARGUMENT]...\n"
	"\n"
	"`prepare` empties DIRECTORY and fills it, as a pod's init container:\n"
	"  --program NAME         copy this program, from beside avp-pod, to bin/\n"
	"  --unpack NAME=ARCHIVE  unpack an archive from `avpc secrets` to NAME/\n"
	"  --host NAME=SERVICE    give NAME the Service's address, in a copy of /etc/hosts\n"
	"  --make PATH            make this directory, unless it is there\n"
	"  --await PATH           wait until it is there\n"
	"  --after SERVICE        wait until the Service has an address\n"
	"\n"
	"`start` empties each DIRECTORY and becomes PROGRAM. After a failure the status is 126.\n";

constexpr int FILE_SIZE_LIMIT = 64 << 20;
constexpr int EXIT_NOT_STARTED = 126;

static int write_file(struct system_error *error, const char *path, const struct buffer *content,
		      mode_t mode)
{
	int result = file_create(path, buffer_get_string(content), content->size, mode);
	return result < 0 ? system_error_set(error, result, "cannot write %s: %m", path) : 0;
}

static int read_file(struct system_error *error, const char *path, struct buffer *content)
{
	int result = file_read(path, FILE_SIZE_LIMIT, content);
	return result < 0 ? system_error_set(error, result, "cannot read %s: %m", path) : 0;
}

static int copy_program(struct system_error *error, const char *directory, const char *name)
{
	struct arena scratch = { 0 };
	struct buffer program = { .arena = &scratch };
	int result = read_file(error, path_find_sibling_program(&scratch, name), &program);
	if (result == 0)
		result = write_file(
			error, arena_format(&scratch, "%s/" POD_PROGRAMS "/%s", directory, name),
			&program, 0555);
	arena_free(&scratch);
	return result;
}

/* A new directory would inherit its parent's group, and pass that to its files. */
static int make_own_directory(struct system_error *error, const char *path)
{
	bool exists = mkdir(path, 0755) == 0
			      ? chown(path, (uid_t)-1, getgid()) == 0 && chmod(path, 0755) == 0
			      : errno == EEXIST;
	return exists ? 0 : system_error_set(error, -errno, "cannot make %s: %m", path);
}

static int wait_for_path(struct system_error *error, const char *path)
{
	for (bool is_first = true; access(path, F_OK) < 0; is_first = false) {
		if (errno != ENOENT)
			return system_error_set(error, -errno, "cannot look for %s: %m", path);
		if (is_first)
			fprintf(stderr, "avp-pod: waiting for a volume's writer to make %s\n",
				path);
		usleep(POLL_INTERVAL_MICROSECONDS);
	}
	return 0;
}

static int apply_option(struct system_error *error, const char *directory, const char *option,
			char *value, struct buffer *hosts)
{
	const char *name = strsep(&value, "="), *address;
	if (strings_equal(option, "--program") && name && !value)
		return copy_program(error, directory, name);
	if (strings_equal(option, "--make") && name && !value)
		return make_own_directory(error, name);
	if (strings_equal(option, "--await") && name && !value)
		return wait_for_path(error, name);
	if (strings_equal(option, "--after") && name && !value)
		return wait_for_service(error, name, &address);
	if (strings_equal(option, "--unpack") && value)
		return unpack_archive(error, value, path_join(error->arena, directory, name));
	if (!strings_equal(option, "--host") || !value)
		return system_error_set(error, -EINVAL, "%s is not an option, or lacks its value",
					option);
	int result = hosts->size ? 0 : read_file(error, "/etc/hosts", hosts);
	if (result == 0 && (result = wait_for_service(error, value, &address)) == 0)
		buffer_format(hosts, "\n%s\t%s", address, name);
	return result;
}

/* The kubelet runs an init container again when it has to recreate the pod's sandbox. */
static int prepare_directory(struct system_error *error, const char *directory, char **options)
{
	struct buffer hosts = { .arena = error->arena };
	umask(022);
	int result = tree_empty(AT_FDCWD, directory);
	if (result == 0 && mkdir(path_join(error->arena, directory, POD_PROGRAMS), 0755) < 0)
		result = -errno;
	if (result < 0)
		return system_error_set(error, result, "cannot prepare %s: %m", directory);
	for (; result == 0 && *options; options += 2)
		result = apply_option(error, directory, options[0], options[1], &hosts);
	if (result < 0 || !hosts.size)
		return result;
	buffer_format(&hosts, "\n");
	return write_file(error, path_join(error->arena, directory, POD_HOSTS), &hosts, 0444);
}

/* A pod's directories outlive a container that is restarted. Only mount points remain, and the
 * directories that the engine made above it. */
static int start_program(struct system_error *error, char **arguments)
{
	for (; *arguments && !strings_equal(*arguments, "--"); arguments++) {
		int error_number = -tree_empty(AT_FDCWD, *arguments);
		if (error_number && error_number != EXDEV && error_number != EBUSY &&
		    error_number != EPERM && error_number != EACCES && error_number != ENOTEMPTY)
			return system_error_set(error, -error_number, "cannot empty %s: %m",
						*arguments);
	}
	if (!*arguments || !arguments[1])
		return system_error_set(error, -EINVAL, "name a program after --");
	execv(arguments[1], arguments + 1);
	return system_error_set(error, -errno, "cannot run %s: %m", arguments[1]);
}

static void exit_on_signal(int signal_number)
{
	_exit(128 + signal_number);
}

int main(int argc, char **argv)
{
	if (argc == 2 && strings_equal(argv[1], "--version"))
		return puts("avp-pod " AVPOL_VERSION) < 0;
	if (argc == 2 && strings_equal(argv[1], "--help"))
		return fputs(help, stdout) < 0;
	bool is_prepare = argc > 2 && strings_equal(argv[1], "prepare") && argv[2][0] == '/';
	if (!is_prepare && !(argc > 2 && strings_equal(argv[1], "start"))) {
		fputs(help, stderr);
		return EXIT_NOT_STARTED;
	}

	/* A container's first process ignores a signal that it does not handle. */
	signal(SIGTERM, exit_on_signal);
	struct arena arena = { 0 };
	struct system_error error = { .arena = &arena };
	int result = is_prepare ? prepare_directory(&error, argv[2], argv + 3)
				: start_program(&error, argv + 2);
	if (result < 0)
		fprintf(stderr, "avp-pod: %s\n", error.message);
	arena_free(&arena);
	return result < 0 ? EXIT_NOT_STARTED : 0;
}
