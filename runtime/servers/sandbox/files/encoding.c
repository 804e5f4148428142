#include "runtime/servers/sandbox/files/encoding.h"

#include <ctype.h>
#include <endian.h>
#include <limits.h>

#include "runtime/launch/libavp/utf8.h"

/* The first byte from `next` that is not ASCII, or `end`. */
static const char *skip_ascii(const char *next, const char *end)
{
	for (uint64_t chunk; (size_t)(end - next) >= sizeof(chunk); next += sizeof(chunk)) {
		memcpy(&chunk, next, sizeof(chunk));
		uint64_t high_bits = le64toh(chunk) & 0x8080'8080'8080'8080;
		if (high_bits)
			return next + __builtin_ctzll(high_bits) / CHAR_BIT;
	}
	while (next < end && isascii(*next))
		next++;
	return next;
}

bool is_valid_utf8(const char *bytes, size_t size)
{
	const char *end = bytes + size;
	while ((bytes = skip_ascii(bytes, end)) < end) {
		size_t character_size = avp_get_utf8_character_size(bytes, (size_t)(end - bytes));
		if (character_size == 0)
			return false;
		bytes += character_size;
	}
	return true;
}

char *convert_to_utf8(char *output, const char *bytes, size_t size)
{
	for (const char *end = bytes + size; bytes < end;) {
		size_t character_size = avp_get_utf8_character_size(bytes, (size_t)(end - bytes));
		output = mempcpy(output, bytes, character_size);
		bytes += character_size;
		if (character_size == 0) {
			unsigned char byte = (unsigned char)*bytes++;
			*output++ = (char)(0xc0 | byte >> 6);
			*output++ = (char)(0x80 | (byte & 0x3f));
		}
	}
	return output;
}

bool has_wide_byte_order_mark(const char *bytes, size_t size)
{
	return (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2))) ||
	       (size >= 4 && !memcmp(bytes, "\0\0\xfe\xff", 4));
}

static bool is_escaped_byte(unsigned char byte)
{
	return byte < ' ' || byte >= 0x7f || byte == '\\';
}

void write_escaped_path(FILE *stream, const char *path)
{
	for (const char *end = path + strlen(path); path < end;) {
		size_t size = avp_get_utf8_character_size(path, (size_t)(end - path));
		if (size <= 1 && is_escaped_byte((unsigned char)*path))
			fprintf(stream, "\\x%02x", (unsigned char)*path++);
		else
			for (; size > 0; size--)
				putc_unlocked(*path++, stream);
	}
}

unsigned char parse_path_escape(const char *string)
{
	if (string[0] != '\\' || string[1] != 'x' || !isxdigit((unsigned char)string[2]) ||
	    !isxdigit((unsigned char)string[3]))
		return 0;
	unsigned char byte =
		(unsigned char)strtoul((char[]){ string[2], string[3], 0 }, nullptr, 16);
	return is_escaped_byte(byte) ? byte : 0;
}

char *unescape_path(struct arena *arena, const char *path)
{
	char *result = NEW_ARRAY(arena, char, strlen(path) + 1);
	for (char *next = result; *path; next++) {
		unsigned char byte = parse_path_escape(path);
		*next = (char)(byte ? byte : (unsigned char)*path);
		path += byte ? PATH_ESCAPE_SIZE : 1;
	}
	return result;
}
