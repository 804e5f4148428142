/* Replaces the generated files of a directory, each one atomically. Returned paths and contents are
 * allocated in `arena`. */
#pragma once

#include "base/arena.h"

struct output_file {
	const char *path; /* relative to the directory */
	const void *bytes;
	size_t size;
	bool is_program;
};

struct output_files {
	struct output_file *items;
	size_t count, capacity;
};

/* Writes all `files` under temporary names, renames them, and removes the files that only an
 * earlier run generated. Leaves unchanged files, and files that avpc did not generate, untouched.
 * Returns 0, or a negative errno and sets `*ret_failed_path`. */
[[nodiscard]] int directory_replace(struct arena *arena, const char *directory,
				    const struct output_files *files, const char **ret_failed_path);
/* Appends the files that the last directory_replace() wrote to `files`. Reports errors as
 * directory_replace() does. */
[[nodiscard]] int directory_read(struct arena *arena, const char *directory,
				 struct output_files *files, const char **ret_failed_path);
