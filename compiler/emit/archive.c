#include "compiler/emit/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

#include "base/strings.h"

static la_ssize_t append_to_buffer(struct archive *, void *buffer, const void *bytes, size_t size)
{
	buffer_add(buffer, bytes, size);
	return (la_ssize_t)size;
}

bool archive_begin(struct archive *writer, struct buffer *archive)
{
	return archive_write_set_format_gnutar(writer) == ARCHIVE_OK &&
	       archive_write_open(writer, archive, nullptr, append_to_buffer, nullptr) ==
		       ARCHIVE_OK;
}

static bool pack_file(struct archive *writer, struct arena *arena, const struct output_file *file,
		      time_t date)
{
	struct archive_entry *entry = archive_entry_new();
	archive_entry_set_pathname(entry, arena_format(arena, ARCHIVE_DIRECTORY "%s", file->path));
	archive_entry_set_mode(entry, AE_IFREG | 0644);
	archive_entry_set_size(entry, (la_int64_t)file->size);
	archive_entry_set_mtime(entry, date, 0);
	bool packed = archive_write_header(writer, entry) == ARCHIVE_OK &&
		      archive_write_data(writer, file->bytes, file->size) == (la_ssize_t)file->size;
	archive_entry_free(entry);
	return packed;
}

int archive_pack(const struct output_files *files, time_t date, struct buffer *archive,
		 struct avp_error *error)
{
	struct archive *writer = archive_write_new();
	bool packed = archive_begin(writer, archive);
	FOR_EACH(file, files)
		packed = packed && pack_file(writer, archive->arena, file, date);
	packed = packed && archive_write_close(writer) == ARCHIVE_OK;
	int result = packed ? 0
			    : avp_fail(error, EIO, "cannot make the archive: %s",
				       archive_error_string(writer));
	archive_write_free(writer);
	return result;
}

/* `remaining_size` keeps a sparse file from using more memory than the archive's size. */
static bool unpack_file(struct archive *reader, struct archive_entry *entry, size_t *remaining_size,
			struct arena *arena, struct output_files *files)
{
	const char *path = archive_entry_pathname(entry);
	size_t size = (size_t)archive_entry_size(entry);
	if (!path || !string_starts_with(path, ARCHIVE_DIRECTORY) || strchr(path, '\n') ||
	    archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) ||
	    size > *remaining_size)
		return false;
	*remaining_size -= size;
	char *bytes = arena_allocate(arena, 1, size);
	PUSH(arena, files,
	     { arena_copy_string(arena, path + strlen(ARCHIVE_DIRECTORY)), bytes, .size = size });
	return archive_read_data(reader, bytes, size) == (la_ssize_t)size;
}

int archive_unpack(const struct buffer *archive, struct output_files *files,
		   struct avp_error *error)
{
	struct archive *reader = archive_read_new();
	archive_read_support_format_tar(reader);
	struct archive_entry *entry;
	size_t remaining_size = archive->size;
	int status = archive_read_open_memory(reader, buffer_get_string(archive), archive->size);
	while (status == ARCHIVE_OK &&
	       (status = archive_read_next_header(reader, &entry)) == ARCHIVE_OK)
		if (!unpack_file(reader, entry, &remaining_size, archive->arena, files))
			status = ARCHIVE_FATAL;
	archive_read_free(reader);
	return status == ARCHIVE_EOF
		       ? 0
		       : avp_fail(error, EBADMSG,
				  "it is damaged, or not an archive from `avpc evidence`");
}
