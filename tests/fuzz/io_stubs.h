#pragma once

#include <sys/socket.h>

/* A socket that the product makes is one of a pair, and connect() only notes where it would go. */
extern struct remote_end {
	int socket; /* -1 until then; the target closes it */
	struct sockaddr_storage address;
} remote_end;
