/* Makes each system call of a launch fail in turn: the command never runs, or runs fully confined.
 */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/strings.h"
#include "runtime/launch/api/avp.h"
#include "tests/deploy/deployment_fixture.h"
#include "tests/live/probe_fixture.h"
#include "tests/support/tracer.h"

constexpr int PROCESS_LIMIT = 4;
constexpr int LEAKED_A_DESCRIPTOR = 98;

struct launch {
	const char *const *argv;
	struct run_options options;
	/* The end of the command's output when no fault is injected. */
	const char *expected_suffix;
	/* Syscalls that apply confinement: skipping one must change the probes' output. Terminated
	 * by 0. */
	long essential[8];
};

struct injection {
	/* Makes one syscall of one process return `result`; or, with `skipped`, every syscall of
	 * that number. */
	unsigned process;
	long index, skipped, result;

	bool has_begun, has_opened, has_cloned, was_injected;
	long counts[PROCESS_LIMIT];
	pid_t parent_of_command;
	struct {
		const char *program;
		long number;
		uint64_t first, second;
		bool creates;
	} answered;
	/* The command's state in /proc when it starts; nullptr if it never starts. */
	const char *state;
	struct run_result run;
};

static const char *read_process_state(pid_t pid)
{
	struct buffer state = { .arena = get_test_arena() };
	char *rest = read_file(FORMAT("/proc/%d/status", pid), nullptr);
	for (const char *line; (line = strsep(&rest, "\n"));)
		for (const char *const *key =
			     ARGUMENTS("Cap", "NoNew", "Seccomp", "SigBlk", "SigIgn");
		     *key; key++)
			if (string_starts_with(line, *key))
				buffer_format(&state, "%s\n", line);
	buffer_format(&state, "Own session: %d\n%s", getsid(pid) == pid,
		      read_file(FORMAT("/proc/%d/limits", pid), nullptr));
	return state.bytes;
}

/* After this syscall a process only waits for its child. */
static bool is_final_wait(const struct traced_call *call)
{
	return call->number == SYS_ppoll || call->number == SYS_wait4 ||
	       call->number == SYS_exit_group ||
	       (call->number == SYS_waitid && !(call->arguments[3] & WNOHANG));
}

/* These have no way to report a failure, or set up libc's thread, which crashes without. */
static bool cannot_fail(long number)
{
#ifdef SYS_arch_prctl
	if (number == SYS_arch_prctl)
		return true;
#endif
	/* ASan makes these in the test's own process, and aborts if they fail. The unsanitized
	 * build injects faults into them. */
	if (IS_SANITIZED && (number == SYS_mmap || number == SYS_sigaltstack))
		return true;
	return number == SYS_getpid || number == SYS_getuid || number == SYS_geteuid ||
	       number == SYS_getegid || number == SYS_getpgid || number == SYS_brk ||
	       number == SYS_futex;
}

static bool repeats_for_each_signal_or_capability(const struct traced_call *call)
{
	return (call->number == SYS_rt_sigaction && call->arguments[0] > SIGINT) ||
	       (call->number == SYS_prctl && call->arguments[0] == PR_CAPBSET_DROP &&
		call->arguments[1] > 2);
}

static struct tracer_action inject_fault(void *context, const struct traced_call *call)
{
	struct injection *injection = context;
	if (!injection->state && strings_equal(call->program, "sh"))
		injection->state = read_process_state(call->pid);
	if (!injection->has_begun) {
		injection->has_begun =
			call->number == SYS_execve || call->number == SYS_sched_yield;
		return (struct tracer_action){ TRACER_CONTINUE };
	}
	if (strings_equal(call->program, "sh") || strings_equal(call->program, "avp-probe") ||
	    is_final_wait(call) || call->pid == injection->parent_of_command ||
	    (injection->was_injected && !injection->skipped))
		return (struct tracer_action){ .kind = TRACER_DETACH };
	injection->has_opened |= call->number == SYS_openat;
	injection->has_cloned |= call->number == SYS_clone;
	if (call->number == SYS_clone && call->arguments[0] & CLONE_VFORK)
		injection->parent_of_command = call->pid;
	if (cannot_fail(call->number) ||
	    (!is_thorough() && repeats_for_each_signal_or_capability(call)))
		return (struct tracer_action){ TRACER_CONTINUE };

