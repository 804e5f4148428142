/* A lexer's tables give libFuzzer no hint of a keyword, so words and lines come from the seeds. */
#include <ctype.h>

#include "tests/fuzz/fuzz.h"

struct piece {
	size_t from, to;
};

void splice_input(struct buffer *input, size_t from, size_t to, const void *bytes, size_t size)
{
	struct buffer spliced = { .arena = input->arena };
	buffer_add(&spliced, buffer_get_string(input), from);
	buffer_add(&spliced, bytes, size);
	buffer_add(&spliced, buffer_get_string(input) + to, input->size - to);
	*input = spliced;
}

static bool is_in_word(char byte)
{
	return isalnum((unsigned char)byte) || (byte && strchr("_$@/.-", byte));
}

static bool is_in_line(char byte)
{
	return byte && byte != '\n';
}

static struct piece pick_fragment(const struct buffer *text, bool (*belongs)(char),
				  struct random *random)
{
	size_t at = random_below(random, text->size + 1);
	struct piece piece = { at, at };
	while (piece.from > 0 && belongs(text->bytes[piece.from - 1]))
		piece.from--;
	while (piece.to < text->size && belongs(text->bytes[piece.to]))
		piece.to++;
	return piece;
}

static const char *pick_number(struct random *random, struct arena *arena)
{
	uint64_t power = UINT64_C(1) << random_below(random, 64);
	return arena_format(arena, random_below(random, 8) ? "%lu" : "-%lu",
			    power * (1 + random_below(random, 2)) - random_below(random, 2));
}

void mutate_text(struct buffer *input, const struct seeds *seeds, struct random *random)
{
	enum {
		NEW_WORD,
		NEW_NUMBER,
		NEW_LINE,
		ADD_LINE,
		DROP_LINE
	} change = random_below(random, DROP_LINE + 1);
	bool (*belongs)(char) = change <= NEW_NUMBER ? is_in_word : is_in_line;
	const struct buffer *donor =
		random_below(random, 3) ? &seeds->items[random_below(random, seeds->count)] : input;
	struct piece old = pick_fragment(input, belongs, random),
		     new = pick_fragment(donor, belongs, random);
	const char *text = arena_copy_substring(input->arena, buffer_get_string(donor) + new.from,
						new.to - new.from);
	switch (change) {
	case NEW_WORD:
	case NEW_LINE:
		break;
	case NEW_NUMBER:
		text = pick_number(random, input->arena);
		break;
	case ADD_LINE:
		old.to = old.from;
		text = arena_format(input->arena, "%s\n", text);
		break;
	case DROP_LINE:
		old.to += old.to < input->size;
		text = "";
		break;
	}
	splice_input(input, old.from, old.to, text, strlen(text));
}
