#include "tools/audit/explain/phrases.h"

#include <ctype.h>

#include "base/strings.h"

constexpr int SHORT_LIST_COUNT = 8;

static bool is_plain(const char *text)
{
	for (const char *next = text; *next; next++)
		if (!isalnum((unsigned char)*next) && !strchr("_-./:@*=+", *next))
			return false;
	return *text;
}

const char *format_literal(struct arena *arena, const char *text)
{
	return arena_format(arena, LITERAL_START "%s" LITERAL_END,
			    is_plain(text) ? text : string_quote(arena, text));
}

const char *format_code(struct arena *arena, const char *text)
{
	return arena_format(arena, LITERAL_START "%s" LITERAL_END,
			    string_escape_unprintable(arena, text));
}

const char *strip_markers(struct arena *arena, const char *text)
{
	char *plain = arena_allocate(arena, 1, strlen(text) + 1), *end = plain;
	for (; *text; text++)
		if (*text != *LITERAL_START && *text != *LITERAL_END)
			*end++ = *text;
	return plain;
}

const char *format_list(struct arena *arena, const struct strings *strings)
{
	struct buffer list = { .arena = arena };
	for (size_t i = 0; i < strings->count; i++)
		buffer_join(&list, i + 1 < strings->count ? ", " : " and ", strings->items[i]);
	return buffer_get_string(&list);
}

const char *format_short_list(struct arena *arena, const struct strings *strings)
{
	if (strings->count <= SHORT_LIST_COUNT + 1)
		return format_list(arena, strings);
	struct strings brief = { 0 };
	while (brief.count < SHORT_LIST_COUNT)
		PUSH(arena, &brief, strings->items[brief.count]);
	PUSH(arena, &brief, arena_format(arena, "%zu more", strings->count - SHORT_LIST_COUNT));
	return format_list(arena, &brief);
}

struct strings format_literals(struct arena *arena, const struct strings *strings)
{
	struct strings marked = { 0 };
	FOR_EACH(text, strings)
		PUSH(arena, &marked, format_literal(arena, *text));
	return marked;
}

const char *format_count(struct arena *arena, size_t count, const char *noun)
{
	const char *ending = strchr("sx", noun[strlen(noun) - 1]) ? "es" : "s";
	return arena_format(arena, "%zu %s%s", count, noun, count == 1 ? "" : ending);
}

const char *format_amount(struct arena *arena, enum quantity quantity, uint64_t amount)
{
	static const char *const names[][2] = { { "B", "byte" },
						{ "ms", "millisecond" },
						{ "s", "second" },
						{ "m", "minute" },
						{ "h", "hour" } };
	const char *text = format_quantity(arena, quantity, amount);
	int digits = (int)strspn(text, "0123456789.");
	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (strings_equal(text + digits, names[i][0]))
			return format_count(arena, strtoull(text, nullptr, 10), names[i][1]);
	return text[digits] ? arena_format(arena, "%.*s %s", digits, text, text + digits) : text;
}

const char *format_port_range(struct arena *arena, unsigned first, unsigned last)
{
	return first == last ? arena_format(arena, "%u", first)
			     : arena_format(arena, "%u to %u", first, last);
}

const char *format_port_list(struct arena *arena, const struct strings *ranges)
{
	bool is_one = ranges->count == 1 && !strchr(ranges->items[0], ' ');
	return arena_format(arena, "%s %s", is_one ? "port" : "ports", format_list(arena, ranges));
}

void string_set_add(struct arena *arena, struct string_set *set, const char *text)
{
	if (map_add_string(arena, &set->seen, text))
		PUSH(arena, &set->list, text);
}

void append_sentence(struct buffer *text, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	buffer_join(text, " ", arena_vformat(text->arena, format, arguments));
	va_end(arguments);
}
