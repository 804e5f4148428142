/* Formats a call's result for a model. The server's remarks are content items separate from the
 * tool's output. */
#include <openssl/evp.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "runtime/launch/bundle/landlock.h"
#include "runtime/launch/libavp/bundle.h"
#include "runtime/launch/libavp/limit_hints.h"
#include "runtime/servers/common/lossy_string.h"
#include "runtime/servers/sandbox/mcp/excerpt.h"
#include "runtime/servers/sandbox/mcp/mcp.h"

constexpr int LISTED_PATH_LIMIT = 12;
/* Bytes of stdout and stderr together. */
constexpr int OUTPUT_BUDGET = 50'000;

struct stream {
	const char *name;
	const char *bytes; /* followed by a zero byte */
	size_t size;
	bool is_valid_utf8;
	/* The `offset` that a built-in tool's first line has, or 0 for any other output. */
	size_t page_offset;
};

static const char *get_string_member(const json_t *result, const char *name)
{
	return json_string_value(json_object_get(result, name));
}

static json_t *create_text_item(json_t *text)
{
	return json_pack("{ss so}", "type", "text", "text", text);
}

json_t *mcp_build_text_result(const char *text, bool is_error)
{
	return json_pack("{s[o] sb}", "content",
			 create_text_item(json_create_lossy_string(text, strlen(text))), "isError",
			 is_error);
}

/* `base64_name` is present only if the text under `name` is not the exact output. */
static struct stream get_stream(struct arena *arena, const json_t *result, const char *name,
				const char *base64_name)
{
	const char *encoded = get_string_member(result, base64_name);
	if (!encoded)
		return (struct stream){ name, get_string_member(result, name),
					json_string_length(json_object_get(result, name)),
					.is_valid_utf8 = true };
	size_t encoded_size = strlen(encoded);
	unsigned char *bytes = arena_allocate(arena, 1, encoded_size / 4 * 3 + 1);
	EVP_DecodeBlock(bytes, (const unsigned char *)encoded, (int)encoded_size);
	return (struct stream){ name, (const char *)bytes, strcspn(encoded, "=") * 3 / 4,
				.is_valid_utf8 = false };
}

static void append_text(json_t *content, const char *bytes, size_t size)
{
	json_array_append_new(content, create_text_item(json_create_lossy_string(bytes, size)));
}

/* Each stream gets half of the budget, plus what the other stream leaves unused. */
static void append_stream(struct arena *arena, json_t *content, json_t *omitted_bytes,
			  const struct stream *stream, size_t other_size)
{
	size_t budget = OUTPUT_BUDGET - MIN(other_size, OUTPUT_BUDGET / 2);
	if (stream->size <= budget) {
		append_text(content, stream->bytes, stream->size);
		return;
	}
	struct omission omission = select_omission(stream->bytes, stream->size, budget);
	size_t omitted_size = omission.end - omission.start;
	size_t line_base = stream->page_offset ? stream->page_offset - 1 : 0;
	size_t first_line = line_base + omission.first_line;
	struct buffer notice = { .arena = arena };
	buffer_format(&notice, "[%zu of %zu bytes of %s omitted here, in lines %zu to %zu. ",
		      omitted_size, stream->size, stream->name, first_line,
		      line_base + omission.last_line);
	if (!stream->page_offset)
		buffer_format(&notice, "To see them, filter the output or write it to a file.]");
	else if (omission.last_line > 1)
		buffer_format(&notice,
			      "To see them, call again with `offset` %zu and a smaller "
			      "`limit`.]",
			      first_line);
	else
		buffer_format(&notice, "The line is too long for this tool.]");
	append_text(content, stream->bytes, omission.start);
	append_text(content, notice.bytes, notice.size);
	append_text(content, stream->bytes + omission.end, stream->size - omission.end);
	json_object_set_new(omitted_bytes, stream->name, json_integer((json_int_t)omitted_size));
}

/* nullptr for a built-in tool. */
static const struct avp_record *find_declared_tool(const struct avp_bundle *bundle,
						   const char *tool)
{
	struct avp_records records = avp_get_enforced_records(avp_bundle_get_header(bundle));
	return avp_find_named(avp_get_children(avp_find_record(records, AVP_RECORD_SANDBOX)),
			      AVP_RECORD_TOOL, tool);
}

static const struct avp_record *find_tool_profile(const struct avp_bundle *bundle, const char *tool)
{
	struct avp_records records = avp_get_enforced_records(avp_bundle_get_header(bundle));
	const struct avp_record *sandbox = avp_find_record(records, AVP_RECORD_SANDBOX);
	const struct avp_record *declared = find_declared_tool(bundle, tool);
	return avp_find_named(
		records, AVP_RECORD_PROFILE,
		avp_get_string(avp_find_record(avp_get_children(declared ? declared : sandbox),
					       AVP_RECORD_RUNS_AS)));
}

static const char *format_record_path(struct arena *arena, const struct avp_record *profile,
				      const struct avp_record *path_record)
{
	unsigned number = 0;
	AVP_FOR_EACH_RECORD(parameter, avp_get_children(profile)) {
		if (parameter->kind != AVP_RECORD_PARAMETER || ++number != path_record->key)
			continue;
		const struct avp_record *default_value =
			avp_find_record(avp_get_children(parameter), AVP_RECORD_DEFAULT);
		if (strcmp(avp_get_name(parameter), "workspace") == 0)
			return *avp_get_string(path_record)
				       ? arena_format(arena, "./%s", avp_get_string(path_record))
				       : "the workspace";
		return default_value
			       ? arena_format(arena, "%s%s%s",
					      format_record_path(arena, profile, default_value),
					      *avp_get_string(path_record) ? "/" : "",
					      avp_get_string(path_record))
			       : nullptr;
	}
	return avp_get_string(path_record);
}

