/* Builds a call's JSON result. The outcome comes from the supervisor and the core, never from the
 * tool's output. */
#include <inttypes.h>
#include <unistd.h>

#include "runtime/servers/common/lossy_string.h"
#include "runtime/servers/sandbox/content.h"
#include "runtime/servers/sandbox/core.h"
#include "runtime/servers/sandbox/files/files.h"

/* No single write of the supervisor is larger. */
constexpr int MAX_WRITE_SIZE = 1 << 20;

/* Returns the stream's size in bytes. */
static size_t add_stream(json_t *result, int fd, const char *name, const char *base64_name)
{
	off_t written = fd < 0 ? 0 : lseek(fd, 0, SEEK_CUR);
	char *bytes = written > 0 ? malloc((size_t)written) : nullptr;
	ssize_t read_size = bytes ? pread(fd, bytes, (size_t)written, 0) : 0;
	size_t size = read_size > 0 ? (size_t)read_size : 0;
	json_t *string = json_create_lossy_string(bytes, size);
	/* U+FFFD is longer than the byte that it replaces. */
	bool is_exact = json_string_length(string) == size;
	json_object_set_new(result, name, string);
	if (!is_exact)
		json_object_set_new(result, base64_name, json_encode_base64(bytes, size));
	free(bytes);
	return size;
}

/* Returns the outcome's name, or nullptr if the core did not stop the call. */
static const char *explain_stop(const struct call *call, struct avp_error *ret_explanation)
{
	const struct sandbox_core *core = call->turn->core;
	bool is_turn_limit = call->stop == STOP_TURN_DISK;
	switch (call->stop) {
	case STOP_NONE:
		break;
	case STOP_TURN_DISK:
	case STOP_USER_DISK:
		avp_fail(ret_explanation, 0,
			 "stopped at the %s limit of %" PRIu64 " bytes; the workspace is now empty",
			 is_turn_limit ? "turn_disk" : "user_disk",
			 is_turn_limit ? GET_LIMIT(core, TURN_DISK) : GET_LIMIT(core, USER_DISK));
		return "disk_limit";
	case STOP_TURN_ENDED:
		avp_fail(ret_explanation, 0, "stopped because the turn was ended");
		return "turn_ended";
	case STOP_TURN_TIME:
		avp_fail(ret_explanation, 0, "stopped at the turn_time limit of %" PRIu64 " ms",
			 GET_LIMIT(core, TURN_TIME));
		return "turn_ended";
	}
	return nullptr;
}

static json_t *create_optional_integer(bool applies, int number)
{
	return applies ? json_integer(number) : json_null();
}

static json_t *get_array_or_empty(json_t *list)
{
	return list ? json_incref(list) : json_array();
}

json_t *build_call_result(const struct call *call, const struct outbox_contents *outbox)
{
	json_t *streams = json_object();
	size_t stdout_size = add_stream(streams, call->streams[1], "stdout", "stdout_base64");
	size_t stderr_size = add_stream(streams, call->streams[2], "stderr", "stderr_base64");

	enum avp_ending ending = call->outcome.ending;
	struct avp_error explanation;
	memcpy(explanation.message, call->outcome.message, sizeof(explanation.message));
	if (ending == AVP_RELAY_FAILED && (stdout_size > stderr_size ? stdout_size : stderr_size) >
						  STREAM_LIMIT - MAX_WRITE_SIZE) {
		ending = AVP_OUTPUT_LIMIT;
		avp_fail(&explanation, 0,
			 "stopped at the server's own limit of %d bytes for a stream",
			 STREAM_LIMIT);
	}
	const char *stop_outcome = explain_stop(call, &explanation);
	int code = call->outcome.code;
	bool exited = !stop_outcome && ending == AVP_EXITED;
	bool signaled = !stop_outcome && (ending == AVP_SIGNALED || ending == AVP_RESOURCE_LIMIT);
	bool has_more = exited && call->invocation.built_in && code == FILE_TOOL_HAS_MORE;

	/* clang-format off */
	json_t *result = json_pack("{ss so so ss sI sb sf sI so so}",
		"outcome", stop_outcome ? stop_outcome : avp_ending_name(ending),
		"exit_code", create_optional_integer(exited, has_more ? 0 : code),
		"signal", create_optional_integer(signaled, code),
		"message", explanation.message,
		"orphans_killed", (json_int_t)call->orphans_killed,
		"truncated", has_more || ending == AVP_OUTPUT_LIMIT,
		"duration_ms", (double)call->outcome.duration_ns / 1e6,
		"disk_bytes", (json_int_t)call->turn->disk.bytes,
		"files", get_array_or_empty(outbox ? outbox->files : nullptr),
		"refused_files", get_array_or_empty(outbox ? outbox->refused : nullptr));
	/* clang-format on */
	json_object_update_new(result, streams);
	return result;
}
