/* The statements that are valid in each kind of block. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"
#include "tools/editor/assist.h"

static const char *const file_forms[] = {
	"avpol 1",
	"use \"std/call\"",
	"let NAME = VALUES",
	"profile NAME [extends PROFILES] { }",
	"deployment NAME { }",
	nullptr,
};

static const char *const profile_forms[] = {
	"allow RIGHTS on PATHS [optional]",
	"allow connect|bind tcp|udp PORTS",
	"allow connect https HOSTS",
	"allow syscall NAMES [on ARCH] [where CONDITION]",
	"deny RIGHTS on PATHS",
	"deny connect|bind tcp|udp PORTS",
	"deny syscall NAMES [on ARCH] [where CONDITION] [with ACTION]",
	"assert can|cannot QUESTION",
	"default deny with ACTION",
	"env NAME = VALUE | inherit | none",
	"let NAME = VALUES",
	"limit NAME VALUE, ...",
	"param NAME path|text [from env VARIABLE] [= DEFAULT] [under BOUND]",
	"private PARTS",
	"waive CLAIMS",
	"workdir PATH",
	nullptr,
};

static const char *const deployment_forms[] = {
	"allow CALLERS -> TARGETS [on PORTS]",
	"assert [only] CONTAINERS CLAIM",
	"let NAME = VALUES",
	nullptr,
};
static const char *const tool_forms[] = { "description TEXT", input_form, nullptr };
static const char *const gate_forms[] = { "route METHOD PATHS", "header NAME", nullptr };

static void add_form(struct arena *arena, struct completions *statements, const char *form)
{
	PUSH(arena, statements, { arena_copy_substring(arena, form, strcspn(form, " ")), form });
}

static void add_forms(struct arena *arena, struct completions *statements, const char *const *forms)
{
	for (; *forms; forms++)
		add_form(arena, statements, *forms);
}

static void add_declarations(struct arena *arena, struct completions *statements,
			     const struct declaration *table)
{
	for (; table->form; table++)
		add_form(arena, statements, table->form);
}

static void add_settings(struct arena *arena, struct completions *statements, unsigned roles)
{
	const struct setting_form *const tables[] = { container_forms, sandbox_forms,
						      egress_forms };
	for (size_t i = 0; i < ARRAY_LEN(tables); i++)
		for (const struct setting_form *form = tables[i]; form->form; form++)
			if (form->roles & roles)
				add_form(arena, statements, form->form);
}

struct completions list_block_statements(struct arena *arena, const char *block)
{
	static const struct keyword containers[] = { { "container", ROLE_BIT(ROLE_SERVICE) },
						     { "sandbox", ROLE_BIT(ROLE_SANDBOX) },
						     { "egress", ROLE_BIT(ROLE_EGRESS) },
						     { "template", ANY_ROLE } };
	const struct keyword *container = find_keyword(
		&(struct keyword_table){ "", containers, ARRAY_LEN(containers) }, block);
	struct completions statements = { 0 };
	if (strings_equal(block, "deployment")) {
		add_declarations(arena, &statements, declarations);
		add_forms(arena, &statements, deployment_forms);
	} else if (strings_equal(block, "kubernetes")) {
		add_declarations(arena, &statements, kubernetes_declarations);
		add_form(arena, &statements, "waive NAMES");
	} else {
		add_forms(arena, &statements,
			  !*block			    ? file_forms
			  : strings_equal(block, "forward") ? gate_forms
							    : profile_forms);
	}
	if (container)
		add_settings(arena, &statements, (unsigned)container->value);
	if (strings_equal(block, "tool"))
		add_forms(arena, &statements, tool_forms);
	return statements;
}
