/*
 * Lists the completions at an offset. Uses tokens instead of the syntax tree, because an incomplete
 * statement rarely parses.
 */
#include <ctype.h>

#include "base/strings.h"
#include "compiler/model/keywords.h"
#include "tools/editor/assist.h"

struct completer {
	struct arena *arena;
	const struct analysis *analysis;
	struct cursor cursor;
	struct completions completions;
	struct map seen;
};

static void add_completion(struct completer *completer, const char *word, const char *detail)
{
	if (map_add_string(completer->arena, &completer->seen, word))
		PUSH(completer->arena, &completer->completions, { word, detail });
}

/* Each word in `words` is followed by a space. */
static void add_keywords(struct completer *completer, const char *words)
{
	for (size_t length; (length = strcspn(words, " ")); words += length + 1)
		add_completion(completer, arena_copy_substring(completer->arena, words, length),
			       "keyword");
}

static void add_keyword_table(struct completer *completer, const struct keyword_table *keywords)
{
	FOR_EACH(word, keywords)
		add_completion(completer, word->name, keywords->noun);
}

/* If `noun` is nullptr, adds every name that a deployment declares. */
static void add_names(struct completer *completer, const char *noun)
{
	FOR_EACH(name, &completer->analysis->names.names) {
		bool is_value = strings_equal(name->noun, "value");
		bool is_match = noun ? strings_equal(name->noun, noun)
				     : !is_value && !strings_equal(name->noun, "profile");
		if (is_match)
			add_completion(completer,
				       is_value ? arena_format(completer->arena, "$%s", name->name)
						: name->name,
				       name->noun);
	}
}

static void add_constants(struct completer *completer, const struct constant *(*table)(size_t *),
			  const char *detail)
{
	size_t count;
	const struct constant *constants = table(&count);
	for (size_t i = 0; i < count; i++)
		add_completion(completer, constants[i].name, detail);
}

static void add_syscalls(struct completer *completer)
{
	size_t count;
	const struct syscall *table = get_syscall_table(&count);
	add_completion(completer, "@all", "syscall group");
	for (size_t i = 0; i < count; i++) {
		add_completion(completer, table[i].name,
			       format_syscall_signature(completer->arena, &table[i]));
		add_completion(completer, arena_format(completer->arena, "@%s", table[i].group),
			       "syscall group");
	}
}

static void add_arguments(struct completer *completer)
{
	FOR_EACH(word, &completer->cursor.words) {
		const struct syscall *call = find_syscall_by_name(*word);
		for (unsigned i = 0; call && i < call->argument_count; i++)
			add_completion(completer, call->arguments[i].name,
				       format_syscall_signature(completer->arena, call));
		if (strings_equal(*word, "where"))
			return;
	}
}

static bool is_one_of(const char *word, const char *words)
{
	for (size_t length; (length = strcspn(words, " ")); words += length + 1)
		if (length == strlen(word) && strncmp(words, word, length) == 0)
			return true;
	return false;
}

static void complete_syscall_rule(struct completer *completer, const char *last)
{
	if (strings_equal(last, "on")) {
		for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
			add_completion(completer, get_arch_info(arch)->name, "architecture");
	} else if (!cursor_has_word(&completer->cursor, "where")) {
		if (is_one_of(last, "syscall , "))
			add_syscalls(completer);
		else
			add_keywords(completer, "on where with ");
	} else if (is_one_of(last, "where and or not ( ")) {
		add_arguments(completer);
	} else if (is_one_of(last, "== != < <= > >= has { , | & ")) {
		add_constants(completer, get_constant_table, "constant");
	} else {
		add_keywords(completer, "and or in has with ");
	}
}

static void complete_rule(struct completer *completer, const char *last)
{
	if (cursor_has_word(&completer->cursor, "syscall")) {
		complete_syscall_rule(completer, last);
	} else if (cursor_has_word(&completer->cursor, "on")) {
		add_names(completer, "value");
		add_keywords(completer, "optional ");
	} else if (is_one_of(last, "allow deny can cannot , ")) {
		add_keyword_table(completer, &file_right_keywords);
		add_keyword_table(completer, &scope_keywords);
		add_keywords(completer, "syscall ");
	} else if (find_keyword(&port_verb_keywords, last)) {
		add_keyword_table(completer, &protocol_keywords);
		add_keywords(completer, "on ");
	} else {
		add_keywords(completer, strings_equal(last, "assert")	      ? "can cannot "
					: find_keyword(&scope_keywords, last) ? "outside "
									      : "on ");
	}
}

