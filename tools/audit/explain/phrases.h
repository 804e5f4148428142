/* Formats the fragments of a report's sentences. Results are in the given arena. */
#pragma once

#include "compiler/model/keywords.h"
#include "tools/audit/explain/report.h"

/* Wraps policy text in literal markers, and quotes it unless it is one plain word or path. */
const char *format_literal(struct arena *arena, const char *text);
/* Like format_literal(), for text that is already in the policy language's syntax. */
const char *format_code(struct arena *arena, const char *text);
const char *strip_markers(struct arena *arena, const char *text);

/* "a, b and c" */
const char *format_list(struct arena *arena, const struct strings *strings);
/* Like format_list(), but truncates a long list with "and 9 more". */
const char *format_short_list(struct arena *arena, const struct strings *strings);
/* Applies format_literal() to each string. */
struct strings format_literals(struct arena *arena, const struct strings *strings);
/* "1 sandbox", "2 sandboxes" */
const char *format_count(struct arena *arena, size_t count, const char *noun);
/* "64 MiB", "10 seconds" */
const char *format_amount(struct arena *arena, enum quantity quantity, uint64_t amount);
/* "443", "8000 to 8010" */
const char *format_port_range(struct arena *arena, unsigned first, unsigned last);
/* "port 443", "ports 80 and 443" */
const char *format_port_list(struct arena *arena, const struct strings *ranges);

/* Distinct strings in insertion order. A zero-initialized set is empty. */
struct string_set {
	struct strings list;
	struct map seen;
};

void string_set_add(struct arena *arena, struct string_set *set, const char *text);

/* Appends a sentence to `text`, after a space unless `text` is empty. */
[[gnu::format(printf, 2, 3)]] void append_sentence(struct buffer *text, const char *format, ...);
