/* Operations that report the process's initial state. None needs /proc. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probes/agent/operation.h"

constexpr int CAPABILITY_VERSION_3 = 0x20080522;
/* The usual hard RLIMIT_NOFILE. An inherited descriptor may exceed the probe's own
 * limit. */
constexpr int DESCRIPTOR_SEARCH_LIMIT = 1 << 16;

OPERATION(find_environment)
{
	if (arguments[0])
		parse_choice(arguments[0], (const char *const[]){ "values", nullptr });
	for (char **variable = environ; *variable; variable++)
		add_escaped_item(output, *variable, strcspn(*variable, arguments[0] ? "" : "="));
	return SUCCESS;
}

OPERATION(find_variable)
{
	const char *value = getenv(arguments[0]);
	if (!value)
		return (struct result){ ENOENT, "getenv" };
	add_escaped_item(output, value, strlen(value));
	return SUCCESS;
}

OPERATION(find_working_directory)
{
	char path[4096];
	STEP("getcwd", getcwd(path, sizeof(path)) ? 0 : -1);
	add_escaped_item(output, path, strlen(path));
	return SUCCESS;
}

static void add_limit(FILE *output, const char *name, rlim_t value)
{
	if (value == RLIM_INFINITY)
		fprintf(output, " %s=none", name);
	else
		fprintf(output, " %s=%llu", name, (unsigned long long)value);
}

OPERATION(find_limit)
{
	struct rlimit limit;
	STEP("getrlimit", getrlimit((int)parse_value(arguments[0]), &limit));
	add_limit(output, "soft", limit.rlim_cur);
	add_limit(output, "hard", limit.rlim_max);
	return SUCCESS;
}

OPERATION(find_capabilities)
{
	uint32_t header[] = { CAPABILITY_VERSION_3, 0 };
	/* The lower halves of the three sets, then the upper. */
	uint32_t halves[2][3] = { 0 };
	STEP("capget", syscall(SYS_capget, header, halves));
	static const char *const names[] = { "effective", "permitted", "inheritable" };
	for (size_t i = 0; i < 3; i++)
		fprintf(output, " %s=%llx", names[i],
			(unsigned long long)halves[1][i] << 32 | halves[0][i]);

	unsigned long long bounding = 0, ambient = 0;
	for (unsigned long bit = 0; bit < 64; bit++) {
		int bounded = prctl(PR_CAPBSET_READ, bit, 0L, 0L, 0L);
		if (bounded < 0 && errno == EINVAL)
			break;
		bounding |= (unsigned long long)STEP("prctl", bounded) << bit;
		int is_ambient = prctl(PR_CAP_AMBIENT, (long)PR_CAP_AMBIENT_IS_SET, bit, 0L, 0L);
		ambient |= (unsigned long long)STEP("prctl", is_ambient) << bit;
	}
	fprintf(output, " ambient=%llx bounding=%llx", ambient, bounding);
	return SUCCESS;
}

OPERATION(find_no_new_privs)
{
	int value = STEP("prctl", prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L));
	fprintf(output, " %d", value);
	return SUCCESS;
}

OPERATION(find_descriptors)
{
	int limit = arguments[0] ? (int)parse_value(arguments[0]) : DESCRIPTOR_SEARCH_LIMIT;
	for (int fd = 0; fd < limit; fd++) {
		if (fcntl(fd, F_GETFD) >= 0)
			fprintf(output, " %d", fd);
		else if (errno != EBADF)
			return make_result("fcntl", -1);
	}
	return SUCCESS;
}

static const struct operation operations[] = {
	{ "environment", "[values]", "the names of all variables", find_environment },
	{ "variable", "NAME", "one variable's value", find_variable },
	{ "workdir", "", "the working directory", find_working_directory },
	{ "rlimit", "RESOURCE", "the soft and the hard limit", find_limit },
	{ "capabilities", "", "the five sets, in hexadecimal", find_capabilities },
	{ "no-new-privs", "", "1 if it is set, else 0", find_no_new_privs },
	{ "descriptors", "[LIMIT]", "the open descriptors below that, or 65536", find_descriptors },
};

const struct operation_group state_operations_group =
	OPERATION_GROUP("Initial process state", operations);
