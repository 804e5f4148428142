#include "base/strings.h"

#include <ctype.h>
#include <locale.h>
#include <stdint.h>
#include <sys/param.h>
#include <wchar.h>

constexpr int TAB_COLUMNS = 4;
constexpr size_t EDIT_DISTANCE_LENGTH_LIMIT = 64;

static bool is_bidi_control(wchar_t character)
{
	return (character >= 0x202a && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

/* Returns the byte length of the printable UTF-8 character at `string`, or 0 if there is none. */
static size_t get_printable_length(const char *string, size_t size, size_t *ret_columns)
{
	*ret_columns = 1;
	if ((unsigned char)*string < 0x80)
		return *string >= ' ' && *string != 0x7f;

	/* A fixed locale, so that the output does not depend on the user's. */
	static locale_t utf8;
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
	locale_t previous = uselocale(utf8);
	wchar_t character;
	size_t length = mbrtowc(&character, string, size, &(mbstate_t){ 0 });
	int columns = length <= size && !is_bidi_control(character) ? wcwidth(character) : -1;
	uselocale(previous);
	*ret_columns = (size_t)columns;
	return columns < 0 ? 0 : length;
}

size_t buffer_add_printable(struct buffer *buffer, const char *string, size_t size)
{
	size_t total = 0;
	for (const char *end = string + size; string < end;) {
		size_t columns,
			length = get_printable_length(string, (size_t)(end - string), &columns);
		if (length) {
			buffer_add(buffer, string, length);
		} else if (*string == '\t') {
			buffer_format(buffer, "%*s", TAB_COLUMNS, "");
			columns = TAB_COLUMNS;
		} else {
			buffer_format(buffer, "\\x%02x", (unsigned char)*string);
			columns = strlen("\\x00");
		}
		string += MAX(length, 1);
		total += columns;
	}
	return total;
}

const char *string_escape_unprintable(struct arena *arena, const char *string)
{
	struct buffer buffer = { .arena = arena };
	buffer_add_printable(&buffer, string, strlen(string));
	return buffer_get_string(&buffer);
}

const char *string_quote(struct arena *arena, const char *string)
{
	static const char special[] = "\"\\\n\t", escaped[] = "\"\\nt";
	struct buffer buffer = { .arena = arena };
	buffer_add(&buffer, "\"", 1);
	while (*string) {
		size_t plain = strcspn(string, special);
		buffer_add_printable(&buffer, string, plain);
		string += plain;
		if (*string)
			buffer_format(&buffer, "\\%c",
				      escaped[strchr(special, *string++) - special]);
	}
	buffer_add(&buffer, "\"", 1);
	return buffer.bytes;
}

static bool equal_ignoring_case(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, substitutions and adjacent transpositions cost 1. Case is ignored. */
size_t string_get_edit_distance(const char *typed, const char *candidate)
{
	size_t rows = strnlen(typed, EDIT_DISTANCE_LENGTH_LIMIT),
	       columns = strnlen(candidate, EDIT_DISTANCE_LENGTH_LIMIT);
	size_t max_distance = MAX(rows, 3) / 3;
	if (MAX(rows, columns) == EDIT_DISTANCE_LENGTH_LIMIT ||
	    MAX(rows, columns) - MIN(rows, columns) > max_distance)
		return SIZE_MAX;

	uint8_t cost[EDIT_DISTANCE_LENGTH_LIMIT][EDIT_DISTANCE_LENGTH_LIMIT];
	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (i == 0 || j == 0) {
				cost[i][j] = (uint8_t)(i + j);
				continue;
			}
			int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			best = MIN(best,
				   cost[i - 1][j - 1] +
					   !equal_ignoring_case(typed[i - 1], candidate[j - 1]));
			if (i > 1 && j > 1 && equal_ignoring_case(typed[i - 1], candidate[j - 2]) &&
			    equal_ignoring_case(typed[i - 2], candidate[j - 1]))
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[rows][columns] <= max_distance ? cost[rows][columns] : SIZE_MAX;
}

const char *string_double_character(struct arena *arena, const char *string, char character)
{
	char *doubled = arena_allocate(arena, 2, strlen(string) + 1), *next = doubled;
	for (; *string; *next++ = *string++)
		if (*string == character)
			*next++ = character;
	return doubled;
}

const char *string_encode_hex(struct arena *arena, const void *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	char *hex = arena_allocate(arena, 2, size + 1), *next = hex;
	for (const unsigned char *byte = bytes; size > 0; byte++, size--) {
		*next++ = digits[*byte >> 4];
		*next++ = digits[*byte & 15];
	}
	return hex;
}
