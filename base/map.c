#include "base/map.h"

#include <stdint.h>

struct map_entry {
	const void *key;
	void *value;
	uint32_t size, hash;
};

static uint64_t mix_hash(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ (hash >> 32);
}

static uint32_t hash_bytes(const unsigned char *bytes, size_t size)
{
	uint64_t hash = size, word;
	for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = mix_hash(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | *bytes++;
	return (uint32_t)mix_hash(mix_hash(hash, word), 0);
}

/* Returns the entry for `key`, or the empty entry where it would be inserted. */
static struct map_entry *find_entry(const struct map *map, const void *key, size_t size,
				    uint32_t hash)
{
	for (size_t i = hash;; i++) {
		struct map_entry *entry = &map->entries[i & (map->capacity - 1)];
		if (!entry->key || (entry->hash == hash && entry->size == size &&
				    (size == 0 || memcmp(entry->key, key, size) == 0)))
			return entry;
	}
}

static void grow_table(struct arena *arena, struct map *map)
{
	struct map old = *map;
	map->capacity = old.capacity ? 2 * old.capacity : 8;
	map->entries = NEW_ARRAY(arena, struct map_entry, map->capacity);
	for (size_t i = 0; i < old.capacity; i++) {
		const struct map_entry *entry = &old.entries[i];
		if (entry->key)
			*find_entry(map, entry->key, entry->size, entry->hash) = *entry;
	}
}

void *map_find(const struct map *map, const void *key, size_t size)
{
	return map->count ? find_entry(map, key, size, hash_bytes(key, size))->value : nullptr;
}

void **map_get_slot(struct arena *arena, struct map *map, const void *key, size_t size)
{
	if (4 * map->count >= 3 * map->capacity)
		grow_table(arena, map);
	uint32_t hash = hash_bytes(key, size);
	struct map_entry *entry = find_entry(map, key, size, hash);
	if (!entry->key) {
		*entry = (struct map_entry){ arena_copy(arena, key, size), nullptr, size, hash };
		map->count++;
	}
	return &entry->value;
}

bool map_add(struct arena *arena, struct map *map, const void *key, size_t size)
{
	void **slot = map_get_slot(arena, map, key, size);
	bool is_new = !*slot;
	*slot = map;
	return is_new;
}
