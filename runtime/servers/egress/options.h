/* Parses the command line. A container needs only the bundle; the options are for running on a
 * host. Strings point into `argv`. */
#pragma once

#include "runtime/launch/api/avp.h"
#include "runtime/servers/egress/rules.h"

struct assignment {
	const char *name;
	int socket;
	struct in6_addr address;
};

struct options {
	const char *bundle, *secrets, *ca_bundle, *resolv_conf, *hosts;
	struct in6_addr address;
	struct assignment *sockets, *clients; /* each ends with an entry whose `name` is nullptr */
};

/* Returns false after printing the help, the version or an error, with the exit status in
 * `ret_status`. Call options_free() in either case. */
bool options_read(int argc, char **argv, struct options *ret_options, int *ret_status);
void options_free(struct options *options);

/* Overrides client addresses, and checks that the bundle has each named listener and client. */
int options_apply(const struct options *options, struct rules *rules, struct avp_error *error);
/* Returns the descriptor that --socket gave for `listener`, or -1. */
int options_find_socket(const struct options *options, const struct listener *listener);
