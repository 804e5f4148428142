/*
 * _FORTIFY_SOURCE for musl, which ignores the macro. The build includes this ahead of every musl
 * source file: a write past an object whose size the compiler knows traps.
 */
#pragma once

#if defined(_FORTIFY_SOURCE) && __STDC_HOSTED__
/* All headers that declare these functions must come before the macros. */
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

[[gnu::always_inline]] static inline size_t fortify_check_size(size_t size, size_t capacity)
{
	if (size > capacity)
		__builtin_trap();
	return size;
}

/* The builtin does not evaluate `buffer`. */
#define FORTIFY_SIZE(buffer, size) \
	fortify_check_size(size, __builtin_dynamic_object_size(buffer, 0))

[[gnu::always_inline]] static inline char *fortify_stpcpy(char *to, const char *from)
{
	size_t size = FORTIFY_SIZE(to, strlen(from) + 1);
	return (char *)mempcpy(to, from, size) - 1;
}

[[gnu::always_inline]] static inline char *fortify_strcpy(char *to, const char *from)
{
	fortify_stpcpy(to, from);
	return to;
}

#define memcpy(to, from, size) memcpy(to, from, FORTIFY_SIZE(to, size))
#define memmove(to, from, size) memmove(to, from, FORTIFY_SIZE(to, size))
#define mempcpy(to, from, size) mempcpy(to, from, FORTIFY_SIZE(to, size))
#define memset(to, byte, size) memset(to, byte, FORTIFY_SIZE(to, size))
#define stpcpy(to, from) fortify_stpcpy(to, from)
#define strcpy(to, from) fortify_strcpy(to, from)
#define snprintf(to, size, ...) snprintf(to, FORTIFY_SIZE(to, size), __VA_ARGS__)
#define vsnprintf(to, size, ...) vsnprintf(to, FORTIFY_SIZE(to, size), __VA_ARGS__)
#define fgets(to, size, file) fgets(to, (int)FORTIFY_SIZE(to, size), file)
#define getcwd(to, size) getcwd(to, FORTIFY_SIZE(to, size))
#define read(fd, to, size) read(fd, to, FORTIFY_SIZE(to, size))
#define readlink(path, to, size) readlink(path, to, FORTIFY_SIZE(to, size))
#endif
