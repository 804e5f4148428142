/* Emulates each Landlock ABI, for each kind of rule and each minimum ABI: the guarantee holds, or
 * the launch fails. The real kernel enforces only what a ruleset handles, so it emulates an old one
 * once a tracer rejects everything that the old one does not support. */
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/strings.h"
#include "tests/live/probe_fixture.h"
#include "tests/support/tracer.h"

constexpr int NEWEST_ABI = 11;
constexpr int QUERY_ABI_VERSION = 1;
constexpr int PORT_RULE = 2;
constexpr int NOTIF_SET_FLAGS = 0x40082104;

/* The first kernel of each ABI. This table is deliberately independent of the runtime's. */
static const struct kernel {
	uint64_t files, network, scopes;
	long last_syscall;
} kernels[NEWEST_ABI + 1] = {
	[1] = { 0x1fff, 0, 0, 446 },	[2] = { 0x3fff, 0, 0, 450 },
	[3] = { 0x7fff, 0, 0, 450 },	[4] = { 0x7fff, 3, 0, 456 },
	[5] = { 0xffff, 3, 0, 462 },	[6] = { 0xffff, 3, 3, 462 },
	[7] = { 0xffff, 3, 3, 467 },	[8] = { 0xffff, 3, 3, 469 },
	[9] = { 0x1ffff, 3, 3, 469 },	[10] = { 0x1ffff, 15, 3, 469 },
	[11] = { 0x1ffff, 15, 3, 469 },
};

static bool supports_ruleset(const struct kernel *kernel, const struct traced_call *call)
{
	uint64_t handled[3];
	assert_int_equal(call->arguments[1], sizeof(handled));
	read_argument(call, 0, handled, sizeof(handled));
	return !(handled[0] & ~kernel->files || handled[1] & ~kernel->network ||
		 handled[2] & ~kernel->scopes);
}

