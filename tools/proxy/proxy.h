/*
 * Runs a private avp-egress for a profile with host rules. A host_proxy owns its monitor process
 * and descriptors until host_proxy_stop().
 */
#pragma once

#include <sys/types.h>

#include "compiler/compile.h"
#include "runtime/launch/api/avp.h"

enum proxy_mode {
	PROXY_ENFORCES,
	/* Enforces, without reporting denials. */
	PROXY_IS_PROBED,
	/* Allows every public host, and logs each. */
	PROXY_LEARNS,
};

struct host_proxy {
	struct avp_door listener; /* passed to the launch */
	pid_t monitor; /* 0 if the profile has no host rules */
	int decisions_fd; /* a memfd that the monitor appends to */
};

/*
 * Forks a monitor that receives the listening socket from the launch. The monitor starts the proxy
 * at the first connection, so a call without connections has no proxy overhead, and prints each
 * denial to stderr. The compilation may be freed on return. Returns 0 or a negative errno.
 */
int host_proxy_start(const struct compilation *compilation, const struct profile *profile,
		     enum proxy_mode mode, struct host_proxy *ret_proxy);
/*
 * Returns the denials so far as lines of "HOST:PORT CAUSE" or, for PROXY_LEARNS, one line for each
 * host reached. Returns nullptr if there are none.
 */
char *host_proxy_read_log(struct arena *arena, const struct host_proxy *proxy);
/* Stops the proxy, waits for its remaining log entries, and returns host_proxy_read_log(). */
char *host_proxy_read_final_log(struct arena *arena, const struct host_proxy *proxy);
/* Waits for the proxy to exit and closes the descriptors. It also exits when this process does. */
void host_proxy_stop(struct host_proxy *proxy);

/* Builds the proxy's bundle: the profile's hosts on port 443, for one loopback client. */
struct buffer host_proxy_build_bundle(struct arena *arena, const struct compilation *compilation,
				      const struct profile *profile, enum proxy_mode mode);
