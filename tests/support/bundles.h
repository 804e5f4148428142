/* Builds bundles record by record, for inputs that no policy compiles to. */
#pragma once

#include "compiler/bundle/writer/records.h"
#include "tests/support/test.h"

#define RECORD(...) ((struct avp_record){ __VA_ARGS__ })

/* Opens a profile that handles every Landlock right. The caller adds a filter and closes it. */
size_t add_profile(struct buffer *bundle, const char *name, uint8_t flags);
/* Adds a native filter that returns `verdict` for syscall `number` and allows all others. */
void add_filter(struct buffer *bundle, long number, uint32_t verdict);
/* Seals the bundle, with no source map, and returns the path of a file that holds it. */
const char *save_bundle(struct buffer *bundle);
