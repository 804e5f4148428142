/* The runtime programs, each with faults that the variable FAULT switches on one at a time. The
 * linker puts each __wrap_ function in the place of the real one. */
#pragma once

#include <stdlib.h>

#include "base/strings.h"

#define WRAP(function) \
	typeof(function) real_##function __asm__("__real_" #function), \
		wrap_##function __asm__("__wrap_" #function)

static inline bool has_fault(const char *name)
{
	return strings_equal(getenv("FAULT"), name);
}
