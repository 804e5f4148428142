#include "runtime/servers/common/verified_bundle.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/launch/libavp/bundle.h"
#include "runtime/launch/libavp/message.h"
#include "runtime/servers/common/digest.h"

int open_verified_bundle(const char *path, struct avp_bundle **ret_bundle, struct avp_error *error)
{
	int result = avp_bundle_open(path, ret_bundle, error);
	const char *expected = getenv(VERIFIED_BUNDLE_VARIABLE),
		   *separator = expected ? strchr(expected, ':') : nullptr;
	if (result < 0 || !separator || strcmp(separator + 1, path) != 0)
		return result;
	const struct avp_header *header = avp_bundle_get_header(*ret_bundle);
	struct bundle_digest actual = compute_digest(header, header->size);
	if (strncmp(expected, actual.hex, sizeof(actual.hex) - 1) == 0)
		return 0;
	avp_bundle_close(*ret_bundle);
	*ret_bundle = nullptr;
	return avp_fail(error, EBADMSG, "%s has changed since avp-verify checked it", path);
}
