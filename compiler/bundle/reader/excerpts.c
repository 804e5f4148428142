/* Builds sources from the statements that source maps quote, so that spans resolve as they do
 * after a compile. */
#include "compiler/bundle/reader/loader.h"

/* Allows for the standard modules in addition to a policy's own files. */
constexpr int FILE_LIMIT = 2 * POLICY_FILE_LIMIT;

struct quoted_file {
	const char *name;
	size_t index;
};

struct excerpt {
	const struct quoted_file *file;
	const struct avp_record *record;
	size_t index;
	struct span span;
};

static const struct quoted_file *intern_file(struct loader *loader, const char *name)
{
	void **file = map_get_string_slot(loader->arena, &loader->files_by_name, name);
	if (!*file)
		*file = NEW(loader->arena, struct quoted_file, name, loader->files_by_name.count);
	return *file;
}

static const struct span *intern_excerpt(struct loader *loader, const struct quoted_file *file,
					 const struct avp_record *statement)
{
	struct buffer *key = &loader->content;
	key->size = 0;
	buffer_add(key, &file->index, sizeof(file->index));
	buffer_add(key, &statement->value, sizeof(statement->value));
	buffer_add(key, avp_get_string(statement), statement->size);
	void **slot =
		map_get_slot(loader->arena, &loader->excerpts_by_content, key->bytes, key->size);
	if (!*slot) {
		*slot = NEW(loader->arena, struct excerpt, file, statement,
			    .index = loader->excerpts.count);
		PUSH(loader->arena, &loader->excerpts, *slot);
	}
	return &((struct excerpt *)*slot)->span;
}

bool collect_statements(struct loader *loader, struct bundle *bundle)
{
	struct avp_records map = avp_get_source_map(bundle->header);
	LIST(const struct quoted_file *) files = { 0 };
	AVP_FOR_EACH_RECORD(record, map)
		if (record->kind == AVP_RECORD_SOURCE_FILE)
			PUSH(loader->arena, &files, intern_file(loader, avp_get_string(record)));
	if (loader->files_by_name.count > FILE_LIMIT)
		return loader_fail(loader, "it names too many source files");
	AVP_FOR_EACH_RECORD(record, map)
		if (record->kind == AVP_RECORD_STATEMENT && record->key < files.count)
			PUSH(loader->arena, &bundle->statements,
			     intern_excerpt(loader, files.items[record->key], record));
	return true;
}

static int compare_excerpts(const void *left, const void *right)
{
	const struct excerpt *a = *(struct excerpt *const *)left,
			     *b = *(struct excerpt *const *)right;
	return COMPARE(a->file->index, b->file->index)	     ?:
	       COMPARE(a->record->value, b->record->value) ?:
							     COMPARE(a->index, b->index);
}

/* Writes one line per statement, after an empty line so that none is parsed as a byte-order
 * mark. */
static void add_file(struct loader *loader, struct excerpt *const *excerpts, size_t count)
{
	struct buffer content = { .arena = loader->arena };
	uint32_t *line_numbers = NEW_ARRAY(loader->arena, uint32_t, count + 1);
	for (size_t i = 0; i < count; i++) {
		const char *statement = avp_get_string(excerpts[i]->record);
		buffer_add(&content, "\n", 1);
		buffer_add(&content, statement, strcspn(statement, "\n"));
		line_numbers[i + 1] = (uint32_t)excerpts[i]->record->value;
	}
	const char *name = excerpts[0]->file->name;
	struct source *source = source_add(loader->arena, &loader->compilation->sources, name, name,
					   content.bytes, content.size);
	source->line_numbers = line_numbers;
	const uint32_t *starts = source->line_starts.items + 1;
	for (size_t i = 0; i < count; i++)
		excerpts[i]->span =
			(struct span){ starts[i], i + 1 < count ? starts[i + 1] - 1
								: source->start + source->size };
}

void add_excerpts(struct loader *loader)
{
	SORT(&loader->excerpts, compare_excerpts);
	struct excerpt *const *excerpts = loader->excerpts.items;
	for (size_t first = 0, end = 0; first < loader->excerpts.count; first = end) {
		while (end < loader->excerpts.count && excerpts[end]->file == excerpts[first]->file)
			end++;
		add_file(loader, excerpts + first, end - first);
	}
	const char *name = "no source map";
	uint32_t start =
		source_add(loader->arena, &loader->compilation->sources, name, name, "", 0)->start;
	loader->unknown_line = (struct span){ start, start };
}
