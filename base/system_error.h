/* The user-facing message for a failed system operation, as opposed to an error in the policy. The
 * arena owns the message. */
#pragma once

#include "base/arena.h"

/* Initialize with { arena }. */
struct system_error {
	struct arena *arena;
	const char *message;
};

/* Records the message unless one is already set, and returns `error`, a negative errno that %m in
 * `format` describes. */
[[gnu::format(printf, 3, 4)]]
int system_error_set(struct system_error *system_error, int error, const char *format, ...);
