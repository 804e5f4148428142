#include "runtime/servers/common/lossy_string.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/launch/libavp/utf8.h"

#define REPLACEMENT "\xef\xbf\xbd"

json_t *json_create_lossy_string(const char *bytes, size_t size)
{
	json_t *string = json_stringn(size ? bytes : "", size);
	char *replaced = string ? nullptr : malloc(size * strlen(REPLACEMENT) + 1);
	if (!replaced)
		return string;
	char *end = replaced;
	for (size_t offset = 0; offset < size;) {
		size_t character_size = avp_get_utf8_character_size(bytes + offset, size - offset);
		end = character_size ? mempcpy(end, bytes + offset, character_size)
				     : stpcpy(end, REPLACEMENT);
		offset += character_size ? character_size : 1;
	}
	string = json_stringn_nocheck(replaced, (size_t)(end - replaced));
	free(replaced);
	return string;
}
