/* listen() binds an unbound socket to a port of the kernel's choice, without a Landlock check. */
#include <netinet/in.h>
#include <sys/socket.h>

#include "runtime/launch/bundle/landlock.h"
#include "runtime/launch/mediation/mediation.h"

/* The port is at the same offset in both families. */
union address {
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static bool may_bind(const struct avp_plan *plan, unsigned port)
{
	AVP_FOR_EACH_RECORD(record, avp_get_children(plan->profile))
		if (record->kind == AVP_RECORD_PORTS && record->value & AVP_NET_BIND_TCP &&
		    record->key <= port && port <= record->value >> 32)
			return true;
	return !(plan->handled[AVP_CLASS_NETWORK] & AVP_NET_BIND_TCP);
}

static bool has_allowed_port(const struct avp_plan *plan, int socket, union address *ret_address)
{
	socklen_t size = sizeof(*ret_address);
	return SYS(getsockname, socket, ret_address, &size) == 0 &&
	       may_bind(plan, __builtin_bswap16(ret_address->v4.sin_port));
}

static long get_socket_option(int socket, int option)
{
	int value = 0;
	socklen_t size = sizeof(value);
	long result = SYS(getsockopt, socket, SOL_SOCKET, option, &value, &size);
	return result < 0 ? result : value;
}

static long listen_within_rules(const struct avp_plan *plan, int socket, int backlog)
{
	long family = get_socket_option(socket, SO_DOMAIN),
	     type = get_socket_option(socket, SO_TYPE);
	if (family < 0 || type < 0)
		return family < 0 ? family : type;
	/* Port 0 is the right to a port of the kernel's choice. */
	if ((family != AF_INET && family != AF_INET6) || type != SOCK_STREAM || may_bind(plan, 0))
		return SYS(listen, socket, backlog);

	union address address = { 0 };
	if (!has_allowed_port(plan, socket, &address))
		return -EACCES;
	/* A socket still reports the port of a connection that has ended, without holding it.
	 * Binding makes it hold that port, and gives EINVAL if it already does. */
	long result = SYS(bind, socket, &address, sizeof(address));
	if (result < 0 && result != -EINVAL && result != -EACCES)
		return result;
	result = SYS(listen, socket, backlog);
	/* Another thread may have changed the socket meanwhile. A listening socket cannot change
	 * its port. */
	if (result == 0 && !has_allowed_port(plan, socket, &address)) {
		SYS(shutdown, socket, SHUT_RDWR);
		return -EACCES;
	}
	return result;
}

long avp_mediate_listen(const struct avp_caller *caller)
{
	int socket = avp_caller_copy_descriptor(caller);
	if (socket < 0)
		return socket;
	long result = listen_within_rules(caller->plan, socket, (int)caller->arguments[1]);
	avp_close(&socket);
	return result;
}
