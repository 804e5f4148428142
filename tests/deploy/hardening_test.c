/* What a container gets by default, and how it starts and stops. */
#include <sys/stat.h>

#include "base/buffer.h"
#include "compiler/model/tables/tables.h"
#include "tests/deploy/deployment_fixture.h"

#define IMAGE "image \"test/busybox:1\"; "

static struct deployment_fixture deployed;

static const char policy[] =
	"container plain { " IMAGE
	"command \"httpd\", \"-f\", \"-p\", \"80\", \"-h\", \"/data/$x\"\n"
	"  listen 80; mount \"./a $b\" at \"/data/$x\"; mount \"./out\" at \"/out\" writable\n"
	"  scratch \"/var/cache\" size 1MiB; env ODD = \"a$b${HOME}$\" }\n"
	"container small { " IMAGE "command \"sleep\", \"1000\"; user 1234 group 5678\n"
	"  limit memory 32MiB, pids 24, cpus 0.5, scratch 1MiB, open_files 100 }\n"
	"container first { " IMAGE "restart never; deny syscall sync\n"
	"  command \"sh\", \"-c\", \"echo parent $PPID; orphan=$(sleep 0.05 >&- & echo $!);\\n"
	"while test -e /proc/$orphan; do sleep 0.01; done; echo reaped;\\n"
	"for p in 'syscall sync' 'bind tcp 0.0.0.0:81' 'read /proc/1/environ' 'signal 1 0'; do\\n"
	"/avpol/bin/avp-probe $p; done; trap 'echo stopping; exit 3' TERM; echo up; sleep 1000 & "
	"wait\" }\n"
	"container words { " IMAGE "restart never\n"
	"  command \"printf\", \"[%s]\", \"a$b${HOME}$\", \"no\", \"null\", \"~\", \"1e3\", "
	"\"0o17\",\n"
	"    \"22:22\", \"\", \" #x: [y]\", \"*a\", \"2001-01-01\", \"\\\"'\\\\\\n\\t\\x01\", "
	"\"é🙂\" }\n"
	"container chatty { " IMAGE
	"restart never; command \"seq\", \"20000\"; limit logs 30KiB }\n";

/* It may make only the calls that a static program needs to print a line. */
static const char *format_strictest_container(void)
{
	static const char needed[] = " execve exit_group write writev arch_prctl set_tid_address ";
	struct buffer denied = { .arena = get_test_arena() };
	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	for (const struct syscall *call = table; call < table + count; call++)
		if (!strstr(needed, FORMAT(" %s ", call->name)) &&
		    strcmp(call->name, "clone3") != 0)
			buffer_join(&denied, ", ", call->name);
	return FORMAT("container strict { " IMAGE "restart never; deny syscall %s\n"
		      "command \"/avpol/bin/avp-ready\", \"--version\" }",
		      denied.bytes);
}

static int set_up_fixture(void **)
{
	make_image("test/busybox:1", "busybox", nullptr);
	deployed = write_deployment("hard", FORMAT("%s%s", policy, format_strictest_container()));
	const char *script = "mkdir 'a $b' out; echo hello >'a $b/f'; chmod -R a+rwX 'a $b' out";
	assert_status(RUN_WITH((struct run_options){ .directory = deployed.directory }, "sh", "-c",
			       script),
		      0);
	/* The output must still be readable in the containers. */
	mode_t mask = umask(077);
	start_deployment(&deployed);
	umask(mask);
	return 0;
}

