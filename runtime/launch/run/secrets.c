/* A mounted file keeps its owner on the host, so another user could not read it in a container. A
 * secret therefore is passed in a variable, and the container's own user creates the file. */
#include "runtime/launch/run/secrets.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/launch/libavp/bundle.h"
#include "runtime/launch/libavp/planner.h"

/* Returns the decoded size, or 0 if `hex` is not hexadecimal. */
static size_t decode_hex(const char *hex, char ret_bytes[AVP_SECRET_SIZE_LIMIT + 1])
{
	size_t length = strlen(hex), size = length / 2;
	if (length % 2 || size > AVP_SECRET_SIZE_LIMIT || strspn(hex, "0123456789abcdef") != length)
		return 0;
	for (size_t i = 0; i < size; i++)
		ret_bytes[i] = (char)strtol((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, nullptr, 16);
	ret_bytes[size] = '\0';
	return size;
}

/* An existing file was created when the container started, and is kept. */
static int create_secret_file(const char *path, const char *bytes, size_t size)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
	if (fd < 0)
		return errno == EEXIST ? 0 : -errno;
	ssize_t written = write(fd, bytes, size);
	int result = written < 0 ? -errno : (size_t)written < size ? -ENOSPC : 0;
	close(fd);
	if (result < 0)
		unlink(path);
	return result;
}

static int write_destination(const struct avp_record *destination, const char *bytes, size_t size)
{
	if (destination->kind == AVP_RECORD_SECRET_FILE)
		return create_secret_file(avp_get_string(destination), bytes, size);
	if (strlen(bytes) != size)
		return -EILSEQ;
	return setenv(avp_get_string(destination), bytes, true) == 0 ? 0 : -errno;
}

static int deliver_secret(const struct avp_record *secret, struct avp_error *error)
{
	static char bytes[AVP_SECRET_SIZE_LIMIT + 1];
	const char *carrier = avp_get_name(secret);
	char *hex = getenv(carrier);
	/* Only a container's first process must have it. A server may also be run on a plain host.
	 */
	if (!hex && getpid() != 1)
		return 0;
	size_t size = hex ? decode_hex(hex, bytes) : 0;
	if (!size)
		return avp_fail(error, ENOKEY, "the secret in %.200s is %s; `avpc up` supplies it",
				carrier, hex ? "malformed" : "missing");
	/* /proc/PID/environ shows the original string, even after unsetenv(). */
	explicit_bzero(hex, 2 * size);
	unsetenv(carrier);

	int result = 0;
	AVP_FOR_EACH_RECORD(destination, avp_get_children(secret))
		if (result == 0 && destination->kind != AVP_RECORD_NAME &&
		    (result = write_destination(destination, bytes, size)) < 0)
			avp_fail(error, -result, "cannot put a secret in %.200s: %m",
				 avp_get_string(destination));
	explicit_bzero(bytes, size);
	return result;
}

int deliver_secrets(const struct avp_bundle *bundle, const char *profile_name,
		    struct avp_error *error)
{
	const struct avp_record *profile =
		avp_find_named(avp_get_enforced_records(avp_bundle_get_header(bundle)),
			       AVP_RECORD_PROFILE, profile_name);
	if (!profile || !(profile->flags & AVP_CONTAINER))
		return 0;
	int result = 0;
	AVP_FOR_EACH_RECORD(record, avp_get_children(profile))
		if (result == 0 && record->kind == AVP_RECORD_SECRET)
			result = deliver_secret(record, error);
	return result;
}
