/* Resolves each row's origins to source lines, and lists the lines that are shown. */
#include "base/strings.h"
#include "tools/audit/explain/builder.h"

/* In bytes. */
constexpr int MAX_STATEMENT_LENGTH = 600;

struct citation_resolver {
	struct builder *builder;
	struct map by_origin, by_location;
};

static const char *format_statement(struct builder *builder, struct span at)
{
	const char *full_statement =
		source_format_statement(builder->arena, builder->subject->sources, at);
	size_t length = strnlen(full_statement, MAX_STATEMENT_LENGTH);
	while (length && is_utf8_continuation(full_statement[length]))
		length--;
	return string_escape_unprintable(builder->arena,
					 TEXT(builder, "%.*s%s", (int)length, full_statement,
					      full_statement[length] ? " ..." : ""));
}

static struct citation *find_or_add_citation(struct citation_resolver *resolver, struct span at)
{
	struct builder *builder = resolver->builder;
	struct citation *existing = map_find(&resolver->by_origin, &at, sizeof(at));
	if (existing)
		return existing;
	struct position position = source_get_position(builder->subject->sources, at.lo);
	const char *file = string_escape_unprintable(builder->arena, position.source->name);
	void **slot = map_get_string_slot(builder->arena, &resolver->by_location,
					  TEXT(builder, "%u %s", position.line, file));
	struct citation *citation = *slot;
	const char *statement = format_statement(builder, at);
	if (!citation)
		*slot = citation = NEW(builder->arena, struct citation, file, position.line,
				       .statement = statement);
	else if (strlen(citation->statement) < MAX_STATEMENT_LENGTH &&
		 !strstr(citation->statement, statement))
		citation->statement = TEXT(builder, "%s; %s", citation->statement, statement);
	*map_get_slot(builder->arena, &resolver->by_origin, &at, sizeof(at)) = citation;
	return citation;
}

/* The policy's own lines come before the standard library's. */
static int compare_citations(const void *left, const void *right)
{
	const struct citation *a = *(struct citation *const *)left,
			      *b = *(struct citation *const *)right;
	int order =
		COMPARE(string_starts_with(a->file, "std/"), string_starts_with(b->file, "std/"));
	if (!order)
		order = strcmp(a->file, b->file);
	return order ? order : COMPARE(a->line, b->line);
}

static void resolve_row(struct citation_resolver *resolver, struct row *row)
{
	struct builder *builder = resolver->builder;
	struct citations *citations = &row->citations;
	FOR_EACH(at, &row->origins)
		PUSH(builder->arena, citations, find_or_add_citation(resolver, *at));
	SORT(citations, compare_citations);
	size_t kept = 0;
	FOR_EACH(item, citations) {
		struct citation *citation = *item;
		if (kept && citations->items[kept - 1] == citation)
			continue;
		citations->items[kept++] = citation;
		if (kept <= CITATIONS_SHOWN && !citation->number) {
			citation->number = 1;
			PUSH(builder->arena, &builder->report->citations, citation);
		}
	}
	citations->count = kept;
}

static void resolve_section(struct citation_resolver *resolver, struct section *section)
{
	FOR_EACH(row, &section->rows)
		resolve_row(resolver, row);
	FOR_EACH(inner, &section->sections)
		resolve_section(resolver, *inner);
}

void resolve_citations(struct builder *builder)
{
	struct citations *shown = &builder->report->citations;
	resolve_section(&(struct citation_resolver){ .builder = builder }, &builder->report->root);
	SORT(shown, compare_citations);
	for (size_t i = 0; i < shown->count; i++)
		shown->items[i]->number = i + 1;
}
