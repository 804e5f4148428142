/* Recognizes the file types that an outbox can return. The caller owns returned JSON values. */
#pragma once

#include <jansson.h>

struct file_type {
	unsigned bit; /* an avp_outbox_type */
	const char *extension, *media_type;
	/* Checks the file format only, not that the content is safe. `bytes` is NUL-terminated. */
	bool (*matches)(const char *bytes, size_t size);
};

/* Returns the type in the mask `types` whose extension `name` has, or nullptr. */
const struct file_type *find_file_type(const char *name, unsigned types);
json_t *list_file_type_names(unsigned types);

json_t *json_encode_base64(const char *bytes, size_t size);
