/* `avpc learn` writes a short profile under which the command passes, and little else does. */
#include "tests/support/jobs.h"
#include "tests/support/network.h"
#include "tests/support/scripts.h"

static struct run_options create_run_options(void)
{
	static const char *const variables[] = { "PATH=/usr/bin:/bin", "HOME=/nonexistent",
						 nullptr };
	return (struct run_options){ .directory = create_scratch_directory(),
				     .environment = variables,
				     .unprivileged = true };
}

static void job_passes_under_the_learned_profile(void **state)
{
	const struct job *job = *state;
	require_landlock_abi(get_required_abi(job));
	require_user_namespaces();
	require_program(FORMAT("/usr/bin/%s", job->program));
	/* The command runs unconfined while learning, and could otherwise use the network. */
	if (!enter_private_network())
		SKIP("this host gives no network namespace");
	const char *avpc = get_program_path("avpc"), *script = embed_job_files(job->script);
	struct run_result learned =
		RUN_WITH(create_run_options(), avpc, "learn", "--", "bash", "-ec", script);
	assert_status(learned, 0);
	assert_contains(learned.out, job->opt_in ? job->opt_in : "sealed_call");
	if (strstr(learned.out, "allow "))
		fail_msg("opt-ins should have been enough:\n%s", learned.out);
	const char *policy = write_file(create_scratch_directory(), "learned.avpol", learned.out);
	assert_status(RUN(avpc, "fmt", "--check", policy), 0);

	const char *unused = write_file(create_scratch_directory(), "unused", "");
	struct run_result result = RUN_WITH(create_run_options(), avpc, "run", policy, "learned",
					    "--set", "workspace=.", "--", "bash", "-ec",
					    FORMAT("cat %s || true\n%s", unused, script));
	assert_status(result, 0);
	assert_string_equal(result.out, job->out);
	assert_contains(result.err, "unused: Permission denied");
}

#define PROFILE_HEADER "profile learned extends sealed_call {\n"
#define HOME_PARAMETER "    param home path from env \"HOME\"\n"

static const struct session sessions[] = {
	{ "git with the user's settings", "",
	  "git config --global user.name Tester; git config --global user.email t@example.com;"
	  "echo x >home/secret; git init -q ws; learn_and_run git commit -q --allow-empty -m x;"
	  "git -C ws log --format=%an; run_learned cat ../home/secret",
	  PROFILE_HEADER HOME_PARAMETER
	  "    allow read on $home / \".gitconfig\"\n    env HOME inherit\n}\n"
	  "Tester\nTester\ncat: ../home/secret: Permission denied\n" },
	{ "several files become their directory", "",
	  "mkdir many few; touch many/{a,b,c,d} few/{a,b}; learn_and_run cat ../many/{a,b,c} "
	  "../few/a;"
	  "run_learned cat ../many/d ../few/b",
	  PROFILE_HEADER "    allow read on \"@/few/a\"\n    allow read on \"@/many\"\n}\n"
			 "cat: ../few/b: Permission denied\n" },
	{ "but never the home directory", "",
	  "touch home/{a,b,c}; learn_and_run cat ../home/{a,b,c} | grep -c '$home / '", "3\n" },
	{ "what only the whole home directory would allow is left out", "",
	  "$avpc learn --workspace ws -- ls $HOME | grep -c allow; echo ${PIPESTATUS[0]}",
	  "avpc: left out: list \"@/home\", as a rule for it would open the whole home "
	  "directory\n0\n1\n" },
	{ "a directory that it makes in the home directory", "",
	  "learn_and_run sh -c 'mkdir -p ~/.tool/cache; echo x >~/.tool/cache/$$'; run_learned "
	  "touch ../home/f",
	  PROFILE_HEADER HOME_PARAMETER
	  "    allow read, write on $home / \".tool\"\n    env HOME inherit\n}\n"
	  "touch: cannot touch '../home/f': Permission denied\n" },
	{ "a program on the user's PATH", "",
	  "mkdir bin; cp /bin/echo bin/tool; PATH=$PWD/bin:$PATH; learn_and_run tool ran",
	  PROFILE_HEADER
	  "    allow read, execute on \"@/bin/tool\"\n    env PATH inherit\n}\nran\n" },
	{ "only used or requested variables are inherited", "",
	  "export MODE=fast ASKED=yes API_TOKEN=x ELSEWHERE=/var; options=(--env ASKED);"
	  "learn_and_run sh -c 'echo $MODE; env | grep -c \"TOK.N\\|ELSE.HERE\" || :'; cat log",
	  PROFILE_HEADER "    env ASKED inherit\n    env MODE inherit\n}\nfast\n0\nfast\n1\n" },
	{ "a program's own variables, but not its secrets", "",
	  "export GIT_AUTHOR_NAME=a GIT_TOKEN=b; learn_profile git version",
	  PROFILE_HEADER "    env GIT_AUTHOR_NAME inherit\n}\n" },
	{ "a client of the host's loopback", "",
	  "start_greeter port; start_greeter other;"
	  "learn_and_run bash -c \"cat </dev/tcp/127.0.0.1/$(<port)\" | sed s/$(<port)/PORT/;"
	  "run_learned bash -c \": </dev/tcp/127.0.0.1/$(<other)\" 2>&1 | head -n 1",
	  PROFILE_HEADER
	  "    allow connect tcp PORT\n}\nserved\nbash: connect: Permission denied\n" },
	{ "a syscall", "", "learn_and_run setarch -R true",
	  PROFILE_HEADER "    allow syscall personality where persona == ADDR_NO_RANDOMIZE\n}\n" },
	{ "limits", "",
	  "learn_and_run sh -c 'truncate -s 100M big; head -c 2M big' | tr -d '\\0'; wc -c <log",
	  PROFILE_HEADER "    limit output 8MiB\n    limit file_size 400MiB\n}\n2097152\n" },
	{ "special characters in a name stay literal", "",
	  "name=$'\"\\n}\\e'; echo x >\"$name\"; learn_and_run cat \"../$name\"",
	  PROFILE_HEADER "    allow read on \"@/\\\"\\n}\\x1b\"\n}\nx\n" },
	{ "a failing command yields no profile", "",
	  "$avpc learn --workspace ws -- false 2>log; echo $?; grep -c 'status 1' log", "1\n1\n" },
	{ "the home directory is no workspace", "", "cd; $avpc learn -- touch f; echo $?; ls",
	  "avpc: the workspace @/home would open the whole home directory; name another with "
	  "--workspace\n2\n" },
};

static const struct session private_sessions[] = {
	{ "a server with its own client", "",
	  "learn_and_run python3 -c 'import socket; s = socket.create_server((\"127.0.0.1\", 0))\n"
	  "socket.create_connection(s.getsockname()); s.accept(); print(\"met\")'",
	  "profile learned extends sealed_call, loopback { }\nmet\n" },
};

int main(void)
{
	set_session_library("learn.sh");
	ROW_TESTS(job_tests, jobs, job_passes_under_the_learned_profile);
	ROW_TESTS(session_tests, sessions, check_session);
	ROW_TESTS(private_tests, private_sessions, check_session_in_namespaces);
	return cmocka_run_group_tests(job_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(session_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(private_tests, nullptr, nullptr);
}
