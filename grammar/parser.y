/* The parser, which builds the syntax tree. compiler/resolve checks names and values later. */

%require "3.8"
%define api.pure full
%define api.prefix {policy_}
%define api.token.prefix {TOKEN_}
%define api.location.type {struct span}
%define parse.error custom
%define parse.lac full
%define lr.type ielr
%locations
%expect 0
%param {void *scanner}
%parse-param {struct parser_state *scan}

%code requires {
#include "grammar/scan.h"
}

%code provides {
int policy_lex(POLICY_STYPE *value, struct span *at, void *scanner);
}

%code {
/* The generated parser counts errors in a variable that it never reads. */
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"

#define YYINITDEPTH NESTING_LIMIT
#define YYMAXDEPTH NESTING_LIMIT

/* An empty part at the end adds nothing to the span. */
#define YYLLOC_DEFAULT(span_, parts, count) \
	((span_) = (struct span){ (count) ? YYRHSLOC(parts, 1).lo : YYRHSLOC(parts, 0).hi, \
				  YYRHSLOC(parts, count).hi })

#define STATEMENT(kind_, at_, ...) \
	NEW(scan->arena, struct statement, .kind = (kind_), .at = (at_), __VA_ARGS__)
#define THROUGH(first, last) ((struct span){ (first).lo, (last).hi })

static struct node *create_node(struct parser_state *scan, enum node_kind kind, struct span at,
			   const struct node *first, const struct node *second);
static struct node *append_operand(struct parser_state *scan, enum node_kind kind, struct node *left,
			  const struct node *right);
static struct node *set_name(struct node *node, const struct node *name);
static struct nodes append_terms(struct parser_state *scan, struct nodes phrase, const struct node *terms);
static struct statements append_statement(struct parser_state *scan, struct statements list,
					const struct statement *statement);
static void yyerror(struct span *at, void *scanner, struct parser_state *scan, const char *message);
}

%union {
	struct node *node;
	struct nodes nodes;
	struct statement *statement;
	struct statements statements;
	enum comparison comparison;
	bool flag;
}

%token START_POLICY START_QUESTION
%token YYEOF 0 "the end of the file"
%token <node> WORD "a name" STRING "a string" NUMBER "a number" VARIABLE "a $name" GROUP "a @group"
%token ALLOW "`allow`" ASSERT "`assert`" AVPOL "`avpol`" DEFAULT "`default`" DENY "`deny`"
%token DEPLOYMENT "`deployment`" ENV "`env`" LET "`let`" LIMIT "`limit`" PARAM "`param`"
%token PRIVATE "`private`" PROFILE "`profile`" USE "`use`" WAIVE "`waive`" WORKDIR "`workdir`"
%token <node> EXTENDS "`extends`" FROM "`from`" FROM_ENV "the word `env`" HAS "`has`" IN "`in`"
%token <node> ON "`on`" OPTIONAL "`optional`" SYSCALL "`syscall`" UNDER "`under`" WITH "`with`"
%token AND "`and`" NOT "`not`" OR "`or`" WHERE "`where`"
%token OPEN "`(`" CLOSE "`)`" BLOCK_OPEN "`{`" BLOCK_CLOSE "`}`"
%token SET_OPEN "a set" SET_CLOSE "the set's `}`"
%token COMMA "`,`" SLASH "`/`" BAR "`|`" AMPERSAND "`&`" RANGE "`..`" ARROW "`->`" ASSIGN "`=`"
%token EQUAL "`==`" NOT_EQUAL "`!=`" LESS "`<`" AT_MOST "`<=`" GREATER "`>`" AT_LEAST "`>=`"
%token SEMICOLON "`;`" LINE_END "the end of the line"

%type <statements> declarations rules rule_block settings setting_block
%type <statement> declaration let rule setting claim
%type <flag> verdict optional
%type <node> name keyword names words parents origin fallback bound architecture where action
%type <node> limits limit values value joined bits atom set term terms arguments argument
%type <node> condition conjunction negation operand
%type <nodes> phrase
%type <comparison> comparison

%%

start
	: START_POLICY declarations	{ scan->result = $2; }
	| START_QUESTION claim		{ scan->result = append_statement(scan, scan->result, $2); }
	;

end: LINE_END | SEMICOLON;

/* Files */

declarations
	: %empty			{ $$ = (struct statements){ 0 }; }
	| declarations end		{ $$ = $1; }
	| declarations declaration end	{ scan->result = $$ = append_statement(scan, $1, $2); }
	| declarations error end	{ $$ = $1; yyerrok; }
	| declarations error setting_block end { $$ = $1; yyerrok; }
	;

