/* String substitution for tests. */
#pragma once

/* Returns a copy of `text` with every `old` replaced by `new`. */
const char *replace_all(const char *text, const char *old, const char *new);
