/* Load for avp-egress: every kind of valid and invalid request, from 64 concurrent clients. */
#pragma once

#include <stddef.h>

/* Starts avp-egress and its mock upstreams. As in production, it also loads the host's CA
 * certificates. */
void start_mixed_egress(void);
/* Sends approximately `count` requests, and checks each reply. */
void send_mixed_requests(size_t count);
