/* Load for a forward proxy. This process is both the clients and the site. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct tunnel_route {
	const char *from, *target; /* the client's address, and "HOST:PORT" */
	uint16_t proxy_port;
	int site; /* listens at the target */
};

/* Each tunnel is opened, carries a byte there and back, and is closed; 16 at a time. */
void make_tunnels(const struct tunnel_route *route, size_t count);
/* From the site to a client, through one tunnel. */
void download(const struct tunnel_route *route, size_t size);
