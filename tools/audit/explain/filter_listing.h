/*
 * Disassembles a filter, annotating each instruction with the syscalls that reach it and their
 * rules. Allocates in the output buffer's arena.
 */
#pragma once

#include "base/buffer.h"
#include "base/source.h"
#include "compiler/model/syscalls.h"

/*
 * `filter` must have been proved to match `rules`. Reachability is computed from the filter's
 * instructions, so the listing is independent of the code generator.
 */
void listing_write(struct buffer *out, const struct sources *sources,
		   const struct syscall_rules *rules, const struct filter *filter);
