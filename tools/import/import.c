#include "tools/import/importer.h"

struct import_result import_seccomp(struct arena *arena, const struct import_request *request)
{
	struct importer importer = { .arena = arena, .request = request };
	json_t *document = document_load(&importer);
	bool is_read = document && read_entries(&importer, document);
	json_decref(document);
	if (!is_read || !build_statements(&importer))
		return (struct import_result){ .error = importer.error };

	const char **notes = NEW_ARRAY(arena, const char *, importer.notes.count);
	for (size_t i = 0; i < importer.notes.count; i++)
		notes[i] = importer.notes.items[i]->text.bytes;
	return (struct import_result){ nullptr, format_imported_policy(&importer), notes,
				       importer.notes.count };
}
