#include "runtime/servers/common/credential.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/strings.h"
#include "runtime/launch/libavp/message.h"

/* Trims `credential` in place. Returns an error description, or nullptr if it is valid. */
static const char *trim_credential(struct credential *credential)
{
	char *first = credential->text,
	     *end = first + string_get_trimmed_length(first, credential->size);
	*end = '\0';
	first += string_get_bom_size(first, (size_t)(end - first));
	first += strspn(first, " \t\r\n");
	for (const unsigned char *next = (unsigned char *)first; (char *)next < end; next++)
		if (*next < ' ' || *next > '~')
			return "is not one line of printable ASCII";
	credential->size = (size_t)(end - first);
	memmove(credential->text, first, credential->size + 1);
	return credential->size ? nullptr : "is empty";
}

int credential_read(const char *path, struct credential *ret_credential, struct avp_error *error)
{
	FILE *file = fopen(path, "re");
	if (!file)
		return avp_fail(error, errno, "cannot open %.300s: %m", path);
	setvbuf(file, nullptr, _IONBF, 0);
	ret_credential->size = fread(ret_credential->text, 1, sizeof(ret_credential->text), file);
	int read_error = ferror(file) ? errno : 0;
	fclose(file);
	if (read_error)
		return avp_fail(error, read_error, "cannot read %.300s: %m", path);

	const char *problem = ret_credential->size > CREDENTIAL_LIMIT
				      ? "is larger than 8 KiB"
				      : trim_credential(ret_credential);
	return problem ? avp_fail(error, EINVAL, "the secret in %.300s %s", path, problem) : 0;
}

bool credential_equals(const struct credential *token, const char *candidate)
{
	return candidate && token->size > 0 && strlen(candidate) == token->size &&
	       CRYPTO_memcmp(candidate, token->text, token->size) == 0;
}

bool credential_is_bearer(const struct credential *token, const char *authorization)
{
	static const char scheme[] = "Bearer ";
	if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
		return false;
	authorization += strlen(scheme);
	return credential_equals(token, authorization + strspn(authorization, " "));
}
