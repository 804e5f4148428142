#include "tools/deploy/signing/sign.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <unistd.h>

#include "base/strings.h"
#include "compiler/emit/artifacts.h"
#include "runtime/servers/common/digest.h"

static int write_key(const char *path, EVP_PKEY *key, bool is_private, struct avp_error *error)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_private ? 0600 : 0644);
	if (fd < 0)
		return avp_fail(error, errno, "cannot create %s: %m", path);
	BIO *file = BIO_new_fd(fd, BIO_CLOSE);
	bool written = file &&
		       (is_private ? PEM_write_bio_PrivateKey(file, key, nullptr, nullptr, 0,
							      nullptr, nullptr)
				   : PEM_write_bio_PUBKEY(file, key)) &&
		       fsync(fd) == 0;
	int result =
		written ? 0 : avp_fail(error, errno ? errno : EIO, "cannot write %s: %m", path);
	BIO_free(file);
	if (!written)
		unlink(path);
	return result;
}

int key_create(struct arena *arena, const char *path, struct avp_error *error)
{
	EVP_PKEY *key = EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519");
	int result = key ? write_key(path, key, true, error)
			 : avp_fail(error, EIO, "OpenSSL made no key");
	if (result == 0 &&
	    (result = write_key(arena_format(arena, "%s.pub", path), key, false, error)) < 0)
		unlink(path);
	EVP_PKEY_free(key);
	return result;
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(((const struct output_file *)left)->path,
		      ((const struct output_file *)right)->path);
}

/* Lists the digest and path of each file under `prefix`, with paths relative to `prefix`. */
static const char *build_listing(struct arena *arena, const struct output_files *files,
				 const char *prefix)
{
	struct output_files covered = { 0 };
	FOR_EACH(file, files)
		if (string_starts_with(file->path, prefix) &&
		    !strings_equal(file->path + strlen(prefix), SIGNATURE_NAME))
			PUSH(arena, &covered, *file);
	SORT(&covered, compare_paths);
	struct buffer listing = { .arena = arena };
	FOR_EACH(file, &covered)
		buffer_format(&listing, "%s  %s\n", compute_digest(file->bytes, file->size).hex,
			      file->path + strlen(prefix));
	return buffer_get_string(&listing);
}

int add_signature(struct arena *arena, struct output_files *files, const char *prefix,
		  EVP_PKEY *key, struct avp_error *error)
{
	const char *listing = build_listing(arena, files, prefix);
	const char *message = arena_format(arena, SIGNATURE_CONTEXT "%s", listing);
	unsigned char signature[SIGNATURE_SIZE];
	size_t size = sizeof(signature);
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	bool is_signed = context &&
			 EVP_DigestSignInit(context, nullptr, nullptr, nullptr, key) == 1 &&
			 EVP_DigestSign(context, signature, &size, (const unsigned char *)message,
					strlen(message)) == 1;
	EVP_MD_CTX_free(context);
	if (!is_signed)
		return avp_fail(error, EIO, "OpenSSL could not sign");
	const char *content = arena_format(arena, SIGNATURE_HEADER "%s\n%s",
					   string_encode_hex(arena, signature, size), listing);
	PUSH(arena, files,
	     { arena_format(arena, "%s" SIGNATURE_NAME, prefix), content,
	       .size = strlen(content) });
	return 0;
}

int sign_output(struct arena *arena, struct output_files *files, EVP_PKEY *key,
		struct avp_error *error)
{
	struct output_files unsigned_files = { 0 }, covered = { 0 }, excluded = { 0 };
	FOR_EACH(file, files) {
		/* .env holds only host-specific paths. */
		if (strings_equal(file->path, ".env"))
			PUSH(arena, &excluded, *file);
		else if (!strings_equal(basename(file->path), SIGNATURE_NAME))
			PUSH(arena, &unsigned_files, *file);
	}
	PUSH_ALL(arena, &covered, &unsigned_files);

	int result = 0;
	FOR_EACH(file, &unsigned_files) {
		const char *name = basename(file->path);
		if (result == 0 && string_starts_with(file->path, CONTAINERS_DIRECTORY "/") &&
		    strings_equal(name, "policy.avpb"))
			result = add_signature(arena, &covered,
					       arena_copy_substring(arena, file->path,
								    (size_t)(name - file->path)),
					       key, error);
	}
	if (result == 0)
		result = add_signature(arena, &covered, "", key, error);
	PUSH_ALL(arena, &covered, &excluded);
	*files = covered;
	return result;
}

static int report_difference(struct arena *arena, const char *signed_listing, const char *actual,
			     const char *prefix, struct avp_error *error)
{
	const char *digests[2], *paths[2];
	bool has_signed, has_actual;
	do {
		has_signed = listing_read_entry(arena, &signed_listing, &digests[0], &paths[0]);
		has_actual = listing_read_entry(arena, &actual, &digests[1], &paths[1]);
	} while (has_signed && has_actual && strings_equal(paths[0], paths[1]) &&
		 strings_equal(digests[0], digests[1]));

	if (!has_signed && !has_actual)
		return avp_fail(error, EBADMSG, "the signature's listing is malformed");
	int order = !has_actual ? -1 : !has_signed ? 1 : strcmp(paths[0], paths[1]);
	return avp_fail(error, EBADMSG, "%s%s %s", prefix, paths[order > 0],
			order < 0   ? "is signed, but missing"
			: order > 0 ? "is not signed"
				    : "has changed since it was signed");
}

int verify_files(struct arena *arena, const struct output_files *files, const char *prefix,
		 EVP_PKEY *key, struct avp_error *error)
{
	const char *path = arena_format(arena, "%s" SIGNATURE_NAME, prefix), *listing;
	struct buffer content = { .arena = arena };
	FOR_EACH(file, files)
		if (strings_equal(file->path, path))
			buffer_add(&content, file->bytes, file->size);
	if (!content.size)
		return avp_fail(error, EBADMSG, "there is no %s", path);
	int result = signature_open(&content, key, &listing, error);
	if (result < 0)
		return result;
	const char *actual = build_listing(arena, files, prefix);
	return strings_equal(listing, actual)
		       ? 0
		       : report_difference(arena, listing, actual, prefix, error);
}
