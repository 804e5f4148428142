/* Formats the statements and notes as policy source. */
#include <errno.h>

#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/import/importer.h"

#define INDENT "    "

constexpr int COLUMNS = 100;
/* A statement with more names than this is split by syscall group. */
constexpr int MAX_UNGROUPED_COUNT = 24;

enum break_quality {
	BREAK_NONE,
	BREAK_POOR,
	BREAK_GOOD
};

/* Rates a line break after `length` bytes of a statement. */
static enum break_quality rate_statement_break(const char *text, size_t length)
{
	static const char *const endings[] = { ",", " and", " or", " where" };
	for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
		size_t size = strlen(endings[i]);
		if (length >= size && memcmp(text + length - size, endings[i], size) == 0)
			return BREAK_GOOD;
	}
	return text[length - 1] == '|' ? BREAK_POOR : BREAK_NONE;
}

static enum break_quality rate_comment_break(const char *text, size_t length)
{
	return text[length - 1] == '=' || text[length + 1] == '=' ? BREAK_POOR : BREAK_GOOD;
}

/* Breaks at a newline, else at the last best-rated break that fits, else at the first break. */
static size_t find_line_break(const char *text, size_t max_length, bool is_comment)
{
	size_t best = 0;
	enum break_quality best_quality = BREAK_POOR;
	for (size_t length = 1; !best || length <= max_length; length++) {
		if (!text[length] || text[length] == '\n')
			return length;
		if (text[length] != ' ')
			continue;
		enum break_quality quality = is_comment ? rate_comment_break(text, length)
							: rate_statement_break(text, length);
		if (quality >= best_quality) {
			best = length;
			best_quality = quality;
		}
	}
	return best;
}

static void add_wrapped(struct buffer *out, const char *first_prefix, const char *prefix,
			const char *text)
{
	for (const char *start = first_prefix; *text; start = prefix) {
		size_t length = find_line_break(text, COLUMNS - strlen(start), strchr(start, '#'));
		buffer_format(out, "%s%.*s\n", start, (int)length, text);
		text += length + (text[length] != 0);
	}
}

/* Formats `action` as it is written after `with`. */
static const char *format_deny_action(struct arena *arena, uint32_t action)
{
	const char *text = format_action(arena, action);
	return string_starts_with(text, "errno ") ? text + strlen("errno ") : text;
}

static void add_statement(struct buffer *out, const struct statement *statement, const char *names)
{
	struct buffer line = { .arena = out->arena };
	bool allows = statement->action == SECCOMP_RET_ALLOW;
	buffer_format(&line, "%s syscall %s", allows ? "allow" : "deny", names);
	if (statement->arches != ALL_ARCHES)
		buffer_format(&line, " on %s",
			      get_arch_info(__builtin_ctz(statement->arches))->name);
	if (*statement->condition)
		buffer_format(&line, " where%c%s", strchr(statement->condition, '\n') ? '\n' : ' ',
			      statement->condition);
	if (!allows && statement->action != (SECCOMP_RET_ERRNO | EPERM))
		buffer_format(&line, " with %s", format_deny_action(out->arena, statement->action));

	if (strlen(INDENT) + line.size <= COLUMNS)
		for (char *newline; (newline = strchr(line.bytes, '\n'));)
			*newline = ' ';
	add_wrapped(out, INDENT, INDENT INDENT, line.bytes);
}

/* The calls of one group that a statement names. */
struct group_subset {
	const char *group;
	struct buffer names;
	size_t count;
};

static bool is_complete_group(const struct group_subset *subset)
{
	size_t count, members = 0;
	const struct syscall *table = get_syscall_table(&count);
	for (size_t i = 0; i < count; i++)
		members += strings_equal(table[i].group, subset->group);
	return members == subset->count;
}

static int compare_subsets(const void *first, const void *second)
{
	return strcmp(((const struct group_subset *)first)->group,
		      ((const struct group_subset *)second)->group);
}

