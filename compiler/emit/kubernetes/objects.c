/* Metadata and serialization that all objects share. */
#include <openssl/evp.h>

#include "compiler/emit/kubernetes/emitter.h"
#include "compiler/emit/yaml.h"

json_t *build_labels(const struct deployment *deployment, const struct container *container)
{
	return json_pack("{ss ss*}", DEPLOYMENT_LABEL, deployment->name, CONTAINER_LABEL,
			 container ? container->name : nullptr);
}

json_t *create_object(const char *version, const char *kind, const char *name,
		      const struct deployment *deployment, const struct container *container)
{
	return json_pack("{ss ss s{ss so}}", "apiVersion", version, "kind", kind, "metadata",
			 "name", name, "labels", build_labels(deployment, container));
}

json_t *encode_base64_json(const void *bytes, size_t size)
{
	struct arena scratch = {};
	unsigned char *text = arena_allocate(&scratch, size / 3 + 2, 4);
	int length = EVP_EncodeBlock(text, bytes, (int)size);
	json_t *string = json_stringn_nocheck((char *)text, (size_t)length);
	arena_free(&scratch);
	return string;
}

void write_object(struct buffer *out, json_t *object)
{
	struct yaml_writer yaml;
	const char *key;
	json_t *value;
	buffer_format(out, "---\n");
	yaml_begin(&yaml, out);
	json_object_foreach(object, key, value)
		yaml_add(&yaml, key, json_incref(value));
	yaml_end(&yaml);
	json_decref(object);
}
