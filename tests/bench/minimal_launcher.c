#include "tests/bench/minimal_launcher.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/model/syscalls.h"
#include "runtime/launch/bundle/landlock.h"
#include "runtime/launch/libavp/bundle.h"
#include "tests/support/test.h"

enum {
	STACK_SIZE = 65536
};

struct launch {
	int ruleset;
	struct sock_fprog filter;
};

/* Returns the child's wait status. */
static int run_child(int (*function)(void *), struct launch *launch, char *stack)
{
	int status = -1;
	waitpid(clone(function, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, launch),
		&status, 0);
	return status;
}

static int confine(void *context)
{
	const struct launch *launch = context;
	if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
	    syscall(SYS_landlock_restrict_self, launch->ruleset, 0) == 0 &&
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
		    &launch->filter) >= 0)
		execve("/bin/true", (char *[]){ "true", nullptr }, (char *[]){ nullptr });
	return 1;
}

static int supervise(void *launch)
{
	static alignas(16) char stack[STACK_SIZE];
	return run_child(confine, launch, stack) != 0;
}

static void add_grant(int ruleset, const char *path, uint64_t rights)
{
	struct __attribute__((packed)) {
		uint64_t rights;
		int fd;
	} rule = { rights & (strncmp(path, "/dev/", 5) == 0 ? AVP_FS_NON_DIRECTORY_RIGHTS
							    : AVP_FS_ALL),
		   open(path, O_PATH | O_CLOEXEC) };
	syscall(SYS_landlock_add_rule, ruleset, 1, &rule, 0);
	close(rule.fd);
}

void run_minimal_launcher(void *context)
{
	static alignas(16) char stack[STACK_SIZE];
	const struct minimal_launcher *floor = context;
	struct avp_landlock_rights known = avp_get_landlock_rights(avp_landlock_abi());
	uint64_t handled[] = { known.files, known.network, known.scopes };
	struct launch launch = { .ruleset = (int)syscall(SYS_landlock_create_ruleset, handled,
							 sizeof(handled), 0) };
	AVP_FOR_EACH_RECORD(
		record,
		avp_get_children(
			avp_get_enforced_records(avp_bundle_get_header(floor->bundle)).first)) {
		if (record->kind == AVP_RECORD_GRANT)
			add_grant(launch.ruleset,
				  record->key ? floor->workspace : avp_get_string(record),
				  record->value);
		if (record->kind == AVP_RECORD_FILTER &&
		    record->value == get_arch_info(get_host_arch())->audit_value)
			launch.filter =
				(struct sock_fprog){ record->size / sizeof(struct sock_filter),
						     (void *)avp_get_payload(record) };
	}
	assert_int_equal(run_child(supervise, &launch, stack), 0);
	close(launch.ruleset);
}
