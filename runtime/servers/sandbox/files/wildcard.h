/* Glob syntax. fnmatch() has no braces, and matches bytes unless the image has a UTF-8 locale. */
#pragma once

#include "base/arena.h"

typedef LIST(const char *) pattern_list;

/* Each pattern that {a,b} expands to. Ends the process if there are too many. */
pattern_list expand_braces(struct arena *arena, const char *pattern);

struct wildcard;

/* `component` has no slash. The result lasts until the process ends. */
struct wildcard *wildcard_compile(struct arena *arena, const char *component);
/* A bracket expression also matches its own text, so the name "[id].tsx" is a pattern for itself.
 */
bool wildcard_match_name(const struct wildcard *wildcard, const char *name);
