/* A hash map from byte strings to pointers. The arena owns the table and copies of the keys. There
 * is no iteration, because hash order must never affect the output. */
#pragma once

#include "base/arena.h"

/* A zero-initialized map is empty. */
struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

/* Returns nullptr if `key` is absent. */
void *map_find(const struct map *map, const void *key, size_t size);
/* Returns the address of the value for `key`, inserting nullptr if `key` is absent. The address is
 * valid until the next call. Copies `key`. */
void **map_get_slot(struct arena *arena, struct map *map, const void *key, size_t size);

static inline void *map_find_string(const struct map *map, const char *key)
{
	return map_find(map, key, strlen(key));
}

static inline void **map_get_string_slot(struct arena *arena, struct map *map, const char *key)
{
	return map_get_slot(arena, map, key, strlen(key));
}

/* For a map used as a set: inserts `key` with a non-null value. Returns false if it was already
 * present. */
bool map_add(struct arena *arena, struct map *map, const void *key, size_t size);

static inline bool map_add_string(struct arena *arena, struct map *map, const char *key)
{
	return map_add(arena, map, key, strlen(key));
}
