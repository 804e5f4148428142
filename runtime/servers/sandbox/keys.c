#include "runtime/servers/sandbox/keys.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

constexpr int HALF_LENGTH = 16;
constexpr int ENDED_KEY_CAPACITY = 16384;

struct key {
	uint64_t high, low;
};

/* A ring buffer. */
struct ended_keys {
	size_t added_count;
	struct key keys[ENDED_KEY_CAPACITY];
};

bool key_is_well_formed(const char *key)
{
	size_t digit_count = strspn(key, "0123456789abcdef");
	return digit_count == (size_t)2 * HALF_LENGTH && !key[digit_count];
}

bool key_generate(char ret_key[33])
{
	struct key key;
	if (getrandom(&key, sizeof(key), 0) != sizeof(key))
		return false;
	snprintf(ret_key, 2 * HALF_LENGTH + 1, "%016" PRIx64 "%016" PRIx64, key.high, key.low);
	return true;
}

static struct key parse_key(const char *hex)
{
	char high[HALF_LENGTH + 1] = "";
	memcpy(high, hex, HALF_LENGTH);
	return (struct key){ strtoull(high, nullptr, 16),
			     strtoull(hex + HALF_LENGTH, nullptr, 16) };
}

struct ended_keys *ended_keys_new(void)
{
	return calloc(1, sizeof(struct ended_keys));
}

void ended_keys_add(struct ended_keys *ended, const char *key)
{
	if (!ended_keys_contain(ended, key))
		ended->keys[ended->added_count++ % ENDED_KEY_CAPACITY] = parse_key(key);
}

bool ended_keys_contain(const struct ended_keys *ended, const char *key)
{
	struct key parsed = parse_key(key);
	for (size_t i = 0; i < ended->added_count && i < ENDED_KEY_CAPACITY; i++)
		if (ended->keys[i].low == parsed.low && ended->keys[i].high == parsed.high)
			return true;
	return false;
}
