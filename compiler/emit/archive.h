/* Packs and unpacks the evidence archive, a tar file in memory. Results are allocated in the arena
 * of `archive`. archive_pack() and archive_unpack() return 0 or a negative errno. */
#pragma once

#include <time.h>

#include "base/buffer.h"
#include "compiler/emit/directory.h"
#include "runtime/launch/libavp/message.h"

/* The archive's only top-level directory. */
#define ARCHIVE_DIRECTORY "evidence/"

/* Opens `writer` to append a tar archive to `archive`. Returns false on failure. */
struct archive;
[[nodiscard]] bool archive_begin(struct archive *writer, struct buffer *archive);

[[nodiscard]] int archive_pack(const struct output_files *files, time_t date,
			       struct buffer *archive, struct avp_error *error);
/* Returns -EBADMSG for any entry but a regular file in ARCHIVE_DIRECTORY. Writes nothing to disk.
 */
[[nodiscard]] int archive_unpack(const struct buffer *archive, struct output_files *files,
				 struct avp_error *error);
