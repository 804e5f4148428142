#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/servers/sandbox/files/encoding.h"
#include "runtime/servers/sandbox/files/files.h"
#include "runtime/servers/sandbox/files/lines.h"

void run_read(char *const *arguments, struct page *page)
{
	const char *path = arguments[FILE_ARGUMENT_PATH];
	struct line_reader reader = { 0 };
	int error = line_reader_open(&reader, AT_FDCWD, path);
	if (error == ENXIO)
		fail_with_message("only a regular file can be read");
	if (error)
		fail_with_errno(path, error);

	bool begins_line = true, is_in_page = false;
	for (struct lines lines; line_reader_next(&reader, &lines);) {
		if (page->seen == 0 &&
		    has_wide_byte_order_mark(lines.first, (size_t)(lines.end - lines.first)))
			print_warning(path, "it is UTF-16 or UTF-32, and is printed unconverted");
		for (const char *line = lines.first, *end; line < lines.end; line = end) {
			end = find_line_end(line, lines.end);
			if (begins_line)
				is_in_page = page_accept_result(page);
			if (is_in_page)
				fwrite_unlocked(line, 1, (size_t)(end - line), stdout);
			begins_line = end[-1] == '\n';
		}
	}
	error = line_reader_close(&reader);
	free(reader.buffer);
	if (error)
		fail_with_errno(path, error);
}
