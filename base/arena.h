/* A region allocator, and growable lists that use it. An arena owns all memory allocated from it
 * until arena_free(), so nothing in it has a destructor. An arena is not thread-safe. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

/* A zero-initialized arena is empty. */
struct arena {
	struct arena_chunk *chunks;
	char *next, *end;
};

/* Returns zeroed memory, never nullptr: on allocation failure the program exits with status 2. */
[[gnu::returns_nonnull]]
void *arena_allocate(struct arena *arena, size_t count, size_t size);
void arena_free(struct arena *arena);

/* Grows `memory` from `size` to `new_size` bytes; the added bytes are not zeroed. A large block is
 * passed to realloc(), which invalidates other pointers into it. */
[[gnu::returns_nonnull]]
void *arena_reallocate(struct arena *arena, void *memory, size_t size, size_t new_size);

void *arena_copy(struct arena *arena, const void *bytes, size_t size);
/* Returns a NUL-terminated copy of the first `length` bytes. */
char *arena_copy_substring(struct arena *arena, const char *string, size_t length);
/* Returns nullptr if `string` is nullptr. */
char *arena_copy_string(struct arena *arena, const char *string);
[[gnu::format(printf, 2, 3), gnu::returns_nonnull]]
char *arena_format(struct arena *arena, const char *format, ...);
[[gnu::format(printf, 2, 0), gnu::returns_nonnull]]
char *arena_vformat(struct arena *arena, const char *format, va_list arguments);

#define NEW_ARRAY(arena, type, count) ((type *)arena_allocate(arena, count, sizeof(type)))
/* NEW(arena, struct point, .x = 1) */
#define NEW(arena, type, ...) ((type *)arena_copy(arena, &(type){ __VA_ARGS__ }, sizeof(type)))

/* A dynamic array in an arena, empty when zero-initialized. PUSH() may move the items. */
#define LIST(type) \
	struct { \
		typeof(type) *items; \
		size_t count, capacity; \
	}

[[gnu::returns_nonnull]]
void *arena_grow_list(struct arena *arena, void *items, size_t count, size_t *capacity,
		      size_t size);

#define PUSH(arena, list, ...) \
	do { \
		typeof(*(list)->items) pushed_[1] = { __VA_ARGS__ }; \
		if ((list)->count == (list)->capacity) \
			(list)->items = arena_grow_list(arena, (list)->items, (list)->count, \
							&(list)->capacity, sizeof(pushed_)); \
		(list)->items[(list)->count++] = pushed_[0]; \
	} while (0)

/* Points `item` at each element of anything that has `items` and `count`. */
#define FOR_EACH(item, list) \
	for (typeof(*(list)->items) *(item) = (list)->items; \
	     (size_t)((item) - (list)->items) < (list)->count; (item)++)

#define PUSH_ALL(arena, list, other) \
	FOR_EACH(other_item_, other) \
	PUSH(arena, list, *other_item_)

#define SORT(list, compare) \
	do { \
		if ((list)->count > 1) \
			qsort((list)->items, (list)->count, sizeof(typeof(*(list)->items)), \
			      compare); \
	} while (0)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* qsort() comparators for arrays of uint64_t and of strings. */
static inline int compare_uint64(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static inline int compare_strings(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}
