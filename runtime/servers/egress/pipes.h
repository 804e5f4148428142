/* A pool of pipes for splice(). A tunnel borrows one only while bytes are in it. */
#pragma once

#include <stddef.h>

constexpr int PIPE_SIZE = 1 << 20;
constexpr int PIPE_LIMIT = 32;

struct pipe {
	int out, in;
};

struct pipes {
	struct pipe spare[PIPE_LIMIT];
	size_t spare_count, count;
};

/* Returns false if PIPE_LIMIT pipes are in use or pipe2() fails. */
bool pipes_acquire(struct pipes *pipes, struct pipe *ret_pipe);
void pipes_release(struct pipes *pipes, struct pipe pipe, bool is_empty);
void pipes_close(struct pipes *pipes);