static const struct row {
	const char *name, *container, *command;
	const char *with_profile, *engine_only; /* nullptr: not tried */
} rows[] = {
	{ "the root is read-only", "plain", "mkdir /new", "EROFS mkdir", "EROFS mkdir" },
	{ "a mount is read-only", "plain", "write /data/$x/f", "EROFS open", "EROFS open" },
	{ "a mount can be read", "plain", "read /data/$x/f", "ok", "ok" },
	{ "a writable mount can be written", "plain", "create /out/new", "ok", nullptr },
	{ "the runtime is read-only", "plain", "create /avpol/bin/x", "EROFS open", "EROFS open" },
	{ "the bundle is read-only", "plain", "create /avpol/policy/x", "EROFS open",
	  "EROFS open" },
	{ "another user can write to scratch", "small", "create /tmp/fits 1000", "ok", nullptr },
	{ "scratch has a size", "small", "create /tmp/large 2000000", "ENOSPC write", nullptr },
	{ "more scratch has its own", "plain", "create /var/cache/f 2000000", "ENOSPC write",
	  nullptr },
	{ "no new privileges", "plain", "no-new-privs", "ok 1", "ok 1" },
	{ "no namespace", "plain", "syscall unshare CLONE_NEWUSER", "EPERM unshare",
	  "EPERM unshare" },
	{ "none through clone", "plain", "syscall clone CLONE_NEWUSER|CLONE_FS", "EPERM clone",
	  "EPERM clone" },
	{ "clone3 is missing", "plain", "syscall clone3 0 0", "ENOSYS clone3", "ENOSYS clone3" },
	{ "threads start", "plain", "thread", "ok", "ok" },
	{ "no ptrace, which Docker would allow", "plain", "syscall ptrace 3 1", "EPERM ptrace",
	  "EPERM ptrace" },
	{ "no socket without a port", "small", "syscall socket AF_INET SOCK_STREAM 0",
	  "EPERM socket", "EPERM socket" },
	{ "only the exact filter knows UDP", "plain", "bind udp 127.0.0.1:0", "EPERM socket",
	  "ok" },
	{ "a limit of each process", "small", "rlimit RLIMIT_NOFILE", "ok soft=100 hard=100",
	  nullptr },
	{ "a value with dollar signs", "plain", "variable ODD", "ok a$b${HOME}$", nullptr },
};

static void check_row(void **state)
{
	const struct row *row = *state;
	assert_string_equal(
		run_probe_in_container(&deployed, row->container, WITH_PROFILE, row->command),
		row->with_profile);
	if (row->engine_only)
		assert_string_equal(run_probe_in_container(&deployed, row->container, ENGINE_ONLY,
							   row->command),
				    row->engine_only);
}

static void the_first_process_has_no_privilege(void **)
{
	const char *status = run_shell_in_container(&deployed, "plain", "cat /proc/1/status");
	for (const char *const *line = ARGUMENTS(
		     "Name:\tavp-run\n", "Uid:\t65532\t65532\t65532\t65532\n",
		     "Gid:\t65532\t65532\t65532\t65532\n", "CapPrm:\t0000000000000000\n",
		     "CapBnd:\t0000000000000000\n", "NoNewPrivs:\t1\n", "Seccomp_filters:\t1\n");
	     *line; line++)
		assert_contains(status, *line);
	assert_contains(
		run_shell_in_container(&deployed, "plain", "cat /proc/$(pidof httpd)/status"),
		"Seccomp_filters:\t2\n");
	assert_string_equal(run_shell_in_container(&deployed, "small", "id -u; id -G"),
			    "1234\n5678");
}

static void scratch_is_noexec(void **)
{
	const char *mount =
		run_shell_in_container(&deployed, "small", "grep ' /tmp ' /proc/mounts");
	assert_contains(mount, "rw,nosuid,nodev,noexec");
	assert_contains(mount, "size=1024k,nr_inodes=1024");
	run_shell_in_container(&deployed, "plain",
			       "cp /avpol/bin/avp-probe /tmp; cp /tmp/avp-probe /out");
	assert_string_equal(
		run_probe_in_container(&deployed, "plain", ENGINE_ONLY, "execute /tmp/avp-probe"),
		"EACCES execve");
	assert_string_equal(run_probe_in_container(&deployed, "plain", ENGINE_ONLY,
						   "execute /out/avp-probe workdir"),
			    "ok 0");
}

