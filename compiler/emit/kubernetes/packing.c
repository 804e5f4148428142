#include "compiler/emit/kubernetes/packing.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "compiler/emit/archive.h"
#include "compiler/emit/kubernetes/kubernetes.h"
#include "runtime/helpers/pod/layout.h"

struct packer {
	struct system_error *error;
	struct archive *writer;
	const struct buffer *archive;
	size_t root_length, bytes, entry_count;
};

static int compare_names(const FTSENT **left, const FTSENT **right)
{
	return strcmp((*left)->fts_name, (*right)->fts_name);
}

/* Omits owners and timestamps, and reduces the mode to whether the file is executable. */
static int fill_entry(struct packer *packer, const FTSENT *node, struct archive_entry *entry,
		      struct buffer *content)
{
	char target[PATH_MAX] = "";
	switch (node->fts_info) {
	case FTS_D:
		archive_entry_set_mode(entry, AE_IFDIR | 0755);
		return 0;
	case FTS_F:
		archive_entry_set_mode(entry,
				       AE_IFREG | (node->fts_statp->st_mode & 0111 ? 0755 : 0644));
		return file_read(node->fts_path, UNPACKED_SIZE_LIMIT - packer->bytes, content);
	case FTS_SL:
		if (readlink(node->fts_path, target, sizeof(target) - 1) < 0)
			return -errno;
		archive_entry_set_mode(entry, AE_IFLNK | 0777);
		archive_entry_set_symlink(entry, target);
		return 0;
	default:
		return node->fts_errno ? -node->fts_errno : -EOPNOTSUPP;
	}
}

static int pack_entry(struct packer *packer, const FTSENT *node)
{
	struct arena scratch = {};
	struct buffer content = { .arena = &scratch };
	struct archive_entry *entry = archive_entry_new();
	int result = fill_entry(packer, node, entry, &content);
	archive_entry_set_pathname(entry, arena_format(&scratch, POD_CONTENT "%s",
						       node->fts_path + packer->root_length));
	archive_entry_set_size(entry, (la_int64_t)content.size);
	packer->bytes += content.size;
	if (result == 0 && (archive_write_header(packer->writer, entry) != ARCHIVE_OK ||
			    archive_write_data(packer->writer, buffer_get_string(&content),
					       content.size) != (la_ssize_t)content.size))
		result = -EIO;
	if (packer->archive->size > OBJECT_SIZE_LIMIT || ++packer->entry_count > PACKED_ENTRY_LIMIT)
		result = -EFBIG;
	archive_entry_free(entry);
	arena_free(&scratch);
	if (result == -EOPNOTSUPP)
		return system_error_set(packer->error, result,
					"%s is not a regular file, directory or symbolic link",
					node->fts_path);
	return result < 0 ? system_error_set(packer->error, result, "%s: %m", node->fts_path) : 0;
}

int pack_path(struct system_error *error, const char *path, struct buffer *archive)
{
	const char *root = path_resolve(error->arena, path);
	FTS *walk = root ? fts_open((char *[]){ (char *)root, nullptr }, FTS_PHYSICAL | FTS_NOCHDIR,
				    compare_names)
			 : nullptr;
	if (!walk)
		return system_error_set(error, -errno, "%s: %m", path);
	struct packer packer = { error, archive_write_new(), archive, .root_length = strlen(root) };
	int result = archive_write_add_filter_gzip(packer.writer) == ARCHIVE_OK &&
				     archive_write_set_bytes_in_last_block(packer.writer, 1) ==
					     ARCHIVE_OK &&
				     archive_write_set_options(packer.writer, "gzip:!timestamp") ==
					     ARCHIVE_OK &&
				     archive_begin(packer.writer, archive)
			     ? 0
			     : system_error_set(error, -EIO, "libarchive cannot write");
	for (FTSENT *node; result == 0 && (node = fts_read(walk));)
		result = node->fts_info == FTS_DP ? 0 : pack_entry(&packer, node);
	if (result == 0 && archive_write_close(packer.writer) != ARCHIVE_OK)
		result = system_error_set(error, -EIO, "libarchive cannot write");
	archive_write_free(packer.writer);
	fts_close(walk);
	return result == 0 && archive->size > OBJECT_SIZE_LIMIT ? -EFBIG : result;
}
