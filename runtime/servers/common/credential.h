/* Reads and compares a token or key that is sent in an HTTP header. The caller owns the struct,
 * which holds no pointers. */
#pragma once

#include "runtime/launch/api/avp.h"

constexpr int CREDENTIAL_LIMIT = 8192;

struct credential {
	size_t size;
	char text[CREDENTIAL_LIMIT + 1];
};

/* Reads a secret file: one line of printable ASCII, without the byte-order mark and white space
 * around it. Returns 0 or a negative errno. No message quotes the content. */
[[nodiscard]] int credential_read(const char *path, struct credential *ret_credential,
				  struct avp_error *error);

/* Both run in time independent of the token's content. `candidate` and `authorization` may be
 * nullptr. */
bool credential_equals(const struct credential *token, const char *candidate);
bool credential_is_bearer(const struct credential *token, const char *authorization);
