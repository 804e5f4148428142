/* A streaming YAML writer, so that a large file is never in memory as a tree. yaml_end() frees the
 * writer; the caller owns the output buffer. */
#pragma once

#include <jansson.h>
#include <yaml.h>

#include "base/buffer.h"

struct yaml_writer {
	yaml_emitter_t emitter;
};

/* Starts a document, whose root is a mapping, at the end of `out`. */
void yaml_begin(struct yaml_writer *ret_writer, struct buffer *out);
void yaml_end(struct yaml_writer *writer);

/* Starts a nested mapping under `key`, which yaml_close() ends. */
void yaml_open(struct yaml_writer *writer, const char *key);
void yaml_close(struct yaml_writer *writer);
/* Steals the reference to `value`. Every string is quoted, so none can be parsed as another type.
 */
void yaml_add(struct yaml_writer *writer, const char *key, json_t *value);
