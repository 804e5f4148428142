/* The lexer. It also decides which line breaks end a statement. */

%option reentrant bison-bridge bison-locations prefix="policy_" extra-type="struct parser_state *"
%option noyywrap nodefault noinput nounput never-interactive 8bit warn

%{
#include "base/strings.h"
#include "grammar/parser.h"
#include "grammar/tokens.h"

#define YYSTYPE POLICY_STYPE
#define YYLTYPE struct span
#define YY_DECL static int scan_next_token(YYSTYPE *yylval_param, YYLTYPE *yylloc_param, void *yyscanner)

#define YY_USER_ACTION \
	*yylloc = (struct span){ yyextra->offset, yyextra->offset + (uint32_t)yyleng }; \
	yyextra->offset = yylloc->hi;

#define NODE(token, created) return (yylval->node = (created)) ? (token) : TOKEN_POLICY_error
#define WORD(token) NODE(token, scan_name(yyextra, NODE_WORD, *yylloc, 0))
/* These words are keywords only where a statement starts. */
#define OPENER(token) if (starts_statement(yyextra)) return token; WORD(TOKEN_WORD)

static bool starts_statement(const struct parser_state *scan);
static bool line_break_ends_statement(struct parser_state *scan);
%}

TAIL		[\x80-\xbf]
/* UTF-8, without the control characters and direction overrides that could hide a rule. */
WIDE2		\xc2[\xa0-\xbf]|[\xc3-\xdf]{TAIL}
WIDE3		\xe0[\xa0-\xbf]{TAIL}|[\xe1\xe3-\xec\xee\xef]{TAIL}{2}|\xed[\x80-\x9f]{TAIL}
PUNCTUATION	\xe2(\x80[\x80-\xa7\xaf-\xbf]|\x81[\x80-\xa5\xaa-\xbf]|[\x82-\xbf]{TAIL})
WIDE4		\xf0[\x90-\xbf]{TAIL}{2}|[\xf1-\xf3]{TAIL}{3}|\xf4[\x80-\x8f]{TAIL}{2}
WIDE		{WIDE2}|{WIDE3}|{PUNCTUATION}|{WIDE4}

COMMENT		#([\t -~]|{WIDE})*
STRING		\"([\t !#-\[\]-~]|\\[ -~]|{WIDE})*\"
NAME		[A-Za-z_][A-Za-z0-9_]*([-.][A-Za-z0-9_]+)*
NUMBER		-?[0-9]+(\.[0-9]+)?[A-Za-z0-9]*

%s QUESTION
%x BARE_SUFFIX

%%

[ \t]+|{COMMENT}	;
\r?\n([ \t]*{COMMENT}?\r?\n)*[ \t]*	{
		yylloc->hi = yylloc->lo;
		if (!yyextra->is_question && line_break_ends_statement(yyextra))
			return TOKEN_LINE_END;
	}

"allow"		{ OPENER(TOKEN_ALLOW); }
"assert"	{ OPENER(TOKEN_ASSERT); }
"avpol"		{ OPENER(TOKEN_AVPOL); }
"default"	{ OPENER(TOKEN_DEFAULT); }
"deny"		{ if (yyextra->previous_token == TOKEN_DEFAULT) return TOKEN_DENY; OPENER(TOKEN_DENY); }
"deployment"	{ OPENER(TOKEN_DEPLOYMENT); }
"env"		{ if (yyextra->previous_token == TOKEN_FROM) WORD(TOKEN_FROM_ENV); OPENER(TOKEN_ENV); }
"let"		{ OPENER(TOKEN_LET); }
"limit"		{ OPENER(TOKEN_LIMIT); }
"param"		{ OPENER(TOKEN_PARAM); }
"private"	{ OPENER(TOKEN_PRIVATE); }
"profile"	{ OPENER(TOKEN_PROFILE); }
"use"		{ OPENER(TOKEN_USE); }
"waive"		{ OPENER(TOKEN_WAIVE); }
"workdir"	{ OPENER(TOKEN_WORKDIR); }

"extends"	WORD(TOKEN_EXTENDS);
"from"		WORD(TOKEN_FROM);
"has"		WORD(TOKEN_HAS);
"in"		WORD(TOKEN_IN);
"on"		WORD(TOKEN_ON);
"optional"	WORD(TOKEN_OPTIONAL);
"syscall"	WORD(TOKEN_SYSCALL);
"under"		WORD(TOKEN_UNDER);
"with"		WORD(TOKEN_WITH);
"and"		return TOKEN_AND;
"not"		return TOKEN_NOT;
"or"		return TOKEN_OR;
"where"		return TOKEN_WHERE;

{NAME}		WORD(TOKEN_WORD);
"$"{NAME}	NODE(TOKEN_VARIABLE, scan_name(yyextra, NODE_VARIABLE, *yylloc, 1));
"@"{NAME}	NODE(TOKEN_GROUP, scan_name(yyextra, NODE_GROUP, *yylloc, 1));
{NUMBER}	NODE(TOKEN_NUMBER, scan_number(yyextra, *yylloc));
{STRING}	NODE(TOKEN_STRING, scan_string(yyextra, *yylloc));

	/* In a question, a path without quotes runs to the end, and may follow a parameter. */
