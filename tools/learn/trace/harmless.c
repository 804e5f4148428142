/* Operations that libraries and runtimes attempt implicitly, and whose denial they tolerate. */
#include <fnmatch.h>

#include "tools/learn/trace/operation.h"

/* Each `pattern` is an extended glob over the result of operation_format(). */
static const struct {
	const char *reason, *pattern;
} harmless[] = {
	{ "newer syscalls", "@(clone3|io_uring_*|setxattrat|removexattrat|file_setattr|pkey_alloc|"
			    "syscall number 0x[12]?[0-9a-f])" },
	{ "memory tuning", "@(get_mempolicy|set_mempolicy|mbind)" },
	{ "the name cache",
	  "socket(domain = AF_UNIX, type = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, *" },
	{ "the name cache", "connect \"/run/@(nscd|systemd/userdb)/*" },
	{ "the name cache", "@(list|read) \"/run/@(userdb|systemd/userdb|host/userdb)*" },
	{ "the terminal", "@(read|write|read, write) \"/dev/tty\"" },
	{ "the terminal", "ioctl(request = TIOCGPTN)" },
	{ "the locale", "read \"/var/@(cache|lib)/locale*" },
	{ "facts about the host",
	  "@(list|read) \"/sys/@(devices/system|fs/cgroup|kernel/mm|fs/selinux)*" },
	{ "facts about the host",
	  "read "
	  "\"/proc/@(filesystems|meminfo|cpuinfo|stat|cgroups|version|version_signature|sys/*)\"" },
	{ "facts about itself", "read \"/proc/self/@(maps|cgroup|mounts|mountinfo|auxv)\"" },
	{ "facts about itself", "list \"/proc/self/fd\"" },
};

const char *find_harmless_reason(const char *description)
{
	for (size_t i = 0; i < ARRAY_LEN(harmless); i++)
		if (fnmatch(harmless[i].pattern, description, FNM_EXTMATCH) == 0)
			return harmless[i].reason;
	return nullptr;
}
