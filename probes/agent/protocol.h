/* The wire format of `avp-probe --serve`. One process runs all of a container's operations, because
 * entering a container is slow. Each request gets one reply, in order. */
#pragma once

#include <stdint.h>

enum execution_context {
	CONTEXT_UNCONFINED, /* in a child of the server, under only the engine's restrictions */
	CONTEXT_CONFINED, /* started by the container's PID 1, under the command's profile */
	CONTEXT_IN_SERVER, /* in the server itself, so that a listener stays open */
	CONTEXT_ON_CLOSE, /* unconfined, deferred until stdin reaches EOF or fails */
	CONTEXT_READ_BUNDLE, /* no operation: returns the bundle that PID 1 has loaded */
};

/* Followed by avp-probe's NUL-terminated arguments, then the operation's stdin. */
struct request_header {
	uint32_t context, arguments_size, input_size;
};

/* Followed by `size` bytes of the operation's output. */
struct reply_header {
	int32_t status; /* a wait status, REPLY_NOT_STARTED or REPLY_TIMED_OUT */
	uint32_t size;
};

constexpr int REPLY_NOT_STARTED = -1;
constexpr int REPLY_TIMED_OUT = -2;

constexpr int REQUEST_SIZE_LIMIT = 1 << 20;
constexpr int REPLY_SIZE_LIMIT = 128 << 20;
/* In a syscall's sixth argument, requests only its seccomp verdict; see verdicts.c. */
constexpr int VERDICT_MARK = 0x61767063;
