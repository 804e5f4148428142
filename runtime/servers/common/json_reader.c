/* Each rewrite keeps the length of its token, so jansson's line and column stay correct. */
#include "runtime/servers/common/json_reader.h"

#include <ctype.h>
#include <math.h>

#include "base/strings.h"

constexpr int ESCAPE_SIZE = sizeof("\\u0000") - 1;
constexpr int HIGH_SURROGATE = 0xd800;
constexpr int LOW_SURROGATE = 0xdc00;
/* Every integer with fewer digits fits in 64 bits. */
constexpr int INT64_DIGIT_COUNT = 19;

static char *skip_characters(char *next, const char *end, const char *characters)
{
	while (next < end && *next && strchr(characters, *next))
		next++;
	return next;
}

/* The UTF-16 code unit of the \uXXXX at `escape`, or -1. */
static int decode_escape(const char *escape, const char *end)
{
	char digits[5] = {};
	if (end - escape < ESCAPE_SIZE || escape[0] != '\\' || escape[1] != 'u')
		return -1;
	memcpy(digits, escape + 2, 4);
	return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (int)strtol(digits, nullptr, 16)
							     : -1;
}

static bool is_surrogate(int code_unit, int range_start)
{
	return (code_unit & ~0x3ff) == range_start;
}

/* `start` follows the opening quote. Returns the position after the closing quote. */
static char *rewrite_string(char *start, char *end, bool *ret_has_replacements)
{
	char *quote = start;
	while (quote < end && *quote != '"')
		quote += *quote == '\\' && quote + 1 < end ? 2 : 1;
	if (quote == end)
		return end;
	const char *next_token = skip_characters(quote + 1, end, " \t\r\n");
	bool is_key = next_token < end && *next_token == ':';

	for (char *next = start; (next = memchr(next, '\\', (size_t)(quote - next))); next += 2) {
		int code_unit = decode_escape(next, quote);
		bool is_high = is_surrogate(code_unit, HIGH_SURROGATE);
		if (is_high &&
		    is_surrogate(decode_escape(next + ESCAPE_SIZE, quote), LOW_SURROGATE)) {
			next += ESCAPE_SIZE;
		} else if (is_high || is_surrogate(code_unit, LOW_SURROGATE) ||
			   (code_unit == 0 && is_key)) {
			memcpy(next + 2, (char[]){ 'F', 'F', 'F', 'D' }, 4);
			*ret_has_replacements = true;
		}
	}
	return quote + 1;
}

static bool is_overflowing_number(const char *token, size_t size)
{
	json_error_t error;
	json_t *number = json_loadb(token, size, JSON_DECODE_ANY, &error);
	bool overflows = !number && json_error_code(&error) == json_error_numeric_overflow &&
			 (size_t)error.position == size;
	json_decref(number);
	return overflows;
}

/* Returns the position after the number. */
static char *rewrite_number(char *start, char *end)
{
	char *digits = start + (*start == '-');
	char *digits_end = skip_characters(digits, end, "0123456789");
	char *token_end = skip_characters(digits_end, end, "0123456789.eE+-");
	size_t size = (size_t)(token_end - start);
	bool is_integer = digits_end == token_end;
	if ((is_integer && size < INT64_DIGIT_COUNT) || !is_overflowing_number(start, size))
		return token_end;
	/* The 17 digits that remain are the precision of a double. */
	if (is_integer)
		memcpy(token_end - 2, (char[]){ 'e', '2' }, 2);
	if (is_overflowing_number(start, size)) {
		memset(digits, ' ', (size_t)(token_end - digits));
		memcpy(digits, (char[]){ '1', 'e', '3', '0', '8' }, 5);
	}
	return token_end;
}

/* Returns the integer to store instead of `value`, or nullptr. jansson bounds the recursion depth.
 */
static json_t *convert_integral_reals(json_t *value)
{
	const char *key;
	size_t index;
	json_t *child, *integer;
	json_object_foreach(value, key, child)
		if ((integer = convert_integral_reals(child)))
			json_object_set_new(value, key, integer);
	json_array_foreach(value, index, child)
		if ((integer = convert_integral_reals(child)))
			json_array_set_new(value, index, integer);
	/* From 2^53 up, a double may have been rounded to a different integer. */
	double real = json_real_value(value);
	return json_is_real(value) && fabs(real) < 0x1p53 && real == (double)(json_int_t)real
		       ? json_integer((json_int_t)real)
		       : nullptr;
}

json_t *json_parse_in_place(char *text, size_t size, size_t flags,
			    struct json_parse_status *ret_status)
{
	char *start = text + string_get_bom_size(text, size), *end = text + size;
	ret_status->has_replacements = false;
	for (char *next = start; next < end;) {
		if (*next == '"')
			next = rewrite_string(next + 1, end, &ret_status->has_replacements);
		else if (*next == '-' || isdigit((unsigned char)*next))
			next = rewrite_number(next, end);
		else
			next++;
	}
	json_t *value = json_loadb(start, (size_t)(end - start), flags | JSON_ALLOW_NUL,
				   &ret_status->error);
	json_decref(convert_integral_reals(value));
	return value;
}

const char *json_get_c_string(const json_t *value)
{
	const char *string = json_string_value(value);
	return string && strlen(string) == json_string_length(value) ? string : nullptr;
}
