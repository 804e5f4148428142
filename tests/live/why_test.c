/* `avpc run --why` names what was denied, its suggestions work, and the run is otherwise the same.
 */
#include "runtime/launch/api/avp.h"
#include "tests/support/jobs.h"
#include "tests/support/scripts.h"

static struct run_result run_why(const char *parents, const char *script)
{
	const char *policy =
		write_file(create_scratch_directory(), "p.avpol", build_test_policy(parents, ""));
	struct run_options options = { .directory = create_scratch_directory(),
				       .unprivileged = true };
	return RUN_WITH(options, get_program_path("avpc"), "run", policy, "test", "--set",
			"workspace=.", "--why", "--", "bash", "-ec", embed_job_files(script));
}

static void the_suggested_fix_works(void **state)
{
	const struct job *job = *state;
	require_landlock_abi(get_required_abi(job));
	require_user_namespaces();
	require_program(FORMAT("/usr/bin/%s", job->program));
	struct run_result result = run_why("sealed_call", job->script);
	if (job->opt_in) {
		assert_int_not_equal(result.status, 0);
		assert_contains(result.err, "the likely cause:");
		const char *suggestion = FORMAT("fix:  extends %s ", job->opt_in);
		assert_contains(result.err, suggestion);
		/* The cause is printed last, so no harmless denial may follow it. */
		assert_null(strstr(strstr(result.err, suggestion) + 1, "fix:"));
		result = run_why(FORMAT("sealed_call, %s", job->opt_in), job->script);
	}
	assert_status(result, 0);
	assert_string_equal(result.out, job->out);
	/* timeout(1) works without a process group, but many programs do not. */
	if (!job->opt_in && strcmp(job->program, "timeout") != 0 && strstr(result.err, "fix:"))
		fail_msg("a harmless denial was not summarized:\n%s", result.err);
}

#define UNMATCHED "    line: p.avpol:3: no rule of test allows it\n"