static void limits_hold(void **)
{
	static const char files[] =
		"cd /sys/fs/cgroup; if test -e memory.max; then cat memory.max pids.max cpu.max;"
		"else cat memory/memory.limit_in_bytes pids/pids.max;"
		"echo $(cat cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us); fi";
	assert_string_equal(run_shell_in_container(&deployed, "plain", files),
			    "1073741824\n256\n200000 100000");
	assert_string_equal(run_shell_in_container(&deployed, "small", files),
			    "33554432\n24\n50000 100000");
	assert_string_equal(inspect_container(&deployed, "small", "{{.HostConfig.MemorySwap}}"),
			    "33554432");

	assert_string_equal(run_shell_in_container(
				    &deployed, "small",
				    "set +e; for size in 8M 64M; do "
				    "dd if=/dev/zero of=/dev/null count=1 bs=$size; echo $?; done"),
			    "0\n137");
	struct run_result forks = run_in_container(
		&deployed, "small", WITH_PROFILE,
		ARGUMENTS("sh", "-c", "for i in $(seq 40); do sleep 9 & echo $i; done"));
	assert_contains(forks.out, "\n10\n");
	assert_null(strstr(forks.out, "\n24\n"));
	assert_contains(forks.err, "Resource temporarily unavailable");
}

static void logs_are_bounded(void **)
{
	const char *size = get_output(RUN("sh", "-c", "cat \"$0\"* | wc -c",
					  inspect_container(&deployed, "chatty", "{{.LogPath}}")));
	assert_in_range(strtoul(size, nullptr, 10), 10 << 10, 31 << 10);
	assert_contains(get_container_logs(&deployed, "chatty"), "\n20000\n");
}

static void with_no_edge_there_is_no_network(void **)
{
	assert_string_equal(run_shell_in_container(&deployed, "plain", "ls /sys/class/net"), "lo");
	assert_string_equal(DOCKER("network", "ls", "--quiet", "--filter", "name=hard"), "");
}

static void the_command_is_confined_under_a_correct_first_process(void **)
{
	WAIT_UNTIL(strstr(get_container_logs(&deployed, "first"), "up\n"));
	DOCKER("stop", get_engine_name(&deployed, "first"));
	assert_string_equal(
		get_container_logs(&deployed, "first"),
		"parent 1\nreaped\nEPERM sync\nEPERM socket\nEACCES open\nEPERM kill\nup\n"
		"stopping\navp-run: killed 1 idle process that outlived the command\n");
	assert_string_equal(inspect_container(&deployed, "first", "{{.State.ExitCode}}"), "3");
}

static void arguments_arrive_unchanged(void **)
{
	assert_string_equal(
		get_container_logs(&deployed, "words"),
		"[a$b${HOME}$][no][null][~][1e3][0o17][22:22][][ #x: [y]][*a][2001-01-01]"
		"[\"'\\\n\t\x01][é🙂]");
}

static void the_strictest_filter_starts_its_command(void **)
{
	assert_string_equal(get_container_logs(&deployed, "strict"),
			    "avp-ready " AVPOL_VERSION "\n");
}

int main(int argc, char **argv)
{
	(void)argc;
	enter_private_engine(argv);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_process_has_no_privilege),
		cmocka_unit_test(scratch_is_noexec),
		cmocka_unit_test(limits_hold),
		cmocka_unit_test(logs_are_bounded),
		cmocka_unit_test(with_no_edge_there_is_no_network),
		cmocka_unit_test(the_command_is_confined_under_a_correct_first_process),
		cmocka_unit_test(arguments_arrive_unchanged),
		cmocka_unit_test(the_strictest_filter_starts_its_command),
	};
	ROW_TESTS(row_tests, rows, check_row);
	return cmocka_run_group_tests(tests, set_up_fixture, nullptr) +
	       cmocka_run_group_tests(row_tests, nullptr, nullptr);
}