<QUESTION>"/"([^ "\n][^\n]*)?	{
		if (yyextra->previous_token != TOKEN_VARIABLE && yyextra->previous_token != TOKEN_STRING)
			NODE(TOKEN_STRING, scan_name(yyextra, NODE_STRING, *yylloc, 0));
		if (yyleng > 1)
			BEGIN(BARE_SUFFIX);
		yyless(1);
		yyextra->offset = yylloc->hi = yylloc->lo + 1;
		return TOKEN_SLASH;
	}
<BARE_SUFFIX>(.|\n)+	NODE(TOKEN_STRING, scan_name(yyextra, NODE_STRING, *yylloc, 0));

"("		{ yyextra->open_parentheses++; return TOKEN_OPEN; }
")"		{ yyextra->open_parentheses -= yyextra->open_parentheses > 0; return TOKEN_CLOSE; }
"{"		{
		/* A rule has no block, so even a misplaced set must not close the profile's. */
		int previous = yyextra->previous_token, opening = yyextra->opening_token;
		bool in_rule = opening == TOKEN_ALLOW || opening == TOKEN_DENY || opening == TOKEN_ASSERT;
		yyextra->in_set = previous == TOKEN_IN || previous == TOKEN_ASSIGN ||
				  (in_rule && !starts_statement(yyextra));
		if (yyextra->in_set)
			return TOKEN_SET_OPEN;
		PUSH(yyextra->diagnostics->arena, &yyextra->open_blocks, *yylloc);
		return TOKEN_BLOCK_OPEN;
	}
"}"		{
		bool was_set = yyextra->in_set;
		yyextra->in_set = false;
		if (!was_set)
			yyextra->opening_token = TOKEN_BLOCK_CLOSE;
		yyextra->open_blocks.count -= !was_set && yyextra->open_blocks.count > 0;
		return was_set ? TOKEN_SET_CLOSE : TOKEN_BLOCK_CLOSE;
	}
";"		return TOKEN_SEMICOLON;
","		return TOKEN_COMMA;
"/"		return TOKEN_SLASH;
"|"		return TOKEN_BAR;
"&"		return TOKEN_AMPERSAND;
".."		return TOKEN_RANGE;
"->"		return TOKEN_ARROW;
"="		return TOKEN_ASSIGN;
"=="		return TOKEN_EQUAL;
"!="		return TOKEN_NOT_EQUAL;
"<"		return TOKEN_LESS;
"<="		return TOKEN_AT_MOST;
">"		return TOKEN_GREATER;
">="		return TOKEN_AT_LEAST;

\"([^"\\\r\n]|\\[^\r\n]?)*\"?	|
'[^'\r\n]*'?	|
("&&"|"||"|"//"|\xe2\x80\x9c)[^\r\n]*	|
[\xc2-\xf4]{TAIL}+	|
.		{
		/* Report only the first of consecutive invalid tokens. */
		if (yyextra->previous_token != TOKEN_POLICY_error)
			scan_report_invalid_character(yyextra, *yylloc);
		return TOKEN_POLICY_error;
	}

<<EOF>>		{
		*yylloc = (struct span){ yyextra->offset, yyextra->offset };
		return starts_statement(yyextra) || yyextra->is_question ? TOKEN_YYEOF : TOKEN_LINE_END;
	}

%%

static bool starts_statement(const struct parser_state *scan)
{
	int previous = scan->previous_token;
	return previous == TOKEN_START_POLICY || previous == TOKEN_LINE_END ||
	       previous == TOKEN_SEMICOLON || previous == TOKEN_BLOCK_OPEN;
}

static bool next_is_one_of(const struct parser_state *scan, const char *const *words)
{
	const char *next = source_get_text_at(scan->source, scan->offset);
	for (; *words; words++)
		if (*next == **words && string_starts_with(next, *words) &&
		    strchr(" \t\r\n", next[strlen(*words)]))
			return true;
	return false;
}

static bool expects_operand(int token)
{
	static const int tokens[] = { TOKEN_COMMA, TOKEN_SLASH, TOKEN_BAR, TOKEN_ASSIGN,
				      TOKEN_AND, TOKEN_OR, TOKEN_WHERE, TOKEN_ON,
				      TOKEN_SYSCALL, TOKEN_EXTENDS };
	for (size_t i = 0; i < ARRAY_LEN(tokens); i++)
		if (tokens[i] == token)
			return true;
	return false;
}

static bool line_break_ends_statement(struct parser_state *scan)
{
	static const char *const continuing[] = { "and", "or", "where", "with", "{", nullptr };
	static const char *const opening[] = { "allow", "assert", "deny", "env", "let", "limit",
					       "param", "private", "profile", "waive", "workdir",
					       nullptr };
	static const char *const closing[] = { "}", nullptr };

	bool unfinished = scan->open_parentheses || scan->in_set || expects_operand(scan->previous_token);
	if (!unfinished)
		return !next_is_one_of(scan, continuing);

	/* An unclosed bracket must not consume the following statements. */
	if (!next_is_one_of(scan, opening) && (scan->in_set || !next_is_one_of(scan, closing)))
		return false;
	scan->open_parentheses = 0;
	scan->in_set = false;
	return true;
}

