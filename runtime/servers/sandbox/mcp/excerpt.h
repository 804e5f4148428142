/* Selects the head and tail of output that is too large for a model's context. */
#pragma once

#include <stddef.h>

/* Bytes [start, end) are omitted. Their first and last lines are counted from 1. */
struct omission {
	size_t start, end;
	size_t first_line, last_line;
};

/* Keeps at most `budget` of `size` bytes, where `size` exceeds `budget`. Splits no UTF-8 character,
 * and no line unless that would cost more than half of the head or the tail. */
struct omission select_omission(const char *bytes, size_t size, size_t budget);
