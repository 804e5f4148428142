#define PCRE2_CODE_UNIT_WIDTH 8

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pcre2.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/strings.h"
#include "runtime/servers/sandbox/files/encoding.h"
#include "runtime/servers/sandbox/files/lines.h"
#include "runtime/servers/sandbox/files/search.h"

#define SPECIAL_CHARACTERS "\\^$.[]|()?*+{}\n"

/* A longer line is truncated to EXCERPT_LENGTH bytes, starting EXCERPT_CONTEXT bytes before
 * the match. */
constexpr int EXCERPT_LENGTH = 500;
constexpr int EXCERPT_CONTEXT = 100;
constexpr int JIT_STACK_LIMIT = 16 << 20;

struct grep {
	struct page *page;
	pcre2_code *code;
	pcre2_match_data *match;
	pcre2_match_context *context;
	/* A literal pattern cannot match across lines, so whole blocks are searched at once. */
	bool is_literal;
	/* What the pattern contains explicitly. Otherwise line endings and the byte-order mark are
	 * excluded from matching. */
	bool has_line_ending, has_byte_order_mark, has_non_ascii;
	struct line_reader reader;
	char *converted;
	uint64_t file_count;

	const char *path;
	uint64_t line_number, split_line_number;
	bool has_encoding_warning;
};

/* Returns the start of the first match, or nullptr. */
static const char *find_match(struct grep *grep, const char *first, const char *end)
{
	int result = pcre2_match(grep->code, (PCRE2_SPTR)first, (size_t)(end - first), 0,
				 PCRE2_NO_UTF_CHECK, grep->match, grep->context);
	if (result >= 0)
		return first + pcre2_get_ovector_pointer(grep->match)[0];
	if (result != PCRE2_ERROR_NOMATCH) {
		print_warning(grep->path, "the pattern takes too much work on this file");
		fail_with_message("the search is incomplete");
	}
	return nullptr;
}

static const char *find_character_start(const char *position, const char *line)
{
	for (int i = 0; i < 3 && position > line && (*position & 0xc0) == 0x80; i++)
		position--;
	return position;
}

static void print_match(const struct grep *grep, const char *line, const char *end,
			const char *match)
{
	const char *from = end - line > EXCERPT_LENGTH && match - line > EXCERPT_CONTEXT
				   ? find_character_start(match - EXCERPT_CONTEXT, line)
				   : line;
	const char *to = end - from > EXCERPT_LENGTH
				 ? find_character_start(from + EXCERPT_LENGTH, line)
				 : end;
	write_escaped_path(stdout, grep->path);
	printf(":%" PRIu64 ":%s", grep->line_number, from > line ? "..." : "");
	fwrite_unlocked(from, 1, (size_t)(to - from), stdout);
	fputs_unlocked(to < end ? "...\n" : "\n", stdout);
}

static void search_line(struct grep *grep, const char *line, const char *line_end)
{
	const char *start = line, *end = line_end;
	if (grep->line_number == 1)
		start += string_get_bom_size(line, (size_t)(end - line));
	end -= end > start && end[-1] == '\n';
	end -= end > start && end[-1] == '\r';
	const char *match = find_match(grep, start, end);
	if (!match && (grep->has_line_ending || grep->has_byte_order_mark))
		match = find_match(grep, grep->has_byte_order_mark ? line : start,
				   grep->has_line_ending ? line_end : end);
	if (match && page_accept_result(grep->page))
		print_match(grep, start, end, MIN(match, end));
}

static void search_lines(struct grep *grep, struct lines lines)
{
	const char *candidate = lines.first;
	for (const char *line = lines.first, *end; line < lines.end; line = end) {
		end = find_line_end(line, lines.end);
		if (grep->is_literal && candidate && candidate <= line)
			candidate = find_match(grep, line, lines.end);
		if (candidate && candidate < end)
			search_line(grep, line, end);
		grep->line_number += end[-1] == '\n';
	}
}

/* The matcher needs valid UTF-8: it matches nothing across an invalid byte. */
static struct lines convert_lines(struct grep *grep, struct lines lines)
{
	size_t size = (size_t)(lines.end - lines.first);
	if (is_valid_utf8(lines.first, size))
		return lines;
	if (!grep->converted && !(grep->converted = malloc(2 * (size_t)MAX_LINE_SIZE)))
		fail_with_errno(grep->path, ENOMEM);
	if (grep->has_non_ascii && !grep->has_encoding_warning)
		print_warning(grep->path, "its bytes that are not UTF-8 were searched as Latin-1");
	grep->has_encoding_warning = true;
	return (struct lines){ grep->converted,
			       convert_to_utf8(grep->converted, lines.first, size) };
}