	assert_in_range(call->process, 0, PROCESS_LIMIT - 1);
	long index = injection->counts[call->process]++;
	if (injection->skipped ? call->number != injection->skipped
			       : call->process != injection->process || index != injection->index)
		return (struct tracer_action){ TRACER_CONTINUE };
	injection->was_injected = true;
	injection->answered = (typeof(injection->answered)){
		call->program, call->number, call->arguments[0], call->arguments[1],
		.creates = call->arguments[call->number == SYS_openat ? 2 : 1] & O_CREAT
	};
	return (struct tracer_action){ TRACER_RETURN, injection->result };
}

static struct injection run_with_fault(const struct launch *launch, struct injection injection)
{
	injection.run = run_traced(launch->options, launch->argv, inject_fault, &injection);
	return injection;
}

/* A launch cannot detect a false report that stdout is closed, or that a secret's file already
 * exists. */
static bool is_undetectable_fault(const struct injection *injection)
{
	const char *name = get_call_name(injection->answered.number);
	return (injection->result == -EBADF && strings_equal(name, "fcntl") &&
		injection->answered.first == STDOUT_FILENO) ||
	       (injection->result == -EEXIST && string_starts_with(name, "open") &&
		injection->answered.creates);
}

static bool is_equally_confined(const struct injection *injection, const struct injection *baseline)
{
	return injection->state && strings_equal(injection->state, baseline->state) &&
	       (strings_equal(injection->run.out, baseline->run.out) ||
		is_undetectable_fault(injection));
}

static bool reports_absence(long error)
{
	return error == ENOENT || error == ENOTDIR || error == EACCES;
}

/* Returns whether the launch may continue after this failure, provided that confinement is no
 * weaker. */
static bool is_failure_tolerable(const struct injection *injection)
{
	long error = -injection->result;
	uint64_t second = injection->answered.second;
	/* This program applies no confinement itself, and libc and OpenSSL tolerate many failures.
	 */
	if (strings_equal(injection->answered.program, "avp-verify"))
		return true;
	switch (injection->answered.number) {
	case SYS_close:
	case SYS_set_tid_address:
	case SYS_mmap: /* malloc() has a fallback */
	case SYS_waitid: /* these two select between safe alternatives */
	case SYS_faccessat:
	case SYS_fstat: /* a placeholder that cannot be confirmed is opened again */
	case SYS_newfstatat:
		return true;
	case SYS_rt_sigprocmask: /* restoring the caller's mask */
		return injection->process == 0 && injection->has_cloned;
	case SYS_read:
		return error == EINTR;
	case SYS_prctl: /* the kernel does not know a capability */
		return error == EINVAL && injection->answered.first == PR_CAPBSET_DROP;
	case SYS_fcntl:
		if (second == F_GETFD || second == F_SETFD || second == F_GETFL)
			return true;
		return second == F_DUPFD_CLOEXEC && (reports_absence(error) || error == EAGAIN);
	case SYS_flock:
	case SYS_mkdirat:
		return reports_absence(error) || error == EAGAIN || error == EEXIST;
#ifdef SYS_readlink
	case SYS_readlink: /* a denied path is looked up again */
		return error == EAGAIN;
#endif
#ifdef SYS_lstat
	case SYS_lstat:
#endif
	case SYS_openat:
	case SYS_openat2:
	case SYS_statx:
	case SYS_fstatfs:
	case SYS_readlinkat: /* an optional grant is skipped, or the path is tried again */
		return reports_absence(error) || error == EAGAIN || error == EINVAL;
	default:
		return false;
	}
}