declaration
	: AVPOL NUMBER	{ $$ = STATEMENT(STATEMENT_VERSION, @$, .value = $2); }
	| USE STRING	{ $$ = STATEMENT(STATEMENT_USE, @$, .value = $2); }
	| let
	| PROFILE name parents rule_block {
		$$ = STATEMENT(STATEMENT_PROFILE, THROUGH(@1, @3), .name = $2, .subjects = $3,
			       .has_body = true, .body = $4);
	}
	| DEPLOYMENT name setting_block {
		$$ = STATEMENT(STATEMENT_DEPLOYMENT, THROUGH(@1, @2), .name = $2, .has_body = true,
			       .body = $3);
	}
	;

let
	: LET name ASSIGN values { $$ = STATEMENT(STATEMENT_LET, @$, .name = $2, .value = $4); }
	| LET name ASSIGN set	 { $$ = STATEMENT(STATEMENT_LET, @$, .name = $2, .value = $4); }
	;

parents: %empty { $$ = nullptr; } | EXTENDS names { $$ = $2; };

/* Profiles */

rule_block
	: BLOCK_OPEN rules BLOCK_CLOSE		{ $$ = $2; }
	| BLOCK_OPEN rules rule BLOCK_CLOSE	{ $$ = append_statement(scan, $2, $3); }
	| BLOCK_OPEN rules error BLOCK_CLOSE	{ $$ = $2; yyerrok; }
	;

rules
	: %empty		{ $$ = (struct statements){ 0 }; }
	| rules end		{ $$ = $1; }
	| rules rule end	{ $$ = append_statement(scan, $1, $2); }
	| rules error end	{ $$ = $1; yyerrok; }
	;

rule
	: let
	| PARAM name WORD origin fallback bound {
		$$ = STATEMENT(STATEMENT_PARAMETER, @$, .name = $2, .qualifier = $3, .origin = $4,
			       .value = $5, .bound = $6);
	}
	| verdict words ON values optional {
		$$ = STATEMENT(STATEMENT_FILE_RULE, @$, .deny = $1, .subjects = $2, .value = $4,
			       .optional = $5);
	}
	| verdict words WORD {
		$$ = STATEMENT(STATEMENT_REACH_RULE, @$, .deny = $1, .subjects = $2, .qualifier = $3);
	}
	| verdict words WORD values {
		$$ = STATEMENT(STATEMENT_REACH_RULE, @$, .deny = $1, .subjects = $2, .qualifier = $3,
			       .value = $4);
	}
	| verdict SYSCALL values architecture where action {
		$$ = STATEMENT(STATEMENT_SYSCALL_RULE, @$, .deny = $1, .subjects = $3,
			       .qualifier = $4, .condition = $5, .value = $6);
	}
	| DEFAULT DENY WITH atom { $$ = STATEMENT(STATEMENT_DEFAULT, @$, .value = $4); }
	| ENV name ASSIGN value	{ $$ = STATEMENT(STATEMENT_ENVIRONMENT, @$, .name = $2, .value = $4); }
	| ENV name WORD		{ $$ = STATEMENT(STATEMENT_ENVIRONMENT, @$, .name = $2, .qualifier = $3); }
	| LIMIT limits		{ $$ = STATEMENT(STATEMENT_LIMIT, @$, .subjects = $2); }
	| WORKDIR value		{ $$ = STATEMENT(STATEMENT_WORKDIR, @$, .value = $2); }
	| WAIVE words		{ $$ = STATEMENT(STATEMENT_WAIVE, @$, .subjects = $2); }
	| PRIVATE words		{ $$ = STATEMENT(STATEMENT_PRIVATE, @$, .subjects = $2); }
	| ASSERT claim		{ $$ = $2; $$->at = @$; }
	;

verdict: ALLOW { $$ = false; } | DENY { $$ = true; };
optional: %empty { $$ = false; } | OPTIONAL { $$ = true; };
origin: %empty { $$ = nullptr; } | FROM FROM_ENV STRING { $$ = $3; };
fallback: %empty { $$ = nullptr; } | ASSIGN value { $$ = $2; };
bound: %empty { $$ = nullptr; } | UNDER value { $$ = $2; };
architecture: %empty { $$ = nullptr; } | ON WORD { $$ = $2; };
where: %empty { $$ = nullptr; } | WHERE condition { $$ = $2; };
action: %empty { $$ = nullptr; } | WITH atom { $$ = $2; };

