/* Whole-file I/O and path manipulation. Functions that return int return 0 or a negative errno.
 * Returned paths belong to `arena`, or are the `path` argument itself. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Appends the file to `content`. Returns -EFBIG if it exceeds `limit` bytes. The caller keeps
 * ownership of `fd`. */
int file_read(const char *path, size_t limit, struct buffer *content);
int file_read_descriptor(int fd, size_t limit, struct buffer *content);

/* Creates `path`, unlinking any existing file first. Never writes through a symlink. */
int file_create(const char *path, const void *bytes, size_t size, mode_t mode);

/* Replaces `path` atomically: writes a temporary file, syncs it and renames it. Preserves the
 * owner. */
int file_replace(struct arena *arena, const char *path, const void *bytes, size_t size,
		 mode_t mode);

/* realpath(): returns nullptr and sets errno on failure. */
const char *path_resolve(struct arena *arena, const char *path);
/* Returns the path of `program` in the directory of the running executable. */
const char *path_find_sibling_program(struct arena *arena, const char *program);
/* Prefixes a relative `path` with `directory`. Returns an absolute `path` unchanged. */
const char *path_join(struct arena *arena, const char *directory, const char *path);
/* Like path_join(), with the directory that contains `file`. */
const char *path_join_to_parent(struct arena *arena, const char *file, const char *path);
/* Removes "." components and redundant slashes. Returns nullptr if `path` contains "..", whose
 * meaning depends on symlinks. */
const char *path_normalize(struct arena *arena, const char *path);
