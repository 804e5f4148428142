/* Attributes that release a local variable's resource when its scope ends. The variable owns it. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/arena.h"

/* Preserves errno, so that a function can return with the error of an earlier call. */
static inline void cleanup_descriptor(const int *fd)
{
	int saved_errno = errno;
	if (*fd >= 0)
		close(*fd);
	errno = saved_errno;
}

static inline void cleanup_pointer(void *pointer)
{
	free(*(void **)pointer);
}

#define AUTO_CLOSE [[gnu::cleanup(cleanup_descriptor)]]
#define AUTO_FREE [[gnu::cleanup(cleanup_pointer)]]
#define AUTO_ARENA [[gnu::cleanup(arena_free)]]