limits
	: limit			{ $$ = create_node(scan, NODE_LIST, @$, $1, nullptr); }
	| limits COMMA limit	{ $$ = append_operand(scan, NODE_LIST, $1, $3); }
	;

limit: WORD atom { $$ = set_name(create_node(scan, NODE_BINDING, @$, $2, nullptr), $1); };

claim: phrase where { $$ = STATEMENT(STATEMENT_ASSERT, @$, .phrase = $1, .condition = $2); };

/* Conditions */

condition
	: conjunction
	| condition OR conjunction	{ $$ = append_operand(scan, NODE_OR, $1, $3); }
	;

conjunction
	: negation
	| conjunction AND negation	{ $$ = append_operand(scan, NODE_AND, $1, $3); }
	;

negation
	: NOT negation		{ $$ = create_node(scan, NODE_NOT, @$, $2, nullptr); }
	| OPEN condition CLOSE	{ $$ = $2; $$->at = @$; }
	| operand comparison bits {
		$$ = create_node(scan, NODE_COMPARISON, @$, $1, $3);
		$$->comparison = $2;
	}
	| operand IN set {
		$$ = create_node(scan, NODE_COMPARISON, @$, $1, $3);
		$$->comparison = COMPARE_IN;
	}
	;

operand
	: name
	| OPEN name AMPERSAND bits CLOSE { $$ = create_node(scan, NODE_MASKED, @$, $2, $4); }
	| OPEN name AMPERSAND OPEN bits CLOSE CLOSE { $$ = create_node(scan, NODE_MASKED, @$, $2, $5); }
	;

comparison
	: EQUAL		{ $$ = COMPARE_EQUAL; }
	| NOT_EQUAL	{ $$ = COMPARE_NOT_EQUAL; }
	| LESS		{ $$ = COMPARE_LESS; }
	| AT_MOST	{ $$ = COMPARE_AT_MOST; }
	| GREATER	{ $$ = COMPARE_GREATER; }
	| AT_LEAST	{ $$ = COMPARE_AT_LEAST; }
	| IN		{ $$ = COMPARE_IN; }
	| HAS		{ $$ = COMPARE_HAS; }
	;

/* Deployments */

setting_block
	: BLOCK_OPEN settings BLOCK_CLOSE		{ $$ = $2; }
	| BLOCK_OPEN settings setting BLOCK_CLOSE	{ $$ = append_statement(scan, $2, $3); }
	| BLOCK_OPEN settings error BLOCK_CLOSE		{ $$ = $2; yyerrok; }
	;

settings
	: %empty		{ $$ = (struct statements){ 0 }; }
	| settings end		{ $$ = $1; }
	| settings setting end	{ $$ = append_statement(scan, $1, $2); }
	| settings error end	{ $$ = $1; yyerrok; }
	| settings error setting_block end { $$ = $1; yyerrok; }
	;

setting
	: rule
	| verdict words ARROW values {
		$$ = STATEMENT(STATEMENT_EDGE, @$, .deny = $1, .subjects = $2, .value = $4);
	}
	| verdict words ARROW values ON values {
		$$ = STATEMENT(STATEMENT_EDGE, @$, .deny = $1, .subjects = $2, .value = $4,
			       .qualifier = $6);
	}
	| WORD		{ $$ = STATEMENT(STATEMENT_SETTING, @$, .name = $1); }
	| WORD setting_block {
		$$ = STATEMENT(STATEMENT_SETTING, @1, .name = $1, .has_body = true, .body = $2);
	}
	| WORD phrase	{ $$ = STATEMENT(STATEMENT_SETTING, @$, .name = $1, .phrase = $2); }
	| WORD phrase setting_block {
		$$ = STATEMENT(STATEMENT_SETTING, THROUGH(@1, @2), .name = $1, .phrase = $2,
			       .has_body = true, .body = $3);
	}
	;

phrase
	: terms		{ $$ = append_terms(scan, (struct nodes){ 0 }, $1); }
	| phrase terms	{ $$ = append_terms(scan, $1, $2); }
	;

terms
	: term
	| terms COMMA term	{ $$ = append_operand(scan, NODE_LIST, $1, $3); }
	;

