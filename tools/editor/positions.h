/*
 * Converts between source locations and LSP's file URIs and UTF-16 columns. Returned JSON values
 * are new references.
 */
#pragma once

#include <jansson.h>

#include "base/source.h"

/* Returns nullptr if `uri` is not a file URI. */
const char *convert_uri_to_path(struct arena *arena, const char *uri);
/*
 * A standard module is first written to the user's cache directory, so that an editor can open it.
 * Returns nullptr if that fails.
 */
const char *get_source_uri(struct arena *arena, const struct source *source);

/* A position past the end of its line or file is clamped to that end. */
uint32_t convert_position_to_offset(const struct source *source, const json_t *position);
json_t *convert_span_to_range(const struct sources *sources, struct span at);
