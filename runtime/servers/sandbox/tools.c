#include <errno.h>
#include <inttypes.h>

#include "base/strings.h"
#include "runtime/launch/libavp/bundle.h"
#include "runtime/servers/common/lossy_string.h"
#include "runtime/servers/sandbox/core.h"
#include "runtime/servers/sandbox/fields.h"
#include "runtime/servers/sandbox/files/files.h"

#define PROBE_PROGRAM "/avpol/bin/avp-probe"

typedef LIST(const char *) argument_list;

/* clang-format off */
#define PAGING_FIELDS \
	{ "offset", FIELD_COUNT, "The first line to give, counted from 1.", false }, \
	{ "limit", FIELD_COUNT, "The most lines to give.", false }

static const struct built_in {
	const char *name, *description;
	enum avp_sandbox_limit default_lines, max_lines;
	struct field fields[7];
} built_ins[] = {
	{ "read", "Prints lines of a file.",
	  AVP_SANDBOX_READ_LINES, AVP_SANDBOX_MAX_READ_LINES,
	  { { "path", FIELD_STRING, "Absolute, or from the workspace.", true }, PAGING_FIELDS } },
	{ "list", "Lists a directory. The name of a directory ends in a slash.",
	  AVP_SANDBOX_LIST_ENTRIES, AVP_SANDBOX_LIST_ENTRIES,
	  { { "path", FIELD_STRING, "The directory; by default the workspace.", false }, PAGING_FIELDS } },
	{ "glob", "Lists the paths that match a pattern.",
	  AVP_SANDBOX_GLOB_MATCHES, AVP_SANDBOX_MAX_GLOB_MATCHES,
	  { { "pattern", FIELD_STRING, "With *, ?, [...], {a,b}, and ** for any directories. "
	      "Wildcards skip names that begin with a dot.", true },
	    { "path", FIELD_STRING, "Where a relative pattern starts.", false }, PAGING_FIELDS } },
	{ "grep", "Searches text files, and prints PATH:LINE:TEXT for each line that matches.",
	  AVP_SANDBOX_GREP_HITS, AVP_SANDBOX_MAX_GREP_HITS,
	  { { "pattern", FIELD_STRING, "A Perl-compatible regular expression.", true },
	    { "path", FIELD_STRING, "A file or a directory; by default the workspace.", false },
	    { "glob", FIELD_STRING, "Only files that match this, such as *.{ts,tsx}.", false },
	    { "ignore_case", FIELD_FLAG, "Whether a matches A.", false }, PAGING_FIELDS } },
};
/* clang-format on */

static void add_description(json_t *tools, const char *name, const char *description,
			    bool is_built_in, const struct field *fields)
{
	json_array_append_new(tools,
			      json_pack("{ss so sb so}", "name", name, "description",
					json_create_lossy_string(description, strlen(description)),
					"built_in", is_built_in, "input_schema",
					build_input_schema(fields)));
}

json_t *tools_describe(const struct sandbox_settings *settings)
{
	json_t *tools = json_array();
	for (size_t i = 0; i < ARRAY_LEN(built_ins); i++)
		add_description(tools, built_ins[i].name, built_ins[i].description, true,
				built_ins[i].fields);
	AVP_FOR_EACH_RECORD(tool, avp_get_children(settings->record)) {
		if (tool->kind != AVP_RECORD_TOOL)
			continue;
		const struct avp_record *description =
			avp_find_record(avp_get_children(tool), AVP_RECORD_DESCRIPTION);
		add_description(tools, avp_get_name(tool),
				description ? avp_get_string(description) : "", false,
				read_tool_fields(tool).items);
	}
	return tools;
}

static const char *copy_json_string(struct arena *arena, const json_t *string)
{
	return json_is_string(string) ? arena_copy_substring(arena, json_string_value(string),
							     json_string_length(string))
				      : "";
}

