#include "compiler/emit/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/map.h"
#include "base/strings.h"

/* Lists the files that the last run generated, one path per line. */
static const char manifest_name[] = ".avpc-files";
constexpr int MANIFEST_SIZE_LIMIT = 64 << 20;
constexpr int FILE_SIZE_LIMIT = 256 << 20;

struct replacement {
	struct arena *arena;
	const char *directory;
	struct map known_directories;
	LIST(const char *) created_directories;
	LIST(const char *) staged; /* the final paths */
	LIST(char *) previous_files; /* the files of earlier runs, relative to the directory */
	const char *failed_path;
};

static int record_failure(struct replacement *replacement, const char *path, int error)
{
	replacement->failed_path = path;
	return error;
}

static const char *join_to_directory(const struct replacement *replacement, const char *relative)
{
	return arena_format(replacement->arena, "%s/%s", replacement->directory, relative);
}

static const char *get_staging_path(struct arena *arena, const char *path)
{
	return arena_format(arena, "%s.avpc-new", path);
}

static int create_parent_directories(struct replacement *replacement, const char *path)
{
	struct arena *arena = replacement->arena;
	for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		void **known = map_get_slot(arena, &replacement->known_directories, path,
					    (size_t)(slash - path));
		if (*known)
			continue;
		char *parent = *known = arena_copy_substring(arena, path, (size_t)(slash - path));
		if (mkdir(parent, 0777) == 0)
			PUSH(arena, &replacement->created_directories, parent);
		else if (errno != EEXIST)
			return record_failure(replacement, parent, -errno);
	}
	return 0;
}

/* Returns 1 if `path` already has the content of `file`, 0 if it must be written, or a negative
 * errno. */
static int compare_with_existing(const char *path, const struct output_file *file)
{
	struct stat status;
	if (lstat(path, &status) != 0)
		return errno == ENOENT ? 0 : -errno;
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	if (!S_ISREG(status.st_mode) || (size_t)status.st_size != file->size)
		return 0;
	struct arena scratch = {};
	struct buffer existing = { .arena = &scratch };
	bool same = file_read(path, file->size, &existing) == 0 && existing.size == file->size &&
		    memcmp(buffer_get_string(&existing), file->bytes, file->size) == 0;
	arena_free(&scratch);
	return same;
}

static int stage_file(struct replacement *replacement, const struct output_file *file)
{
	const char *path = join_to_directory(replacement, file->path);
	int result = create_parent_directories(replacement, path);
	if (result < 0)
		return result;
	PUSH(replacement->arena, &replacement->staged, path);
	result = file_create(get_staging_path(replacement->arena, path), file->bytes, file->size,
			     file->is_program ? 0777 : 0666);
	return result < 0 ? record_failure(replacement, path, result) : 0;
}

static int add_if_changed(struct replacement *replacement, const struct output_file *file,
			  struct output_files *changed)
{
	const char *path = join_to_directory(replacement, file->path);
	int result = compare_with_existing(path, file);
	if (result == 0)
		PUSH(replacement->arena, changed, *file);
	return result < 0 ? record_failure(replacement, path, result) : 0;
}

static void roll_back(struct replacement *replacement)
{
	FOR_EACH(path, &replacement->staged)
		unlink(get_staging_path(replacement->arena, *path));
	for (size_t i = replacement->created_directories.count; i > 0; i--)
		rmdir(replacement->created_directories.items[i - 1]);
}

/* Appends the manifest's paths to `previous_files`. Ignores an unterminated last line. */
static int read_manifest(struct replacement *replacement, const char *path)
{
	struct buffer content = { .arena = replacement->arena };
	int result = file_read(path, MANIFEST_SIZE_LIMIT, &content);
	for (char *rest = content.bytes, *line; (line = strsep(&rest, "\n")) && rest;)
		if (*line && !strstr(line, ".."))
			PUSH(replacement->arena, &replacement->previous_files, line);
	return result;
}

