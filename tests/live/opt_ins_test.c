/* Each opt-in of std/tools against a peer: an unconfined process of the same user. */
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/launch/api/avp.h"
#include "tests/support/scripts.h"

#define SEALED(parts) "extends sealed_call, " parts
#define SHARED_MEMORY "name=/dev/shm/avpol-test-$$; echo x >$name; trap 'rm $name' EXIT;"

static const struct session sessions[] = {
	{ "job_control", SEALED("job_control"),
	  "start_peer session;"
	  "probe_both syscall kill -$peer SIGCONT;"
	  "probe_both syscall setpgid $peer 0;"
	  "confined setsid -w sh -c 'kill -0 0 && echo own'",
	  "EPERM ok\nESRCH ESRCH\nown\n" },
	{ "proc", SEALED("proc"),
	  "start_peer idle;"
	  "probe_both read /proc/$peer/cmdline; probe_both signal $peer "
	  "SIGCONT;"
	  "probe_both syscall prlimit64 $peer RLIMIT_CORE buffer 0;"
	  "confined sh -c 'ps -eo pid=,comm= | xargs; true' | cut -d' ' "
	  "-f1,2",
	  "ENOENT ok\nESRCH ok\nESRCH ok\n2 sh\n" },
	{ "proc hides and protects the supervisor", SEALED("proc"),
	  "confined sh -c \"$probe read /proc/1/cmdline; $probe signal 1 SIGKILL;"
	  " $probe syscall prlimit64 1 RLIMIT_CORE buffer 0; $probe syscall setpriority 0 1 19;"
	  " $probe syscall setpriority 0 2 19\"",
	  "EPERM open\nEPERM kill\nEPERM prlimit64\nEPERM setpriority\nok 0\n" },
	{ "shared_proc shows less than all", SEALED("shared_proc"),
	  "start_peer idle;"
	  "probe_both read /proc/$peer/cmdline; probe_both read "
	  "/proc/$peer/environ",
	  "ok ok\nEACCES ok\n" },
	{ "shm", SEALED("shm"),
	  SHARED_MEMORY
	  "probe_both read $name; confined sh -c \"echo y >$name; chmod 600 $name; stat -c %a "
	  "$name\";"
	  "cat $name; confined ls /dev/shm; confined $probe semaphore;"
	  "id=$(ipcmk -Q | tr -dc 0-9); probe_both syscall msgctl $id 2 buffer; ipcrm -q $id",
	  "ENOENT ok\n600\nx\nok\nEINVAL ok\n" },
	{ "shared_shm", SEALED("shared_shm"),
	  SHARED_MEMORY "probe_both read $name; probe_both shared-memory", "ok ok\nEPERM ok\n" },
	{ "pty", SEALED("pty"),
	  "start_peer pty;"
	  "probe_both write $peer_address; confined $probe write /dev/tty; confined ls /dev/pts",
	  "ENOENT ok\nENXIO open\nptmx\n" },
	{ "shared_pty", SEALED("shared_pty"),
	  "start_peer pty;"
	  "probe_both write $peer_address; confined $probe ioctl $peer_address TIOCSTI",
	  "ok ok\nEPERM ioctl\n" },
	{ "loopback", SEALED("loopback"),
	  "start_peer tcp;"
	  "probe_both connect tcp 127.0.0.1:$peer_address;"
	  "cp $scripts/connect_to_self.py ws;"
	  "confined python3 connect_to_self.py tcp;"
	  "confined sh -c \"$probe bind udp 127.0.0.1:5353; $probe syscall socket AF_VSOCK 1 0;"
	  " /sbin/ip -o link | cut -d: -f2; /sbin/ip link set lo down\"",
	  "ECONNREFUSED ok\nok\nok\nEPERM socket\n lo\nRTNETLINK answers: Operation not "
	  "permitted\n" },
	{ "local_sockets", "extends dev_tools",
	  "start_peer unix ws/theirs;"
	  "probe_both connect unix theirs;"
	  "cp $scripts/connect_to_self.py ws;"
	  "confined python3 connect_to_self.py own /dev/shm/own %own",
	  "EACCES ok\nok\nok\nok\n" },
	{ "abstract sockets", "extends dev_tools",
	  "start_peer unix %avpol-test-$$;"
	  "probe_both connect unix @avpol-test-$$",
	  "ECONNREFUSED ok\n" },
	{ "the supervisor enforces socket file rules on ABI 6", "extends dev_tools",
	  "start_peer unix theirs;"
	  "simulate_abi_6;"
	  "probe_both connect unix ../theirs; confined sh -c \"ln -s $PWD/theirs /dev/shm/link;"
	  " $probe connect unix /dev/shm/link; $probe connect unix /dev/shm/none;"
	  " $probe pair-send ../theirs; $probe syscall socket AF_UNIX SOCK_DGRAM 0\";"
	  "cp $scripts/connect_to_self.py ws;"
	  "confined python3 connect_to_self.py own /dev/shm/own %own tcp",
	  "EACCES ok\nEACCES connect\nENOENT connect\nEACCES socketpair\nEACCES socket\n"
	  "EACCES\nok\nok\nok\n" },
	{ "local_sockets on the host's network needs ABI 9", SEALED("local_sockets"),
	  "simulate_abi_6;"
	  "confined true",
	  "avp-run: profile 'test' needs Landlock ABI 9, and this kernel has ABI 6\n" },
	{ "avpc run names the waiver", SEALED("local_sockets"),
	  "printf 'avpol 1\\nuse \"std/tools\"\\nprofile p extends sealed_call, local_sockets { }' "
	  ">p.avpol;"
	  "strace -o /dev/null -e inject=landlock_create_ruleset:retval=6 ${run%/*}/avpc run "
	  "p.avpol p --why --set workspace=ws -- true; echo $?",
	  "avpc: this kernel cannot enforce the claim `socket_files`; to run without it, add "
	  "`waive "
	  "socket_files` to the profile\n"
	  "avpc: profile 'p' needs Landlock ABI 9, and this kernel has ABI 6\n126\n" },
	{ "executable_workspace", SEALED("executable_workspace") "\nallow read on \"@\"",
	  "cp /bin/true .; cp true ws; probe_both execute ./true; probe_both execute ../true",
	  "ok ok\nEACCES ok\n" },
	{ "https, with mocks in a network that has no uplink", "extends online_tools",
	  "echo nameserver 127.0.0.1 >resolv; export -f probe_both confined launch control "
	  "wait_until;"
	  "unshare -Urnm bash -c '/sbin/ip link set lo up; mount --bind resolv /etc/resolv.conf;"
	  " python3 $0/mock_servers.py & wait_until \"test -e up\"; probe_both connect tcp "
	  "127.0.0.1:443;"
	  " probe_both connect tcp 127.0.0.1:80; probe_both send udp 127.0.0.1:53;"
	  " confined python3 -c \"import socket; print(socket.gethostbyname(\\\"web.test\\\"))\"; "
	  "kill $!' $scripts",
	  "ok ok\nEACCES ok\nEPERM ok\n127.0.0.1\n" },
	{ "network_service", "extends network_service\nallow bind tcp 8000",
	  "export -f probe_both confined launch control; unshare -Urn bash -c '/sbin/ip link set "
	  "lo up;"
	  " probe_both listen tcp 127.0.0.1:8000; probe_both listen tcp 127.0.0.1:8001'",
	  "ok ok\nEACCES ok\n" },
	{ "a denial that a parameter puts over a private directory is noticed",
	  SEALED("shm") "\nparam shut path\ndeny list on $shut",
	  "for shut in /var /dev/shm /dev/shm/x; do launch --set workspace=ws --set shut=$shut -- "
	  "true 2>&-;"
	  " echo $?; done",
	  "0\n126\n126\n" },
	{ "also above it",
	  SEALED("shm") "\nallow execute on \"/dev/shm\"\nparam shut path\ndeny execute on $shut",
	  "launch --set workspace=ws --set shut=/dev -- true",
	  "avp-run: the grant on '/dev/shm' overlaps the denial on '/dev'\n" },
	{ "a grant cannot lie in a private directory", SEALED("shm"),
	  "directory=$(mktemp -dp /dev/shm); launch --set workspace=$directory -- true 2>&1 | sed "
	  "s,$directory,X,;"
	  "rmdir $directory",
	  "avp-run: 'X' is granted, but lies in a directory that is private to the call\n" },

	{ "dev_tools keeps the user, and denies the home directory", "extends dev_tools",
	  "touch notes; probe_both read ../notes; probe_both list ..; probe_both chmod ../notes "
	  "0600;"
	  "test \"$(confined sh -c 'id -u; id -g')\" = \"$(id -u; id -g)\" && echo same;"
	  "confined grep -c '^Cap.*\\s0*$' /proc/self/status; confined $probe descriptors;"
	  "confined $probe syscall unshare CLONE_NEWUSER",
	  "EACCES ok\nEACCES ok\nEACCES ok\nsame\n5\nok 0 1 2\nEPERM unshare\n" },
	{ "the supervisor has no capability, even as root of a namespace", "extends dev_tools",
	  "unshare -Ur $run $bundle test --set workspace=ws -- sh -c 'grep -c \"^Cap.*\\s0*$\""
	  " /proc/self/status; : >up; until test -e go; do sleep 0.01; done' & wait_until 'test -e "
	  "ws/up';"
	  "grep -c '^Cap.*\\s0*$' /proc/$(xargs </proc/$!/task/$!/children)/status; : >ws/go; wait",
	  "5\n5\n" },
	{ "mediation follows /proc/self for each process", "extends dev_tools",
	  "touch out ws/in; chmod 644 out ws/in; confined sh -c 'exec 3<in; (chmod 600 "
	  "/proc/self/fd/3);"
	  " chmod 640 /proc/$$/cwd/../out'; stat -c %a ws/in out",
	  "chmod: changing permissions of '/proc/2/cwd/../out': Permission denied\n600\n644\n" },
	{ "limits and signals cross the namespaces", "extends dev_tools\nlimit time 500ms",
	  "confined sleep 9 2>&-; echo $?; confined sh -c 'kill $$'; echo $?;"
	  "$run $bundle test --set workspace=ws -- sh -c ': >up; exec sleep 9' &"
	  "wait_until 'test -e ws/up'; kill $!; wait $!; echo $?",
	  "124\n143\n143\n" },
	{ "an orphan ends with the call", "extends dev_tools",
	  "start_orphan;"
	  ": >ws/go; wait_until '! kill -0 $call 2>&-';"
	  "wait_for_orphan_exit",
	  "alive\navp-run: killed 3 idle processes that outlived the command\ngone\n" },
	{ "an orphan ends when avp-run is killed", "extends dev_tools",
	  "start_orphan;"
	  "kill -KILL $call;"
	  "wait_for_orphan_exit",
	  "alive\ngone\n" },
	{ "an orphan ends without a PID namespace", SEALED("job_control"),
	  "start_orphan;"
	  "kill -KILL $call;"
	  "wait_for_orphan_exit",
	  "alive\ngone\n" },
	{ "an orphan ends when setpgid is conditionally allowed",
	  "extends sealed_call\nallow syscall setpgid where pid > 0",
	  "$run $bundle test --set workspace=ws -- flock lock python3 -c 'import os, time;"
	  " os.setpgid(os.getpid(), 0); open(\"up\", \"w\"); time.sleep(50)' & call=$!; disown;"
	  "wait_until 'test -e ws/up'; flock -n ws/lock true || echo alive; kill -KILL "
	  "$call;"
	  "wait_for_orphan_exit",
	  "alive\ngone\n" },
	{ "an orphan ends when the supervisor is killed too", "extends dev_tools",
	  "start_orphan;"
	  "kill -STOP $call; kill -KILL $(cat /proc/$call/task/$call/children) "
	  "$call;"
	  "wait_for_orphan_exit",
	  "alive\ngone\n" },
};