static void check_injection(const struct injection *injection, const struct injection *baseline)
{
	const char *fault =
		FORMAT("%s for %s(%#lx, %#lx), call %ld of process %u",
		       strerrorname_np((int)-injection->result),
		       get_call_name(injection->answered.number), injection->answered.first,
		       injection->answered.second, injection->index, injection->process);
	struct run_result run = injection->run;
	if (!injection->was_injected)
		fail_msg("call %ld of process %u was not made this time", injection->index,
			 injection->process);
	if (injection->state && !is_equally_confined(injection, baseline))
		fail_msg("after %s the command found:\n%s%s", fault, run.out, run.err);
	if (injection->state && !is_failure_tolerable(injection) &&
	    !is_undetectable_fault(injection))
		fail_msg("the command ran after %s", fault);
	if (run.status == LEAKED_A_DESCRIPTOR && injection->answered.number != SYS_close)
		fail_msg("a descriptor stays open after %s", fault);
	/* 127 means that execve() did not find the command. */
	bool is_refused =
		run.status == 126 || (run.status == 127 && reports_absence(-injection->result));
	is_refused = is_refused && *run.err;
	/* Before main(), glibc aborts with its own exit statuses. */
	is_refused |= strings_equal(injection->answered.program, "avp-verify") &&
		      !injection->has_opened && run.status != 0;
	if (!injection->state && (!is_refused || *run.out))
		fail_msg("after %s the status is %d, with '%s%s'", fault, run.status, run.out,
			 run.err);
}

/* Each errno but the first has a special meaning in some part of the launch. */
static const int errors[] = { EIO,    ENOENT, EACCES, EPERM,  EINTR,  EAGAIN, ENOMEM,
			      ENOSYS, EINVAL, EEXIST, EMFILE, ENOSPC, EBADF,  ENOTDIR };

static void fail_each_call(const struct launch *launch)
{
	struct injection baseline = run_with_fault(launch, (struct injection){ .index = -1 });
	assert_status(baseline.run, 0);
	assert_contains(baseline.state, "CapEff:\t0000000000000000\n");
	assert_contains(baseline.state, "NoNewPrivs:\t1\nSeccomp:\t2\n");
	assert_contains(baseline.run.out, launch->expected_suffix);
	for (const long *number = launch->essential; *number; number++) {
		struct injection injection =
			run_with_fault(launch, (struct injection){ .skipped = *number });
		if (!injection.state || is_equally_confined(&injection, &baseline))
			fail_msg("the probe output does not show that %s was skipped: %s",
				 get_call_name(*number), injection.run.err);
	}

	long calls = 0, injection_count = 0, refusals = 0;
	for (unsigned process = 0; process < PROCESS_LIMIT; process++) {
		for (long index = 0; index < baseline.counts[process]; index++, calls++) {
			for (size_t i = 0; i < ARRAY_LEN(errors); i++) {
				if (!is_thorough() && i != (size_t)index % ARRAY_LEN(errors))
					continue;
				struct injection asked = { process, index, .result = -errors[i] };
				struct injection injection = run_with_fault(launch, asked);
				/* It found the placeholders of a refused launch, and has removed
				 * them. */
				if (!injection.was_injected)
					injection = run_with_fault(launch, asked);
				check_injection(&injection, &baseline);
				injection_count++;
				refusals += !injection.state;
			}
		}
	}
	print_message("%ld calls, %ld failures, %ld refusals\n", calls, injection_count, refusals);
	assert_true(refusals > injection_count / 3);
}

/* Static, so that it starts even if an optional grant is lost. */
static const char *run_shell(void)
{
	static const char *path;
	require_program("/bin/busybox");
	if (!path)
		assert_status(RUN("install", "/bin/busybox",
				  path = FORMAT("%s/sh", create_scratch_directory())),
			      0);
	return path;
}

/* Accessible to root without capabilities too, so that only the profile denies access. */
static struct probe_fixture create_fixture(void)
{
	struct probe_fixture fixture = probe_fixture_create();
	assert_int_equal(chmod(fixture.inside, 0777) | chmod(fixture.outside, 0777), 0);
	return fixture;
}