static const struct session sessions[] = {
	{ "repeats are merged", "", "echo x >f; print_report sh -c 'cat ../f ../f; cat ../ws/../f'",
	  "avpc: exit status 1; the likely cause:\n"
	  "  cat: read \"@/f\": Landlock gave EACCES, 3 times\n" UNMATCHED
	  "    fix:  allow read on \"@/f\"\n" },
	{ "an unread stderr does not defeat the time limit", "limit time 300ms",
	  "mkfifo full; exec 5<>full;"
	  "$avpc run --why $policy test --set workspace=ws -- yes >full 2>&1 5>&- &"
	  "wait_until '! kill -0 $! 2>&-'; exec 5>&-; wait $!; echo $?",
	  "124\n" },
	{ "an unread stderr does not defeat SIGKILL", "",
	  "mkfifo full; exec 5<>full; head -c 65536 /dev/zero >&5;"
	  "for words in \"run --why $policy test --set workspace=ws\" 'learn --workspace ws'; do"
	  " rm -f ws/pid; $avpc $words -- sh -c 'echo $$ >pid; exec yes' >full 2>&1 5>&- & disown;"
	  " wait_until 'test -s ws/pid'; kill -KILL $!; wait_until '! kill -0 $! 2>&-';"
	  " wait_until \"! grep -qs ') [^Z]' /proc/$(<ws/pid)/stat\"; echo gone; done",
	  "gone\ngone\n" },
	{ "a slow reader gets the report after the launcher has exited", "",
	  "mkfifo full; exec 5<>full; head -c 65536 /dev/zero >&5;"
	  "$avpc run --why $policy test --set workspace=ws -- true 2>full 5>&- &"
	  "wait_until '! kill -0 $! 2>&-'; exec <full 5>&-; grep -ao 'avpc: exit status 0'",
	  "avpc: exit status 0\n" },
	{ "a new file needs its directory", "",
	  "mkdir out; fix_and_rerun sh -c 'echo x >../out/f'; cat out/f",
	  "allow write on \"@/out\"\nx\n" },
	{ "a link is followed", "", "echo x >f; ln -s ../f ws/link; fix_and_rerun cat link",
	  "allow read on \"@/f\"\nx\n" },
	{ "a script's interpreter", "allow execute on $workspace",
	  "cp /bin/sh shell; echo \"#!$PWD/shell\" >ws/run; echo 'echo ran' >>ws/run; chmod +x "
	  "ws/run;"
	  "fix_and_rerun ./run",
	  "allow read, execute on \"@/shell\"\nran\n" },
	{ "a denied script's content stays unread", "",
	  "echo '#!/hidden' >run; chmod +x run; print_report sh -c ../run | grep -o 'execute \"[^ "
	  "]*'",
	  "execute \"@/run\":\n" },
	{ "a thread's denial", "",
	  "echo x >f; fix_and_rerun python3 -c 'import threading as t\n"
	  "t.Thread(target=lambda: print(open(\"../f\").read(1))).start()'",
	  "allow read on \"@/f\"\nx\n" },
	{ "a syscall with its argument", "", "fix_and_rerun setarch -R echo ran",
	  "allow syscall personality where persona == ADDR_NO_RANDOMIZE\nran\n" },
	{ "a call that kills", "deny syscall uname with kill",
	  "print_report uname | sed 's/0x[0-9a-f]*/P/'",
	  "avpc: exit status 159; the likely cause:\n"
	  "  uname: uname(buf = P): seccomp gave kill\n"
	  "    line: p.avpol:4: deny syscall uname with kill    # denied with kill\n"
	  "    fix:  remove or narrow that line; no `allow` overrides it\n" },
	{ "a port", "allow connect tcp 1",
	  "start_greeter port; fix_and_rerun bash -c \"cat </dev/tcp/127.0.0.1/$(<port)\" | sed "
	  "s/$(<port)/N/",
	  "allow connect tcp N\nserved\n" },
	{ "a socket before its address", "",
	  "print_report python3 -c 'import socket; socket.socket()' | tail -n 1",
	  "    or:   allow connect tcp PORT    # or bind, on the host's network\n" },
	{ "a mediated call", "", ": >f; print_report chmod 600 ../f",
	  "avpc: exit status 1; the likely cause:\n"
	  "  chmod: write \"@/f\": the supervisor gave EACCES\n" UNMATCHED
	  "    fix:  allow write on \"@/f\"\n" },
	{ "a signal to an outside process", "", "fix_and_rerun sh -c \"kill -0 $$ && echo sent\"",
	  "allow signal outside\nsent\n" },
	{ "file modes are not attributed to the policy", "",
	  ": >ws/f; chmod 0 ws/f; print_report cat f",
	  "avpc: exit status 1; no denial is a likely cause of trouble.\n"
	  "Not the policy's doing; this user is refused it anyway:\n"
	  "  cat: read \"@/ws/f\": the system gave EACCES\n" },
	{ "a missing file is no denial", "", "print_report cat missing",
	  "avpc: exit status 1; the policy denied nothing.\n" },
	{ "the home directory is never suggested", "",
	  "mkdir home; HOME=$PWD/home print_report touch ../home/new | grep fix:",
	  "    fix:  move the file, or make it beforehand; a rule would open the whole home "
	  "directory\n" },
	{ "special characters in a name stay literal", "",
	  "name=$'a\\e[2J\\n\"}'; echo x >\"$name\"; fix_and_rerun cat \"../$name\"",
	  "allow read on \"@/a\\x1b[2J\\n\\\"}\"\nx\n" },
	{ "a name that is not valid UTF-8", "",
	  "mkdir d; echo x >d/$'\\xff'; fix_and_rerun cat ../d/$'\\xff'",
	  "allow read on \"@/d\"\nx\n" },
	{ "harmless denials are summarized", "",
	  "launch --why -- sh -c 'true </dev/tty' 2>&1 | tail -n 1;"
	  "launch --why=all -- sh -c 'true </dev/tty' 2>&1 | grep -c 'read \"/dev/tty\"'",
	  "Also denied, and usually harmless: the terminal. --why=all explains those.\n1\n" },
	{ "input, output and status are the command's", "",
	  "echo in | $avpc run --why p.avpol test --set workspace=ws --status-fd 3 --"
	  " sh -c 'cat; echo $0; exit 7' --why 2>/dev/null 3>outcome; echo $?; cut -d, "
	  "-f1,2 outcome",
	  "in\n--why\n7\n{\"outcome\":\"exited\",\"code\":7\n" },
	{ "the time limit holds", "limit time 200ms", "print_report sh -c 'sleep 30 & sleep 30'",
	  "avpc: exit status 124; the policy denied nothing.\n" },
	{ "a signal to the group arrives once", "",
	  "set -m; $avpc run --why $policy test --set workspace=ws -- python3 -c 'import signal as "
	  "s\n"
	  "s.pthread_sigmask(s.SIG_BLOCK, [s.SIGRTMIN]); open(\"ready\", \"w\")\n"
	  "print([bool(s.sigtimedwait([s.SIGRTMIN], wait)) for wait in (9, 0.2)])' & set +m;"
	  "wait_until '[ -e ws/ready ]'; kill -RTMIN -$!; wait $!",
	  "[True, False]\navpc: exit status 0; the policy denied nothing.\n" },
	{ "a stopped process stays stopped", "",
	  "launch --why -- sh -c 'sh -c \"kill -STOP \\$\\$; echo second\" & sleep 0.3; echo first;"
	  " while kill -CONT $!; do sleep 0.05; done' 2>/dev/null",
	  "first\nsecond\n" },
	{ "killing avpc ends the call", "",
	  "$avpc run --why $policy test --set workspace=ws -- sh -c 'echo $$ >id; exec sleep 30'"
	  " 2>/dev/null & wait_until '[ -s ws/id ]'; disown; kill -KILL $!; wait_until '! kill -0 "
	  "$(<ws/id) "
	  "2>&-';"
	  "echo ended",
	  "ended\n" },
	{ "a busy command and its children keep all their processors", "",
	  "busy='for i in {1..50}; do : </dev/null; done';"
	  "launch --why -- bash -c \"$busy; nproc; $busy; exec nproc\" 2>/dev/null | grep "
	  "-cx $(nproc)",
	  "2\n" },
	{ "a launch that is refused", "allow read on \"/missing\"",
	  "launch --why -- true 2>&1 | grep -c 'exit status 126\\|/missing'", "2\n" },
};

