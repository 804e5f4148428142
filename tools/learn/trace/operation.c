#include "tools/learn/trace/operation.h"

#include "base/strings.h"
#include "compiler/model/keywords.h"

/*
 * The arguments that select a syscall's function, and the prefixes of their constants. Other
 * arguments, such as descriptors and pointers, differ between runs.
 */
static const struct selector {
	const char *call;
	unsigned argument;
	const char *prefixes[6];
} selectors[] = {
	{ "socket", 0, { "AF_UNIX", "AF_NETLINK", "AF_" } },
	{ "socket", 1, { "SOCK_" } },
	{ "socket", 2, { 0 } },
	{ "socketpair", 0, { "AF_UNIX", "AF_" } },
	{ "socketpair", 1, { "SOCK_" } },
	{ "ioctl", 1, { "FI", "TCS", "TCG", "TIOC", "SIOC", "FS_IOC_" } },
	{ "fcntl", 1, { "F_SET", "F_GET", "F_" } },
	{ "prctl", 0, { "PR_SET_", "PR_GET_", "PR_" } },
	{ "clone", 0, { 0 } },
	{ "unshare", 0, { "CLONE_" } },
	{ "personality", 0, { "ADDR_" } },
	{ "memfd_create", 1, { "MFD_" } },
};

static const struct syscall *find_host_syscall(const struct seccomp_data *call)
{
	return call->arch == get_arch_info(get_host_arch())->audit_value
		       ? find_syscall_by_number(get_host_arch(), (uint32_t)call->nr)
		       : nullptr;
}

const char *get_syscall_name(const struct seccomp_data *call)
{
	const struct syscall *syscall_info = find_host_syscall(call);
	return syscall_info ? syscall_info->name : "";
}

static const char *format_constant(struct arena *arena, const struct selector *selector,
				   uint32_t value)
{
	size_t count;
	const struct constant *table = get_constant_table(&count);
	for (size_t rank = 0; rank < ARRAY_LEN(selector->prefixes) && selector->prefixes[rank];
	     rank++)
		for (size_t i = 0; i < count; i++)
			if (table[i].value[get_host_arch()] == value &&
			    string_starts_with(table[i].name, selector->prefixes[rank]))
				return table[i].name;
	return arena_format(arena, value < 256 ? "%u" : "%#x", value);
}

static const char *format_selector_value(struct arena *arena, const struct selector *selector,
					 uint32_t value)
{
	if (!strings_equal(selector->prefixes[0], "SOCK_"))
		return format_constant(arena, selector, value);
	struct buffer text = { .arena = arena };
	buffer_join(&text, " | ", format_constant(arena, selector, value & SOCKET_TYPE_BITS));
	for (uint32_t flags = value & ~(uint32_t)SOCKET_TYPE_BITS; flags; flags &= flags - 1)
		buffer_join(&text, " | ", format_constant(arena, selector, flags & -flags));
	return text.bytes;
}

static const char *format_selected_arguments(struct arena *arena, const struct seccomp_data *call,
					     const char *relation, const char *separator)
{
	const struct syscall *syscall_info = find_host_syscall(call);
	struct buffer text = { .arena = arena };
	for (const struct selector *selector = selectors;
	     selector < selectors + ARRAY_LEN(selectors); selector++)
		if (strings_equal(selector->call, syscall_info->name))
			buffer_join(
				&text, separator,
				arena_format(arena, "%s %s %s",
					     get_syscall_argument(syscall_info, get_host_arch(),
								  selector->argument)
						     ->name,
					     relation,
					     format_selector_value(
						     arena, selector,
						     (uint32_t)call->args[selector->argument])));
	return buffer_get_string(&text);
}

const char *format_syscall_rule(struct arena *arena, const struct seccomp_data *call)
{
	if (!find_host_syscall(call))
		return nullptr;
	const char *condition = format_selected_arguments(arena, call, "==", " and ");
	return arena_format(arena, "%s%s%s", get_syscall_name(call), *condition ? " where " : "",
			    condition);
}

static const char *format_syscall_operation(struct arena *arena, const struct seccomp_data *call)
{
	if (!find_host_syscall(call))
		return arena_format(arena, "syscall number %#x%s", (unsigned)call->nr,
				    call->arch == get_arch_info(get_host_arch())->audit_value
					    ? ""
					    : " of another architecture");
	const char *arguments = format_selected_arguments(arena, call, "=", ", ");
	return *arguments ? arena_format(arena, "%s(%s)", get_syscall_name(call), arguments)
			  : get_syscall_name(call);
}

const char *operation_format(struct arena *arena, const struct operation *operation)
{
	switch (operation->kind) {
	case OPERATION_FILE:
		return arena_format(arena, "%s %s",
				    format_keywords(arena, &file_right_keywords, operation->rights),
				    string_quote(arena, operation->target));
	case OPERATION_PORT:
		return arena_format(arena, "%s %s %u at %s",
				    format_keywords(arena, &port_verb_keywords, operation->rights),
				    format_keywords(arena, &protocol_keywords, operation->rights),
				    operation->port, operation->target);
	case OPERATION_SCOPE:
		return arena_format(arena, "%s %s",
				    format_keywords(arena, &scope_keywords, operation->rights),
				    string_escape_unprintable(arena, operation->target));
	case OPERATION_SYSCALL:
		break;
	}
	return format_syscall_operation(arena, &operation->call);
}

struct operation operation_copy(struct arena *arena, const struct operation *operation)
{
	struct operation copy = *operation;
	copy.target = arena_copy_string(arena, operation->target);
	copy.unresolved_path = arena_copy_string(arena, operation->unresolved_path);
	copy.created_path = arena_copy_string(arena, operation->created_path);
	return copy;
}

static void add_signal_operation(struct traced_call *call, struct operations *operations)
{
	const char *name = get_syscall_name(&call->data);
	pid_t process = (pid_t)call->data.args[0];
	if ((strings_equal(name, "kill") || strings_equal(name, "tkill") ||
	     strings_equal(name, "tgkill")) &&
	    process > 0 && !trace_includes(process))
		PUSH(&call->arena, operations,
		     { OPERATION_SCOPE, AVP_SCOPE_SIGNAL,
		       .target = arena_format(&call->arena, "process %d", process) });
}

struct operations decode_operations(struct traced_call *call)
{
	struct operations operations = { 0 };
	add_file_operations(call, &operations);
	add_socket_operations(call, &operations);
	add_signal_operation(call, &operations);
	FOR_EACH(operation, &operations)
		operation->call = call->data;
	return operations;
}
