/* Reports what this kernel can enforce, from feature queries and a real confined call. */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "compiler/model/keywords.h"
#include "runtime/launch/api/avp.h"
#include "tools/cli/cli.h"

static const char *const claim_descriptions[CLAIM_COUNT] = {
	[CLAIM_RENAME] = "renaming between granted directories",
	[CLAIM_TRUNCATE] = "truncation",
	[CLAIM_TCP_PORTS] = "TCP ports",
	[CLAIM_DEVICE_IOCTL] = "device ioctls",
	[CLAIM_SCOPES] = "signal and abstract socket scopes",
	[CLAIM_SOCKET_FILES] = "connections to socket files",
	[CLAIM_UDP_PORTS] = "UDP ports",
};

static void print_feature(bool is_supported, const char *feature, const char *detail)
{
	printf("  %-3s  %-34s  %s\n", is_supported ? "yes" : "no", feature, detail);
}

static void report_landlock(struct arena *arena)
{
	int abi = avp_landlock_abi();
	if (abi > 0)
		printf("Landlock: ABI %d\n", abi);
	else
		printf("Landlock: %s\n",
		       abi == -EOPNOTSUPP ? "turned off; add it to the kernel's lsm= option"
		       : abi == -ENOSYS	  ? "not in this kernel, or hidden by a container's filter"
					  : strerror(-abi));
	print_feature(abi > 0, "file access", "ABI 1, Linux 5.13");
	for (enum claim claim = 0; claim < CLAIM_COUNT; claim++) {
		const struct keyword *keyword = &claim_keywords.items[claim];
		print_feature(abi >= (int)keyword->value, claim_descriptions[claim],
			      arena_format(arena, "ABI %d, Linux %s (%s)", (int)keyword->value,
					   get_landlock_linux_version((int)keyword->value),
					   keyword->name));
	}
}

static bool has_action(uint32_t action)
{
	return syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
}

static void report_seccomp(void)
{
	puts("seccomp:");
	print_feature(has_action(SECCOMP_RET_KILL_PROCESS), "syscall filters", "Linux 4.14");
	print_feature(has_action(SECCOMP_RET_USER_NOTIF), "supervised metadata changes",
		      "Linux 5.0");
}

/* Runs a test call under `profile`. Returns why it failed, or nullptr on success. */
static const char *run_test_call(struct compilation *compilation, const char *profile)
{
	struct buffer bytes = build_profile_bundle(compilation);
	struct avp_bundle *bundle;
	struct avp_error error;
	if (avp_bundle_load(bytes.bytes, bytes.size, &bundle, &error) < 0)
		return arena_copy_string(&compilation->arena, error.message);
	struct avp_request request = {
		.profile = profile,
		.argv = (const char *[]){ "sh", "-c", "true <\"$0\" && ! true </", "/dev/null",
					  nullptr },
		.settings = (const char *[]){ "workspace=/usr", nullptr },
		.streams = { -1, -1, -1 },
	};
	struct avp_outcome outcome;
	avp_run(bundle, &request, &outcome);
	avp_bundle_close(bundle);
	if (outcome.ending == AVP_EXITED && outcome.code == 0)
		return nullptr;
	return arena_copy_string(&compilation->arena,
				 *outcome.message ? outcome.message
						  : "the test call had an unexpected result");
}

static void report_namespaces(void)
{
	struct compilation *compilation = compile_policy(
		(struct policy_input){ "std/tools", .profile = "dev_tools" }, WITHOUT_EXPORTS);
	const char *failure = run_test_call(compilation, "dev_tools");
	puts("User namespaces:");
	print_feature(!failure, "private parts and carve-outs",
		      failure ? failure : "a trial call ran under dev_tools");
	if (failure)
		puts("       Look at the sysctls user.max_user_namespaces and "
		     "kernel.apparmor_restrict_unprivileged_userns,\n"
		     "       and at any container around this process. shared_dev_tools needs "
		     "none.");
	compilation_free(compilation);
}

static int run(const struct command *command, int argc, char **argv)
{
	cli_get_next_option(command, argc, argv, ":", (struct option[]){ { 0 } });
	if (optind < argc)
		return cli_fail_usage(command, "doctor takes no argument");

	struct compilation *compilation = compile_policy(
		(struct policy_input){ "std/call", .profile = "sealed_call" }, WITHOUT_EXPORTS);
	struct utsname system;
	if (uname(&system) == 0)
		printf("Kernel: %s %s, %s\n", system.sysname, system.release, system.machine);
	report_landlock(&compilation->arena);
	report_seccomp();
	const char *failure = run_test_call(compilation, "sealed_call");
	if (!failure)
		report_namespaces();
	if (failure)
		printf("sealed_call cannot be enforced here: %s\n", failure);
	else
		puts("sealed_call is enforced here: a trial call ran, and was refused what it may "
		     "not open.");
	compilation_free(compilation);
	return failure ? EXIT_NO : EXIT_YES;
}

const struct command doctor_command = {
	"doctor",
	"",
	"Say what this kernel can enforce",
	"Exits 0 if a real call under sealed_call runs and is confined, and 1 if not.\n",
	run,
};
