/* The syscalls that the supervisor emulates: like the kernel inside the grants, and denied outside
 * them. */
#include <netinet/in.h>
#include <unistd.h>

#include "tests/support/scripts.h"

/* Each of these also runs unconfined, where the kernel must give the same output. */
static const struct session allowed_sessions[] = {
	{ "paths of every form", "",
	  "mkdir -p ws/a/b; touch ws/a/f; ln -s a/b ws/dir; ln -s $PWD/ws/a/f ws/absolute;"
	  "ln -s ws outside;"
	  "run_case chmod_path_forms",
	  "600 601 602 603 604 605 640 644 700 " },
	{ "errors in paths", "",
	  "touch ws/f; mkdir -m 0 ws/shut; ln -s loop ws/loop; ln -s none ws/dangling; ln -s f "
	  "ws/link;"
	  "run_case chmod_invalid_paths",
	  "ENOENT ENOENT ENOTDIR ENOTDIR ENOTDIR ELOOP ENOENT EACCES ENAMETOOLONG ENAMETOOLONG "
	  "EBADF EFAULT EINVAL EPERM " },
	{ "a directory's mode can be cleared and restored", "",
	  "mkdir ws/d; confined sh -c 'chmod 0 d . && chmod 755 $PWD && chmod 711 d/ && stat -c %a "
	  "d'",
	  "711\n" },
	{ "descriptors", "",
	  "touch ws/f;"
	  "run_case change_by_descriptor",
	  "600 ok EBADF EBADF EBADF ok " },
	{ "every alias of /proc/self", "",
	  "touch ws/f; ln -s /proc/self/fd/0 ws/alias;"
	  "run_case chmod_through_proc_self",
	  "600 601 602 603 604 605 606 640 644 " },
	{ "unlinked files", "",
	  "mkdir ws/d; touch ws/d/f;"
	  "run_case chmod_unlinked_files",
	  "601 602 603 " },
	{ "times", "",
	  "touch ws/f; ln -s /etc/passwd ws/link;"
	  "run_case set_times",
	  "2000000003 4.0 7.0 True EINVAL EFAULT ok " },
#ifdef __x86_64__
	{ "legacy timestamp syscalls", "",
	  "touch ws/f;"
	  "run_case set_times_with_legacy_syscalls",
	  "2000000000 5000006000 9000010000 EINVAL " },
#endif
	{ "attributes", "",
	  "touch ws/f; ln -s f ws/link;"
	  "run_case set_attributes",
	  "3 EEXIST EPERM ERANGE E2BIG EPERM ok ENODATA " },
	{ "a local socket listens", "allow bind on $workspace\nwaive socket_files",
	  "run_case listen_on_unix_socket", "EINVAL ok ENOTSOCK EBADF " },
	{ "port 0 lets the kernel choose", "allow bind tcp 0", "run_case listen_on_port_zero",
	  "ok " },
};

/* Unconfined, each call here succeeds, and the output is `unconfined`. */
static const struct denial_case {
	const char *name, *rules, *script, *confined, *unconfined;
} denial_cases[] = {
	{ "no path escapes the workspace", "allow read on \"@\"",
	  "touch f 'g (deleted)'; chmod 644 f; mkdir ws2; ln -s ../f ws/link; ln -s .. "
	  "ws/up;"
	  "run_case chmod_outside_workspace",
	  "EACCES EACCES EACCES EACCES EACCES EACCES EACCES EACCES 644 ",
	  "ok ok ok ok ok ok ok ok 700 " },
	{ "a file that left the workspace is outside it", "",
	  "touch ws/f; mkfifo ws/go; (exec 5>ws/go; mv ws/f f; echo >&5; exec 5>&-;"
	  " wait_until 'test -e ws/next'; rm f; echo >ws/go) &"
	  "run_case chmod_moved_file",
	  "EACCES EACCES ", "ok ok " },
	{ "a symlink race cannot escape", "",
	  "touch f ws/f; chmod 644 f ws/f; ln -s f ws/link;"
	  "run_case chmod_during_symlink_race",
	  "600 644 ", "600 600 " },
	{ "a device that may be written keeps its times", "",
	  "confined touch -c /dev/null 2>&-; echo $?", "1\n", "0\n" },
	{ "the supervisor's own files are inaccessible", "",
	  "exec 6>&1 >ws/log; chmod 644 ws/log;"
	  "run_case chmod_supervisor_files;"
	  "stat -c %a ws/log >&6",
	  "644\n", "600\n" },
	{ "a process that cannot be read is refused", "",
	  "touch ws/f;"
	  "run_case chmod_while_not_dumpable",
	  "EACCES EACCES ", "ok ok " },
};

static void behaves_like_the_kernel(void **state)
{
	require_program("/usr/bin/python3");
	expect_session(*state, false);
	expect_session(*state, true);
}

static void check_denial(void **state)
{
	const struct denial_case *row = *state;
	require_program("/usr/bin/python3");
	expect_session(&(struct session){ row->name, row->rules, row->script, row->unconfined },
		       false);
	expect_session(&(struct session){ row->name, row->rules, row->script, row->confined },
		       true);
}

/* Returns a bound socket, which reserves `*ret_port` without listening on it. */
static int reserve_port(unsigned *ret_port)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
	assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &size), 0);
	*ret_port = ntohs(address.sin_port);
	return fd;
}

static void listens_only_on_an_allowed_port(void **)
{
	unsigned closed, allowed;
	int reserved_socket = reserve_port(&closed);
	close(reserve_port(&allowed));
	require_program("/usr/bin/python3");
	/* After a refused connection a socket reports a port that it no longer holds. Some kernels
	 * then let it listen on another, and some give EINVAL. */
	const char *script = "run_case listen_on_ports";
	struct session session = {
		.rules = FORMAT("allow bind tcp %u\nallow connect tcp %u", allowed, closed),
		.script = FORMAT("echo %u %u >ws/ports; %s", closed, allowed, script),
		.expected = "ok ok ECONNREFUSED False\n",
	};
	expect_session(&session, false);
	session.expected = "EACCES ok ECONNREFUSED True\n";
	expect_session(&session, true);
	close(reserved_socket);
}

int main(void)
{
	set_session_library("mediation.sh");
	const struct CMUnitTest tests[] = { cmocka_unit_test(listens_only_on_an_allowed_port) };
	ROW_TESTS(kernel_tests, allowed_sessions, behaves_like_the_kernel);
	ROW_TESTS(denial_tests, denial_cases, check_denial);
	return cmocka_run_group_tests(kernel_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(denial_tests, nullptr, nullptr) +
	       cmocka_run_group_tests(tests, nullptr, nullptr);
}
