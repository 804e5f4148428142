/* Serializes a sandbox. */
#include "compiler/bundle/writer/sandbox.h"

#include "compiler/bundle/writer/container.h"

static void add_string(struct bundle_writer *writer, enum avp_record_kind kind, const char *string)
{
	record_add_string(&writer->bytes, (struct avp_record){ .kind = kind }, string);
}

static void add_input(struct bundle_writer *writer, const struct tool_input *input)
{
	uint8_t flags = (input->optional ? AVP_INPUT_OPTIONAL : 0) |
			(input->is_stdin ? AVP_INPUT_STDIN : 0);
	size_t offset = writer_open_named(
		writer, (struct avp_record){ AVP_RECORD_INPUT, flags, .key = input->type },
		input->name, input->at);
	add_string(writer, AVP_RECORD_DESCRIPTION, input->description);
	if (input->option)
		add_string(writer, AVP_RECORD_ARGUMENT, input->option);
	record_close(&writer->bytes, offset);
}

static void add_tool(struct bundle_writer *writer, const struct tool *tool)
{
	size_t offset = writer_open_named(writer, (struct avp_record){ .kind = AVP_RECORD_TOOL },
					  tool->name, tool->at);
	add_string(writer, AVP_RECORD_RUNS_AS, tool->profile->name);
	FOR_EACH(argument, &tool->command)
		add_string(writer, AVP_RECORD_ARGUMENT, *argument);
	FOR_EACH(input, &tool->inputs)
		add_input(writer, input);
	if (tool->description)
		add_string(writer, AVP_RECORD_DESCRIPTION, tool->description);
	record_close(&writer->bytes, offset);
}

void writer_add_sandbox(struct bundle_writer *writer, const struct container *container)
{
	static const enum capacity capacities[AVP_SANDBOX_LIMIT_COUNT] = {
#define X(CONSTANT, name) CAPACITY_##CONSTANT,
		AVP_SANDBOX_LIMITS(X)
#undef X
	};
	const struct sandbox *sandbox = &container->sandbox;
	struct avp_record record = { AVP_RECORD_SANDBOX, .key = container->endpoints.items[0].port,
				     .value = sandbox->outbox_types };
	size_t offset = writer_open_named(writer, record, container->name, container->at);
	add_string(writer, AVP_RECORD_RUNS_AS, sandbox->files->name);
	add_string(writer, AVP_RECORD_TOKEN_FILE,
		   container_find_secret_binding(container, sandbox->token)->path);
	writer_add_limits(writer, AVP_RECORD_SANDBOX_LIMIT, container, capacities,
			  ARRAY_LEN(capacities));
	FOR_EACH(tool, &sandbox->tools)
		add_tool(writer, tool);
	record_close(&writer->bytes, offset);
}
