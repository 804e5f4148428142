/* Reads a file in blocks of whole lines, in bounded memory. The reader owns `fd` until
 * line_reader_close(). The caller frees `buffer`. */
#pragma once

#include <stddef.h>

/* A longer line is split into several blocks. */
constexpr int MAX_LINE_SIZE = 4 << 20;

struct line_reader {
	int fd;
	int error;
	char *buffer; /* kept from one file to the next */
	size_t consumed, filled;
	bool at_end;
};

struct lines {
	const char *first, *end;
};

/* Start with an all-zero reader. Opens only a regular file. Returns 0 or an errno: EISDIR for a
 * directory, and ENXIO for a device or a pipe, which might never end. */
int line_reader_open(struct line_reader *reader, int directory, const char *path);
/* False at the end of the file, and on an error. */
bool line_reader_next(struct line_reader *reader, struct lines *ret_lines);
/* Returns the errno of a read that failed, or 0. */
int line_reader_close(struct line_reader *reader);

/* Returns the position after the line that contains `from`. */
const char *find_line_end(const char *from, const char *end);