term
	: value
	| keyword
	| FROM_ENV
	| WORD OPEN CLOSE		{ $$ = set_name(create_node(scan, NODE_CALL, @$, nullptr, nullptr), $1); }
	| WORD OPEN arguments CLOSE	{ $$ = set_name($3, $1); $$->kind = NODE_CALL; $$->at = @$; }
	;

arguments
	: argument			{ $$ = create_node(scan, NODE_LIST, @$, $1, nullptr); }
	| arguments COMMA argument	{ $$ = append_operand(scan, NODE_LIST, $1, $3); }
	;

argument
	: value
	| name ASSIGN value	{ $$ = set_name(create_node(scan, NODE_BINDING, @$, $3, nullptr), $1); }
	| name ASSIGN set	{ $$ = set_name(create_node(scan, NODE_BINDING, @$, $3, nullptr), $1); }
	;

/* Values */

set
	: SET_OPEN values SET_CLOSE		{ $$ = $2; $$->at = @$; }
	| SET_OPEN values COMMA SET_CLOSE	{ $$ = $2; $$->at = @$; }
	;

values
	: value			{ $$ = create_node(scan, NODE_LIST, @$, $1, nullptr); }
	| values COMMA value	{ $$ = append_operand(scan, NODE_LIST, $1, $3); }
	;

value
	: bits
	| joined
	| atom RANGE atom	{ $$ = create_node(scan, NODE_RANGE, @$, $1, $3); }
	;

joined
	: atom SLASH atom	{ $$ = create_node(scan, NODE_JOIN, @$, $1, $3); }
	| joined SLASH atom	{ $$ = append_operand(scan, NODE_JOIN, $1, $3); }
	;

bits
	: atom
	| bits BAR atom		{ $$ = append_operand(scan, NODE_BITS, $1, $3); }
	;

atom: WORD | STRING | NUMBER | VARIABLE | GROUP;

words
	: WORD			{ $$ = create_node(scan, NODE_LIST, @$, $1, nullptr); }
	| words COMMA WORD	{ $$ = append_operand(scan, NODE_LIST, $1, $3); }
	;

names
	: name			{ $$ = create_node(scan, NODE_LIST, @$, $1, nullptr); }
	| names COMMA name	{ $$ = append_operand(scan, NODE_LIST, $1, $3); }
	;

name: WORD | keyword;
keyword: EXTENDS | FROM | HAS | IN | ON | OPTIONAL | SYSCALL | UNDER | WITH;

%%

static struct node *create_node(struct parser_state *scan, enum node_kind kind, struct span at,
			   const struct node *first, const struct node *second)
{
	struct node *node = NEW(scan->arena, struct node, .kind = kind, .at = at);
	if (first)
		PUSH(scan->arena, &node->parts, first);
	if (second)
		PUSH(scan->arena, &node->parts, second);
	return node;
}

/* A run of one operator is one node, so that a long run does not make a deep tree. */
static struct node *append_operand(struct parser_state *scan, enum node_kind kind, struct node *left,
			  const struct node *right)
{
	struct node *node = left->kind == kind ? left : create_node(scan, kind, left->at, left, nullptr);
	PUSH(scan->arena, &node->parts, right);
	node->at.hi = right->at.hi;
	return node;
}

static struct node *set_name(struct node *node, const struct node *name)
{
	node->text = name->text;
	return node;
}

static struct nodes append_terms(struct parser_state *scan, struct nodes phrase, const struct node *terms)
{
	PUSH(scan->arena, &phrase, terms);
	return phrase;
}

static struct statements append_statement(struct parser_state *scan, struct statements list,
					const struct statement *statement)
{
	PUSH(scan->arena, &list, statement);
	return list;
}

static int yyreport_syntax_error(const yypcontext_t *context, void *scanner, struct parser_state *scan)
{
	(void)scanner;
	yysymbol_kind_t symbols[YYNTOKENS];
	const char *expected[YYNTOKENS];
	int count = yypcontext_expected_tokens(context, symbols, YYNTOKENS);
	if (count < 0)
		return count;
	for (int i = 0; i < count; i++)
		expected[i] = yysymbol_name(symbols[i]);
	scan_report_unexpected(scan, *yypcontext_location(context),
			       yysymbol_name(yypcontext_token(context)), expected, (size_t)count);
	return 0;
}

/* Called only when the parser's stack is full. */
static void yyerror(struct span *at, void *scanner, struct parser_state *scan, const char *message)
{
	(void)scanner, (void)message;
	report_error(scan->diagnostics, "too-large", *at, "this is nested too deeply");
	scan->diagnostics->has_reached_limit = true;
}
