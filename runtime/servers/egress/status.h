/* HTTP reason phrases, as static strings. */
#pragma once

/* The standard reason phrase of an HTTP status code, or "<unknown>". */
const char *get_reason_phrase(unsigned status);
