/* Builds filters with libseccomp and from policy source, for comparison. */
#pragma once

#include <seccomp.h>

#include "base/arena.h"
#include "compiler/model/syscalls.h"

/* Reads a filter from `descriptor`, and closes it. */
struct filter read_filter(struct arena *arena, int descriptor);
/* Releases the context. */
struct filter export_libseccomp(struct arena *arena, scmp_filter_ctx context);

/* The filters that `avpc compile` writes for a policy's first profile. Fails the test, and shows
 * the policy, if it does not compile. */
void export_policy(const char *policy, struct filter ret_filters[ARCH_COUNT]);
