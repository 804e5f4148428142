#include "runtime/helpers/verify/signature.h"

#include <errno.h>
#include <openssl/pem.h>

#include "base/cleanup.h"
#include "base/files.h"
#include "base/strings.h"
#include "runtime/servers/common/digest.h"

constexpr int DIGEST_LENGTH = 64;
constexpr int PATH_COLUMN = DIGEST_LENGTH + 2;

int key_read(const char *path, bool is_private, EVP_PKEY **ret_key, struct avp_error *error)
{
	/* In a container the configuration would be the image's. */
	OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
	FILE *file = fopen(path, "re");
	if (!file)
		return avp_fail(error, errno, "cannot read the key %s: %m", path);
	*ret_key = is_private ? PEM_read_PrivateKey(file, nullptr, nullptr, nullptr)
			      : PEM_read_PUBKEY(file, nullptr, nullptr, "");
	bool is_empty = ftell(file) == 0;
	fclose(file);
	if (*ret_key && EVP_PKEY_is_a(*ret_key, "ED25519"))
		return 0;
	EVP_PKEY_free(*ret_key);
	*ret_key = nullptr;
	if (is_empty)
		return avp_fail(error, EINVAL, "the key file %s is empty", path);
	return avp_fail(error, EINVAL,
			"%s is not a %s Ed25519 key in PEM with LF or CRLF line endings", path,
			is_private ? "private" : "public");
}

static int verify_exact_text(const struct buffer *text, EVP_PKEY *key, const char **ret_listing,
			     struct avp_error *error)
{
	const size_t hex_size = (size_t)SIGNATURE_SIZE * 2,
		     listing_offset = strlen(SIGNATURE_HEADER) + hex_size + 1;
	const char *start = buffer_get_string(text),
		   *hex = start + strnlen(start, strlen(SIGNATURE_HEADER));
	unsigned char signature[SIGNATURE_SIZE];
	if (strlen(start) != text->size || text->size < listing_offset ||
	    strncmp(start, SIGNATURE_HEADER, strlen(SIGNATURE_HEADER)) != 0 ||
	    strspn(hex, "0123456789abcdef") != hex_size || hex[hex_size] != '\n' ||
	    !OPENSSL_hexstr2buf_ex(signature, sizeof(signature), nullptr,
				   arena_copy_substring(text->arena, hex, hex_size), 0))
		return avp_fail(error, EBADMSG,
				"the signature file is damaged, or of a newer version");

	*ret_listing = start + listing_offset;
	const char *message = arena_format(text->arena, SIGNATURE_CONTEXT "%s", *ret_listing);
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	bool is_valid = context &&
			EVP_DigestVerifyInit(context, nullptr, nullptr, nullptr, key) == 1 &&
			EVP_DigestVerify(context, signature, sizeof(signature),
					 (const unsigned char *)message, strlen(message)) == 1;
	EVP_MD_CTX_free(context);
	return is_valid ? 0
			: avp_fail(error, EBADMSG,
				   "the signature was altered, or made with another key");
}

/* Removes the BOM, trailing whitespace and empty lines that an editor, git or a mail program may
 * have added. */
static struct buffer normalize_whitespace(const struct buffer *text)
{
	struct buffer normalized = { .arena = text->arena };
	const char *next = buffer_get_string(text), *end = next + text->size;
	next += string_get_bom_size(next, text->size);
	for (const char *line_end; next < end; next = line_end + 1) {
		line_end = memchr(next, '\n', (size_t)(end - next));
		line_end = line_end ? line_end : end;
		size_t length = string_get_trimmed_length(next, (size_t)(line_end - next));
		buffer_add(&normalized, next, length);
		buffer_add(&normalized, "\n", length > 0);
	}
	return normalized;
}

int signature_open(const struct buffer *text, EVP_PKEY *key, const char **ret_listing,
		   struct avp_error *error)
{
	if (!text->size || !text->bytes)
		return avp_fail(error, EBADMSG, "the signature file is empty");
	if (verify_exact_text(text, key, ret_listing, error) == 0)
		return 0;
	if (strchr(buffer_get_string(text), '\r') && !strchr(buffer_get_string(text), '\n'))
		return avp_fail(error, EBADMSG,
				"the signature file has CR line endings, not LF or CRLF");
	struct buffer normalized = normalize_whitespace(text);
	return verify_exact_text(&normalized, key, ret_listing, error);
}

bool listing_read_entry(struct arena *arena, const char **listing, const char **ret_digest,
			const char **ret_path)
{
	const char *line = *listing;
	size_t length = strcspn(line, "\n");
	if (length <= PATH_COLUMN)
		return false;
	*ret_digest = arena_copy_substring(arena, line, DIGEST_LENGTH);
	*ret_path = arena_copy_substring(arena, line + PATH_COLUMN, length - PATH_COLUMN);
	*listing += length + (line[length] == '\n');
	return true;
}

static int read_matching_file(const char *directory, const char *path, const char *digest,
			      struct buffer *content, struct avp_error *error)
{
	int result = file_read(path_join(content->arena, directory, path), SIGNED_FILE_SIZE_LIMIT,
			       content);
	if (result == -ENOENT)
		return avp_fail(error, EBADMSG, "%s is signed, but missing", path);
	if (result < 0)
		return avp_fail(error, -result, "cannot read %s: %m", path);
	if (strcmp(compute_digest(buffer_get_string(content), content->size).hex, digest) != 0)
		return avp_fail(error, EBADMSG, "%s has changed since it was signed", path);
	return 0;
}

static int check_file(const char *directory, const char *path, const char *digest,
		      struct avp_error *error)
{
	AUTO_ARENA struct arena scratch = {};
	struct buffer content = { .arena = &scratch };
	return read_matching_file(directory, path, digest, &content, error);
}

int verify_directory(struct arena *arena, const char *directory, EVP_PKEY *key,
		     const char **ret_listing, struct avp_error *error)
{
	struct buffer text = { .arena = arena };
	int result = file_read(path_join(arena, directory, SIGNATURE_NAME), SIGNED_FILE_SIZE_LIMIT,
			       &text);
	if (result == -ENOENT)
		return avp_fail(error, EBADMSG, "%s is not signed", directory);
	if (result < 0)
		return avp_fail(error, -result, "cannot read the signature of %s: %m", directory);
	result = signature_open(&text, key, ret_listing, error);
	const char *rest = result == 0 ? *ret_listing : "", *digest, *path;
	while (result == 0 && listing_read_entry(arena, &rest, &digest, &path))
		result = check_file(directory, path, digest, error);
	return result;
}

int read_signed_file(const char *directory, const char *listing, const char *path,
		     struct buffer *content, struct avp_error *error)
{
	const char *digest, *listed_path;
	while (listing_read_entry(content->arena, &listing, &digest, &listed_path))
		if (strcmp(listed_path, path) == 0)
			return read_matching_file(directory, path, digest, content, error);
	return avp_fail(error, EBADMSG, "%s is not signed", path);
}
