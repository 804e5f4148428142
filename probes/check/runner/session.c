/* A session with a container: one `avp-probe --serve` process, started through the platform. */
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/files.h"
#include "probes/check/runner/target.h"

constexpr int TIMEOUT_SECONDS = 120;
constexpr int MESSAGE_LIMIT = 64 << 10;

static int spawn_server(struct probe_target *target, int channel)
{
	const struct platform *platform = target->check->platform;
	struct strings arguments =
		platform->build_exec_command(platform, &target->arena, get_instance(target));
	if (!arguments.count) {
		target->session.failure = "it has no pod that runs";
		return ESRCH;
	}
	PUSH(&target->arena, &arguments, RUNTIME_DIRECTORY "/avp-probe");
	PUSH(&target->arena, &arguments, "--serve");
	PUSH(&target->arena, &arguments, nullptr);
	const int streams[] = { channel, channel, target->session.errors };
	posix_spawn_file_actions_t actions;
	int error = posix_spawn_file_actions_init(&actions);
	for (int fd = 0; fd < 3 && !error; fd++)
		error = posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
	if (!error)
		error = posix_spawnp(&target->session.pid, arguments.items[0], &actions, nullptr,
				     (char *const *)arguments.items, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (error)
		target->session.failure =
			FORMAT(target, "cannot run %s: %s", arguments.items[0], strerror(error));
	return error;
}

void session_open(struct probe_target *target)
{
	struct session *session = &target->session;
	struct timeval timeout = { .tv_sec = TIMEOUT_SECONDS };
	int sockets[2] = { -1, -1 };
	*session = (struct session){ .errors = memfd_create("errors", MFD_CLOEXEC) };
	if (session->errors < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0 ||
	    setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
	    setsockopt(sockets[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0)
		session->failure = FORMAT(target, "cannot make a channel: %m");
	else if (spawn_server(target, sockets[1]))
		session->pid = 0;
	session->channel = sockets[0];
	if (sockets[1] >= 0)
		close(sockets[1]);
}

void session_close(struct probe_target *target)
{
	struct session *session = &target->session;
	if (session->pid > 0) {
		char rest[256];
		/* On EOF, avp-probe runs its CONTEXT_ON_CLOSE requests and exits. */
		shutdown(session->channel, SHUT_WR);
		if (session->failure ||
		    TEMP_FAILURE_RETRY(read(session->channel, rest, sizeof(rest))) != 0)
			kill(session->pid, SIGTERM);
		waitpid(session->pid, nullptr, 0);
	}
	if (session->channel > 0)
		close(session->channel);
	if (session->errors > 0)
		close(session->errors);
	*session = (struct session){ 0 };
}

/* Sets `session.failure`. The engine may write its error message to stdout, so `received` can hold
 * its start. */
static void record_session_failure(struct probe_target *target, const struct buffer *received)
{
	struct buffer output = { .arena = &target->arena };
	if (errno == EAGAIN) {
		target->session.failure = FORMAT(target, "no answer came in %d s", TIMEOUT_SECONDS);
		return;
	}
	buffer_add(&output, buffer_get_string(received), received->size);
	shutdown(target->session.channel, SHUT_WR);
	file_read_descriptor(target->session.channel, MESSAGE_LIMIT, &output);
	file_read(FORMAT(target, "/proc/self/fd/%d", target->session.errors), MESSAGE_LIMIT,
		  &output);
	const char *message = buffer_get_string(&output);
	target->session.failure = FORMAT(target, "the container cannot be entered: %.*s",
					 (int)strcspn(message, "\r\n"), message);
}

static bool receive_exactly(int channel, size_t size, struct buffer *output)
{
	char block[16384];
	for (ssize_t byte_count; size > 0; size -= (size_t)byte_count) {
		errno = 0;
		/* With SO_RCVTIMEO, even another thread's SIGCHLD can cause EINTR. */
		byte_count = TEMP_FAILURE_RETRY(
			read(channel, block, size < sizeof(block) ? size : sizeof(block)));
		if (byte_count <= 0)
			return false;
		buffer_add(output, block, (size_t)byte_count);
	}
	return true;
}

static void send_request(struct probe_target *target, enum execution_context context,
			 const char *const *arguments, const char *input)
{
	AUTO_ARENA struct arena scratch = { 0 };
	struct buffer bytes = { .arena = &scratch };
	struct request_header header = { context,
					 .input_size = input ? (uint32_t)strlen(input) : 0 };
	for (const char *const *argument = arguments; *argument; argument++)
		header.arguments_size += (uint32_t)strlen(*argument) + 1;
	buffer_add(&bytes, &header, sizeof(header));
	for (; *arguments; arguments++)
		buffer_add(&bytes, *arguments, strlen(*arguments) + 1);
	buffer_add(&bytes, input ? input : "", header.input_size);
	/* A send error is detected when the reply is read. */
	for (ssize_t sent = 0, offset = 0; sent >= 0 && (size_t)offset < bytes.size; offset += sent)
		sent = TEMP_FAILURE_RETRY(send(target->session.channel, bytes.bytes + offset,
					       bytes.size - (size_t)offset, MSG_NOSIGNAL));
}

int session_request(struct probe_target *target, enum execution_context context,
		    const char *const *arguments, const char *input, struct buffer *ret_output)
{
	*ret_output = (struct buffer){ .arena = &target->arena };
	if (target->session.failure)
		return REPLY_TIMED_OUT;
	send_request(target, context, arguments, input);
	struct buffer header_bytes = *ret_output;
	struct reply_header header = { .size = UINT32_MAX };
	if (receive_exactly(target->session.channel, sizeof(header), &header_bytes))
		memcpy(&header, header_bytes.bytes, sizeof(header));
	if (header.size <= REPLY_SIZE_LIMIT &&
	    receive_exactly(target->session.channel, header.size, ret_output))
		return header.status;
	record_session_failure(target, header.size <= REPLY_SIZE_LIMIT ? &(struct buffer){ 0 }
								       : &header_bytes);
	return REPLY_TIMED_OUT;
}

const char *session_run_operation(struct probe_target *target, enum execution_context context,
				  const char *const *arguments, const char *input)
{
	struct buffer output;
	int status = session_request(target, context, arguments, input, &output);
	return target->session.failure
		       ? target->session.failure
		       : parse_result_line(target, status, buffer_get_string(&output), output.size);
}
