/* Based on IANA's registries of special-purpose addresses and cloud providers' documentation. */
#include "compiler/model/tables/addresses.h"

#include <arpa/inet.h>

#define PUBLIC nullptr
#define NAT64 "64:ff9b::"

constexpr int IPV4_OFFSET = 12;
constexpr int IPV4_PREFIX = 96;

struct row {
	const char *first;
	unsigned prefix;
	const char *name;
};

static const struct row ipv4_rows[] = {
	{ "0.0.0.0", 0, PUBLIC },
	{ "0.0.0.0", 8, "unspecified" },
	{ "10.0.0.0", 8, "private" },
	{ "100.64.0.0", 10, "shared" },
	{ "100.100.100.200", 32, "metadata" }, /* Alibaba */
	{ "127.0.0.0", 8, "loopback" },
	{ "168.63.129.16", 32, "metadata" }, /* Azure, in public space */
	{ "169.254.0.0", 16, "link_local" },
	{ "169.254.169.254", 32, "metadata" },
	{ "172.16.0.0", 12, "private" },
	{ "192.0.0.0", 24, "reserved" },
	{ "192.0.2.0", 24, "documentation" },
	{ "192.88.99.0", 24, "transition" }, /* 6to4 relays */
	{ "192.168.0.0", 16, "private" },
	{ "198.18.0.0", 15, "benchmarking" },
	{ "198.51.100.0", 24, "documentation" },
	{ "203.0.113.0", 24, "documentation" },
	{ "224.0.0.0", 4, "multicast" },
	{ "240.0.0.0", 4, "reserved" }, /* with the broadcast address */
};

static const struct row ipv6_rows[] = {
	{ "::", 0, "reserved" },
	{ "::", 96, "transition" }, /* IPv4-compatible */
	{ "::", 128, "unspecified" },
	{ "::1", 128, "loopback" },
	{ "::ffff:0:0:0", 96, "transition" }, /* IPv4-translated */
	{ "64:ff9b:1::", 48, "transition" }, /* a site's own NAT64 */
	{ "2000::", 3, PUBLIC },
	{ "2001::", 23, "reserved" },
	{ "2001::", 32, "transition" }, /* Teredo */
	{ "2001:db8::", 32, "documentation" },
	{ "2002::", 16, "transition" }, /* 6to4 */
	{ "3fff::", 20, "documentation" },
	{ "fc00::", 7, "private" },
	{ "fd00:ec2::254", 128, "metadata" }, /* Amazon */
	{ "fe80::", 10, "link_local" },
	{ "fec0::", 10, "private" },
	{ "ff00::", 8, "multicast" },
};

struct address_block make_ipv4_block(uint32_t first, unsigned prefix, const char *name)
{
	struct address_block block = { { [10] = 0xff, [11] = 0xff }, IPV4_PREFIX + prefix, name };
	first = htonl(first);
	memcpy(block.first + IPV4_OFFSET, &first, sizeof(first));
	return block;
}

static struct address_block make_ipv6_block(struct row row)
{
	struct address_block block = { .prefix = row.prefix, .name = row.name };
	inet_pton(AF_INET6, row.first, block.first);
	return block;
}

bool address_block_parse(const char *string, struct address_block *ret_address)
{
	*ret_address = make_ipv4_block(0, 32, nullptr);
	return inet_pton(AF_INET, string, ret_address->first + IPV4_OFFSET) == 1 ||
	       inet_pton(AF_INET6, string, ret_address->first) == 1;
}

const char *address_block_format(struct arena *arena, const struct address_block *block)
{
	char string[INET6_ADDRSTRLEN];
	struct in6_addr address;
	memcpy(&address, block->first, sizeof(address));
	if (IN6_IS_ADDR_V4MAPPED(&address))
		inet_ntop(AF_INET, block->first + IPV4_OFFSET, string, sizeof(string));
	else
		inet_ntop(AF_INET6, block->first, string, sizeof(string));
	return arena_copy_string(arena, string);
}

bool address_is_within(const struct address_block *address, const struct address_block *block)
{
	unsigned bytes = block->prefix / 8, bits = block->prefix % 8;
	return memcmp(address->first, block->first, bytes) == 0 &&
	       (!bits || (address->first[bytes] ^ block->first[bytes]) >> (8 - bits) == 0);
}

static int compare_longest_prefix_first(const void *left, const void *right)
{
	const struct address_block *a = left, *b = right;
	return a->prefix != b->prefix ? COMPARE(b->prefix, a->prefix)
				      : memcmp(a->first, b->first, sizeof(a->first));
}

struct address_blocks list_address_blocks(struct arena *arena)
{
	struct address_blocks blocks = { 0 };
	for (const struct row *row = ipv4_rows; row < ipv4_rows + ARRAY_LEN(ipv4_rows); row++) {
		PUSH(arena, &blocks,
		     make_ipv4_block(ntohl(inet_addr(row->first)), row->prefix, row->name));
		/* A NAT64 address is classified like the IPv4 address that it embeds. */
		PUSH(arena, &blocks,
		     make_ipv6_block((struct row){ arena_format(arena, NAT64 "%s", row->first),
						   IPV4_PREFIX + row->prefix, row->name }));
	}
	for (size_t i = 0; i < ARRAY_LEN(ipv6_rows); i++)
		PUSH(arena, &blocks, make_ipv6_block(ipv6_rows[i]));
	SORT(&blocks, compare_longest_prefix_first);
	return blocks;
}

const char *find_address_block_name(struct arena *arena, const struct address_block *address)
{
	struct address_blocks blocks = list_address_blocks(arena);
	const struct address_block *block = blocks.items;
	while (!address_is_within(address, block))
		block++;
	return block->name;
}
