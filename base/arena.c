#include "base/arena.h"

#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <stdckdint.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

constexpr int CHUNK_SIZE = 32 * 1024;
constexpr int LARGE_BLOCK_SIZE = 1024 * 1024;
constexpr size_t ALIGNMENT = alignof(max_align_t);

/* Under ASan a poisoned redzone follows each allocation, to detect overruns between them. */
#ifdef __SANITIZE_ADDRESS__
constexpr size_t REDZONE_SIZE = ALIGNMENT;
#else
constexpr size_t REDZONE_SIZE = 0;
#endif

struct arena_chunk {
	struct arena_chunk *previous;
	alignas(max_align_t) char bytes[];
};

[[noreturn]] static void exit_out_of_memory(void)
{
	fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
	exit(2);
}

static char *add_chunk(struct arena *arena, size_t size)
{
	struct arena_chunk *chunk = malloc(sizeof(*chunk) + size);
	if (!chunk)
		exit_out_of_memory();
	chunk->previous = arena->chunks;
	arena->chunks = chunk;
	ASAN_POISON_MEMORY_REGION(chunk->bytes, size);
	return chunk->bytes;
}

void *arena_allocate(struct arena *arena, size_t count, size_t size)
{
	size_t bytes;
	if (ckd_mul(&bytes, count, size) || bytes > PTRDIFF_MAX / 2)
		exit_out_of_memory();
	size_t padded = (bytes + REDZONE_SIZE + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;

	char *memory;
	if (padded > CHUNK_SIZE / 4) {
		memory = add_chunk(arena, padded);
	} else {
		if (!arena->next || padded > (size_t)(arena->end - arena->next)) {
			arena->next = add_chunk(arena, CHUNK_SIZE);
			arena->end = arena->next + CHUNK_SIZE;
		}
		memory = arena->next;
		arena->next += padded;
	}
	ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
	return memset(memory, 0, bytes);
}

void *arena_reallocate(struct arena *arena, void *memory, size_t size, size_t new_size)
{
	if (size < LARGE_BLOCK_SIZE) {
		void *larger = arena_allocate(arena, 1, new_size);
		return size ? memcpy(larger, memory, size) : larger;
	}
	struct arena_chunk **link = &arena->chunks;
	while ((*link)->bytes != memory)
		link = &(*link)->previous;
	struct arena_chunk *chunk = realloc(*link, sizeof(*chunk) + new_size);
	if (!chunk)
		exit_out_of_memory();
	*link = chunk;
	return chunk->bytes;
}

void arena_free(struct arena *arena)
{
	for (struct arena_chunk *chunk = arena->chunks, *previous; chunk; chunk = previous) {
		previous = chunk->previous;
		free(chunk);
	}
	*arena = (struct arena){ 0 };
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_allocate(arena, 1, size);
	return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_copy_substring(struct arena *arena, const char *string, size_t length)
{
	char *copy = arena_allocate(arena, 1, length + 1);
	return length ? memcpy(copy, string, length) : copy;
}

char *arena_copy_string(struct arena *arena, const char *string)
{
	return string ? arena_copy_substring(arena, string, strlen(string)) : nullptr;
}

char *arena_vformat(struct arena *arena, const char *format, va_list arguments)
{
	char stack_buffer[256];
	va_list arguments_copy;
	va_copy(arguments_copy, arguments);
	int error = errno,
	    length = vsnprintf(stack_buffer, sizeof(stack_buffer), format, arguments);
	if (length < 0)
		exit_out_of_memory();
	char *string = arena_allocate(arena, 1, (size_t)length + 1);
	errno = error; /* for %m */
	if ((size_t)length < sizeof(stack_buffer))
		memcpy(string, stack_buffer, (size_t)length);
	else
		vsnprintf(string, (size_t)length + 1, format, arguments_copy);
	va_end(arguments_copy);
	return string;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *string = arena_vformat(arena, format, arguments);
	va_end(arguments);
	return string;
}

void *arena_grow_list(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
	*capacity = count ? 2 * count : 4;
	void *grown = arena_allocate(arena, *capacity, size);
	return count ? memcpy(grown, items, count * size) : grown;
}
