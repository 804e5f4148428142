/* Unlike EVP, the deprecated API loads no provider or configuration file from the image. */
#define OPENSSL_API_COMPAT 10101

#include "runtime/servers/common/digest.h"

#include <openssl/sha.h>
#include <stdio.h>

struct bundle_digest compute_digest(const void *data, size_t size)
{
	SHA256_CTX context;
	unsigned char bytes[SHA256_DIGEST_LENGTH];
	SHA256_Init(&context);
	SHA256_Update(&context, data, size);
	SHA256_Final(bytes, &context);

	struct bundle_digest digest;
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(digest.hex + 2 * i, 3, "%02x", bytes[i]);
	return digest;
}

struct bundle_digest compute_bundle_digest(const struct avp_header *header)
{
	return compute_digest(header + 1, header->map_offset - sizeof(*header));
}