static bool supports_arguments(int abi, const struct traced_call *call)
{
	const uint64_t *arguments = call->arguments;
	switch (call->number) {
	case SYS_landlock_create_ruleset:
		return !arguments[2] && supports_ruleset(&kernels[abi], call);
	case SYS_landlock_add_rule:
		return !arguments[3] && (abi >= 4 || arguments[1] != PORT_RULE);
	case SYS_landlock_restrict_self:
		return abi >= 7 || !arguments[1];
	case SYS_seccomp:
		return abi >= 2 || !(arguments[1] & SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
	case SYS_ioctl:
		return abi >= 4 || arguments[1] != NOTIF_SET_FLAGS;
	case SYS_pidfd_open: /* PIDFD_THREAD */
		return abi >= 5 || !(arguments[1] & O_EXCL);
	default:
		return true;
	}
}

/* The context is the ABI, or the negative errno of a kernel without Landlock. */
static struct tracer_action emulate_old_kernel(void *context, const struct traced_call *call)
{
	int abi = *(int *)context;
	if (*call->program &&
	    (strings_equal(call->program, "avp-probe") || strstr(call->program, "sh")))
		return (struct tracer_action){ .kind = TRACER_DETACH };
	bool is_landlock = call->number >= SYS_landlock_create_ruleset &&
			   call->number <= SYS_landlock_restrict_self;
	if ((is_landlock && abi < 0) || (call->number == SYS_landlock_create_ruleset &&
					 call->arguments[2] == QUERY_ABI_VERSION))
		return (struct tracer_action){ TRACER_RETURN, abi };
	if (abi < 0 || abi > NEWEST_ABI)
		return (struct tracer_action){ TRACER_CONTINUE };
	if (call->number > kernels[abi].last_syscall)
		return (struct tracer_action){ TRACER_RETURN, -ENOSYS };
	return (struct tracer_action){ supports_arguments(abi, call) ? TRACER_CONTINUE
								     : TRACER_RETURN,
				       -EINVAL };
}

/* The table of docs/reference/language.md. The profile `waives_N` waives the first N. */
static const struct claim {
	const char *name;
	int abi;
} claims[] = {
	{ "udp_ports", 10 }, { "socket_files", 9 }, { "scopes", 6 }, { "device_ioctl", 5 },
	{ "tcp_ports", 4 },  { "truncate", 3 },	    { "rename", 2 },
};

#define LOCAL "allow connect on \"%servers/datagram\""

/* Each script tries something that the rules allow and something that they do not. `$0` is
 * avp-probe. */
static const struct row {
	const char *name, *rules, *script, *guaranteed;
	/* The ABI of the claim that the guarantee depends on, and the output when that claim is
	 * waived. */
	long claim;
	const char *without;
	/* An ABI above 6 that the rules need. */
	long needs;
	const char *parents;
} rows[] = {
	{ "read", "", "$0 read file; $0 read %outside/file", .guaranteed = "ok\nEACCES open\n" },
	{ "list", "", "$0 list .; $0 list %outside", .guaranteed = "ok\nEACCES open\n" },
	{ "write", "", "$0 write file; $0 write %outside/file", .guaranteed = "ok\nEACCES open\n" },
	{ "make and remove", "",
	  "$0 mkdir new; $0 rmdir new; $0 mkdir %outside/new; $0 unlink %outside/file",
	  .guaranteed = "ok\nok\nEACCES mkdir\nEACCES unlink\n" },
	{ "execute", "allow execute on \"%outside\"; allow read on \"%outside\"",
	  "$0 execute %outside/script; $0 execute ./script",
	  .guaranteed = "ok 0\nEACCES execve\n" },
	{ "metadata", "", "$0 chmod file 0644; $0 chmod %outside/file 0644",
	  .guaranteed = "ok\nEACCES chmod\n" },
	{ "no link leads in", "allow read on \"%outside\"", "$0 link %outside/file new",
	  .guaranteed = "EXDEV link\n" },
	{ "rename", "",
	  "$0 rename file directory/file; [ -e file ] || $0 rename directory/file file", "ok\nok\n",
	  .claim = 2, "EXDEV rename\n" },
	{ "truncate", "", "$0 truncate file 5; $0 truncate %outside/file 5",
	  "ok\nEACCES truncate\n", .claim = 3, "ok\nok\n" },
	{ "connect tcp", "allow connect tcp %tcp",
	  "$0 connect tcp 127.0.0.1:%tcp; $0 connect tcp 127.0.0.1:%other_tcp",
	  "ok\nEACCES connect\n", .claim = 4, "ok\nok\n" },
	{ "bind tcp", "allow bind tcp %free",
	  "$0 listen tcp 127.0.0.1:%free >/dev/null; echo $?; $0 bind tcp 127.0.0.1:%tcp",
	  "0\nEACCES bind\n", .claim = 4, "0\nEADDRINUSE bind\n" },
	{ "the guards of a port rule", "allow connect tcp %tcp; allow syscall listen",
	  "$0 fast-open 127.0.0.1:%other_tcp; $0 listen-unbound AF_INET",
	  .guaranteed = "EOPNOTSUPP sendto\nEACCES listen\n" },
	{ "no port rule", "", "$0 connect tcp 127.0.0.1:%tcp; $0 send udp 127.0.0.1:%udp",
	  .guaranteed = "EPERM socket\nEPERM socket\n" },
	{ "ioctl", "allow ioctl on \"/dev/null\"",
	  "$0 ioctl /dev/null TCGETS; $0 ioctl /dev/zero TCGETS", "ENOTTY ioctl\nEACCES ioctl\n",
	  .claim = 5, "ENOTTY ioctl\nENOTTY ioctl\n" },
	{ "signals", "", "$0 signal $$ 0; $0 signal %peer 0", "ok\nEPERM kill\n", .claim = 6,
	  "ok\nok\n" },
	{ "abstract sockets", LOCAL, "$0 connect unix %abstract", "EPERM connect\n", .claim = 6,
	  "ok\n", .needs = 9 },
	{ "connect to a socket file", LOCAL,
	  "$0 send unix-datagram %servers/datagram; $0 connect unix %servers/stream",
	  "ok\nEACCES connect\n", .claim = 9, "ok\nok\n", .needs = 9 },
	{ "a datagram pair", "allow syscall socketpair", "$0 pair-send %servers/datagram",
	  "EACCES sendto\n", .claim = 9, "ok\n", .needs = 9 },
	{ "bind a socket file", "allow bind on $workspace",
	  "$0 bind unix new; $0 unlink new; $0 bind unix %outside/new", "ok\nok\nEACCES bind\n",
	  .needs = 9 },
	{ "connect udp", "allow connect udp %udp",
	  "$0 send udp 127.0.0.1:%udp; $0 send udp 127.0.0.1:%other_udp", "ok\nEACCES sendto\n",
	  .claim = 10, "ok\nok\n", .needs = 10 },
	{ "bind udp", "allow bind udp %free",
	  "$0 bind udp 127.0.0.1:%free >/dev/null; echo $?; $0 bind udp 127.0.0.1:%udp",
	  "0\nEACCES bind\n", .claim = 10, "0\nEADDRINUSE bind\n", .needs = 10 },
	{ "syscalls", "deny syscall lseek where offset > 9 with EROFS",
	  "$0 syscall lseek 99 9 0; $0 syscall lseek 99 10 0",
	  .guaranteed = "EBADF lseek\nEROFS lseek\n" },
	{ "environment and limits", "env A = \"b\"; limit open_files 77",
	  "$0 variable A; $0 variable ASAN_OPTIONS; $0 rlimit RLIMIT_NOFILE",
	  .guaranteed = "ok b\nENOENT getenv\nok soft=77 hard=77\n" },
	{ "a carve-out", "deny write on $workspace / \"directory\"",
	  "$0 write file; $0 create directory/new", .guaranteed = "ok\nEROFS open\n",
	  .parents = "sealed_call" },
	{ "private parts", "",
	  "$0 create /dev/shm/a; $0 signal %peer 0; $0 connect tcp 127.0.0.1:%tcp",
	  .guaranteed = "ok\nESRCH kill\nECONNREFUSED connect\n", .parents = "dev_tools" },
	/* Below ABI 9 the supervisor enforces this instead of Landlock, unless the claim is waived.
	 */
	{ "socket files from a private network", "", "$0 connect unix %servers/stream",
	  "EACCES connect\n", .claim = 9, "ok\n", .parents = "dev_tools" },
};

static const char *compile_with_each_minimum_abi(const struct row *row,
						 const struct probe_fixture *fixture)
{
	struct buffer policy = { .arena = get_test_arena() };
	buffer_format(&policy, "%sprofile waives_0 extends test { }\n",
		      build_test_policy(row->parents ? row->parents : "sealed_call",
					probe_fixture_expand(fixture, row->rules)));
	for (size_t i = 0; i < ARRAY_LEN(claims); i++)
		buffer_format(&policy, "profile waives_%zu extends waives_%zu { waive %s }\n",
			      i + 1, i, claims[i].name);
	return compile_confinement(policy.bytes, "test").bundle;
}

static int get_minimum_abi(const struct row *row, size_t waived)
{
	for (size_t i = waived; i < ARRAY_LEN(claims); i++)
		if (claims[i].abi <= 6 || claims[i].abi == row->needs)
			return claims[i].abi;
	return 1;
}

static void check_kernel(const struct row *row, const struct probe_fixture *fixture,
			 const char *bundle, size_t waived, int abi)
{
	probe_fixture_drain();
	struct run_result result = run_traced(
		(struct run_options){ .unprivileged = true },
		ARGUMENTS(get_program_path("avp-run"), bundle, FORMAT("waives_%zu", waived),
			  "--set", FORMAT("workspace=%s", fixture->inside), "--", "/bin/sh", "-c",
			  probe_fixture_expand(fixture, row->script),
			  get_program_path("avp-probe")),
		emulate_old_kernel, &abi);
	int minimum_abi = get_minimum_abi(row, waived);
	if (abi < minimum_abi) {
		assert_not_confined(
			result,
			abi < 0 ? "Landlock is not available"
				: FORMAT("needs Landlock ABI %d, and this kernel has ABI %d",
					 minimum_abi, abi));
		return;
	}
	bool is_lost = abi < row->claim && waived > 0 && claims[waived - 1].abi <= row->claim;
	if (!strings_equal(result.out, is_lost ? row->without : row->guaranteed))
		fail_msg("with %zu claims waived, ABI %d gives:\n%s%s", waived, abi, result.out,
			 result.err);
}

static void is_enforced_or_launch_fails(void **state)
{
	const struct row *row = *state;
	require_landlock_abi(6);
	if (row->parents)
		require_user_namespaces();
	int newest = (int)syscall(SYS_landlock_create_ruleset, nullptr, 0, QUERY_ABI_VERSION);
	struct probe_fixture fixture = probe_fixture_create();
	const char *bundle = compile_with_each_minimum_abi(row, &fixture);
	for (size_t waived = 0; waived <= ARRAY_LEN(claims); waived++) {
		bool tries_all = is_thorough() || waived == 0 || waived == ARRAY_LEN(claims);
		int minimum_abi = get_minimum_abi(row, waived);
		if (tries_all) {
			check_kernel(row, &fixture, bundle, waived, -ENOSYS);
			check_kernel(row, &fixture, bundle, waived, -EOPNOTSUPP);
		}
		for (int abi = 1; abi <= (newest < NEWEST_ABI ? newest : NEWEST_ABI + 1); abi++)
			if (tries_all || abi == minimum_abi || abi == minimum_abi - 1)
				check_kernel(row, &fixture, bundle, waived, abi);
	}
	if (newest < NEWEST_ABI)
		SKIP("this kernel cannot emulate those above ABI %d", newest);
}

int main(void)
{
	ROW_TESTS(tests, rows, is_enforced_or_launch_fails);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