static void a_private_tmp_is_empty(void **)
{
	require_landlock_abi(6);
	require_user_namespaces();
	struct confined call = compile_confinement(
		"avpol 1\nuse \"std/tools\"\n"
		"profile test extends basic_syscalls, system_files, tmp { workdir \"/tmp\" }\n",
		"test");
	const char *name = FORMAT("avpol-test-%d", getpid());
	assert_string_equal(RUN_CONFINED(&call, "sh", "-c", "touch $0; ls /tmp", name).out,
			    FORMAT("%s\n", name));
	assert_int_equal(access(FORMAT("/tmp/%s", name), F_OK), -1);
}

static void forbid_user_namespaces(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
			     SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER)) != 0 ||
	    seccomp_load(filter) != 0)
		_exit(99);
}

static struct run_result run_without_namespaces(const char *parents, const char *rules)
{
	struct confined call = compile_confinement(build_test_policy(parents, rules), "test");
	call.workspace = create_scratch_directory();
	call.options.before_exec = forbid_user_namespaces;
	struct run_result result = RUN_CONFINED(&call, "echo", "ran");
	assert_string_equal(RUN("ls", "-A", call.workspace).out, "");
	return result;
}

static void a_host_without_user_namespaces(void **)
{
	require_landlock_abi(6);
	assert_not_confined(
		run_without_namespaces("dev_tools", ""),
		"need a user namespace, which this host refuses: Operation not permitted");
	assert_not_confined(
		run_without_namespaces("sealed_call", "deny read on $workspace / \".env\""),
		"/.env' lies beneath a grant and so needs a user namespace");
	assert_string_equal(run_without_namespaces("sealed_call", "deny read on \"/var\"").out,
			    "ran\n");
	assert_string_equal(run_without_namespaces("shared_dev_tools", "").out, "ran\n");

	struct run_options options = { .unprivileged = true,
				       .before_exec = forbid_user_namespaces };
	struct run_result doctor = RUN_WITH(options, get_program_path("avpc"), "doctor");
	assert_status(doctor, 0);
	assert_contains(doctor.out, "no   private parts");
}

