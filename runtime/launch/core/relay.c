#include "runtime/launch/core/relay.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

static const struct itimerval disabled_timer;

long avp_relay_set_up(void)
{
	long result = SYS(setitimer, ITIMER_REAL, &disabled_timer);
	return result < 0 ? result : avp_interrupt_on_signal(SIGALRM);
}

/*
 * The launcher's descriptors are shared, so they cannot be made non-blocking, and poll() does not
 * guarantee space for a whole block. A repeating SIGALRM interrupts the read or write instead.
 */
long avp_transfer(long number, int fd, unsigned mode, char *bytes, size_t size)
{
	static const struct itimerval repeating = { { .tv_usec = 10000 }, { .tv_usec = 10000 } };
	if (S_ISREG(mode))
		return avp_syscall(fd, (long)bytes, (long)size, 0, 0, 0, number);

	long result = SYS(setitimer, ITIMER_REAL, &repeating);
	if (result == 0)
		result = avp_syscall(fd, (long)bytes, (long)size, 0, 0, 0, number);
	SYS(setitimer, ITIMER_REAL, &disabled_timer);
	return result == -EINTR ? -EAGAIN : result;
}

int avp_input_open(struct avp_input *input, int supervisor)
{
	/* For a write-only device, which the launcher has dropped: every read fails with EBADF. */
	if (input->source < 0 && S_ISCHR(input->mode))
		return (int)SYS(openat, AT_FDCWD, "/dev/null", O_PATH | O_CLOEXEC);
	long result = SYS(pipe2, input->pipe, O_CLOEXEC);
	if (result >= 0 && input->source < 0) {
		avp_close(&input->pipe[1]);
		return input->pipe[0];
	}
	if (result >= 0)
		result = SYS(fcntl, input->pipe[1], F_SETOWN, supervisor);
	if (result >= 0)
		result = SYS(fcntl, input->pipe[1], F_SETFL, O_NONBLOCK | O_ASYNC);
	return result < 0 ? (int)result : input->pipe[0];
}

static size_t count_unread_input(const struct avp_input *input)
{
	int unread = 0;
	if (SYS(ioctl, input->pipe[0], FIONREAD, &unread) < 0 ||
	    (size_t)unread > input->peeked_size)
		return input->peeked_size;
	return (size_t)unread;
}

/* A pipe's bytes were copied with tee() and are consumed now. A regular file's were read, so it is
 * rewound by `unread`. */
static void consume_peeked_input(struct avp_input *input, size_t unread)
{
	long read_size = S_ISFIFO(input->mode);
	for (size_t remaining = input->peeked_size - unread; remaining > 0 && read_size > 0;
	     remaining -= (size_t)read_size)
		read_size = avp_transfer(__NR_read, input->source, input->mode, input->block,
					 remaining);
	if (S_ISREG(input->mode) && unread > 0)
		SYS(lseek, input->source, -(long)unread, SEEK_CUR);
	input->peeked_size = 0;
}

void avp_input_finish(struct avp_input *input)
{
	if (input->peeked_size > 0)
		consume_peeked_input(input, count_unread_input(input));
	avp_close(&input->pipe[1]);
}

struct pollfd avp_input_get_event(struct avp_input *input)
{
	if (input->peeked_size > 0 && count_unread_input(input) == 0)
		consume_peeked_input(input, 0);
	if (input->retry_ns && avp_get_time_ns() >= input->retry_ns)
		input->retry_ns = 0;
	bool should_poll = input->peeked_size == 0 && input->pipe[1] >= 0 && !input->retry_ns;
	return (struct pollfd){ .fd = should_poll ? input->source : -1, .events = POLLIN };
}

static long copy_input(const struct avp_input *input)
{
	long size = SYS(fcntl, input->pipe[1], F_GETPIPE_SZ);
	if (size > 0)
		size = avp_transfer(__NR_read, input->source, input->mode, input->block,
				    size < AVP_BLOCK_SIZE ? (size_t)size : AVP_BLOCK_SIZE);
	return size > 0 ? SYS(write, input->pipe[1], input->block, size) : size;
}

int avp_input_forward(struct avp_input *input, short poll_events)
{
	long size = S_ISFIFO(input->mode) ? SYS(tee, input->source, input->pipe[1], AVP_BLOCK_SIZE,
						SPLICE_F_NONBLOCK)
					  : copy_input(input);
	if (size > 0)
		input->peeked_size = (size_t)size;
	if (size > 0 || size == -EAGAIN)
		return 0;
	/* A background job cannot read its terminal until it is in the foreground again. */
	int group;
	if (size == -EIO && !(poll_events & POLLHUP) && S_ISCHR(input->mode) &&
	    SYS(ioctl, input->source, TIOCGPGRP, &group) == 0) {
		input->retry_ns = avp_get_time_ns() + AVP_INPUT_RETRY_NS;
		return 0;
	}
	/* After an error the pipe stays open, so that the command cannot see end of input. */
	if (size == 0)
		avp_close(&input->pipe[1]);
	return (int)size;
}

int avp_output_open(struct avp_output *output)
{
	int ends[2] = { -1, -1 };
	long result = SYS(pipe2, ends, O_CLOEXEC);
	output->pipe = ends[0];
	if (result >= 0)
		result = SYS(fcntl, output->pipe, F_SETFL, O_NONBLOCK);
	return result < 0 ? (int)result : ends[1];
}

struct pollfd avp_output_get_event(const struct avp_output *output)
{
	if (avp_output_is_pending(output))
		return (struct pollfd){ .fd = output->destination, .events = POLLOUT };
	return (struct pollfd){ .fd = output->pipe, .events = POLLIN };
}

size_t avp_output_collect(struct avp_output *output, uint64_t allowance, bool last)
{
	long size = SYS(read, output->pipe, output->block, AVP_BLOCK_SIZE);
	if (size <= 0) {
		if (size != -EAGAIN || last)
			avp_close(&output->pipe);
		return 0;
	}
	output->start = 0;
	output->end = output->destination < 0	   ? 0
		      : (uint64_t)size < allowance ? (size_t)size
						   : allowance;
	return (size_t)size;
}

int avp_output_deliver(struct avp_output *output)
{
	long size = avp_transfer(__NR_write, output->destination, output->mode,
				 output->block + output->start, output->end - output->start);
	if (size > 0)
		output->start += (size_t)size;
	if (size >= 0 || size == -EAGAIN)
		return 0;
	/* The command's next write raises SIGPIPE, as if it wrote to `destination` directly. */
	avp_close(&output->pipe);
	output->start = output->end;
	return size == -EPIPE || size == -ECONNRESET ? 0 : (int)size;
}
