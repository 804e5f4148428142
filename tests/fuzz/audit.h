/* What the targets that reach the compiler's model share. */
#pragma once

#include "compiler/compile.h"
#include "tests/fuzz/fuzz.h"

/* Asserts that `text` has no terminal control character. */
void expect_printable(const char *text);
void expect_json(const char *text);
/* Shows the diagnostics in every format. */
void show_diagnostics(struct diagnostics *diagnostics);
void expect_success(struct compilation *compilation);

/* The file that `avpc compile` would write; empty if that fails. */
struct buffer build_main_bundle(struct compilation *compilation);
/* Loads the bytes as `avpc explain` loads a bundle. */
struct compilation *load_bundle_bytes(const void *bytes, size_t size);
/* Makes the report in every format, and lists a filter. */
void explain_all(struct compilation *compilation);
/* `avpc diff` finds no difference, or cannot tell. */
void expect_no_change(const struct compilation *old, const struct compilation *new);
