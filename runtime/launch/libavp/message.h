/* Formats error messages safely: they quote users' paths and names, and are written to terminals
 * and into JSON. */
#pragma once

#include "runtime/launch/api/avp.h"

/* Formats one line of valid UTF-8, with control characters and invalid bytes written as \xHH. %m is
 * the description of `error_number`. Returns -error_number. */
[[gnu::format(printf, 3, 4)]] int avp_fail(struct avp_error *error, int error_number,
					   const char *format, ...);
