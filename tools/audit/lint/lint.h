/* Warns about policies that compile but are probably mistaken. The compilation owns the warnings.
 * docs/reference/diagnostics.md lists the checks. */
#pragma once

#include "compiler/compile.h"

/* Adds warnings to a compilation of source that has succeeded. */
void lint_policy(struct compilation *compilation);