static int receive_descriptor(int channel)
{
	int fd;
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fd))];
	} rights = { 0 };
	char byte;
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = sizeof(rights) };
	assert_int_equal(recvmsg(channel, &message, 0), 1);
	memcpy(&fd, CMSG_DATA(&rights.header), sizeof(fd));
	return fd;
}

static void a_listener_is_exported_from_the_private_network(void **)
{
	require_landlock_abi(6);
	require_user_namespaces();
	struct avp_bundle *bundle;
	struct avp_call *call;
	struct avp_error error;
	struct avp_outcome outcome;
	int channel[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel), 0);
	const char *policy = "avpol 1\nuse \"std/tools\"\n"
			     "profile shut extends basic_syscalls, system_files { }\n"
			     "profile test extends shut, loopback { }\n";
	assert_int_equal(avp_bundle_open(compile_confinement(policy, "").bundle, &bundle, &error),
			 0);
	struct avp_request request = { "test",
				       ARGUMENTS("bash", "-c", "echo hi >/dev/tcp/127.0.0.1/3128"),
				       .streams = { -1, -1, 2 } };
	struct avp_door door = { 3128, channel[1] };
	assert_int_equal(avp_start_with_door(bundle, &request, &door, &call, &error), 0);
	close(channel[1]);

	char greeting[8] = "";
	int listener = receive_descriptor(channel[0]), client = accept(listener, nullptr, nullptr);
	assert_int_equal(read(client, greeting, sizeof(greeting) - 1), 3);
	assert_string_equal(greeting, "hi\n");
	avp_wait(call, &outcome);
	assert_int_equal(avp_exit_status(&outcome), 0);

	request.profile = "shut";
	assert_int_equal(avp_start_with_door(bundle, &request, &door, &call, &error), 0);
	avp_wait(call, &outcome);
	assert_string_equal(outcome.message, "a door needs `private network`");
	avp_bundle_close(bundle);
}

static void check_opt_in(void **state)
{
	const struct session *session = *state;
	require_landlock_abi(strcmp(session->name, "local_sockets") == 0 ? 9 : 6);
	require_program("/usr/bin/python3");
	require_program("/usr/bin/strace");
	check_session_in_namespaces(state);
}

int main(void)
{
	set_session_library("opt_ins.sh");
	ROW_TESTS(tests, sessions, check_opt_in);
	const struct CMUnitTest others[] = {
		cmocka_unit_test(a_private_tmp_is_empty),
		cmocka_unit_test(a_host_without_user_namespaces),
		cmocka_unit_test(a_listener_is_exported_from_the_private_network),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr);
}
