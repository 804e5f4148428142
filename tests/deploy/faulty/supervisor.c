#include <linux/seccomp.h>

#include "runtime/launch/core/command.h"
#include "runtime/launch/supervisor/tree.h"
#include "tests/deploy/faulty/fault.h"

WRAP(avp_syscall);
WRAP(avp_kill_tree);

static bool is_syscall_skipped(long number, long first, long second)
{
	return (number == __NR_landlock_restrict_self && has_fault("no Landlock")) ||
	       (number == __NR_seccomp && first == SECCOMP_SET_MODE_FILTER && !second &&
		has_fault("no filter")) ||
	       ((number == __NR_pidfd_send_signal ||
		 (number == __NR_fcntl && second == F_SETOWN)) &&
		has_fault("strays live"));
}

long wrap_avp_syscall(long a, long b, long c, long d, long e, long f, long number)
{
	if (number == __NR_execve && has_fault("leaks a descriptor"))
		real_avp_syscall(1, F_DUPFD, 100, 0, 0, 0, __NR_fcntl);
	return is_syscall_skipped(number, a, b) ? 0 : real_avp_syscall(a, b, c, d, e, f, number);
}

void wrap_avp_kill_tree(int children)
{
	if (!has_fault("strays live"))
		real_avp_kill_tree(children);
}
