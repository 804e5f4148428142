/* Runs one avp-probe operation as any kind of subject, and parses its result line. */
#include <sys/wait.h>

#include "probes/check/runner/target.h"

const char *parse_result_line(struct probe_target *target, int status, const char *output,
			      size_t size)
{
	if (status == REPLY_NOT_STARTED)
		return "the probe could not be started";
	if (status == REPLY_TIMED_OUT)
		return "no answer";
	if (WIFSIGNALED(status))
		return FORMAT(target, "signal %d", WTERMSIG(status));
	if (!size)
		return FORMAT(target, "status %d", WEXITSTATUS(status));
	return arena_copy_substring(&target->arena, output, strcspn(output, "\n"));
}

bool is_ok(const char *line)
{
	return strings_equal(line, "ok") || string_starts_with(line, "ok ");
}

struct buffer unescape_string(struct probe_target *target, const char *string, size_t length,
			      const char *prefix, int base)
{
	size_t size = 0, prefix_length = strlen(prefix), digit_count = base == 8 ? 3 : 2;
	char *bytes = arena_allocate(&target->arena, length + 1, 1);
	for (size_t offset = 0; offset < length; size++) {
		char number[4] = "";
		bytes[size] = string[offset];
		if (offset + prefix_length + digit_count > length ||
		    strncmp(string + offset, prefix, prefix_length) != 0) {
			offset++;
			continue;
		}
		bytes[size] =
			(char)strtol(memcpy(number, string + offset + prefix_length, digit_count),
				     nullptr, base);
		offset += prefix_length + digit_count;
	}
	return (struct buffer){ &target->arena, bytes, size, size + 1 };
}

struct buffers parse_result_items(struct probe_target *target, const char *line)
{
	struct buffers items = { 0 };
	for (line += is_ok(line) ? strlen("ok") : strlen(line); *line++ == ' ';) {
		size_t length = strcspn(line, " ");
		PUSH(&target->arena, &items, unescape_string(target, line, length, "\\x", 16));
		line += length;
	}
	return items;
}

struct named_files parse_result_files(struct probe_target *target, const char *line)
{
	struct buffers items = parse_result_items(target, line);
	struct named_files files = { 0 };
	for (size_t i = 0; i + 1 < items.count; i += 2)
		PUSH(&target->arena, &files, { items.items[i].bytes, items.items[i + 1] });
	return files;
}

const struct buffer *find_named_file(const struct named_files *files, const char *path)
{
	static const struct buffer empty = { 0 };
	FOR_EACH(file, files)
		if (strings_equal(file->path, path))
			return &file->content;
	return &empty;
}

const char *expand_workspace(struct subject *subject, const char *string)
{
	const char *found = subject->turn.workspace ? strstr(string, WORKSPACE) : nullptr;
	return found ? FORMAT(subject->target, "%.*s%s%s", (int)(found - string), string,
			      subject->turn.workspace, found + strlen(WORKSPACE))
		     : string;
}

static const char *const *expand_arguments(struct subject *subject, const char *const *arguments)
{
	struct strings expanded = { 0 };
	for (; *arguments; arguments++)
		PUSH(&subject->target->arena, &expanded, expand_workspace(subject, *arguments));
	PUSH(&subject->target->arena, &expanded, nullptr);
	return expanded.items;
}

struct call_result send_probe_request(struct subject *subject, struct probe_request request)
{
	request.arguments = expand_arguments(subject, request.arguments);
	bool is_unconfined =
		subject->kind == SUBJECT_ENGINE || request.options.layers == AVP_NO_LAYERS;
	if (subject->kind == SUBJECT_PROFILE)
		return send_host_request(subject, request);
	if (subject->kind == SUBJECT_TOOL && !is_unconfined)
		return send_tool_request(subject, request);
	return (struct call_result){ .line = session_run_operation(
					     subject->target,
					     is_unconfined ? CONTEXT_UNCONFINED : CONTEXT_CONFINED,
					     request.arguments, request.input) };
}

const char *run_control(struct subject *subject, const char *const *arguments)
{
	struct probe_target *target = subject->target;
	struct buffer key = { .arena = &target->arena };
	for (const char *const *argument = expand_arguments(subject, arguments); *argument;
	     argument++)
		buffer_add(&key, *argument, strlen(*argument) + 1);
	void **line = map_get_slot(&target->arena, &target->controls, key.bytes, key.size);
	if (!*line)
		*line = (void *)send_probe_request(
				subject, (struct probe_request){ arguments,
								 .options.layers = AVP_NO_LAYERS })
				.line;
	return *line;
}