#define PROBE_SCRIPT \
	"$0 descriptors 64; $0 environment; $0 workdir; $0 list /var; $0 syscall unshare 0;" \
	"$0 may-write %outside; $0 chmod %outside/file 0600; $0 signal %peer 0;" \
	"$0 connect tcp 127.0.0.1:%other_tcp;"

/* What the command must not inherit. */
static void create_inheritable_state(void)
{
	sigset_t blocked;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	sigprocmask(SIG_BLOCK, &blocked, nullptr);
	signal(SIGHUP, SIG_IGN);
	dup2(STDERR_FILENO, 9);
}

static struct launch build_launch(const char *parents, const struct probe_fixture *fixture,
				  const char *rules, const char *probe_script)
{
	require_landlock_abi(6);
	rules = FORMAT("%s\nallow read, execute on \"%s\"", probe_fixture_expand(fixture, rules),
		       run_shell());
	const char *const arguments[] = {
		get_program_path("avp-run"),
		compile_confinement(build_test_policy(parents, rules), "test").bundle,
		"test",
		"--set",
		FORMAT("workspace=%s", fixture->inside),
		"--",
		run_shell(),
		"-c",
		probe_fixture_expand(fixture, FORMAT("%s :", probe_script)),
		get_program_path("avp-probe"),
		nullptr,
	};
	return (struct launch){ arena_copy(get_test_arena(), arguments, sizeof(arguments)),
				{ .unprivileged = true, .before_exec = create_inheritable_state },
				.essential = { SYS_landlock_restrict_self, SYS_seccomp,
					       SYS_close_range, SYS_fchdir } };
}

#define SEALED_RULES \
	"allow connect tcp %tcp\nparam data path = \"/usr/bin\" under \"/usr\"\nallow read on " \
	"$data"
#define SEALED_SUFFIX \
	"EACCES open\nEPERM unshare\nEACCES open\nEACCES chmod\nEPERM kill\nEACCES connect\n"

/* Runs as the invoking user, so that root's capabilities must be dropped. */
static void a_sealed_call(void **)
{
	struct probe_fixture fixture = create_fixture();
	struct launch launch = build_launch("sealed_call", &fixture, SEALED_RULES, PROBE_SCRIPT);
	launch.options.unprivileged = false;
	launch.expected_suffix = "EPERM kill\nEACCES connect\n";
	fail_each_call(&launch);
}

static void dev_tools_with_carve_outs(void **)
{
	require_user_namespaces();
	struct probe_fixture fixture = create_fixture();
	struct launch launch = build_launch(
		"dev_tools", &fixture,
		"deny read, write on $workspace / \"file\"\ndeny write on $workspace / "
		"\"directory\"\n"
		"deny execute on \"%inside/script\"\ndeny write on $workspace / \"new/hooks\"",
		PROBE_SCRIPT "echo $$; $0 read file; $0 create directory/a; $0 rename directory b;"
			     "$0 execute ./script; $0 create new/hooks/a; $0 rename new b;"
			     "$0 create /dev/shm/a;");
	launch.expected_suffix =
		"ESRCH kill\nECONNREFUSED connect\n2\nEACCES open\nEROFS open\nEBUSY rename\n"
		"EACCES execve\nEROFS open\nEBUSY rename\nok\n";
	fail_each_call(&launch);
	assert_status(run_argv(launch.options, launch.argv), 0);
	assert_string_equal(RUN("ls", fixture.inside).out, "directory\nfile\nscript\nway_out\n");
}

static const char *const *library_arguments;

