/* IP addresses. IPv4 is stored as an IPv4-mapped IPv6 address, so each address has one form. */
#pragma once

#include <netinet/in.h>

union socket_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

struct address_text {
	char text[INET6_ADDRSTRLEN];
};

/* Accepts every notation that inet_aton() does, such as 2130706433 and 0x7f.1. */
bool address_parse(const char *text, struct in6_addr *ret_address);
struct address_text address_format(const struct in6_addr *address);

/* `ipv4` is in host order. */
struct in6_addr address_from_ipv4(uint32_t ipv4);
/* A Unix socket counts as 127.0.0.1. */
struct in6_addr address_from_socket(const struct sockaddr *socket_address);
/* Returns the size. */
socklen_t address_to_socket(const struct in6_addr *address, uint16_t port,
			    union socket_address *ret_socket_address);

bool address_has_prefix(const struct in6_addr *address, const uint8_t network[16],
			unsigned prefix_length);