/* A killed run leaves its staged manifest, which lists its other staged files. */
static int find_previous_files(struct replacement *replacement)
{
	const char *manifest = join_to_directory(replacement, manifest_name);
	const char *unfinished = get_staging_path(replacement->arena, manifest);
	int result = read_manifest(replacement, unfinished);
	if (result < 0 && result != -ENOENT)
		return record_failure(replacement, unfinished, result);
	FOR_EACH(path, &replacement->previous_files)
		unlink(get_staging_path(replacement->arena, join_to_directory(replacement, *path)));
	unlink(unfinished);
	result = read_manifest(replacement, manifest);
	return result < 0 && result != -ENOENT ? record_failure(replacement, manifest, result) : 0;
}

static int remove_stale_files(struct replacement *replacement, const struct output_files *files)
{
	struct map current = {};
	FOR_EACH(file, files)
		*map_get_string_slot(replacement->arena, &current, file->path) = file;
	FOR_EACH(path, &replacement->previous_files) {
		if (map_find_string(&current, *path))
			continue;
		const char *stale = join_to_directory(replacement, *path);
		if (unlink(stale) != 0 && errno != ENOENT && errno != ENOTDIR && errno != EISDIR)
			return record_failure(replacement, stale, -errno);
		for (char *slash; (slash = strrchr(*path, '/'));) {
			*slash = 0;
			rmdir(join_to_directory(replacement, *path));
		}
	}
	return 0;
}

static int commit_staged_file(struct replacement *replacement, const char *path)
{
	if (rename(get_staging_path(replacement->arena, path), path) != 0)
		return record_failure(replacement, path, -errno);
	return 0;
}

/* The manifest is staged first and moved last, so that the next run can clean up after a kill. */
static int replace_files(struct replacement *replacement, const struct output_files *files)
{
	struct buffer listing = { .arena = replacement->arena };
	struct output_files changed = {};
	int result = 0;
	FOR_EACH(file, files) {
		buffer_format(&listing, "%s\n", file->path);
		result = result < 0 ? result : add_if_changed(replacement, file, &changed);
	}
	if (result == 0)
		result = find_previous_files(replacement);
	if (result < 0)
		return result;

	struct output_file manifest = { manifest_name, buffer_get_string(&listing),
					.size = listing.size };
	const char *manifest_path = join_to_directory(replacement, manifest_name);
	bool is_current = !changed.count && compare_with_existing(manifest_path, &manifest) == 1;
	if (!is_current)
		result = stage_file(replacement, &manifest);
	FOR_EACH(file, &changed)
		result = result < 0 ? result : stage_file(replacement, file);
	for (size_t i = 1; i < replacement->staged.count && result == 0; i++)
		result = commit_staged_file(replacement, replacement->staged.items[i]);
	if (result == 0)
		result = remove_stale_files(replacement, files);
	return result < 0 || is_current ? result : commit_staged_file(replacement, manifest_path);
}

int directory_replace(struct arena *arena, const char *directory, const struct output_files *files,
		      const char **ret_failed_path)
{
	struct replacement replacement = { arena, directory, .failed_path = directory };
	int result = create_parent_directories(&replacement,
					       join_to_directory(&replacement, manifest_name));
	int lock_fd = result < 0 ? -1 : open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* Serializes concurrent compilations into one directory. */
	if (result == 0)
		result = lock_fd < 0 || flock(lock_fd, LOCK_EX) != 0
				 ? -errno
				 : replace_files(&replacement, files);
	if (result < 0)
		roll_back(&replacement);
	if (lock_fd >= 0)
		close(lock_fd);
	*ret_failed_path = replacement.failed_path;
	return result;
}

int directory_read(struct arena *arena, const char *directory, struct output_files *files,
		   const char **ret_failed_path)
{
	struct replacement replacement = { arena, .directory = directory };
	*ret_failed_path = join_to_directory(&replacement, manifest_name);
	int result = read_manifest(&replacement, *ret_failed_path);
	FOR_EACH(path, &replacement.previous_files) {
		if (result < 0)
			break;
		struct buffer content = { .arena = arena };
		*ret_failed_path = join_to_directory(&replacement, *path);
		result = file_read(*ret_failed_path, FILE_SIZE_LIMIT, &content);
		PUSH(arena, files,
		     { *path, buffer_get_string(&content), content.size,
		       access(*ret_failed_path, X_OK) == 0 });
	}
	return result;
}
