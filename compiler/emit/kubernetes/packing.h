/* Packs a mounted host file or directory as the archive that avp-pod unpacks. The caller owns the
 * buffer. */
#pragma once

#include "base/buffer.h"
#include "base/system_error.h"

constexpr int UNPACKED_SIZE_LIMIT = 64 << 20;
constexpr int PACKED_ENTRY_LIMIT = 10000;

/* The output is reproducible. Returns 0, or a negative errno and sets `error`: -EFBIG if the
 * archive does not fit in a Secret. */
[[nodiscard]] int pack_path(struct system_error *error, const char *path, struct buffer *archive);