/* Returns false, with a message, if the rest of the file is not searched. */
static bool search_block(struct grep *grep, struct lines lines)
{
	char message[128];
	size_t size = (size_t)(lines.end - lines.first);
	if (grep->line_number == 1 && has_wide_byte_order_mark(lines.first, size)) {
		print_warning(grep->path,
			      "it is UTF-16 or UTF-32, so it is not searched; convert it "
			      "to UTF-8");
		return false;
	}
	if (memchr(lines.first, '\0', size)) {
		snprintf(message, sizeof(message),
			 "it has a zero byte, so it is not searched from line %" PRIu64,
			 grep->line_number);
		report_skipped(grep->page, grep->path,
			       grep->line_number > 1
				       ? message
				       : "it has a zero byte, so it is not searched as text");
		return false;
	}
	bool is_split = size == MAX_LINE_SIZE && lines.end[-1] != '\n';
	if (is_split && grep->split_line_number != grep->line_number) {
		snprintf(message, sizeof(message),
			 "line %" PRIu64 " is searched in pieces of %d MiB; no match spans two",
			 grep->line_number, MAX_LINE_SIZE >> 20);
		print_warning(grep->path, message);
		grep->split_line_number = grep->line_number;
	}
	search_lines(grep, convert_lines(grep, lines));
	return true;
}

/* Returns 0 or an errno. */
static int search_file(struct grep *grep, int directory, const char *name)
{
	int error = line_reader_open(&grep->reader, directory, name);
	if (error)
		return error;
	grep->line_number = 1;
	grep->split_line_number = 0;
	grep->has_encoding_warning = false;
	for (struct lines lines; line_reader_next(&grep->reader, &lines);)
		if (!search_block(grep, lines))
			break;
	return line_reader_close(&grep->reader);
}

static void search_matched_file(void *context, const struct search_match *found)
{
	struct grep *grep = context;
	if (get_target_type(found) != DT_REG)
		return;
	grep->path = found->path;
	grep->file_count++;
	if (found->type == DT_LNK) {
		report_skipped(grep->page, found->path, LINK_NOT_FOLLOWED);
		return;
	}
	int error = search_file(grep, found->directory, found->name);
	if (error)
		print_warning(found->path, strerrordesc_np(error));
}

static void compile_regex(struct grep *grep, struct arena *arena, const char *pattern,
			  bool ignore_case)
{
	int error;
	size_t offset;
	PCRE2_UCHAR reason[200];
	grep->is_literal = !strpbrk(pattern, SPECIAL_CHARACTERS);
	/* So that ^ and $ also match at a lone CR, and . matches it. \C could leave the matcher
	 * inside a character. */
	pcre2_compile_context *options = pcre2_compile_context_create(nullptr);
	if (!options)
		fail_with_message("cannot allocate memory for the pattern");
	pcre2_set_newline(options, PCRE2_NEWLINE_ANYCRLF);
	grep->code =
		pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
			      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_DOTALL |
				      PCRE2_NEVER_BACKSLASH_C | (ignore_case ? PCRE2_CASELESS : 0),
			      &error, &offset, options);
	pcre2_compile_context_free(options);
	if (!grep->code) {
		pcre2_get_error_message(error, reason, sizeof(reason));
		fail_with_message(arena_format(arena, "the pattern is wrong at byte %zu: %s",
					       offset, (const char *)reason));
	}
	uint32_t has_cr_or_lf = 0;
	pcre2_pattern_info(grep->code, PCRE2_INFO_HASCRORLF, &has_cr_or_lf);
	grep->has_line_ending = has_cr_or_lf || strstr(pattern, "\\R");
	grep->has_byte_order_mark = strcasestr(pattern, "\\x{feff}") || strstr(pattern, "\ufeff");
	for (const char *next = pattern; *next; next++)
		grep->has_non_ascii |= (unsigned char)*next >= 0x80;
	/* If the profile denies executable memory, JIT compilation fails and PCRE2 interprets the
	 * pattern. */
	pcre2_jit_compile(grep->code, PCRE2_JIT_COMPLETE);
	grep->match = pcre2_match_data_create(1, nullptr);
	grep->context = pcre2_match_context_create(nullptr);
	pcre2_jit_stack_assign(grep->context, nullptr,
			       pcre2_jit_stack_create(32 << 10, JIT_STACK_LIMIT, nullptr));
}

void run_grep(char *const *arguments, struct page *page)
{
	struct arena arena = { 0 };
	const char *path = arguments[FILE_ARGUMENT_PATH], *glob = arguments[FILE_ARGUMENT_GLOB];
	struct grep grep = { .page = page, .path = path };
	compile_regex(&grep, &arena, arguments[FILE_ARGUMENT_PATTERN],
		      *arguments[FILE_ARGUMENT_IGNORE_CASE]);

	int error = *path ? search_file(&grep, AT_FDCWD, path) : EISDIR;
	if (error == ENXIO)
		fail_with_message("only a regular file or a directory can be searched");
	if (error && error != EISDIR)
		fail_with_errno(path, error);
	if (error)
		search_run(&(struct search){ path, *glob ? glob : "*", .wildcards_match_dot = true,
					     .matches_basename = true, page, search_matched_file,
					     &grep });
	if (error && *glob && grep.file_count == 0)
		fputs("No file was searched: none matches `glob`, which is relative to `path`.\n",
		      stderr);
	else if (grep.has_line_ending && page->seen == 0)
		fputs("No match. Each line is matched separately, so a match cannot span lines.\n",
		      stderr);
	free(grep.converted);
	arena_free(&arena);
}
