/* Loads a policy for the audit tools, from source or from a bundle. The caller owns the result. */
#pragma once

#include "compiler/compile.h"

/* Compiles a .avpol file or a standard module, or reads a bundle or an output directory of `avpc
 * compile`. Never returns nullptr; see compilation_succeeded() and compilation_free(). From a
 * bundle, rulesets, filters, parameters and settings come from the enforced records and
 * determine what is allowed. A profile's rule lists only attribute those to statements, and cite
 * none if the source map's rules do not reproduce the records. Spans resolve to a file, a line
 * and one whole statement. Profiles have no parents, assertions, `none` settings or exported
 * filters; their assertions are in the confinement's `stored_assertions`. */
struct compilation *load_policy(struct policy_input input);
/* Whether `path` is a directory or ends in ".avpb". */
bool is_bundle_path(const char *path);
