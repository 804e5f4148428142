#include <archive.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/helpers/pod/pod.h"

constexpr int BLOCK_SIZE = 64 << 10;

int unpack_archive(struct system_error *error, const char *archive_path, const char *directory)
{
	if (mkdir(directory, 0755) < 0 || chdir(directory) < 0)
		return system_error_set(error, -errno, "cannot make %s: %m", directory);
	struct archive *reader = archive_read_new(), *writer = archive_write_disk_new();
	struct archive_entry *entry;
	archive_read_support_filter_gzip(reader);
	archive_read_support_format_tar(reader);
	archive_write_disk_set_options(writer, ARCHIVE_EXTRACT_SECURE_NODOTDOT |
						       ARCHIVE_EXTRACT_SECURE_SYMLINKS |
						       ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS);
	int status = archive_read_open_filename(reader, archive_path, BLOCK_SIZE);
	while (status == ARCHIVE_OK &&
	       (status = archive_read_next_header(reader, &entry)) == ARCHIVE_OK)
		status = archive_read_extract2(reader, entry, writer);
	int result = status == ARCHIVE_EOF && archive_write_close(writer) == ARCHIVE_OK
			     ? 0
			     : system_error_set(error, -EIO, "cannot unpack %s: %s", archive_path,
					   archive_error_string(reader)
						   ?: archive_error_string(writer) ?: "it is damaged");
	archive_read_free(reader);
	archive_write_free(writer);
	return result;
}