/* Lists the paths of the `kind` records that have `right` but not `excluded_right`. Omits
 * devices. */
static void append_paths(struct buffer *remark, const char *heading,
			 const struct avp_record *profile, enum avp_record_kind kind,
			 uint64_t right, uint64_t excluded_right)
{
	size_t count = 0;
	AVP_FOR_EACH_RECORD(path_record, avp_get_children(profile)) {
		const char *name = path_record->kind == kind && (path_record->value & right) &&
						   !(path_record->value & excluded_right)
					   ? format_record_path(remark->arena, profile, path_record)
					   : nullptr;
		if (name && strncmp(name, "/dev/", strlen("/dev/")) != 0 &&
		    count++ <= LISTED_PATH_LIMIT)
			buffer_format(remark, "%s%s", count > 1 ? ", " : heading,
				      count > LISTED_PATH_LIMIT ? "..." : name);
	}
}

static bool has_network(const struct avp_record *profile)
{
	AVP_FOR_EACH_RECORD(record, avp_get_children(profile))
		if (record->kind == AVP_RECORD_PORTS ||
		    (record->kind == AVP_RECORD_HANDLED && record->key == AVP_CLASS_NETWORK &&
		     record->value != AVP_NET_ALL))
			return true;
	return false;
}

/* The kernel reports a denial only to the tool, so it is inferred from the tool's stderr. */
static bool mentions_denial(const struct stream *stream)
{
	static const char *const phrases[] = { "Permission denied",
					       "Operation not permitted",
					       "Read-only file system",
					       "EACCES",
					       "EPERM",
					       "name resolution",
					       "Could not resolve" };
	/* The search stops at a zero byte, so each segment between them is searched. */
	const char *end = stream->bytes + stream->size;
	for (const char *segment = stream->bytes; segment < end; segment += strlen(segment) + 1)
		for (size_t i = 0; *segment && i < ARRAY_LEN(phrases); i++)
			if (avp_mentions_error(segment, phrases[i]))
				return true;
	return false;
}

static void append_policy_summary(struct buffer *remark, const struct avp_record *profile)
{
	buffer_format(remark,
		      "%sThe sandbox's policy limits this tool, and trying again will not help",
		      remark->size ? " " : "");
	append_paths(remark, ". It can write: ", profile, AVP_RECORD_GRANT, AVP_FS_WRITE_FILE, 0);
	append_paths(remark, ". It can only read: ", profile, AVP_RECORD_GRANT, AVP_FS_READ_FILE,
		     AVP_FS_WRITE_FILE);
	append_paths(remark, ". Denied: ", profile, AVP_RECORD_DENIAL, UINT64_MAX, 0);
	buffer_format(remark, ".%s", has_network(profile) ? "" : " It has no network.");
}

json_t *mcp_build_result(const struct avp_bundle *bundle, const char *tool, const json_t *input,
			 const json_t *result)
{
	struct arena arena = { 0 };
	struct buffer remark = { .arena = &arena };
	const json_t *code = json_object_get(result, "exit_code");
	bool failed = !json_is_integer(code) || json_integer_value(code) != 0;
	if (json_is_integer(code) && failed)
		buffer_format(&remark, "Exit status %d.", (int)json_integer_value(code));
	else if (failed)
		buffer_format(&remark, "Outcome: %s%s%s.", get_string_member(result, "outcome"),
			      *get_string_member(result, "message") ? ": " : "",
			      get_string_member(result, "message"));
	else if (json_is_true(json_object_get(result, "truncated")))
		buffer_format(&remark, "There is more: raise `offset` to see it.");
	if (json_is_integer(code) && *get_string_member(result, "message"))
		buffer_join(
			&remark, " ",
			arena_format(&arena, "Note: %s.", get_string_member(result, "message")));

	struct stream streams[] = { get_stream(&arena, result, "stdout", "stdout_base64"),
				    get_stream(&arena, result, "stderr", "stderr_base64") };
	if (!find_declared_tool(bundle, tool))
		streams[0].page_offset =
			(size_t)json_integer_value(json_object_get(input, "offset")) ?: 1;
	json_t *content = json_array(), *omitted_bytes = json_object();
	for (size_t i = 0; i < ARRAY_LEN(streams); i++) {
		if (streams[i].size > 0)
			append_stream(&arena, content, omitted_bytes, &streams[i],
				      streams[1 - i].size);
		if (!streams[i].is_valid_utf8)
			buffer_join(&remark, " ",
				    arena_format(&arena,
						 "Bytes of %s that are not UTF-8 appear as U+FFFD.",
						 streams[i].name));
	}
	if (mentions_denial(&streams[1]))
		append_policy_summary(&remark, find_tool_profile(bundle, tool));
	if (remark.size || json_array_size(content) == 0)
		append_text(content, buffer_get_string(&remark), remark.size);

	json_t *mcp_result = json_pack(
		"{so sb s{s{sO sO sO sO so}}}", "content", content, "isError", failed, "_meta",
		"avpol", "outcome", json_object_get(result, "outcome"), "exit_code", code, "signal",
		json_object_get(result, "signal"), "orphans_killed",
		json_object_get(result, "orphans_killed"), "omitted_bytes", omitted_bytes);
	arena_free(&arena);
	return mcp_result;
}
