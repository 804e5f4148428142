#include "base/buffer.h"

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	if (buffer->size + size >= buffer->capacity) {
		size_t capacity = (buffer->size + size) / 2 * 3 + 64;
		buffer->bytes =
			arena_reallocate(buffer->arena, buffer->bytes, buffer->capacity, capacity);
		buffer->capacity = capacity;
	}
	if (size)
		memcpy(buffer->bytes + buffer->size, bytes, size);
	buffer->size += size;
	buffer->bytes[buffer->size] = 0;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	const char *string = arena_vformat(buffer->arena, format, arguments);
	va_end(arguments);
	buffer_add(buffer, string, strlen(string));
}

void buffer_join(struct buffer *buffer, const char *separator, const char *string)
{
	if (buffer->size)
		buffer_add(buffer, separator, strlen(separator));
	buffer_add(buffer, string, strlen(string));
}
