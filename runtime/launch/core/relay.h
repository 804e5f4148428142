/*
 * The command's standard streams are pipes, which the supervisor owns and relays. So the command
 * never has a descriptor of the launcher's files, terminal or sockets, and its output can be
 * counted.
 */
#pragma once

#include <poll.h>

#include "runtime/launch/core/plan.h"

constexpr int AVP_BLOCK_SIZE = 65536;
constexpr int AVP_INPUT_RETRY_NS = 100'000'000;

/* Input is peeked one block at a time, so that bytes the command does not read stay in `source`. */
struct avp_input {
	int source;
	unsigned mode;
	int pipe[2];
	size_t peeked_size;
	uint64_t retry_ns; /* if not 0, `source` is not polled before this time */
	char *block;
};

struct avp_output {
	int pipe, destination;
	unsigned mode;
	size_t start, end; /* of the unwritten bytes in `block` */
	char *block;
};

/* Reserves SIGALRM and ITIMER_REAL for avp_transfer(). */
long avp_relay_set_up(void);

/* Makes system call `number` (read, write or connect), blocking for about 10 ms at most unless
 * `mode` is a regular file's. Returns -EAGAIN if it timed out with no progress. */
long avp_transfer(long number, int fd, unsigned mode, char *bytes, size_t size);

/* Each returns the command's end of a new pipe, or a negative errno. */
int avp_input_open(struct avp_input *input, int supervisor);
int avp_output_open(struct avp_output *output);

/* Each returns the event to poll for. SIGIO, not an event, reports a drained input pipe. */
struct pollfd avp_input_get_event(struct avp_input *input);
struct pollfd avp_output_get_event(const struct avp_output *output);

/* These return a negative errno when data is lost. */
int avp_input_forward(struct avp_input *input, short poll_events);
int avp_output_deliver(struct avp_output *output);

/* Call after the command has exited. Positions `source` after the last byte that it read. */
void avp_input_finish(struct avp_input *input);

/* Reads one block from the pipe and queues at most `allowance` bytes of it. Returns the size read,
 * which may be more. With `last`, an empty pipe is closed. */
size_t avp_output_collect(struct avp_output *output, uint64_t allowance, bool last);

static inline bool avp_output_is_pending(const struct avp_output *output)
{
	return output->start < output->end;
}
