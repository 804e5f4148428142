/* Compiling a policy inside the test's own process. */
#pragma once

#include "compiler/compile.h"
#include "tests/support/test.h"

/* Compiles `text` as the file test.avpol. The result lives until the test program ends. */
struct compilation *compile_text(const char *text);
/* Its diagnostics, as avpc prints them. */
const char *format_diagnostics(struct compilation *compilation);
/* Fails the test, with the messages, unless the policy compiles and has the profile `p`. */
const struct confinement *get_default_confinement(struct compilation *compilation);

/* Returns a complete policy. A `fragment` that does not start with `avpol` gets that line; one
 * without a `profile` or a `use` is also put in the body of `profile p`, and then begins on line 2.
 */
const char *expand_policy_fragment(const char *fragment);
