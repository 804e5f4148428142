#pragma once

#include <stdint.h>

/* The byte range [lo, hi) of the loaded sources, which share one offset space. Offset 0 is in no
 * file, so a zeroed span is empty: it has no source location. */
struct span {
	uint32_t lo, hi;
};
