#include "runtime/servers/egress/pipes.h"

#include <fcntl.h>
#include <unistd.h>

bool pipes_acquire(struct pipes *pipes, struct pipe *ret_pipe)
{
	int ends[2];
	if (pipes->spare_count) {
		*ret_pipe = pipes->spare[--pipes->spare_count];
		return true;
	}
	if (pipes->count == PIPE_LIMIT || pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0)
		return false;
	/* Past the user's quota it stays small, which is only slower. */
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
	pipes->count++;
	*ret_pipe = (struct pipe){ ends[0], ends[1] };
	return true;
}

void pipes_release(struct pipes *pipes, struct pipe pipe, bool is_empty)
{
	if (is_empty) {
		pipes->spare[pipes->spare_count++] = pipe;
		return;
	}
	/* Its remaining bytes belong to one connection, and must not reach the next. */
	close(pipe.out);
	close(pipe.in);
	pipes->count--;
}

void pipes_close(struct pipes *pipes)
{
	while (pipes->spare_count)
		pipes_release(pipes, pipes->spare[--pipes->spare_count], false);
}
