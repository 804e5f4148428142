#include "runtime/servers/sandbox/files/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/servers/sandbox/files/files.h"

constexpr int BLOCK_SIZE = 64 << 10;

int line_reader_open(struct line_reader *reader, int directory, const char *path)
{
	struct stat status;
	char *buffer = reader->buffer ? reader->buffer : malloc(MAX_LINE_SIZE);
	*reader = (struct line_reader){ .buffer = buffer };
	if (!buffer)
		return ENOMEM;
	reader->fd = open_long_path(directory, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (reader->fd < 0)
		return errno;
	int error = fstat(reader->fd, &status) < 0 ? errno
		    : S_ISREG(status.st_mode)	   ? 0
		    : S_ISDIR(status.st_mode)	   ? EISDIR
						   : ENXIO;
	if (error)
		close(reader->fd);
	return error;
}

bool line_reader_next(struct line_reader *reader, struct lines *ret_lines)
{
	reader->filled -= reader->consumed;
	memmove(reader->buffer, reader->buffer + reader->consumed, reader->filled);
	const char *last_newline = nullptr;
	while (!last_newline && !reader->at_end && reader->filled < MAX_LINE_SIZE) {
		char *free_space = reader->buffer + reader->filled;
		size_t available = MAX_LINE_SIZE - reader->filled;
		ssize_t size = read(reader->fd, free_space,
				    available < BLOCK_SIZE ? available : BLOCK_SIZE);
		reader->error = size < 0 ? errno : 0;
		reader->at_end = size <= 0;
		if (size > 0) {
			reader->filled += (size_t)size;
			last_newline = memrchr(free_space, '\n', (size_t)size);
		}
	}
	reader->consumed =
		last_newline ? (size_t)(last_newline + 1 - reader->buffer) : reader->filled;
	*ret_lines = (struct lines){ reader->buffer, reader->buffer + reader->consumed };
	return reader->consumed > 0;
}

int line_reader_close(struct line_reader *reader)
{
	close(reader->fd);
	return reader->error;
}

const char *find_line_end(const char *from, const char *end)
{
	const char *newline = memchr(from, '\n', (size_t)(end - from));
	return newline ? newline + 1 : end;
}
