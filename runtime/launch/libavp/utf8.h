/* UTF-8 validation (RFC 3629), shared by the launcher and the servers. */
#pragma once

#include <stddef.h>

/* Returns the size of the valid UTF-8 character at `bytes`, or 0. Reads at most `size` bytes, which
 * must be at least 1, and never reads past a NUL. */
static inline size_t avp_get_utf8_character_size(const char *bytes, size_t size)
{
	const unsigned char *units = (const unsigned char *)bytes;
	if (*units < 0x80)
		return 1;
	size_t character_size = *units >= 0xf0 ? 4 : *units >= 0xe0 ? 3 : 2;
	if (*units < 0xc2 || *units > 0xf4 || character_size > size)
		return 0;
	/* The second byte's range excludes overlong forms, surrogates and values past U+10FFFF. */
	unsigned minimum = *units == 0xe0 ? 0xa0 : *units == 0xf0 ? 0x90 : 0x80;
	unsigned maximum = *units == 0xed ? 0x9f : *units == 0xf4 ? 0x8f : 0xbf;
	if (units[1] < minimum || units[1] > maximum)
		return 0;
	for (size_t i = 2; i < character_size; i++)
		if ((units[i] & 0xc0) != 0x80)
			return 0;
	return character_size;
}
