/*
 * Before ABI 9, Landlock lets a process connect to any socket file. In a private network that is
 * the one thing that connect() can reach outside the call, so there the supervisor performs the
 * call.
 */
#include <sys/socket.h>
#include <sys/un.h>

#include "runtime/launch/core/relay.h"
#include "runtime/launch/mediation/mediation.h"

/* Calls of avp_transfer(), 1 s in total. The supervisor serves nothing else while it waits
 * on a full backlog. */
constexpr int MAX_ATTEMPTS = 100;

/* One byte larger, to terminate a path that fills the address. */
union address {
	struct sockaddr_un local;
	char bytes[sizeof(struct sockaddr_storage) + 1];
};

/* Only the call can have created a file in its private /dev/shm or /tmp. */
static bool is_in_private_directory(const struct avp_plan *plan, int fd)
{
	struct avp_file file, directory;
	if (avp_stat_file(fd, "", &file) < 0)
		return false;
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++)
		if (avp_get_private_directory(kind) && avp_has_private(plan, kind) &&
		    avp_stat_file(AT_FDCWD, avp_get_private_directory(kind), &directory) == 0 &&
		    directory.mount == file.mount)
			return true;
	return false;
}

static long connect_with_retries(int socket, union address *address, size_t size)
{
	long flags = SYS(fcntl, socket, F_GETFL), result = -EAGAIN;
	int attempts = flags < 0 || flags & O_NONBLOCK ? 1 : MAX_ATTEMPTS;
	while (result == -EAGAIN && attempts--)
		result = avp_transfer(__NR_connect, socket, 0, address->bytes, size);
	return result;
}

/* Connects through /proc/self/fd, so that it reaches the same file that was checked. */
static long connect_to_file(const struct avp_caller *caller, int socket, union address *address)
{
	int fd = avp_caller_open_string(caller, AT_FDCWD, address->local.sun_path, 0);
	if (fd < 0)
		return fd;
	avp_append_number(avp_append(address->local.sun_path, "/proc/self/fd/"), (unsigned)fd);
	long result = is_in_private_directory(caller->plan, fd) && avp_caller_is_waiting(caller)
			      ? connect_with_retries(socket, address, sizeof(address->local))
			      : -EACCES;
	avp_close(&fd);
	return result;
}

long avp_mediate_connect(const struct avp_caller *caller)
{
	union address address = { .bytes = "" };
	size_t size = (socklen_t)caller->arguments[2];
	if (!avp_has_private(caller->plan, AVP_PRIVATE_NETWORK))
		return -EACCES;
	if (size >= sizeof(address.bytes))
		return -EINVAL;
	long result = avp_caller_read(caller, caller->arguments[1], address.bytes, size);
	int socket = result < 0 ? (int)result : avp_caller_copy_descriptor(caller);
	if (socket < 0)
		return socket;
	result = address.local.sun_family == AF_UNIX && *address.local.sun_path
			 ? connect_to_file(caller, socket, &address)
			 : connect_with_retries(socket, &address, size);
	avp_close(&socket);
	return result;
}
