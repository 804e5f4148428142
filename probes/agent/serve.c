/* Serves the requests of probes/agent/protocol.h. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probes/agent/operation.h"
#include "probes/agent/protocol.h"
#include "runtime/launch/supervisor/inspector.h"

constexpr int PIPE_SIZE = 64 << 10;
constexpr int OUTPUT_TIMEOUT_MS = 30000;

struct request {
	struct request *previous;
	struct request_header header;
	char *arguments[AVP_INSPECTOR_ARGUMENT_LIMIT];
	char bytes[];
};

struct pipes {
	int input[2], output[2];
};

/* Avoids stdio, because a forked child would inherit the buffered bytes as its own input. */
static bool read_exactly(void *bytes, size_t size)
{
	for (ssize_t byte_count; size > 0;
	     size -= (size_t)byte_count, bytes = (char *)bytes + byte_count)
		if ((byte_count = read(STDIN_FILENO, bytes, size)) <= 0)
			return false;
	return true;
}

static struct request *read_request(void)
{
	struct request_header header;
	if (!read_exactly(&header, sizeof(header)) ||
	    (uint64_t)header.arguments_size + header.input_size > REQUEST_SIZE_LIMIT)
		return nullptr;
	struct request *request =
		calloc(1, sizeof(*request) + header.arguments_size + header.input_size + 1);
	if (!request || !read_exactly(request->bytes, header.arguments_size + header.input_size)) {
		free(request);
		return nullptr;
	}
	request->header = header;
	char *argument = request->bytes;
	for (size_t i = 0; i + 1 < AVP_INSPECTOR_ARGUMENT_LIMIT &&
			   argument < request->bytes + header.arguments_size;
	     i++, argument += strlen(argument) + 1)
		request->arguments[i] = argument;
	return request;
}

static void close_descriptor(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static bool open_pipes(const struct request *request, struct pipes *pipes)
{
	size_t size = request->header.input_size;
	bool is_open =
		pipe2(pipes->input, O_CLOEXEC) == 0 && pipe2(pipes->output, O_CLOEXEC) == 0 &&
		(size <= PIPE_SIZE || fcntl(pipes->input[1], F_SETPIPE_SZ, size) > 0) &&
		fcntl(pipes->input[1], F_SETFL, O_NONBLOCK) == 0 &&
		write(pipes->input[1], request->bytes + request->header.arguments_size, size) ==
			(ssize_t)size;
	close_descriptor(&pipes->input[1]);
	return is_open;
}

/* Keeps the pipe's write end open until the first byte arrives. Otherwise EOF could precede the
 * writer's open(). */
static bool collect_output(struct pipes *pipes, FILE *output)
{
	static char block[PIPE_SIZE];
	struct pollfd readable = { .fd = pipes->output[0], .events = POLLIN };
	while (poll(&readable, 1, OUTPUT_TIMEOUT_MS) > 0) {
		close_descriptor(&pipes->output[1]);
		ssize_t size = read(pipes->output[0], block, sizeof(block));
		if (size <= 0)
			return size == 0;
		fwrite(block, 1, (size_t)size, output);
	}
	return false;
}

static int run_unconfined(struct request *request, struct pipes *pipes, FILE *output)
{
	pid_t child = fork();
	if (child == 0) {
		dup2(pipes->input[0], STDIN_FILENO);
		dup2(pipes->output[1], STDOUT_FILENO);
		dup2(pipes->output[1], STDERR_FILENO);
		_exit(run_command_line(request->arguments, stdout));
	}
	if (child < 0)
		return REPLY_NOT_STARTED;
	close_descriptor(&pipes->output[1]);
	if (!collect_output(pipes, output))
		kill(child, SIGKILL);
	int status = REPLY_TIMED_OUT;
	waitpid(child, &status, 0);
	return status;
}

/* Sends `request` to the inspector in PID 1, whose output ends with the wait status. */
static bool send_to_inspector(const struct request *request, struct pipes *pipes, FILE *output)
{
	static const char program[] = "/avpol/bin/avp-probe";
	struct avp_inspector_request inspector_request = { 0 };
	if (sizeof(program) + request->header.arguments_size > sizeof(inspector_request.arguments))
		return false;
	snprintf(inspector_request.input, sizeof(inspector_request.input), "/proc/%d/fd/%d",
		 getpid(), pipes->input[0]);
	snprintf(inspector_request.output, sizeof(inspector_request.output), "/proc/%d/fd/%d",
		 getpid(), pipes->output[0]);
	memcpy(inspector_request.arguments, program, sizeof(program));
	memcpy(inspector_request.arguments + sizeof(program), request->bytes,
	       request->header.arguments_size);
	if (request->header.context == CONTEXT_CONFINED)
		while (request->arguments[inspector_request.argument_count++])
			continue;

	char path[32];
	snprintf(path, sizeof(path), "/proc/1/fd/%d", AVP_INSPECTOR_FD);
	struct stat status;
	int fd = stat(path, &status) == 0 && S_ISFIFO(status.st_mode)
			 ? open(path, O_WRONLY | O_NONBLOCK)
			 : -1;
	bool is_sent = fd >= 0 && write(fd, &inspector_request, sizeof(inspector_request)) ==
					  sizeof(inspector_request);
	close_descriptor(&fd);
	return is_sent && collect_output(pipes, output);
}

static void handle_request(struct request *request, bool sends_reply)
{
	struct reply_header header = { REPLY_NOT_STARTED, 0 };
	struct pipes pipes = { { -1, -1 }, { -1, -1 } };
	char *bytes = nullptr;
	size_t size = 0;
	FILE *output = open_memstream(&bytes, &size);
	bool has_trailer = false;
	if (output && open_pipes(request, &pipes)) {
		switch ((enum execution_context)request->header.context) {
		case CONTEXT_UNCONFINED:
			header.status = run_unconfined(request, &pipes, output);
			break;
		case CONTEXT_CONFINED:
		case CONTEXT_READ_BUNDLE:
			header.status = REPLY_TIMED_OUT;
			has_trailer = send_to_inspector(request, &pipes, output);
			break;
		case CONTEXT_IN_SERVER:
			header.status = run_command_line(request->arguments, output) << 8;
			break;
		case CONTEXT_ON_CLOSE:
			header.status = 0;
			break;
		}
	}
	if (output)
		fclose(output);
	if (has_trailer && size >= sizeof(header.status)) {
		size -= sizeof(header.status);
		memcpy(&header.status, bytes + size, sizeof(header.status));
	}
	header.size = (uint32_t)size;
	if (sends_reply) {
		fwrite(&header, sizeof(header), 1, stdout);
		fwrite(bytes, 1, size, stdout);
		fflush(stdout);
	}
	free(bytes);
	for (int end = 0; end < 2; end++) {
		close_descriptor(&pipes.input[end]);
		close_descriptor(&pipes.output[end]);
	}
}

int serve_requests(void)
{
	/* The CONTEXT_ON_CLOSE requests must run even if stdout has no reader. */
	signal(SIGPIPE, SIG_IGN);
	setvbuf(stdout, nullptr, _IOFBF, 0);
	struct request *deferred = nullptr;
	for (struct request *request; (request = read_request());) {
		handle_request(request, true);
		request->previous = deferred;
		if (request->header.context == CONTEXT_ON_CLOSE)
			deferred = request;
		else
			free(request);
	}
	clearerr(stdout);
	for (struct request *request; (request = deferred); free(request)) {
		deferred = request->previous;
		request->header.context = CONTEXT_UNCONFINED;
		handle_request(request, false);
	}
	return 0;
}
