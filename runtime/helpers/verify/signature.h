/*
 * A signature file authenticates the files in its directory tree:
 *
 *   # avpol signature 1 HEX
 *   DIGEST  PATH
 *
 * HEX is the Ed25519 signature of SIGNATURE_CONTEXT followed by the rest of the file, the listing.
 * The listing is what sha256sum prints.
 */
#pragma once

#include <openssl/evp.h>

#include "base/buffer.h"
#include "runtime/launch/libavp/message.h"

#define SIGNATURE_NAME "signature"
#define SIGNATURE_HEADER "# avpol signature 1 "
#define SIGNATURE_CONTEXT "avpol signature 1\n"

constexpr int SIGNATURE_SIZE = 64;
constexpr int SIGNED_FILE_SIZE_LIMIT = 256 << 20;

/* Functions here return 0 or a negative errno. -EBADMSG means altered, unsigned or by another key.
 */

/* An Ed25519 key in PEM. Free it with EVP_PKEY_free(). */
int key_read(const char *path, bool is_private, EVP_PKEY **ret_key, struct avp_error *error);

/* Checks a signature file's text, and sets `ret_listing` to the listing within it. */
int signature_open(const struct buffer *text, EVP_PKEY *key, const char **ret_listing,
		   struct avp_error *error);

/* Parses the first line of `*listing` and advances past it. Returns false at the end. */
bool listing_read_entry(struct arena *arena, const char **listing, const char **ret_digest,
			const char **ret_path);

/* Checks the directory's signature, then every file that it lists. */
int verify_directory(struct arena *arena, const char *directory, EVP_PKEY *key,
		     const char **ret_listing, struct avp_error *error);
/* Reads `path` into the empty buffer `content`. Fails unless `listing` has the digest of exactly
 * those bytes, so the caller must use `content` and not open `path` again. */
[[nodiscard]] int read_signed_file(const char *directory, const char *listing, const char *path,
				   struct buffer *content, struct avp_error *error);
