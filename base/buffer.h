/* A growable byte buffer. Its arena owns the bytes. */
#pragma once

#include "base/arena.h"

/* Initialize with { .arena = arena }. The content is always NUL-terminated. Appending may move
 * it. */
struct buffer {
	struct arena *arena;
	char *bytes;
	size_t size, capacity;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
[[gnu::format(printf, 2, 3)]]
void buffer_format(struct buffer *buffer, const char *format, ...);
/* Appends `separator` unless the buffer is empty, then `string`. */
void buffer_join(struct buffer *buffer, const char *separator, const char *string);

static inline const char *buffer_get_string(const struct buffer *buffer)
{
	return buffer->bytes ? buffer->bytes : "";
}
