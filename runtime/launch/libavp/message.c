#include "runtime/launch/libavp/message.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "runtime/launch/libavp/utf8.h"

/* The size of the printable UTF-8 character at `text`, or 0. */
static size_t get_printable_size(const unsigned char *text)
{
	if (*text < 0x80)
		return *text >= ' ' && *text != 0x7f;
	size_t size = avp_get_utf8_character_size((const char *)text, SIZE_MAX);
	uint32_t code = *text & (0x7fU >> size);
	for (size_t i = 1; i < size; i++)
		code = code << 6 | (text[i] & 0x3f);
	/* C1 controls, line separators and bidirectional controls. */
	bool is_control = code < 0xa0 || (code >= 0x2028 && code <= 0x202e) ||
			  (code >= 0x2066 && code <= 0x2069);
	return is_control ? 0 : size;
}

int avp_fail(struct avp_error *error, int error_number, const char *format, ...)
{
	char text[AVP_MESSAGE_SIZE];
	va_list arguments;
	va_start(arguments, format);
	errno = error_number;
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	char *to = error->message, *last = to + sizeof(error->message) - sizeof("\\xHH");
	for (const unsigned char *next = (const unsigned char *)text; *next && to <= last;) {
		size_t size = get_printable_size(next);
		if (size > 0)
			to = mempcpy(to, next, size);
		else
			to += snprintf(to, sizeof("\\xHH"), "\\x%02x", *next);
		next += size > 0 ? size : 1;
	}
	*to = '\0';
	return -error_number;
}
