/* Overwrites each occurrence of a secret with asterisks, preserving the length. A mask owns its
 * copies of the secret. */
#pragma once

#include <event2/buffer.h>

constexpr int ENCODING_LIMIT = 5;

struct mask {
	char *encodings[ENCODING_LIMIT]; /* literal, JSON-escaped and URL-encoded */
	size_t count, longest;
};

/* The secret is one line of printable ASCII. */
struct mask mask_create(const char *secret);
void mask_free(struct mask *mask);

void mask_apply(const struct mask *mask, char *text, size_t size);
/* Masks the buffered part of `stream`, and returns how many bytes can be forwarded. The rest might
 * be a prefix of the secret, and stays buffered until more arrives. */
size_t mask_stream(const struct mask *mask, struct evbuffer *stream, bool has_ended);