static const struct session private_sessions[] = {
	{ "a carve-out", "deny write on $workspace / \"kept\"",
	  "mkdir ws/kept; print_report sh -c ': >kept/f'",
	  "avpc: exit status 2; the likely cause:\n"
	  "  sh: write \"@/ws/kept/f\": a mount gave EROFS\n"
	  "    line: p.avpol:4: deny write on $workspace / \"kept\"    # denied\n"
	  "    fix:  remove or narrow that line; no `allow` overrides it\n" },
	{ "a hidden file", "deny read on $workspace / \".env\"",
	  "echo x >ws/.env; print_report cat .env | grep line:",
	  "    line: p.avpol:4: deny read on $workspace / \".env\"    # denied\n" },
	{ "the host's network", "extends dev_tools",
	  "start_greeter port;"
	  "print_report bash -c \": </dev/tcp/127.0.0.1/$(<port)\" | sed \"/line:/d; "
	  "s/$(<port)/N/\"",
	  "avpc: exit status 1; the likely cause:\n"
	  "  bash: connect tcp N at 127.0.0.1: the private network gave ECONNREFUSED\n"
	  "    fix:  for the host's network, extend online_tools in place of dev_tools, or leave "
	  "loopback out\n" },
};

static void a_kernel_without_socket_file_rules_is_named(void **state)
{
	if (avp_landlock_abi() >= 9)
		SKIP("needs a kernel below Landlock ABI 9");
	*state = &(struct session){
		"", "extends dev_tools",
		"print_report python3 -c 'from socket import *; create_server(\"own\", "
		"family=AF_UNIX);"
		" socket(AF_UNIX).connect_ex(\"own\"); socket(AF_UNIX, SOCK_DGRAM)' | grep -v "
		"line:",
		"avpc: exit status 1; the likely cause:\n"
		"  python3: connect \"@/ws/own\": the supervisor gave EACCES\n"
		"  python3: socket(domain = AF_UNIX, type = SOCK_DGRAM | SOCK_CLOEXEC, protocol = "
		"0): seccomp gave EACCES\n"
		"    fix:  use a stream socket in /dev/shm; or `waive socket_files`, which opens "
		"all of them on this kernel\n"
	};
	check_session_in_namespaces(state);
}

int main(void)
{
	set_session_library("why.sh");
	ROW_TESTS(job_tests, jobs, the_suggested_fix_works);
	ROW_TESTS(session_tests, sessions, check_session);
	ROW_TESTS(private_tests, private_sessions, check_session_in_namespaces);
	const struct CMUnitTest others[] = { cmocka_unit_test(
		a_kernel_without_socket_file_rules_is_named) };
	return cmocka_run_group_tests(job_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(others, nullptr, nullptr) +
	       cmocka_run_group_tests(session_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(private_tests, nullptr, nullptr);
}
