#include "runtime/servers/sandbox/mcp/excerpt.h"

#include "base/strings.h"

constexpr int MAX_CONTINUATION_BYTES = 3;

static size_t count_newlines(const char *bytes, size_t size)
{
	size_t count = 0;
	for (size_t i = 0; i < size; i++)
		count += bytes[i] == '\n';
	return count;
}

/* Searches from `offset` in `direction` (1 or -1) for the start of a line, else of a character. */
static size_t find_boundary(const char *bytes, size_t offset, ptrdiff_t direction,
			    size_t max_distance)
{
	const char *next = bytes + offset;
	for (size_t i = 0; i < max_distance; i++, next += direction)
		if (next[-1] == '\n')
			return (size_t)(next - bytes);
	next = bytes + offset;
	for (size_t i = 0; i < MAX_CONTINUATION_BYTES && is_utf8_continuation(*next); i++)
		next += direction;
	return (size_t)(next - bytes);
}

struct omission select_omission(const char *bytes, size_t size, size_t budget)
{
	size_t start = find_boundary(bytes, budget / 2, -1, budget / 4);
	size_t end = find_boundary(bytes, size - budget / 2, 1, budget / 4);
	size_t first_line = 1 + count_newlines(bytes, start);
	return (struct omission){ start, end, first_line,
				  first_line + count_newlines(bytes + start, end - start - 1) };
}
