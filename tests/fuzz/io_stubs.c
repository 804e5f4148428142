/* Keeps every target from the rest of the machine, whatever an input names. mk/fuzz.mk turns each
 * WRAP into the linker's --wrap, which also binds libevent. */
#include "tests/fuzz/io_stubs.h"

#include <errno.h>
#include <netdb.h>

#include "base/files.h"
#include "runtime/launch/core/system.h"
#include "runtime/servers/common/log.h"
#include "tests/deploy/faulty/fault.h"
#include "tests/support/test.h"

WRAP(file_read);
WRAP(avp_clone);
WRAP(getaddrinfo);
WRAP(socket);
WRAP(connect);
WRAP(log_line);

struct remote_end remote_end = { .socket = -1 };

/* A policy can `use` any path, and an editor can open any. */
int wrap_file_read(const char *path, size_t limit, struct buffer *content)
{
	return path[0] == '/' || strstr(path, "..") ? -EACCES
						    : real_file_read(path, limit, content);
}

long wrap_avp_clone(unsigned long flags, void *stack_top, int *word, void (*function)(void *),
		    void *argument)
{
	(void)flags, (void)stack_top, (void)word, (void)function, (void)argument;
	fail_msg("a target tried to start a process");
	return -EPERM;
}

int wrap_getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		     struct addrinfo **ret_answers)
{
	(void)service, (void)hints, (void)ret_answers;
	fail_msg("a target tried to look up %s", name);
	return EAI_FAIL;
}

int wrap_socket(int family, int type, int protocol)
{
	int ends[2];
	(void)family, (void)protocol;
	assert_int_equal(remote_end.socket, -1);
	assert_int_equal(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends), 0);
	remote_end.socket = ends[1];
	return ends[0];
}

int wrap_connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t size)
{
	(void)socket;
	memcpy(&remote_end.address, address.__sockaddr__, size);
	return 0;
}

/* A line that could not be built would be missing from the log. */
void wrap_log_line(int fd, json_t *fields)
{
	(void)fd;
	assert_non_null(fields);
	real_log_line(-1, fields);
}
