/* The resolved policy: the one model that emitters, audits and probes all read. It is allocated
 * in the compilation's arena. */
#pragma once

#include "compiler/model/deployment.h"

/* The profiles of policies/implied.avpol: the syscall rules that other rules imply. */
enum implied {
	IMPLIED_TCP_CLIENT,
	IMPLIED_TCP_SERVER,
	IMPLIED_UDP_CLIENT,
	IMPLIED_UDP_SERVER,
	IMPLIED_LOCAL_CLIENT,
	IMPLIED_LOCAL_SERVER,
	IMPLIED_TCP_GUARD,
	IMPLIED_CONNECT_GUARD,
	IMPLIED_LISTEN_GUARD,
	IMPLIED_METADATA_GUARD,
	IMPLIED_LOCAL_GUARD,
	IMPLIED_IOCTL_GUARD,
	/* These add no rule. They define sets of calls that the compiler queries filters for. */
	IMPLIED_ANY_TCP_SOCKET,
	IMPLIED_ANY_UDP_SOCKET,
	IMPLIED_ANY_LOCAL_SOCKET,
	IMPLIED_COUNT,
};

struct policy {
	LIST(const struct profile *) profiles; /* defined in the main file; sorted by name */
	const struct deployment *deployment; /* the main file's, or nullptr */
	const char *host_sandbox_name; /* the sandbox that runs without its container, or nullptr */
	const struct profile *implied[IMPLIED_COUNT];
};
