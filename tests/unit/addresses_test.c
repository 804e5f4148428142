/* The table of addresses, for the blocks in which no host can stand in, and at the edges. */
#include <arpa/inet.h>

#include "compiler/model/tables/addresses.h"
#include "tests/support/test.h"

static const struct row {
	const char *name, *block;
} rows[] = {
	{ "::", "unspecified" },
	{ "::ffff:0.0.0.0", "unspecified" },
	{ "::ffff:0.255.255.255", "unspecified" },
	{ "::ffff:1.0.0.0", "public" },
	{ "::ffff:100.128.0.0", "public" },
	{ "::ffff:168.63.129.17", "public" },
	{ "::ffff:172.15.255.255", "public" },
	{ "::ffff:198.20.0.0", "public" },
	{ "::ffff:223.255.255.255", "public" },
	{ "::ffff:224.0.0.1", "multicast" },
	{ "::ffff:255.255.255.255", "reserved" },
	{ "64:ff9b::239.255.255.250", "multicast" },
	{ "64:ff9b::1:0:0", "reserved" },
	{ "100::1", "reserved" },
	{ "1fff:ffff::", "reserved" },
	{ "2001:1ff::1", "reserved" },
	{ "2001:200::1", "public" },
	{ "2001:db8::1", "documentation" },
	{ "4000::", "reserved" },
	{ "fe80::1", "link_local" },
	{ "febf::1", "link_local" },
	{ "ff02::1", "multicast" },
};

static bool block_contains(const struct address_block *block, const uint8_t *address)
{
	for (unsigned bit = 0; bit < block->prefix; bit++)
		if ((block->first[bit / 8] ^ address[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
}

static void is_in_its_block(void **state)
{
	const struct row *row = *state;
	uint8_t address[16];
	assert_int_equal(inet_pton(AF_INET6, row->name, address), 1);
	const struct address_block *block = list_address_blocks(get_test_arena()).items;
	while (!block_contains(block, address))
		block++;
	assert_string_equal(block->name ? block->name : "public", row->block);
}

int main(void)
{
	ROW_TESTS(tests, rows, is_in_its_block);
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
