#include "compiler/model/keywords.h"

#include <inttypes.h>

#include "base/strings.h"

#define DEFINE_KEYWORDS(name, noun, ...) \
	static const struct keyword name##_items[] = { __VA_ARGS__ }; \
	const struct keyword_table name = { noun, name##_items, ARRAY_LEN(name##_items) }

#define KIBIBYTE UINT64_C(1024)

/* clang-format off */
DEFINE_KEYWORDS(file_right_keywords, "file right",
	{ "list", RIGHT_LIST },
	{ "read", RIGHT_READ },
	{ "write", RIGHT_WRITE },
	{ "execute", AVP_FS_EXECUTE },
	{ "ioctl", AVP_FS_IOCTL_DEV },
	{ "bind", AVP_FS_MAKE_SOCK },
	{ "connect", AVP_FS_RESOLVE_UNIX });
DEFINE_KEYWORDS(port_verb_keywords, "network right", { "bind", NETWORK_BIND }, { "connect", NETWORK_CONNECT });
DEFINE_KEYWORDS(protocol_keywords, "protocol", { "tcp", NETWORK_TCP }, { "udp", NETWORK_UDP });
DEFINE_KEYWORDS(scope_keywords, "scope",
	{ "signal", AVP_SCOPE_SIGNAL },
	{ "abstract_socket", AVP_SCOPE_ABSTRACT_SOCKET });
DEFINE_KEYWORDS(limit_keywords, "limit",
	[AVP_LIMIT_TIME] = { "time", QUANTITY_MILLISECONDS },
	[AVP_LIMIT_OUTPUT] = { "output", QUANTITY_SIZE },
	[AVP_LIMIT_OPEN_FILES] = { "open_files", QUANTITY_COUNT },
	[AVP_LIMIT_FILE_SIZE] = { "file_size", QUANTITY_SIZE },
	[AVP_LIMIT_MEMORY] = { "memory", QUANTITY_SIZE },
	[AVP_LIMIT_STACK] = { "stack", QUANTITY_SIZE },
	[AVP_LIMIT_CORE_SIZE] = { "core_size", QUANTITY_SIZE },
	[AVP_LIMIT_CPU_TIME] = { "cpu_time", QUANTITY_SECONDS },
	[AVP_LIMIT_PROCESSES] = { "processes", QUANTITY_COUNT });
DEFINE_KEYWORDS(claim_keywords, "claim",
	[CLAIM_RENAME] = { "rename", 2 },
	[CLAIM_TRUNCATE] = { "truncate", 3 },
	[CLAIM_TCP_PORTS] = { "tcp_ports", 4 },
	[CLAIM_DEVICE_IOCTL] = { "device_ioctl", 5 },
	[CLAIM_SCOPES] = { "scopes", 6 },
	[CLAIM_SOCKET_FILES] = { "socket_files", 9 },
	[CLAIM_UDP_PORTS] = { "udp_ports", 10 });
DEFINE_KEYWORDS(private_keywords, "private part",
	[AVP_PRIVATE_PROC] = { "proc", AVP_PRIVATE_BIT(AVP_PRIVATE_PROC) },
	[AVP_PRIVATE_SHM] = { "shm", AVP_PRIVATE_BIT(AVP_PRIVATE_SHM) },
	[AVP_PRIVATE_PTY] = { "pty", AVP_PRIVATE_BIT(AVP_PRIVATE_PTY) },
	[AVP_PRIVATE_TMP] = { "tmp", AVP_PRIVATE_BIT(AVP_PRIVATE_TMP) },
	[AVP_PRIVATE_NETWORK] = { "network", AVP_PRIVATE_BIT(AVP_PRIVATE_NETWORK) },
	[AVP_PRIVATE_TERMINAL] = { "terminal", AVP_PRIVATE_BIT(AVP_PRIVATE_TERMINAL) });
DEFINE_KEYWORDS(parameter_type_keywords, "parameter type",
	{ "path", AVP_PARAMETER_PATH },
	{ "text", AVP_PARAMETER_TEXT });
DEFINE_KEYWORDS(size_unit_keywords, "unit of size",
	{ "B", 1 }, { "KiB", KIBIBYTE }, { "MiB", KIBIBYTE << 10 }, { "GiB", KIBIBYTE << 20 },
	{ "TiB", KIBIBYTE << 30 });
DEFINE_KEYWORDS(duration_unit_keywords, "unit of time",
	{ "ms", 1 }, { "s", 1000 }, { "m", 60000 }, { "h", 3600000 });
DEFINE_KEYWORDS(capacity_keywords, "limit",
	[CAPACITY_MEMORY] = { "memory", QUANTITY_SIZE },
	[CAPACITY_CPUS] = { "cpus", QUANTITY_THOUSANDTHS },
	[CAPACITY_PIDS] = { "pids", QUANTITY_COUNT },
	[CAPACITY_SCRATCH] = { "scratch", QUANTITY_SIZE },
	[CAPACITY_LOGS] = { "logs", QUANTITY_SIZE },
	[CAPACITY_READY_TIME] = { "ready_time", QUANTITY_MILLISECONDS },
	[CAPACITY_TURN_DISK] = { "turn_disk", QUANTITY_SIZE },
	[CAPACITY_USER_DISK] = { "user_disk", QUANTITY_SIZE },
	[CAPACITY_TURN_TIME] = { "turn_time", QUANTITY_MILLISECONDS },
	[CAPACITY_TURNS] = { "turns", QUANTITY_COUNT },
	[CAPACITY_CALLS] = { "calls", QUANTITY_COUNT },
	[CAPACITY_QUEUED_CALLS] = { "queued_calls", QUANTITY_COUNT },
	[CAPACITY_OUTBOX_FILE_SIZE] = { "outbox_file_size", QUANTITY_SIZE },
	[CAPACITY_OUTBOX_TURN_SIZE] = { "outbox_turn_size", QUANTITY_SIZE },
	[CAPACITY_OUTBOX_CALL_FILES] = { "outbox_call_files", QUANTITY_COUNT },
	[CAPACITY_OUTBOX_TURN_FILES] = { "outbox_turn_files", QUANTITY_COUNT },
	[CAPACITY_READ_LINES] = { "read_lines", QUANTITY_COUNT },
	[CAPACITY_MAX_READ_LINES] = { "max_read_lines", QUANTITY_COUNT },
	[CAPACITY_GLOB_MATCHES] = { "glob_matches", QUANTITY_COUNT },
	[CAPACITY_MAX_GLOB_MATCHES] = { "max_glob_matches", QUANTITY_COUNT },
	[CAPACITY_LIST_ENTRIES] = { "list_entries", QUANTITY_COUNT },
	[CAPACITY_GREP_HITS] = { "grep_hits", QUANTITY_COUNT },
	[CAPACITY_MAX_GREP_HITS] = { "max_grep_hits", QUANTITY_COUNT },
	[CAPACITY_CONNECTIONS] = { "connections", QUANTITY_COUNT },
	[CAPACITY_CONNECT_TIME] = { "connect_time", QUANTITY_MILLISECONDS },
	[CAPACITY_IDLE_TIME] = { "idle_time", QUANTITY_MILLISECONDS },
	[CAPACITY_HEAD_SIZE] = { "head_size", QUANTITY_SIZE },
	[CAPACITY_BODY_SIZE] = { "body_size", QUANTITY_SIZE });
DEFINE_KEYWORDS(input_type_keywords, "type of input",
	{ "text", AVP_INPUT_TEXT }, { "texts", AVP_INPUT_TEXTS }, { "integer", AVP_INPUT_INTEGER },
	{ "flag", AVP_INPUT_FLAG });
DEFINE_KEYWORDS(restart_keywords, "restart policy",
	{ "unless_stopped", RESTART_UNLESS_STOPPED }, { "always", RESTART_ALWAYS },
	{ "on_failure", RESTART_ON_FAILURE }, { "never", RESTART_NEVER });
DEFINE_KEYWORDS(target_keywords, "target",
	{ "compose", TARGET_COMPOSE }, { "kubernetes", TARGET_KUBERNETES });
static_assert(ARRAY_LEN(target_keywords_items) == TARGET_COUNT, "a target has no keyword");
DEFINE_KEYWORDS(unsupported_feature_keywords, "waiver for Kubernetes",
	{ "pids", UNSUPPORTED_PIDS }, { "noexec", UNSUPPORTED_NOEXEC }, { "inodes", UNSUPPORTED_INODES },
	{ "logs", UNSUPPORTED_LOGS }, { "dns", UNSUPPORTED_DNS },
	{ "caller_hosts", UNSUPPORTED_CALLER_HOSTS },
	{ "published_address", UNSUPPORTED_PUBLISHED_ADDRESS },
	{ "start_order", UNSUPPORTED_START_ORDER }, { "syscalls", UNSUPPORTED_SYSCALLS });
DEFINE_KEYWORDS(outbox_keywords, "type of outbox file",
	{ "csv", AVP_OUTBOX_CSV }, { "pdf", AVP_OUTBOX_PDF },
	{ "png", AVP_OUTBOX_PNG }, { "svg", AVP_OUTBOX_SVG });
/* clang-format on */

const char *const role_nouns[ROLE_COUNT] = { "a container", "a sandbox", "an egress", "a relay" };

const char *const private_descriptions[AVP_PRIVATE_COUNT] = {
	[AVP_PRIVATE_PROC] = "process numbers and a /proc of its own, with no other process",
	[AVP_PRIVATE_SHM] = "a /dev/shm and SysV IPC of its own, which start empty",
	[AVP_PRIVATE_PTY] = "a /dev/pts of its own, with only the terminals that it makes",
	[AVP_PRIVATE_TMP] = "a /tmp of its own, which starts empty",
	[AVP_PRIVATE_NETWORK] = "a network of its own, only a loopback, on which any port is open",
	[AVP_PRIVATE_TERMINAL] = "a terminal of its own, relayed to the one it is launched from",
};

const struct keyword *find_keyword(const struct keyword_table *table, const char *name)
{
	FOR_EACH(keyword, table)
		if (strings_equal(keyword->name, name))
			return keyword;
	return nullptr;
}

const char *format_keywords(struct arena *arena, const struct keyword_table *table, uint64_t rights)
{
	struct buffer list = { .arena = arena };
	bool is_file_table = table == &file_right_keywords,
	     has_read = is_file_table && (rights & AVP_FS_READ_FILE);
	FOR_EACH(keyword, table) {
		/* `read` includes `list`, so only one of them is shown. */
		bool is_hidden =
			is_file_table && keyword->value == (has_read ? RIGHT_LIST : RIGHT_READ);
		if ((rights & keyword->value) && !is_hidden)
			buffer_join(&list, ", ", keyword->name);
	}
	return buffer_get_string(&list);
}

const char *get_landlock_linux_version(int abi)
{
	static const char *const releases[AVP_LANDLOCK_NEWEST_ABI] = {
		"5.13", "5.19", "6.2", "6.7", "6.10", "6.12", "6.15", "7.0", "7.1", "7.2", "7.3"
	};
	return abi >= 1 && abi <= AVP_LANDLOCK_NEWEST_ABI ? releases[abi - 1]
							  : "of an unknown release";
}

static const char *format_with_largest_unit(struct arena *arena, const struct keyword_table *units,
					    uint64_t amount)
{
	const struct keyword *largest = units->items;
	FOR_EACH(unit, units)
		if (amount && amount % unit->value == 0)
			largest = unit;
	return arena_format(arena, "%" PRIu64 "%s", amount / largest->value, largest->name);
}

const char *format_quantity(struct arena *arena, enum quantity quantity, uint64_t amount)
{
	switch (quantity) {
	case QUANTITY_SIZE:
		return format_with_largest_unit(arena, &size_unit_keywords, amount);
	case QUANTITY_MILLISECONDS:
		return format_with_largest_unit(arena, &duration_unit_keywords, amount);
	case QUANTITY_SECONDS:
		return format_with_largest_unit(arena, &duration_unit_keywords, amount * 1000);
	case QUANTITY_THOUSANDTHS:
		return arena_format(arena, "%.10g", (double)amount / 1000);
	case QUANTITY_COUNT:
		break;
	}
	return arena_format(arena, "%" PRIu64, amount);
}

const char *format_ports(struct arena *arena, unsigned first, unsigned last)
{
	if (last - first == PORT_COUNT - 1)
		return "any";
	return first == last ? arena_format(arena, "%u", first)
			     : arena_format(arena, "%u..%u", first, last);
}

const char *format_action(struct arena *arena, uint32_t action)
{
	unsigned data = action & SECCOMP_RET_DATA;
	switch (action & SECCOMP_RET_ACTION_FULL) {
	case SECCOMP_RET_ALLOW:
		return "allow";
	case SECCOMP_RET_USER_NOTIF:
		return "supervise";
	case SECCOMP_RET_KILL_PROCESS:
		return "kill";
	case SECCOMP_RET_TRAP:
		return "trap";
	case SECCOMP_RET_ERRNO:
		return get_errno_name(data) ? get_errno_name(data)
					    : arena_format(arena, "errno %u", data);
	default:
		return arena_format(arena, "action %#x", action);
	}
}

static const char *format_argument(struct arena *arena, const struct syscall_argument *argument,
				   uint64_t value)
{
	constexpr int LARGEST_DECIMAL = 4095;
	int64_t extended = argument->bits == 32 ? (int32_t)value : (int64_t)value;
	bool has_ignored_bits = argument->bits < 64 && value >> argument->bits;
	if (argument->is_signed && extended < 0 && extended >= -LARGEST_DECIMAL &&
	    !has_ignored_bits)
		return arena_format(arena, "%" PRId64, extended);
	return arena_format(arena, value <= LARGEST_DECIMAL ? "%" PRIu64 : "%#" PRIx64, value);
}

const char *format_syscall(struct arena *arena, enum arch arch, const struct seccomp_data *call)
{
	const struct syscall *syscall = find_syscall_by_number(arch, (uint32_t)call->nr);
	if (!syscall)
		return arena_format(arena, "syscall number %#x", (unsigned)call->nr);
	struct buffer arguments = { .arena = arena };
	for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++) {
		const struct syscall_argument *argument = get_syscall_argument(syscall, arch, i);
		if (argument)
			buffer_join(&arguments, ", ",
				    arena_format(arena, "%s = %s", argument->name,
						 format_argument(arena, argument, call->args[i])));
		else if (call->args[i])
			buffer_join(&arguments, ", ",
				    arena_format(arena, "arg%u = %#llx", i, call->args[i]));
	}
	return arena_format(arena, "%s(%s)", syscall->name, buffer_get_string(&arguments));
}