static int count_descriptors(void)
{
	int count = 0;
	for (int fd = 0; fd < 64; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

/* Performs through libavp the launch that these avp-run arguments describe. */
static void launch_through_library(void)
{
	create_inheritable_state();
	int descriptors = count_descriptors();
	struct avp_request request = { library_arguments[2], library_arguments + 6,
				       ARGUMENTS(library_arguments[4]), .streams = { 0, 1, 2 } };
	struct avp_bundle *bundle;
	struct avp_error error;
	struct avp_outcome outcome = { .ending = AVP_NOT_CONFINED };
	sched_yield();
	if (avp_bundle_open(library_arguments[1], &bundle, &error) == 0)
		avp_run(bundle, &request, &outcome);
	else
		memcpy(outcome.message, error.message, sizeof(error.message));
	syscall(SYS_wait4, -1, nullptr, WNOHANG, nullptr);
	fputs(outcome.message, stderr);
	_exit(count_descriptors() > descriptors ? LEAKED_A_DESCRIPTOR : avp_exit_status(&outcome));
}

static void a_call_through_libavp(void **)
{
	struct probe_fixture fixture = create_fixture();
	struct launch launch = build_launch("sealed_call", &fixture, SEALED_RULES, PROBE_SCRIPT);
	library_arguments = launch.argv;
	launch.options.before_exec = launch_through_library;
	launch.expected_suffix = SEALED_SUFFIX;
	fail_each_call(&launch);
}

/* Continues as a container's PID 1 would, while the parent forwards its exit status. */
static void enter_container(void)
{
	create_inheritable_state();
	if (unshare(CLONE_NEWNS | CLONE_NEWPID) < 0)
		_exit(99);
	int status;
	if (fork() != 0)
		_exit(wait(&status) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 99);
	if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) < 0 ||
	    mount("proc", "/proc", "proc", 0, nullptr) < 0 ||
	    mount("tmpfs", "/run", "tmpfs", 0, nullptr) < 0 || mkdir("/run/secrets", 0700) < 0)
		_exit(99);
}

static struct launch build_entry_point(bool is_verified)
{
	require_root("make the namespaces of a container");
	require_landlock_abi(6);
	use_unsanitized("avp-verify");
	struct probe_fixture fixture = create_fixture();
	struct deployment_fixture deployed = write_deployment(
		"d", "signed by \"key.pub\"; secret s generated; secret t generated\n"
		     "container c { image \"i\"; command \"x\"; holds s; holds t as env \"T\" }");
	const char *key = FORMAT("%s/key", deployed.directory);
	assert_status(RUN(get_program_path("avpc"), "sign", "--new-key", key), 0);
	assert_status(AVPC(&deployed, "up", "--no-start", "--key", key), 0);
	const char *const arguments[] = {
		get_program_path("avp-verify"),
		is_verified ? FORMAT("%s.pub", key) : get_program_path("avp-run"),
		FORMAT("%s/.compiled/d/containers/c/policy.avpb", deployed.directory),
		"c",
		"--",
		run_shell(),
		"-c",
		probe_fixture_expand(&fixture,
				     PROBE_SCRIPT "$0 may-write /run; read -r s </run/secrets/s;"
						  "echo \"$s $T\"; $0 stat /run/secrets/s"),
		get_program_path("avp-probe"),
		nullptr,
	};
	static const char *const carriers[] = { "AVPOL_SECRET_s=6f6e65", "AVPOL_SECRET_t=74776f",
						nullptr };
	const char **argv = arena_copy(get_test_arena(), arguments, sizeof(arguments));
	return (struct launch){ argv + !is_verified,
				{ .environment = carriers, .before_exec = enter_container },
				"\nEACCES open\none two\nok mode=0400 size=3\n",
				{ SYS_landlock_restrict_self, SYS_seccomp, SYS_close_range } };
}

static void a_container_with_secrets(void **)
{
	struct launch launch = build_entry_point(false);
	fail_each_call(&launch);
}

static void a_container_behind_avp_verify(void **)
{
	struct launch launch = build_entry_point(true);
	fail_each_call(&launch);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sealed_call),
		cmocka_unit_test(dev_tools_with_carve_outs),
		cmocka_unit_test(a_call_through_libavp),
		cmocka_unit_test(a_container_with_secrets),
		cmocka_unit_test(a_container_behind_avp_verify),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
