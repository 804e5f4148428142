/*
 * The supervisor's replacement for libc. Under libavp the supervisor shares the memory of a
 * threaded program without being one of its threads, so it must not use errno, locks or
 * thread-local storage. Nothing here allocates.
 */
#pragma once

#include <asm/unistd.h>
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>

#define AVP_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* SYS(close, fd) returns the result or a negative errno. Omitted arguments are zero. */
#define SYS(...) SYS_PADDED(__NR_##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(number, a, b, c, d, e, f, ...) \
	avp_syscall((long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f), number)
long avp_syscall(long a, long b, long c, long d, long e, long f, long number);

/*
 * Runs `function`, which must not return, in a new process. If `stack_top` is nullptr it uses the
 * caller's stack, which suits only CLONE_VFORK. `word` receives the tid or pidfd that `flags`
 * request.
 */
long avp_clone(unsigned long flags, void *stack_top, int *word, void (*function)(void *),
	       void *argument);

/* The kernel's signal sets are 64-bit masks. */
#define AVP_SIGNAL_BIT(number) (UINT64_C(1) << ((number) - 1))
constexpr int AVP_LAST_SIGNAL = 64;

long avp_set_signal_mask(uint64_t mask, uint64_t *ret_previous);
/* Restores every signal's default action. `ret_ignored` gets the mask of those that were
 * ignored. */
long avp_reset_signals(uint64_t *ret_ignored);
/* Makes a signal do nothing but interrupt the system call that it arrives in. */
long avp_interrupt_on_signal(int number);

/* Monotonic; 0 if the clock cannot be read. */
uint64_t avp_get_time_ns(void);
/* Closes `*fd` unless it is negative, and sets it to -1. */
void avp_close(int *fd);

size_t avp_strlen(const char *string);
bool avp_strings_equal(const char *left, const char *right);
/* These write a terminated string at `to` and return its end. They do not check the capacity. */
char *avp_append(char *to, const char *string);
char *avp_append_number(char *to, unsigned number);
/* Returns the value of the decimal digits at the start of `string`. */
uint64_t avp_parse_number(const char *string);

/* Compilers emit implicit calls to these two. libc's may be bound lazily, or intercepted by a
 * sanitizer. */
void *avp_memcpy(void *to, const void *from, size_t size);
void *avp_memset(void *to, int byte, size_t size);
#if !__STDC_HOSTED__ && !defined(AVP_DEFINES_MEMCPY)
__asm__("memcpy = avp_memcpy\nmemset = avp_memset");
#endif
