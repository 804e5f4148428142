/* Seeded random numbers (splitmix64), the same on every host. */
#pragma once

#include <stdint.h>

/* Start with { seed }. */
struct random {
	uint64_t state;
};

static inline uint64_t random_bits(struct random *random)
{
	uint64_t bits = random->state += 0x9e3779b97f4a7c15;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

static inline uint64_t random_below(struct random *random, uint64_t limit)
{
	return random_bits(random) % limit;
}

static inline bool random_one_in(struct random *random, uint64_t times)
{
	return random_below(random, times) == 0;
}

#define RANDOM_ITEM(random, array) \
	((array)[random_below(random, sizeof(array) / sizeof((array)[0]))])
