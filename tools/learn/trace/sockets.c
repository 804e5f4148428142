/* Decodes the ports and socket files that a syscall names. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/learn/trace/operation.h"

union address {
	sa_family_t family;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
	char bytes[sizeof(struct sockaddr_storage) + 1]; /* so that a path is always terminated */
};

/* NETWORK_TCP, NETWORK_UDP or 0. */
static unsigned get_protocol_rights(struct traced_call *call)
{
	char name[32] = { 0 };
	getxattr(
		arena_format(&call->arena, "/proc/%d/fd/%d", call->thread, (int)call->data.args[0]),
		"system.sockprotoname", name, sizeof(name) - 1);
	return strstr(name, "TCP") ? NETWORK_TCP : strstr(name, "UDP") ? NETWORK_UDP : 0;
}

static bool is_loopback(const union address *address)
{
	const struct in6_addr *v6 = &address->v6.sin6_addr;
	if (address->family == AF_INET)
		return ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(v6) ||
	       (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

static void add_port(struct traced_call *call, struct operations *operations,
		     const union address *address, bool binds)
{
	unsigned rights = get_protocol_rights(call) & (binds ? NETWORK_BIND : NETWORK_CONNECT);
	char *address_string = NEW_ARRAY(&call->arena, char, INET6_ADDRSTRLEN);
	inet_ntop(address->family,
		  address->family == AF_INET ? (const void *)&address->v4.sin_addr
					     : &address->v6.sin6_addr,
		  address_string, INET6_ADDRSTRLEN);
	if (rights)
		PUSH(&call->arena, operations,
		     { OPERATION_PORT, rights, address_string, .port = ntohs(address->v4.sin_port),
		       .is_loopback = is_loopback(address) });
}

static void add_unix_socket(struct traced_call *call, struct operations *operations,
			    const union address *address, bool binds)
{
	const char *path = address->bytes + offsetof(struct sockaddr_un, sun_path);
	const char *name = arena_format(&call->arena, "@%s", path + 1);
	if (*path)
		add_path_operation(call, operations, binds ? AVP_FS_MAKE_SOCK : AVP_FS_RESOLVE_UNIX,
				   AT_FDCWD, path, binds ? PATH_CREATED : PATH_FOLLOWED);
	else
		PUSH(&call->arena, operations,
		     { OPERATION_SCOPE, AVP_SCOPE_ABSTRACT_SOCKET, name,
		       .created_path = binds ? name : nullptr });
}

static void add_address(struct traced_call *call, struct operations *operations, uint64_t pointer,
			socklen_t size, bool binds)
{
	union address address = { .bytes = { 0 } };
	if (size >= sizeof(address.bytes) || !trace_read(call, pointer, &address, size))
		return;
	if (address.family == AF_INET || address.family == AF_INET6)
		add_port(call, operations, &address, binds);
	else if (address.family == AF_UNIX)
		add_unix_socket(call, operations, &address, binds);
}

void add_socket_operations(struct traced_call *call, struct operations *operations)
{
	const char *name = get_syscall_name(&call->data);
	const __u64 *arguments = call->data.args;
	struct msghdr message;
	if (strings_equal(name, "connect") || strings_equal(name, "bind"))
		add_address(call, operations, arguments[1], (socklen_t)arguments[2],
			    strings_equal(name, "bind"));
	else if (strings_equal(name, "sendto") && arguments[4])
		add_address(call, operations, arguments[4], (socklen_t)arguments[5], false);
	else if ((strings_equal(name, "sendmsg") || strings_equal(name, "sendmmsg")) &&
		 trace_read(call, arguments[1], &message, sizeof(message)))
		add_address(call, operations, (uintptr_t)message.msg_name, message.msg_namelen,
			    false);
}

uint16_t get_bound_port(const struct traced_call *call)
{
	struct sockaddr_in address;
	bool has_port = strings_equal(get_syscall_name(&call->data), "getsockname") &&
			trace_read(call, call->data.args[1], &address, sizeof(address)) &&
			(address.sin_family == AF_INET || address.sin_family == AF_INET6);
	return has_port ? ntohs(address.sin_port) : 0;
}
