#include "runtime/servers/sandbox/outbox.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/arena.h"
#include "runtime/servers/common/lossy_string.h"
#include "runtime/servers/sandbox/content.h"
#include "runtime/servers/sandbox/tree.h"

#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

constexpr int NAME_LIMIT = 128;
constexpr int REFUSED_FILE_LIMIT = 32;

struct outbox_collector {
	int directory;
	struct outbox_quota quota;
	struct outbox_contents contents;
};

static bool is_not_dot_entry(const char *name)
{
	return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

bool outbox_is_empty(const char *workspace)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/" OUTBOX_NAME, workspace);
	int fd = open(path, OPEN_DIRECTORY);
	if (fd < 0)
		return errno == ENOENT;
	alignas(struct dirent64) char block[1024];
	ssize_t size = getdents64(fd, block, sizeof(block));
	close(fd);
	bool is_empty = size >= 0;
	for (ssize_t offset = 0; offset < size;
	     offset += ((const struct dirent64 *)(block + offset))->d_reclen)
		is_empty &= !is_not_dot_entry(((const struct dirent64 *)(block + offset))->d_name);
	return is_empty;
}

static bool is_valid_file_name(const char *name)
{
	size_t length = strspn(name, LETTERS_AND_DIGITS "._- ");
	return !name[length] && length <= NAME_LIMIT && strchr(LETTERS_AND_DIGITS, *name);
}

/* This and the next two functions return the `reason` of a refused file, or nullptr. */
static const char *check_quota(const struct outbox_collector *collector, const struct stat *status)
{
	const struct outbox_quota *quota = &collector->quota;
	size_t count = json_array_size(collector->contents.files);
	if ((uint64_t)status->st_size > quota->file_size)
		return "outbox_file_size";
	if (count >= quota->call_files)
		return "outbox_call_files";
	if (count >= quota->turn_files)
		return "outbox_turn_files";
	if (collector->contents.bytes + (uint64_t)status->st_size > quota->turn_size)
		return "outbox_turn_size";
	return nullptr;
}

static const char *add_content(struct outbox_collector *collector, const char *name,
			       const struct file_type *type, size_t size)
{
	int fd = openat(collector->directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	char *bytes = fd < 0 ? nullptr : calloc(size + 1, 1);
	const char *reason = !bytes || read(fd, bytes, size) != (ssize_t)size ? "unreadable"
			     : !type->matches(bytes, size)		      ? "content"
									      : nullptr;
	if (!reason) {
		json_array_append_new(collector->contents.files,
				      json_pack("{ss ss sI so}", "name", name, "media_type",
						type->media_type, "size", (json_int_t)size,
						"content_base64", json_encode_base64(bytes, size)));
		collector->contents.bytes += size;
	}
	free(bytes);
	if (fd >= 0)
		close(fd);
	return reason;
}

static const char *collect_file(struct outbox_collector *collector, const char *name)
{
	struct stat status;
	if (fstatat(collector->directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return "unreadable";
	if (S_ISLNK(status.st_mode) || (S_ISREG(status.st_mode) && status.st_nlink > 1))
		return "link";
	if (!S_ISREG(status.st_mode))
		return "not_a_file";
	if (!is_valid_file_name(name))
		return "name";
	const struct file_type *type = find_file_type(name, collector->quota.types);
	const char *reason = type ? check_quota(collector, &status) : "type";
	return reason ? reason : add_content(collector, name, type, (size_t)status.st_size);
}

static void add_refused_file(struct outbox_contents *contents, const char *name, const char *reason)
{
	if (json_array_size(contents->refused) < REFUSED_FILE_LIMIT)
		json_array_append_new(contents->refused,
				      json_pack("{so ss}", "name",
						json_create_lossy_string(name, strlen(name)),
						"reason", reason));
}

static int compare_names(const struct dirent **left, const struct dirent **right)
{
	return strcmp((*left)->d_name, (*right)->d_name);
}

static void collect_files(struct outbox_collector *collector)
{
	struct dirent **entries = nullptr;
	int count = collector->directory < 0 ? -1
					     : scandirat(collector->directory, ".", &entries,
							 nullptr, compare_names);
	if (count < 0)
		add_refused_file(&collector->contents, OUTBOX_NAME, "unreadable");
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		const char *reason =
			is_not_dot_entry(name) ? collect_file(collector, name) : nullptr;
		if (reason)
			add_refused_file(&collector->contents, name, reason);
		free(entries[i]);
	}
	free(entries);
}

struct outbox_contents outbox_collect(const char *workspace, struct outbox_quota quota)
{
	struct outbox_collector collector = { -1, quota,
					      .contents = { json_array(), json_array(), 0 } };
	chmod(workspace, 0700);
	int parent = open(workspace, OPEN_DIRECTORY);
	collector.directory = parent < 0 ? -1 : openat(parent, OUTBOX_NAME, OPEN_DIRECTORY);
	if (parent >= 0 && collector.directory < 0 && errno == ENOTDIR) {
		add_refused_file(&collector.contents, OUTBOX_NAME, "not_a_folder");
		unlinkat(parent, OUTBOX_NAME, 0);
	} else if (collector.directory >= 0 || errno != ENOENT) {
		collect_files(&collector);
		tree_remove(parent, OUTBOX_NAME);
	}
	if (collector.directory >= 0)
		close(collector.directory);
	if (parent >= 0)
		close(parent);
	return collector.contents;
}

static void append_name(json_t *names, const char *name)
{
	if (json_array_size(names) < REFUSED_FILE_LIMIT)
		json_array_append_new(names, json_create_lossy_string(name, strlen(name)));
}

/* Returns false on an error. A directory stays, since outbox_collect() refuses it. */
static bool discard_entry(int directory, const char *name, struct time_range range, json_t *names)
{
	struct stat status;
	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	int64_t ctime_ns = timespec_to_ns(status.st_ctim);
	if (S_ISDIR(status.st_mode) || ctime_ns < range.start_ns || ctime_ns > range.end_ns)
		return true;
	append_name(names, name);
	return unlinkat(directory, name, 0) == 0;
}

void outbox_discard_range(const char *workspace, struct time_range range, json_t *names)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/" OUTBOX_NAME, workspace);
	chmod(workspace, 0700);
	int directory = open(path, OPEN_DIRECTORY);
	if (directory < 0 && (errno == ENOENT || errno == ENOTDIR))
		return;
	struct dirent **entries = nullptr;
	int entry_count =
		directory < 0 ? -1 : scandirat(directory, ".", &entries, nullptr, compare_names);
	bool succeeded = entry_count >= 0;
	for (int i = 0; i < entry_count; i++) {
		if (is_not_dot_entry(entries[i]->d_name))
			succeeded &= discard_entry(directory, entries[i]->d_name, range, names);
		free(entries[i]);
	}
	free(entries);
	if (directory >= 0)
		close(directory);
	if (!succeeded) {
		append_name(names, OUTBOX_NAME);
		tree_remove(AT_FDCWD, path);
	}
}

static bool contains_name(const json_t *entries, const json_t *name)
{
	for (size_t i = 0; i < json_array_size(entries); i++)
		if (json_equal(json_object_get(json_array_get(entries, i), "name"), name))
			return true;
	return false;
}

void outbox_report_interrupted(struct outbox_contents *contents, const json_t *names)
{
	if (!contents->refused)
		contents->refused = json_array();
	for (size_t i = 0; i < json_array_size(names); i++) {
		const json_t *name = json_array_get(names, i);
		if (!contains_name(contents->files, name) &&
		    !contains_name(contents->refused, name))
			add_refused_file(contents, json_string_value(name), "interrupted");
	}
}