static struct invocation create_invocation(const struct sandbox_core *core, const char *tool,
					   const char *profile, const argument_list *argv)
{
	const struct avp_record *record = avp_find_named(
		avp_get_enforced_records(avp_bundle_get_header(core->options.bundle)),
		AVP_RECORD_PROFILE, profile);
	return (struct invocation){
		.tool = tool,
		.profile = profile,
		.argv = argv->items,
		.takes_workspace = record && avp_find_named(avp_get_children(record),
							    AVP_RECORD_PARAMETER, "workspace"),
	};
}

struct invocation create_built_in_invocation(const struct sandbox_core *core, struct arena *arena,
					     const char *name, const char *const *arguments)
{
	argument_list argv = { 0 };
	PUSH(arena, &argv, core->program);
	PUSH(arena, &argv, BUILT_IN_OPTION);
	PUSH(arena, &argv, name);
	do
		PUSH(arena, &argv, *arguments);
	while (*arguments++);
	struct invocation invocation =
		create_invocation(core, name, core->settings.files_profile, &argv);
	invocation.built_in = true;
	return invocation;
}

static struct invocation invoke_built_in(const struct sandbox_core *core, struct arena *arena,
					 const struct built_in *tool, const json_t *input)
{
	uint64_t offset = (uint64_t)json_integer_value(json_object_get(input, "offset"));
	uint64_t limit = (uint64_t)json_integer_value(json_object_get(input, "limit"));
	uint64_t max_limit = core->settings.limits[tool->max_lines];
	limit = !limit		    ? core->settings.limits[tool->default_lines]
		: limit < max_limit ? limit
				    : max_limit;
	const char *arguments[FILE_ARGUMENT_COUNT + 1] = {
		[FILE_ARGUMENT_PATH] = copy_json_string(arena, json_object_get(input, "path")),
		[FILE_ARGUMENT_PATTERN] =
			copy_json_string(arena, json_object_get(input, "pattern")),
		[FILE_ARGUMENT_GLOB] = copy_json_string(arena, json_object_get(input, "glob")),
		[FILE_ARGUMENT_IGNORE_CASE] =
			json_is_true(json_object_get(input, "ignore_case")) ? "1" : "",
		[FILE_ARGUMENT_OFFSET] = arena_format(arena, "%" PRIu64, offset ? offset : 1),
		[FILE_ARGUMENT_LIMIT] = arena_format(arena, "%" PRIu64, limit),
	};
	return create_built_in_invocation(core, arena, tool->name, arguments);
}

/* Appends the arguments for one value of a declared input. */
static bool add_value(struct arena *arena, argument_list *argv, const struct avp_record *input,
		      const json_t *value, struct request_error *request_error)
{
	const struct avp_record *option =
		avp_find_record(avp_get_children(input), AVP_RECORD_ARGUMENT);
	if (!is_present(value) || json_is_false(value))
		return true;
	if (option)
		PUSH(arena, argv, avp_get_string(option));
	if (json_is_true(value))
		return true;
	const char *argument = json_is_integer(value) ? arena_format(arena, "%" JSON_INTEGER_FORMAT,
								     json_integer_value(value))
						      : copy_json_string(arena, value);
	/* The program would parse it as an option that the policy does not declare. */
	if (!option && argument[0] == '-')
		return FAIL_REQUEST(request_error, REQUEST_ERROR_BAD_REQUEST,
				    "`%s` cannot start with `-`", avp_get_name(input));
	PUSH(arena, argv, argument);
	return true;
}

