/* `input` in a tool's block: the tool's argument schema. */
#include "base/strings.h"
#include "compiler/resolve/deployment/builder.h"

const char input_form[] = "input NAME TYPE DESCRIPTION [as OPTION] [optional]";

static bool is_positional(const struct tool_input *input)
{
	return !input->option && !input->is_stdin;
}

static void check_input_conflict(struct resolver *resolver, const struct tool_input *input,
				 const struct tool_input *earlier)
{
	const char *conflict = nullptr;
	if (strings_equal(input->name, earlier->name))
		conflict = "has the same name as";
	else if (input->is_stdin && earlier->is_stdin)
		conflict = "goes to stdin, as does";
	else if (is_positional(input) && is_positional(earlier) &&
		 (earlier->optional || earlier->type == AVP_INPUT_TEXTS))
		conflict = "would have no fixed position after";
	if (conflict)
		diagnostic_add_note(
			ERROR(resolver, "misplaced", input->at, "this input %s another", conflict),
			earlier->at, "the other");
}

void read_input(const struct match *match, struct tool *tool)
{
	struct scope *scope = match->scope;
	const struct node *name = match_get_term(match, "NAME"),
			  *option = match_get_term(match, "OPTION");
	const struct keyword *type =
		read_keyword(scope, match_get_term(match, "TYPE"), &input_type_keywords);
	struct tool_input input = { name->text,
				    read_one_string(scope, match_get_term(match, "DESCRIPTION")),
				    .is_stdin = option && is_word(option, "stdin"),
				    .optional = match_get_term(match, "optional"),
				    .at = match->statement->at };
	if (!expect_kind(scope, name, NODE_WORD, "a name") || !type || !input.description ||
	    (option && !input.is_stdin && !(input.option = read_one_string(scope, option))))
		return;
	input.type = type->value;
	if (input.is_stdin && input.type != AVP_INPUT_TEXT)
		ERROR(scope->resolver, "wrong-type", input.at, "only text can go to stdin");
	if (input.type == AVP_INPUT_FLAG && !input.option)
		diagnostic_set_help(
			ERROR(scope->resolver, "syntax", input.at, "a flag needs its option"),
			"add `as \"--%s\"`", input.name);
	if (tool->inputs.count == AVP_INPUT_LIMIT) {
		ERROR(scope->resolver, "too-large", tool->at, "a tool may have at most %d inputs",
		      AVP_INPUT_LIMIT);
		return;
	}
	FOR_EACH(earlier, &tool->inputs)
		check_input_conflict(scope->resolver, &input, earlier);
	PUSH(scope->resolver->arena, &tool->inputs, input);
}
