/* avp-verify: checks a bundle's signature, then executes avp-run. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "runtime/helpers/verify/signature.h"
#include "runtime/launch/libavp/command_line.h"
#include "runtime/servers/common/digest.h"
#include "runtime/servers/common/verified_bundle.h"

static const char help[] =
	"Usage: avp-verify PUBLIC_KEY BUNDLE PROFILE [OPTION]... -- COMMAND...\n"
	"\n"
	"Checks that `avpc sign` signed BUNDLE with this key, then becomes the avp-run\n"
	"that is beside this program, with the other arguments. If the bundle is unsigned\n"
	"or altered, nothing runs and the exit status is 126.\n";

static int read_verified_bundle(const char *key_path, const char *bundle_path,
				struct buffer *content, struct avp_error *error)
{
	struct arena *arena = content->arena;
	const char *directory = dirname(arena_copy_string(arena, bundle_path)),
		   *file_name = basename(arena_copy_string(arena, bundle_path)), *listing = "";
	EVP_PKEY *key = nullptr;
	int result = key_read(key_path, false, &key, error);
	if (result == 0)
		result = verify_directory(arena, directory, key, &listing, error);
	EVP_PKEY_free(key);
	return result < 0 ? result
			  : read_signed_file(directory, listing, file_name, content, error);
}

static char *format_descriptor_path(struct arena *arena, int fd)
{
	return arena_format(arena, "/proc/self/fd/%d", fd);
}

/* Returns an inheritable descriptor or a negative errno. It is read-only and above stderr, so that
 * avp-run cannot mistake it for a closed standard stream or --status-fd. */
static int create_sealed_copy(const struct buffer *content, struct avp_error *error)
{
	constexpr int seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
	int writable_fd = memfd_create("bundle", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (writable_fd < 0)
		return avp_fail(error, errno, "cannot create a memfd for the bundle: %m");
	int read_only_fd = -1, fd = -1;
	errno = ENOSPC; /* for a short write */
	if (write(writable_fd, buffer_get_string(content), content->size) ==
		    (ssize_t)content->size &&
	    fcntl(writable_fd, F_ADD_SEALS, seals) == 0)
		read_only_fd = open(format_descriptor_path(content->arena, writable_fd),
				    O_RDONLY | O_CLOEXEC);
	if (read_only_fd >= 0 && close(writable_fd) == 0)
		fd = fcntl(read_only_fd, F_DUPFD, STDERR_FILENO + 1);
	return fd >= 0 ? fd : avp_fail(error, errno, "cannot seal a copy of the bundle: %m");
}

/* Returns only on failure. avp-run's argv is ours from PUBLIC_KEY on. */
static void execute_launcher(const struct buffer *bundle, char **argv, struct avp_error *error)
{
	struct arena *arena = bundle->arena;
	int fd = create_sealed_copy(bundle, error);
	if (fd < 0)
		return;
	const char *digest =
		arena_format(arena, "%s:%s",
			     compute_digest(buffer_get_string(bundle), bundle->size).hex, argv[2]);
	argv[1] = (char *)path_find_sibling_program(arena, "avp-run");
	argv[2] = format_descriptor_path(arena, fd);
	if (setenv(VERIFIED_BUNDLE_VARIABLE, digest, true) == 0)
		execv(argv[1], argv + 1);
	avp_fail(error, errno, "cannot run %s: %m", argv[1]);
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--version") == 0)
		return puts("avp-verify " AVPOL_VERSION) < 0;
	if (argc == 2 && strcmp(argv[1], "--help") == 0)
		return fputs(help, stdout) < 0;
	if (argc < 4) {
		fputs(help, stderr);
		return 126;
	}

	struct arena arena = { 0 };
	struct avp_error error;
	struct buffer bundle = { .arena = &arena };
	if (read_verified_bundle(argv[1], argv[2], &bundle, &error) == 0)
		execute_launcher(&bundle, argv, &error);
	arena_free(&arena);
	return avp_report_launch_error(&error, "avp-verify", argv + 3);
}
