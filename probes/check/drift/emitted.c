/* Reads the emitted files back, so that the comparison sees exactly what was deployed from them. */
#include <yaml.h>

#include "base/strings.h"
#include "probes/check/drift/drift.h"
#include "runtime/launch/bundle/reader.h"
#include "runtime/servers/common/digest.h"

const struct output_file *find_emitted_file(const struct drift *drift, const char *path)
{
	FOR_EACH(file, &drift->files)
		if (strings_equal(file->path, path))
			return file;
	return nullptr;
}

/* The YAML writer quotes every string value, so a plain scalar is a JSON literal. */
static json_t *convert_node(yaml_document_t *document, const yaml_node_t *node)
{
	if (node->type == YAML_SCALAR_NODE) {
		const char *scalar = (const char *)node->data.scalar.value;
		json_t *literal = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE
					  ? json_loads(scalar, JSON_DECODE_ANY, nullptr)
					  : nullptr;
		return literal ?: json_string(scalar);
	}
	if (node->type == YAML_SEQUENCE_NODE) {
		json_t *array = json_array();
		for (const yaml_node_item_t *item = node->data.sequence.items.start;
		     item < node->data.sequence.items.top; item++)
			json_array_append_new(
				array,
				convert_node(document, yaml_document_get_node(document, *item)));
		return array;
	}
	json_t *object = json_object();
	for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
	     pair < node->data.mapping.pairs.top; pair++)
		json_object_set_new(
			object,
			(const char *)yaml_document_get_node(document, pair->key)
				->data.scalar.value,
			convert_node(document, yaml_document_get_node(document, pair->value)));
	return object;
}

json_t *parse_emitted_yaml(const struct output_file *file)
{
	[[gnu::cleanup(yaml_parser_delete)]] yaml_parser_t parser = {};
	json_auto_t *documents = json_array();
	if (!yaml_parser_initialize(&parser))
		return nullptr;
	yaml_parser_set_input_string(&parser, file->bytes, file->size);
	for (yaml_document_t document; yaml_parser_load(&parser, &document);) {
		const yaml_node_t *root = yaml_document_get_root_node(&document);
		bool is_end = !root;
		if (root)
			json_array_append_new(documents, convert_node(&document, root));
		yaml_document_delete(&document);
		if (is_end)
			return json_incref(documents);
	}
	return nullptr;
}

const char *digest_file_content(struct arena *arena, const char *name, const void *bytes,
				size_t size)
{
	struct avp_bundle_error error;
	/* The copy is aligned for the bundle's records. */
	const void *bundle =
		size && strings_equal(name, MAIN_BUNDLE) ? arena_copy(arena, bytes, size) : nullptr;
	return bundle && avp_bundle_validate(bundle, size, &error)
		       ? arena_format(arena, "bundle %s", compute_bundle_digest(bundle).hex)
		       : arena_format(arena, "sha256:%s", compute_digest(bytes ?: "", size).hex);
}
