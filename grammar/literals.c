/* Decodes strings and numbers. */
#include <ctype.h>
#include <errno.h>

#include "base/strings.h"
#include "grammar/scan.h"

constexpr int NAME_LENGTH_LIMIT = 128;
constexpr int STRING_LENGTH_LIMIT = 65536;

struct node *scan_name(struct parser_state *scan, enum node_kind kind, struct span at,
		       unsigned sigil_size)
{
	if (kind != NODE_STRING && at.hi - at.lo > NAME_LENGTH_LIMIT) {
		report_error(scan->diagnostics, "too-large", at,
			     "a name may have at most %d characters", NAME_LENGTH_LIMIT);
		return nullptr;
	}
	const char *text = arena_copy_substring(
		scan->arena, source_get_text_at(scan->source, at.lo) + sigil_size,
		at.hi - at.lo - sigil_size);
	return NEW(scan->arena, struct node, .kind = kind, .at = at, .text = text);
}

/* Decodes the escape sequence after a backslash and advances `*next`. Returns 0 if it is
 * invalid. */
static char decode_escape(const char **next)
{
	static const char escaped[] = "\"\\nt", decoded[] = "\"\\\n\t";
	const char *text = *next, *match = strchr(escaped, text[0]);
	if (match) {
		*next += 1;
		return decoded[match - escaped];
	}
	/* Only ASCII, so that every string is valid UTF-8. */
	if (text[0] != 'x' || text[1] < '0' || text[1] > '7' || !isxdigit((unsigned char)text[2]))
		return 0;
	*next += 3;
	return (char)strtoul((char[]){ text[1], text[2], 0 }, nullptr, 16);
}

struct node *scan_string(struct parser_state *scan, struct span at)
{
	if (at.hi - at.lo > STRING_LENGTH_LIMIT) {
		report_error(scan->diagnostics, "too-large", at,
			     "a string may have at most %d bytes", STRING_LENGTH_LIMIT);
		return nullptr;
	}
	const char *start = source_get_text_at(scan->source, at.lo),
		   *end = start + (at.hi - at.lo) - 1;
	char *text = arena_allocate(scan->arena, 1, at.hi - at.lo), *out = text;
	for (const char *next = start + 1; next < end; out++) {
		uint32_t offset = at.lo + (uint32_t)(next - start);
		*out = *next++;
		if (*out == '\\')
			*out = decode_escape(&next);
		if (!*out) {
			diagnostic_set_help(
				report_error(scan->diagnostics, "bad-escape",
					     (struct span){ offset, offset + 2 },
					     "unknown escape in a string"),
				"the escapes are \\\", \\\\, \\n, \\t and \\x01 to \\x7f");
			return nullptr;
		}
	}
	return NEW(scan->arena, struct node, .kind = NODE_STRING, .at = at, .text = text);
}

static int get_number_base(const char *digits)
{
	if (digits[0] != '0' || !digits[1] || !isxdigit((unsigned char)digits[2]))
		return 10;
	return digits[1] == 'x' ? 16 : digits[1] == 'o' ? 8 : digits[1] == 'b' ? 2 : 10;
}

/* Returns an error message, or nullptr on success. Sets `*rest` to the unit suffix. */
static const char *decode_number(const char *text, struct number *ret_number, char **rest)
{
	ret_number->negative = *text == '-';
	text += ret_number->negative;
	int base = get_number_base(text);
	if (base == 10 && text[0] == '0' && isdigit((unsigned char)text[1]))
		return "a leading zero is ambiguous: write 0o644 for octal, or 644";

	/* strtoull() would skip a second prefix. */
	if (base == 16 && tolower((unsigned char)text[3]) == 'x')
		return "this number has a digit that its base lacks";
	errno = 0;
	ret_number->whole = strtoull(base == 10 ? text : text + 2, rest, base);
	if (errno == ERANGE)
		return "this number does not fit in 64 bits";
	if (base != 10)
		return **rest ? "this number has a digit that its base lacks" : nullptr;
	if (**rest != '.')
		return nullptr;
	unsigned scale = 100;
	for (++*rest; isdigit((unsigned char)**rest); ++*rest, scale /= 10) {
		if (!scale)
			return "a number may have at most three decimals";
		ret_number->thousandths += (unsigned)(**rest - '0') * scale;
	}
	return nullptr;
}

struct node *scan_number(struct parser_state *scan, struct span at)
{
	struct node *node = scan_name(scan, NODE_NUMBER, at, 0);
	if (!node)
		return nullptr;
	char *unit = nullptr;
	const char *error_message = decode_number(node->text, &node->number, &unit);
	if (error_message) {
		report_error(scan->diagnostics, "bad-number", at, "%s", error_message);
		return nullptr;
	}
	node->text = unit;
	return node;
}
