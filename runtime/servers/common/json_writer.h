/* Serializes compact JSON for replies that hold a command's output. Borrows the value, and
 * allocates nothing. */
#pragma once

#include <jansson.h>

/* Produces the same bytes as json_dump_callback(), which blocks the event loop for longer: it calls
 * back twice for each escape and formats each control character with snprintf(). */
int json_write(const json_t *value, json_dump_callback_t write, void *context);
