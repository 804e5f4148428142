/* The manual's pages and their examples. tests/unit/docs_test.c says how each kind is tested. */
#pragma once

#include "tests/support/test.h"

struct block {
	unsigned line; /* of the fence */
	const char *language, *text;
	const char *mark; /* the rest of the fence: "", "synopsis", "file=NAME"... */
};

struct page {
	const char *path; /* in the source tree */
	const char *environment; /* where it runs: "host", or PLACE for scripts/with-PLACE */
	const char *setup_script; /* the path of its script, or NULL */
	LIST(struct block) blocks;
};

struct pages {
	struct page *items;
	size_t count, capacity;
};

struct pages read_manual(void);
/* A page with this text. Its path says whether that is Markdown or a man page. */
struct page parse_page(const char *path, const char *text);

/* What follows `key`, such as "file=", in the block's mark; NULL if it has another mark. */
const char *block_get_value(const struct block *block, const char *key);
/* Is it typed into the page's shell? */
bool block_is_commands(const struct block *block);

/* Runs the page's commands in one shell. Gives what went wrong, or NULL. */
const char *run_page(const struct page *page);
/* A test program's main(): a test for each page with commands, of those on the host or the rest. */
int test_pages(bool on_host);
