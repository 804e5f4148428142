/* The table of public and special-purpose IP address blocks. Enforcing programs read it from a
 * bundle. Results are allocated in `arena`. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

/* An IPv4 address is written as the IPv6 address that maps it, ::ffff:A.B.C.D. */
struct address_block {
	uint8_t first[16];
	unsigned prefix; /* of the 128 bits */
	const char *name; /* such as "loopback" or "metadata"; nullptr for public addresses */
};

struct address_blocks {
	struct address_block *items;
	size_t count, capacity;
};

/* Sorted by descending prefix length: the first match decides, and the last block matches all. */
struct address_blocks list_address_blocks(struct arena *arena);

/* The name of the block that holds `address`; nullptr if it is public. */
const char *find_address_block_name(struct arena *arena, const struct address_block *address);

/* Parses one IPv4 or IPv6 address as a block. Returns false for any other `string`. */
bool address_block_parse(const char *string, struct address_block *ret_address);

/* Formats the first address of `block`, in dotted notation if it is IPv4-mapped. */
const char *address_block_format(struct arena *arena, const struct address_block *block);

bool address_is_within(const struct address_block *address, const struct address_block *block);

/* `first` is in host order, and `prefix` is of its 32 bits. */
struct address_block make_ipv4_block(uint32_t first, unsigned prefix, const char *name);