static bool invoke_declared(const struct sandbox_core *core, struct arena *arena,
			    const struct avp_record *tool, const json_t *input,
			    struct invocation *ret_invocation, struct request_error *request_error)
{
	argument_list argv = { 0 };
	AVP_FOR_EACH_RECORD(argument, avp_get_children(tool))
		if (argument->kind == AVP_RECORD_ARGUMENT)
			PUSH(arena, &argv, avp_get_string(argument));
	bool has_default_fields = !avp_find_record(avp_get_children(tool), AVP_RECORD_INPUT),
	     ok = true;
	const json_t *arguments =
		has_default_fields ? json_object_get(input, "arguments") : nullptr;
	const json_t *standard_input =
		has_default_fields ? json_object_get(input, "stdin") : nullptr;
	for (size_t i = 0; i < json_array_size(arguments); i++)
		PUSH(arena, &argv, copy_json_string(arena, json_array_get(arguments, i)));
	AVP_FOR_EACH_RECORD(declared, avp_get_children(tool)) {
		const json_t *value = declared->kind == AVP_RECORD_INPUT
					      ? json_object_get(input, avp_get_name(declared))
					      : nullptr;
		if (value && (declared->flags & AVP_INPUT_STDIN))
			standard_input = value;
		else if (!json_is_array(value))
			ok = ok && add_value(arena, &argv, declared, value, request_error);
		for (size_t i = 0; i < json_array_size(value); i++)
			ok = ok && add_value(arena, &argv, declared, json_array_get(value, i),
					     request_error);
	}
	PUSH(arena, &argv, nullptr);

	const char *profile =
		avp_get_string(avp_find_record(avp_get_children(tool), AVP_RECORD_RUNS_AS));
	*ret_invocation = create_invocation(core, avp_get_name(tool), profile, &argv);
	ret_invocation->stdin_bytes = copy_json_string(arena, standard_input);
	ret_invocation->stdin_size = json_string_length(standard_input);
	return ok;
}

/* The sandbox's record has an AVP_RECORD_RUNS_AS for the built-in tools, like a declared tool's
 * record. */
static bool invoke_probe(const struct sandbox_core *core, struct arena *arena,
			 const struct avp_record *declared, const struct call_request *request,
			 struct invocation *ret_invocation, struct request_error *request_error)
{
	if (!check_input(request, default_fields.items, request_error))
		return false;
	const json_t *arguments = json_object_get(request->input, "arguments"),
		     *input = json_object_get(request->input, "stdin");
	argument_list argv = { 0 };
	PUSH(arena, &argv, PROBE_PROGRAM);
	for (size_t i = 0; i < json_array_size(arguments); i++)
		PUSH(arena, &argv, copy_json_string(arena, json_array_get(arguments, i)));
	PUSH(arena, &argv, nullptr);

	struct avp_records records = avp_get_children(declared ? declared : core->settings.record);
	*ret_invocation = create_invocation(
		core, "avp-probe", avp_get_string(avp_find_record(records, AVP_RECORD_RUNS_AS)),
		&argv);
	ret_invocation->stdin_bytes = copy_json_string(arena, input);
	ret_invocation->stdin_size = json_string_length(input);
	ret_invocation->built_in = !declared;
	ret_invocation->probe_options =
		arena_copy(arena, request->probe_options, sizeof(*request->probe_options));
	return request->probe_options->launch.layers == AVP_ALL_LAYERS ||
	       strings_equal(argv.items[1], "bind") || strings_equal(argv.items[1], "connect") ||
	       REJECT(request_error, REQUEST_ERROR_BAD_REQUEST,
		      "only ports are tried under Landlock alone");
}

bool tools_invoke(const struct sandbox_core *core, struct arena *arena,
		  const struct call_request *request, struct invocation *ret_invocation,
		  struct request_error *request_error)
{
	const struct built_in *built_in = nullptr;
	for (size_t i = 0; i < ARRAY_LEN(built_ins); i++)
		if (strings_equal(built_ins[i].name, request->tool))
			built_in = &built_ins[i];
	const struct avp_record *declared = avp_find_named(avp_get_children(core->settings.record),
							   AVP_RECORD_TOOL, request->tool);
	if (!built_in && !declared)
		return FAIL_REQUEST(request_error, REQUEST_ERROR_UNKNOWN_TOOL,
				    "`%s` has no tool `%.100s`", core->settings.name,
				    request->tool);
	if (request->probe_options)
		return invoke_probe(core, arena, declared, request, ret_invocation, request_error);
	if (!built_in)
		return check_input(request, read_tool_fields(declared).items, request_error) &&
		       invoke_declared(core, arena, declared, request->input, ret_invocation,
				       request_error);
	if (!check_input(request, built_in->fields, request_error))
		return false;
	*ret_invocation = invoke_built_in(core, arena, built_in, request->input);
	return true;
}