static size_t partition_by_group(struct arena *arena, const struct statement *statement,
				 struct group_subset *subsets)
{
	size_t count = 0;
	FOR_EACH(call, &statement->calls) {
		struct group_subset *subset = subsets;
		while (subset < subsets + count && !strings_equal(subset->group, (*call)->group))
			subset++;
		if (subset == subsets + count)
			subsets[count++] =
				(struct group_subset){ (*call)->group, { .arena = arena }, 0 };
		buffer_join(&subset->names, ", ", (*call)->name);
		subset->count++;
	}
	qsort(subsets, count, sizeof(*subsets), compare_subsets);
	return count;
}

/* Complete groups are listed first, as @NAME. */
static void add_grouped(struct buffer *out, const struct statement *statement)
{
	struct arena *arena = out->arena;
	struct group_subset *subsets =
		NEW_ARRAY(arena, struct group_subset, statement->calls.count);
	size_t count = partition_by_group(arena, statement, subsets), ungrouped_count = 0;
	struct buffer names = { .arena = arena };
	for (size_t i = 0; i < count; i++) {
		if (is_complete_group(&subsets[i])) {
			buffer_join(&names, ", ", arena_format(arena, "@%s", subsets[i].group));
			subsets[i].count = 0;
		}
		ungrouped_count += subsets[i].count;
	}

	for (size_t i = 0; ungrouped_count <= MAX_UNGROUPED_COUNT && i < count; i++)
		if (subsets[i].count)
			buffer_join(&names, ", ", subsets[i].names.bytes);
	if (names.size)
		add_statement(out, statement, names.bytes);
	for (size_t i = 0; ungrouped_count > MAX_UNGROUPED_COUNT && i < count; i++) {
		if (subsets[i].count) {
			buffer_format(out, INDENT "# Part of @%s\n", subsets[i].group);
			add_statement(out, statement, subsets[i].names.bytes);
		}
	}
}

static void add_section(struct buffer *body, const struct importer *importer, bool allows,
			bool is_conditional)
{
	struct buffer section = { .arena = importer->arena };
	FOR_EACH(item, &importer->statements) {
		const struct statement *statement = *item;
		if ((statement->action == SECCOMP_RET_ALLOW) == allows &&
		    (*statement->condition != 0) == is_conditional)
			add_grouped(&section, statement);
	}
	if (section.size)
		buffer_join(body, "\n", section.bytes);
}

static void add_header(struct buffer *out, const struct importer *importer)
{
	const struct import_request *request = importer->request;
	struct buffer held = { .arena = importer->arena };
	for (size_t i = 0; i < request->capability_count; i++)
		buffer_join(&held, ", ", request->capabilities[i]);
	add_wrapped(out, "# ", "# ",
		    arena_format(importer->arena,
				 "The seccomp profile %s, for a container with %s. It holds only "
				 "syscall rules: to run a program, extend it with file rules.",
				 string_quote(importer->arena, basename(request->path)),
				 held.size ? held.bytes : "no capabilities"));
	if (importer->notes.count)
		buffer_format(out, "#\n");
	FOR_EACH(note, &importer->notes)
		add_wrapped(out, "# - ", "#   ", (*note)->text.bytes);
}

const char *format_imported_policy(const struct importer *importer)
{
	struct buffer out = { .arena = importer->arena }, body = { .arena = importer->arena };
	uint32_t default_action = convert_action(importer->default_action);
	if (default_action == SECCOMP_RET_ALLOW)
		buffer_format(&body, INDENT "allow syscall @all\n");
	else if (default_action != (SECCOMP_RET_ERRNO | EPERM))
		buffer_format(&body, INDENT "default deny with %s\n",
			      format_deny_action(importer->arena, default_action));
	add_section(&body, importer, true, false);
	add_section(&body, importer, true, true);
	add_section(&body, importer, false, false);
	add_section(&body, importer, false, true);

	buffer_format(&out, "avpol 1\n\n");
	add_header(&out, importer);
	buffer_format(&out, "profile imported {\n%s}\n", buffer_get_string(&body));
	return out.bytes;
}
