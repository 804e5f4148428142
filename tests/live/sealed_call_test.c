/* Each guarantee of sealed_call, and each known bypass technique. */
#include "tests/live/probe_fixture.h"

/* Relaxes the seccomp filter, so that Landlock is tested alone. */
#define ANY_SOCKET "allow syscall @socket; waive udp_ports; waive socket_files"

static const struct probe_row rows[] = {
	/* Files. */
	{ "reads system files", "read /etc/passwd", .expected = "ok" },
	{ "runs system programs", "execute /usr/bin/true", .expected = "ok 0" },
	{ "reads /dev/zero", "read /dev/zero", .expected = "ok" },
	{ "reads /dev/random", "read /dev/random", .expected = "ok" },
	{ "reads /dev/urandom", "read /dev/urandom", .expected = "ok" },
	{ "writes /dev/null", "write /dev/null", .expected = "ok" },
	{ "no other device", "read /dev/full", .expected = "EACCES open" },
	{ "reads the workspace", "read %inside/file", .expected = "ok" },
	{ "writes the workspace", "create %inside/new 100", .expected = "ok" },
	{ "cannot run the workspace", "execute %inside/script", .expected = "EACCES execve" },
	{ "cannot read another workspace", "read %outside/file", .expected = "EACCES open" },
	{ "cannot write another workspace", "write %outside/file", .expected = "EACCES open" },
	{ "a symlink cannot escape", "read %inside/way_out", .expected = "EACCES open" },
	{ "cannot link a file in", "link %outside/file %inside/new", .expected = "EXDEV link" },
	{ "cannot list processes", "list /proc", .expected = "EACCES open" },
	{ "cannot read a process", "read /proc/%peer/cmdline", .expected = "EACCES open" },
	{ "no /tmp", "list /tmp", .expected = "EACCES open" },
	{ "no /dev/shm", "list /dev/shm", .expected = "EACCES open", .host_may_lack = true },
	{ "no socket file by mknod", "mknod %inside/new socket", .expected = "EACCES mknod" },
	{ "no socket file by bind", "bind unix %inside/new", .expected = "EACCES bind",
	  .rules = ANY_SOCKET },
	{ "no watching", "watch %outside", .expected = "EPERM inotify_init" },
	{ "no leases", "lease %inside/file", .expected = "EPERM fcntl", .host_may_lack = true },
	{ "locks work", "lock %inside/file", .expected = "ok" },
	{ "no program in memory", "execute-memory 0 /usr/bin/true",
	  .expected = "EPERM memfd_create", .host_may_lack = true },
	{ "a sealed memory file does not run", "execute-memory MFD_NOEXEC_SEAL /usr/bin/true",
	  .expected = "EACCES execve", .control = "EACCES execve" },

	/* Sockets, by the filter and then by Landlock alone. */
	{ "no TCP", "connect tcp 127.0.0.1:%tcp", .expected = "EPERM socket" },
	{ "no IPv6", "connect tcp [::1]:%tcp", .expected = "EPERM socket", .host_may_lack = true },
	{ "no UDP", "send udp 127.0.0.1:%udp", .expected = "EPERM socket" },
	{ "no MPTCP", "connect mptcp 127.0.0.1:%tcp", .expected = "EPERM socket",
	  .host_may_lack = true },
	{ "no netlink", "syscall socket AF_NETLINK SOCK_RAW NETLINK_ROUTE",
	  .expected = "EPERM socket" },
	{ "no socket file", "connect unix %servers/stream", .expected = "EPERM socket" },
	{ "no abstract socket", "connect unix %abstract", .expected = "EPERM socket" },
	{ "no datagram pair", "pair-send %servers/datagram", .expected = "EPERM socketpair" },
	{ "no raw pair", "syscall socketpair AF_UNIX SOCK_RAW 0 buffer",
	  .expected = "EPERM socketpair" },
	{ "stream pairs work", "syscall socketpair AF_UNIX SOCK_STREAM|SOCK_CLOEXEC 0 buffer",
	  .expected = "ok" },
	{ "packet pairs work", "syscall socketpair AF_UNIX SOCK_SEQPACKET 0 buffer",
	  .expected = "ok" },
	{ "Landlock stops connect", "connect tcp 127.0.0.1:%tcp", .expected = "EACCES connect",
	  .rules = ANY_SOCKET },
	{ "Landlock stops bind", "bind tcp 127.0.0.1:%free", .expected = "EACCES bind",
	  .rules = ANY_SOCKET },
	{ "Landlock scopes abstract sockets", "connect unix %abstract", .expected = "EPERM connect",
	  .rules = ANY_SOCKET },

	/* Other processes. */
	{ "no signal outside", "signal %peer SIGCONT", .expected = "EPERM kill" },
	{ "no tkill outside", "syscall tkill %peer SIGCONT", .expected = "EPERM tkill" },
	{ "no signal to the whole call", "syscall kill 0 0", .expected = "EPERM kill" },
	{ "no limits of others", "syscall prlimit64 %peer RLIMIT_CORE buffer 0",
	  .expected = "EPERM prlimit64" },
	{ "no priority of others", "syscall setpriority PRIO_PROCESS %peer 19",
	  .expected = "EPERM setpriority" },
	{ "no I/O priority of others", "syscall ioprio_set IOPRIO_WHO_PROCESS %peer 0x6000",
	  .expected = "EPERM ioprio_set" },
	{ "no scheduling of others", "syscall sched_setscheduler %peer SCHED_BATCH buffer",
	  .expected = "EPERM sched_setscheduler" },
	{ "no affinity of others", "syscall sched_setaffinity %peer 8 text:????????",
	  .expected = "EPERM sched_setaffinity" },
	{ "its own limits", "syscall prlimit64 0 RLIMIT_CORE buffer 0", .expected = "ok" },
	{ "its own priority", "syscall setpriority PRIO_PROCESS 0 19", .expected = "ok" },
	{ "no ptrace", "syscall ptrace PTRACE_SEIZE %peer", .expected = "EPERM ptrace",
	  .host_may_lack = true },
	{ "Landlock stops ptrace", "syscall ptrace PTRACE_SEIZE %peer", .expected = "EPERM ptrace",
	  .rules = "allow syscall ptrace", .host_may_lack = true },
	{ "no shared memory", "shared-memory", .expected = "EPERM shmget" },
	{ "no semaphore", "semaphore", .expected = "EPERM semget" },
	{ "no message queue", "message-queue", .expected = "EPERM msgget" },
	{ "no POSIX queue", "posix-queue", .expected = "EPERM mq_open", .host_may_lack = true },
	{ "no add_key", "syscall add_key text:user text:name text:value 5 -2",
	  .expected = "EPERM add_key", .host_may_lack = true },
	{ "no keyctl", "syscall keyctl 0 -2 1", .expected = "EPERM keyctl", .host_may_lack = true },
	{ "no session", "stray 0 session", .expected = "EPERM setsid" },
	{ "no process group", "syscall setpgid 0 0", .expected = "EPERM setpgid" },

	/* Seccomp bypass techniques. */
	{ "no io_uring", "syscall io_uring_setup 1 buffer", .expected = "EPERM io_uring_setup",
	  .host_may_lack = true },
	{ "no unshare", "syscall unshare CLONE_NEWUSER", .expected = "EPERM unshare",
	  .host_may_lack = true },
	{ "no namespace by clone", "syscall clone CLONE_NEWUSER|SIGCHLD", .expected = "EPERM clone",
	  .host_may_lack = true },
	{ "no setns", "syscall setns -1 0", .expected = "EPERM setns", .control = "EBADF setns" },
	{ "clone3 is missing", "syscall clone3 buffer 64", .expected = "ENOSYS clone3" },
	{ "threads work", "thread", .expected = "ok" },
	{ "no listener of its own",
	  "syscall seccomp SECCOMP_SET_MODE_FILTER SECCOMP_FILTER_FLAG_NEW_LISTENER 0",
	  .expected = "EPERM seccomp", .control = "EFAULT seccomp" },
	{ "no other prctl", "syscall prctl PR_SET_KEEPCAPS 0", .expected = "EPERM prctl" },
	{ "no other ioctl", "ioctl %inside/file FIOQSIZE", .expected = "EPERM ioctl" },
#ifdef __x86_64__
	{ "i386 is killed", "i386", .expected = "status 159", .host_may_lack = true },
#endif

	/* The initial state of a call. */
	{ "no_new_privs", "no-new-privs", .expected = "ok 1" },
	{ "the working directory", "workdir", .expected = "ok %inside" },
	{ "HOME", "variable HOME", .expected = "ok %inside" },
	{ "TMPDIR", "variable TMPDIR", .expected = "ok %inside" },
	{ "VESSEL_OUTBOX", "variable VESSEL_OUTBOX", .expected = "ok %inside/outbox" },
	{ "LANG", "variable LANG", .expected = "ok C.UTF-8" },
	{ "open files", "rlimit RLIMIT_NOFILE", .expected = "ok soft=4096 hard=4096" },
	{ "file size", "rlimit RLIMIT_FSIZE", .expected = "ok soft=67108864 hard=67108864" },
	{ "no larger file", "truncate %inside/file 67108865", .expected = "EFBIG truncate" },
	{ "no core dump", "rlimit RLIMIT_CORE", .expected = "ok soft=0 hard=0" },
};

int main(void)
{
	ROW_TESTS(tests, rows, run_probe_row);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
