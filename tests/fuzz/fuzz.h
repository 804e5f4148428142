/* A fuzz target is one file, NAME_fuzz.c, that defines `fuzz_target`. It is linked to each driver:
 * libFuzzer's for `make fuzz`, and one that replays seeds for `make test`. A target runs in a
 * directory of its own, and checks its properties with cmocka's assertions. */
#pragma once

#include "base/buffer.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

struct seeds {
	struct buffer *items;
	size_t count, capacity;
};

struct fuzz_target {
	/* Called once, before any input. */
	void (*set_up)(struct seeds *seeds);
	/* The input's arena is freed afterwards. */
	void (*try_input)(const struct buffer *input);
	/* Changes an input as a whole, in a way that mutating bytes seldom does. The default moves
	 * the seeds' lines and words about. */
	void (*mutate)(struct buffer *input, const struct seeds *seeds, struct random *random);
};

extern const struct fuzz_target fuzz_target;

void add_seed(struct seeds *seeds, const void *bytes, size_t size);
void add_text_seed(struct seeds *seeds, const char *text);

/* Each takes a pattern for glob(), relative to the source tree, which must match something. */
struct seeds read_matching_files(const char *pattern);
/* What stands between `opening` and `closing` in those files. */
struct seeds extract_passages(const char *pattern, const char *opening, const char *closing);
/* The string literals of C files, with adjacent ones joined. */
struct seeds extract_string_literals(const char *pattern);
/* The policies of the standard library, the examples, the manual and the goldens. */
struct seeds read_project_policies(void);

void mutate_text(struct buffer *input, const struct seeds *seeds, struct random *random);
/* Puts `size` bytes in place of [from, to). They may lie in the input. */
void splice_input(struct buffer *input, size_t from, size_t to, const void *bytes, size_t size);
