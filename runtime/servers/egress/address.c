#include "runtime/servers/egress/address.h"

#include <arpa/inet.h>
#include <string.h>

struct in6_addr address_from_ipv4(uint32_t ipv4)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), htonl(ipv4) } };
}

bool address_parse(const char *text, struct in6_addr *ret_address)
{
	struct in_addr ipv4;
	if (!inet_aton(text, &ipv4))
		return inet_pton(AF_INET6, text, ret_address) == 1;
	*ret_address = address_from_ipv4(ntohl(ipv4.s_addr));
	return true;
}

struct address_text address_format(const struct in6_addr *address)
{
	struct address_text result;
	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, &address->s6_addr32[3], result.text, sizeof(result.text));
	else
		inet_ntop(AF_INET6, address, result.text, sizeof(result.text));
	return result;
}

struct in6_addr address_from_socket(const struct sockaddr *socket_address)
{
	if (socket_address->sa_family == AF_INET6)
		return ((const struct sockaddr_in6 *)socket_address)->sin6_addr;
	if (socket_address->sa_family != AF_INET)
		return address_from_ipv4(INADDR_LOOPBACK);
	return address_from_ipv4(
		ntohl(((const struct sockaddr_in *)socket_address)->sin_addr.s_addr));
}

socklen_t address_to_socket(const struct in6_addr *address, uint16_t port,
			    union socket_address *ret_socket_address)
{
	if (IN6_IS_ADDR_V4MAPPED(address)) {
		ret_socket_address->ipv4 =
			(struct sockaddr_in){ AF_INET, htons(port),
					      .sin_addr.s_addr = address->s6_addr32[3] };
		return sizeof(ret_socket_address->ipv4);
	}
	ret_socket_address->ipv6 =
		(struct sockaddr_in6){ AF_INET6, htons(port), .sin6_addr = *address };
	return sizeof(ret_socket_address->ipv6);
}

bool address_has_prefix(const struct in6_addr *address, const uint8_t network[16],
			unsigned prefix_length)
{
	unsigned bytes = prefix_length / 8, bits = prefix_length % 8;
	return memcmp(address, network, bytes) == 0 &&
	       (!bits || (address->s6_addr[bytes] ^ network[bytes]) >> (8 - bits) == 0);
}
