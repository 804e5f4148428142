#include "runtime/servers/egress/mask.h"

#include <ctype.h>
#include <event2/http.h>
#include <jansson.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/servers/egress/memory.h"

/* Takes ownership of `text`. */
static void add_encoding(struct mask *mask, char *text)
{
	for (size_t i = 0; i < mask->count; i++) {
		if (strcmp(mask->encodings[i], text) == 0) {
			free(text);
			return;
		}
	}
	mask->encodings[mask->count++] = text;
	mask->longest = MAX(mask->longest, strlen(text));
}

static char *encode_as_json(const char *secret, size_t flags)
{
	json_t *string = json_string(secret);
	char *quoted = check_allocation(json_dumps(string, JSON_ENCODE_ANY | flags));
	char *text = check_allocation(strndup(quoted + 1, strlen(quoted) - 2));
	free(quoted);
	json_decref(string);
	return text;
}

struct mask mask_create(const char *secret)
{
	struct mask mask = { 0 };
	add_encoding(&mask, encode_as_json(secret, JSON_ESCAPE_SLASH));
	add_encoding(&mask, encode_as_json(secret, 0));
	add_encoding(&mask, check_allocation(evhttp_uriencode(secret, -1, false)));
	add_encoding(&mask, check_allocation(evhttp_uriencode(secret, -1, true)));
	add_encoding(&mask, check_allocation(strdup(secret)));
	return mask;
}

void mask_free(struct mask *mask)
{
	while (mask->count)
		free(mask->encodings[--mask->count]);
}

void mask_apply(const struct mask *mask, char *text, size_t size)
{
	for (size_t i = 0; i < mask->count; i++) {
		size_t length = strlen(mask->encodings[i]);
		char *match = text;
		while ((match = memmem(match, (size_t)(text + size - match), mask->encodings[i],
				       length)))
			match = (char *)memset(match, '*', length) + length;
	}
}

size_t mask_stream(const struct mask *mask, struct evbuffer *stream, bool has_ended)
{
	size_t size = evbuffer_get_length(stream), retained_size = 0;
	if (!size)
		return 0;
	char *text = check_allocation(evbuffer_pullup(stream, -1));
	mask_apply(mask, text, size);
	/*
	 * The retained size does not depend on the secret's characters, or a client could learn
	 * them one by one from where the reply pauses. No secret spans lines, so complete lines are
	 * never delayed.
	 */
	while (!has_ended && retained_size < MIN(size, mask->longest - 1) &&
	       isprint((unsigned char)text[size - 1 - retained_size]))
		retained_size++;
	return size - retained_size;
}
