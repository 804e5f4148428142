#include "tests/support/sandbox.h"

#include <dirent.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/strings.h"
#include "tests/support/confined.h"

#define SCRATCH_OPTIONS "size=256m,nr_inodes=262144,mode=1777"

static struct {
	pid_t started, pid, scratch_owner;
	const char *statements, *bundle, *scratch, *log, *errors;
} server;

static void unmount_scratch(void)
{
	if (getpid() == server.scratch_owner)
		umount2(server.scratch, MNT_DETACH);
}

static void enter_mount_namespace(void)
{
	gid_t group = getegid();
	require_own_network();
	if (server.scratch)
		return;
	require_landlock_abi(6);
	if (unshare(CLONE_NEWNS) != 0 ||
	    mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
		SKIP("a mount namespace cannot be made: %m");
	/* In the test's user namespace, no file can be created until its GID is mapped. */
	if (geteuid() != 0) {
		write_file("/proc/self", "setgroups", "deny");
		write_file("/proc/self", "gid_map", FORMAT("%u %u 1", group, group));
	}
	server.scratch = create_scratch_directory();
	server.scratch_owner = getpid();
	assert_int_equal(mount("tmpfs", server.scratch, "tmpfs", MS_NOEXEC, SCRATCH_OPTIONS), 0);
	atexit(unmount_scratch);
	assert_int_equal(mount("tmpfs", "/run", "tmpfs", 0, "mode=755"), 0);
	assert_int_equal(mkdir("/run/secrets", 0755) | mkdir(SANDBOX_DATA, 0755), 0);
	write_file("/run/secrets", "box.token", SANDBOX_TOKEN "\n");
}

const char *const *build_sandbox_command(struct sandbox_config config)
{
	enter_mount_namespace();
	const char *directory = create_scratch_directory();
	const char *policy = write_file(
		directory, "test.avpol",
		FORMAT("avpol 1\nuse \"std/call\"\n%s\ndeployment test { sandbox box { image "
		       "\"i\"\n"
		       "tool bash runs \"/bin/bash\", \"-c\" as sealed_call\n%s\n} }\n",
		       config.profiles ? config.profiles : "",
		       config.statements ? config.statements : ""));
	assert_status(
		RUN(get_program_path("avpc"), "compile", policy, "-o", FORMAT("%s/out", directory)),
		0);
	server.bundle = FORMAT("%s/bundle.avpb", directory);
	assert_status(RUN("install", "-m", "644",
			  FORMAT("%s/out/containers/box/policy.avpb", directory), server.bundle),
		      0);

	const char *const *parts[] = {
		config.on_host || IS_SANITIZED
			? nullptr
			: ARGUMENTS(get_program_path("avp-run"), server.bundle, "box", "--"),
		ARGUMENTS(get_program_path("avp-sandbox"), server.bundle, "--scratch",
			  server.scratch),
		config.options,
	};
	LIST(const char *) words = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		for (const char *const *argument = parts[i]; argument && *argument; argument++)
			PUSH(get_test_arena(), &words, *argument);
	PUSH(get_test_arena(), &words, nullptr);
	return words.items;
}

[[noreturn]] static void prepare_server_process(const char *const *argv, void (*before_exec)(void))
{
	uid_t user = get_test_user();
	dup2(open(server.log, O_WRONLY | O_APPEND | O_CLOEXEC), STDOUT_FILENO);
	dup2(open(server.errors, O_WRONLY | O_APPEND | O_CLOEXEC), STDERR_FILENO);
	if (geteuid() == 0 && (setgroups(0, nullptr) || setgid(user) || setuid(user)))
		_exit(127);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (before_exec)
		before_exec();
	execv(argv[0], (char *const *)argv);
	_exit(127);
}

static const char *count_descendants(pid_t pid)
{
	return read_file(FORMAT("/proc/%d/task/%d/children", pid, pid), nullptr);
}

void start_sandbox(struct sandbox_config config)
{
	if (server.started)
		sandbox_stops_cleanly(nullptr);
	const char *const *command = build_sandbox_command(config),
			  *directory = create_scratch_directory();
	server.statements = nullptr;
	server.log = write_file(directory, "log", "");
	server.errors = write_file(directory, "errors", "");
	pid_t pid = fork();
	assert_true(pid >= 0);
	if (pid == 0)
		prepare_server_process(command, config.before_exec);
	for (unsigned tries = 0; !strstr(read_sandbox_log(), "\"listening\""); tries++) {
		if (waitpid(pid, nullptr, WNOHANG) == pid)
			fail_msg("the server did not start: %s", take_sandbox_errors());
		sleep_before_retry(tries, "the server listens");
	}
	server.started = server.pid = pid;
	if (!config.on_host && !IS_SANITIZED)
		server.pid = (pid_t)strtol(count_descendants(pid), nullptr, 10);
}

void use_sandbox(const char *statements)
{
	if (!server.started || !strings_equal(server.statements, statements))
		start_sandbox((struct sandbox_config){ .statements = statements });
	server.statements = statements;
}

static int stop_server(int signal_number)
{
	int status;
	pid_t pid = server.started;
	server.started = 0;
	assert_true(pid > 0);
	kill(pid, signal_number);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	return status;
}

void sandbox_stops_cleanly(void **)
{
	enter_mount_namespace();
	int status = stop_server(SIGTERM);
	assert_string_equal(take_sandbox_errors(), "");
	assert_int_equal(status, 0);
	assert_int_equal(count_entries(server.scratch), 0);
}

void kill_sandbox(void)
{
	assert_int_equal(stop_server(SIGKILL), SIGKILL);
}

pid_t get_sandbox_pid(void)
{
	return server.pid;
}

const char *get_sandbox_bundle(void)
{
	return server.bundle;
}

const char *get_sandbox_scratch(void)
{
	return server.scratch;
}

const char *read_sandbox_log(void)
{
	return read_file(server.log, nullptr);
}

const char *take_sandbox_errors(void)
{
	const char *text = read_file(server.errors, nullptr);
	assert_int_equal(truncate(server.errors, 0), 0);
	return text;
}

size_t count_entries(const char *directory)
{
	DIR *entries = opendir(directory);
	size_t count = 0;
	assert_non_null(entries);
	while (entries && readdir(entries))
		count++;
	if (entries)
		closedir(entries);
	return count - 2;
}

size_t count_sandbox_children(void)
{
	size_t count = 0;
	for (const char *next = count_descendants(server.pid); *next; next++)
		count += *next == ' ';
	return count;
}

void sleep_before_retry(unsigned tries, const char *condition)
{
	if (tries >= 2000)
		fail_msg("timed out waiting for: %s", condition);
	usleep(5000);
}
