#include "runtime/launch/libavp/bundle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/launch/core/system.h"
#include "runtime/launch/libavp/message.h"

/* A private copy of the file, which therefore cannot change after it is validated. */
struct avp_bundle {
	struct avp_header header;
	char records[];
};

const struct avp_header *avp_bundle_get_header(const struct avp_bundle *bundle)
{
	return &bundle->header;
}

void avp_bundle_close(struct avp_bundle *bundle)
{
	free(bundle);
}

static int validate_or_free(struct avp_bundle *bundle, size_t size, const char *name,
			    struct avp_bundle **ret_bundle, struct avp_error *error)
{
	struct avp_bundle_error bundle_error;
	if (avp_bundle_validate(bundle, size, &bundle_error)) {
		*ret_bundle = bundle;
		return 0;
	}
	free(bundle);
	return avp_fail(error, EBADMSG, "cannot load %.300s: %s (at byte %zu)", name,
			bundle_error.cause, bundle_error.offset);
}

int avp_bundle_load(const void *bytes, size_t size, struct avp_bundle **ret_bundle,
		    struct avp_error *error)
{
	size = size > AVP_BUNDLE_SIZE_LIMIT ? AVP_BUNDLE_SIZE_LIMIT + 1 : size;
	struct avp_bundle *bundle = malloc(size + 1);
	if (!bundle)
		return avp_fail(error, ENOMEM, "cannot load the bundle: %m");
	if (size > 0)
		memcpy(bundle, bytes, size);
	return validate_or_free(bundle, size, "the bundle", ret_bundle, error);
}

/* Returns less than `size` only at end of file. */
static ssize_t read_fully(int fd, void *to, size_t size)
{
	size_t total_size = 0;
	while (total_size < size) {
		ssize_t chunk_size = read(fd, (char *)to + total_size, size - total_size);
		if (chunk_size == 0)
			break;
		if (chunk_size < 0 && errno != EINTR)
			return -errno;
		total_size += chunk_size < 0 ? 0 : (size_t)chunk_size;
	}
	return (ssize_t)total_size;
}

/* The header says how much to read, so a pipe works and an endless file is refused. One extra byte
 * is requested, to detect trailing data. */
static ssize_t read_bundle(int fd, struct avp_bundle **ret_bundle)
{
	struct avp_header header = { 0 };
	struct avp_bundle_error bundle_error;
	ssize_t size = read_fully(fd, &header, sizeof(header));
	if (size < 0)
		return size;
	bool has_valid_header =
		size == sizeof(header) && avp_header_validate(&header, &bundle_error);
	size_t read_size = has_valid_header ? header.size - sizeof(header) + 1 : 0;

	*ret_bundle = malloc(sizeof(header) + read_size);
	if (!*ret_bundle)
		return -ENOMEM;
	(*ret_bundle)->header = header;
	ssize_t rest = read_fully(fd, (*ret_bundle)->records, read_size);
	return rest < 0 ? rest : size + rest;
}

int avp_bundle_open(const char *path, struct avp_bundle **ret_bundle, struct avp_error *error)
{
	struct avp_bundle *bundle = nullptr;
	int fd = (int)SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return avp_fail(error, -fd, "cannot open %.300s: %m", path);
	ssize_t size = read_bundle(fd, &bundle);
	close(fd);
	if (size >= 0)
		return validate_or_free(bundle, (size_t)size, path, ret_bundle, error);
	free(bundle);
	return avp_fail(error, (int)-size, "cannot read %.300s: %m", path);
}