int policy_lex(YYSTYPE *value, YYLTYPE *at, void *scanner)
{
	struct parser_state *scan = yyget_extra(scanner);
	if (!scan->previous_token) {
		*at = (struct span){ scan->offset, scan->offset };
		return scan->previous_token = scan->first_token;
	}
	if (diagnostics_are_full(scan->diagnostics))
		return TOKEN_YYEOF;
	int token = scan_next_token(value, at, scanner);
	if (--*scan->remaining_tokens == 0) {
		report_error(scan->diagnostics, "too-large", *at, "the policy has too many tokens");
		scan->diagnostics->has_reached_limit = true;
	}
	if (starts_statement(scan)) {
		scan->opening_token = token;
		scan->opening = *at;
	}
	if (token != TOKEN_YYEOF)
		scan->previous_token = token;
	return token;
}

static yyscan_t create_scanner(struct parser_state *scan)
{
	yyscan_t scanner;
	if (yylex_init_extra(scan, &scanner) != 0)
		yy_fatal_error("out of memory", nullptr);
	scan->offset = scan->source->start;
	yy_scan_bytes(scan->source->text, (int)scan->source->size, scanner);
	struct yyguts_t *yyg = scanner;
	BEGIN(scan->is_question ? QUESTION : INITIAL);
	return scanner;
}

static struct statements parse_source(const struct source *source, struct diagnostics *diagnostics,
			       size_t *remaining_tokens, int first_token)
{
	struct parser_state scan = {
		.arena = diagnostics->arena,
		.source = source,
		.diagnostics = diagnostics,
		.remaining_tokens = remaining_tokens,
		.first_token = first_token,
		.is_question = first_token == TOKEN_START_QUESTION,
	};
	if (!scan_check_encoding(&scan))
		return scan.result;
	yyscan_t scanner = create_scanner(&scan);
	policy_parse(scanner, &scan);
	yylex_destroy(scanner);
	return scan.result;
}

static enum token_kind get_token_kind(int token)
{
	switch (token) {
	case TOKEN_WORD: return TOKEN_KIND_NAME;
	case TOKEN_OPEN: return TOKEN_KIND_OPEN;
	case TOKEN_CLOSE: return TOKEN_KIND_CLOSE;
	case TOKEN_BLOCK_OPEN: return TOKEN_KIND_BLOCK_OPEN;
	case TOKEN_BLOCK_CLOSE: return TOKEN_KIND_BLOCK_CLOSE;
	case TOKEN_SET_OPEN: return TOKEN_KIND_SET_OPEN;
	case TOKEN_SET_CLOSE: return TOKEN_KIND_SET_CLOSE;
	case TOKEN_COMMA: return TOKEN_KIND_COMMA;
	case TOKEN_SEMICOLON: return TOKEN_KIND_SEMICOLON;
	case TOKEN_RANGE: return TOKEN_KIND_RANGE;
	case TOKEN_LINE_END: return TOKEN_KIND_LINE_END;
	default: return TOKEN_KIND_OTHER;
	}
}

struct tokens scan_tokens(struct arena *arena, const struct source *source)
{
	enum { TOKENS_PER_ARENA = 4096 };
	struct arena nodes = { 0 }, scratch = { 0 };
	struct diagnostics ignored = { .arena = &scratch };
	size_t remaining_tokens = POLICY_TOKEN_LIMIT;
	struct parser_state scan = { &nodes, source, &ignored, &remaining_tokens, .previous_token = TOKEN_START_POLICY };
	yyscan_t scanner = create_scanner(&scan);
	struct tokens tokens = { 0 };
	YYSTYPE value;
	struct span at;
	for (int token; (token = policy_lex(&value, &at, scanner)) != TOKEN_YYEOF;) {
		PUSH(arena, &tokens, { get_token_kind(token), at });
		if (tokens.count % TOKENS_PER_ARENA == 0)
			arena_free(&nodes);
	}
	yylex_destroy(scanner);
	arena_free(&nodes);
	arena_free(&scratch);
	return tokens;
}

struct statements parse_policy(const struct source *source, struct diagnostics *diagnostics,
			       size_t *remaining_tokens)
{
	return parse_source(source, diagnostics, remaining_tokens, TOKEN_START_POLICY);
}

const struct statement *parse_question(const struct source *source, struct diagnostics *diagnostics)
{
	size_t errors = diagnostics->error_count, remaining_tokens = SIZE_MAX;
	struct statements parsed = parse_source(source, diagnostics, &remaining_tokens, TOKEN_START_QUESTION);
	return diagnostics->error_count == errors && parsed.count ? parsed.items[0] : nullptr;
}