/* Adds the literal keywords in the syntax of statement `keyword`. */
static void add_form_keywords(struct completer *completer, const char *keyword)
{
	struct completions statements =
		list_block_statements(completer->arena, completer->cursor.block);
	FOR_EACH(statement, &statements) {
		const char *next = strings_equal(statement->word, keyword)
					   ? statement->detail + strlen(keyword)
					   : "";
		for (size_t length; *(next += strspn(next, " []|")); next += length) {
			length = strcspn(next, " []|");
			if (islower((unsigned char)*next))
				add_completion(completer,
					       arena_copy_substring(completer->arena, next, length),
					       statement->detail);
		}
	}
}

static void complete_statement(struct completer *completer)
{
	static const struct {
		const char *keyword;
		const struct keyword_table *keywords;
	} lists[] = { { "limit", &limit_keywords },
		      { "private", &private_keywords },
		      { "waive", &claim_keywords },
		      { "outbox", &outbox_keywords },
		      { "restart", &restart_keywords } };
	const struct cursor *cursor = &completer->cursor;
	const char *first = cursor->words.items[0],
		   *last = cursor->words.items[cursor->words.count - 1];
	bool in_deployment = *cursor->block && !strings_equal(cursor->block, "profile");
	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		if (!strings_equal(first, lists[i].keyword))
			continue;
		add_keyword_table(completer, strings_equal(cursor->block, "kubernetes")
						     ? &unsupported_feature_keywords
						     : lists[i].keywords);
		if (in_deployment && lists[i].keywords == &limit_keywords)
			add_keyword_table(completer, &capacity_keywords);
		return;
	}

	bool is_rule = is_one_of(first, "allow deny assert default ");
	if (strings_equal(first, "use")) {
		for (const struct standard_module *module = standard_modules; module->name;
		     module++)
			add_completion(completer,
				       arena_format(completer->arena, "\"%s\"", module->name),
				       "standard module");
	} else if (is_rule && strings_equal(last, "with")) {
		add_keywords(completer, "kill trap ");
		add_constants(completer, get_errno_table, "errno");
	} else if (cursor_has_word(cursor, "extends") ||
		   (strings_equal(last, "as") && is_one_of(first, "tool files "))) {
		add_names(completer, "profile");
	} else if (is_rule && !strings_equal(cursor->block, "deployment") &&
		   !cursor_has_word(cursor, "->")) {
		complete_rule(completer, last);
	} else {
		add_form_keywords(completer, first);
		add_names(completer, in_deployment ? nullptr : "value");
	}
}

static bool is_word_character(char character)
{
	return character && (isalnum((unsigned char)character) || strchr("_-.$@", character));
}

struct completions complete_at(struct arena *arena, const struct analysis *analysis,
			       uint32_t offset)
{
	const struct source *source = analysis->source;
	uint32_t start = offset;
	while (start > source->start && is_word_character(*source_get_text_at(source, start - 1)))
		start--;
	struct completer completer = { arena, analysis, get_cursor_context(arena, analysis, start),
				       .completions.replaced = { start, offset } };
	const struct token *string = find_token_at(analysis, offset);
	if (string && *source_get_text_at(source, string->at.lo) == '"' && string->at.lo < offset) {
		completer.completions.replaced = string->at;
		if (!strings_equal(completer.cursor.words.items[0], "use"))
			return completer.completions;
	}

	if (start < offset && *source_get_text_at(source, start) == '$') {
		add_names(&completer, "value");
	} else if (completer.cursor.words.count) {
		complete_statement(&completer);
	} else {
		struct completions statements =
			list_block_statements(arena, completer.cursor.block);
		FOR_EACH(statement, &statements)
			add_completion(&completer, statement->word, statement->detail);
	}
	return completer.completions;
}
