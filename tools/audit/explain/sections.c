/* Adds sections and rows, and merges sections with identical content. */
#include <ctype.h>

#include "base/strings.h"
#include "tools/audit/explain/builder.h"

#define PLACEHOLDER "\3"

const struct columns claim_columns = { { { "topic", "Topic", COLUMN_SUBJECT },
					 { "claim", "Claim", COLUMN_SENTENCE },
					 { "mechanism", "Enforced by", COLUMN_MECHANISM } },
				       3 };

struct section *add_section(struct builder *builder, struct section *parent, struct section section)
{
	struct section *added = arena_copy(builder->arena, &section, sizeof(section));
	PUSH(builder->arena, &parent->sections, added);
	return added;
}

struct row *add_row(struct builder *builder, struct section *section, struct row row)
{
	PUSH(builder->arena, &section->rows, row);
	return &section->rows.items[section->rows.count - 1];
}

struct row *add_claim(struct builder *builder, struct section *section, const char *topic,
		      const char *claim, const char *mechanism, struct span at)
{
	struct row *row =
		add_row(builder, section, (struct row){ .cells = { topic, claim, mechanism } });
	add_citation(builder, &row->origins, at);
	return row;
}

void add_citation(struct builder *builder, struct spans *origins, struct span at)
{
	if (at.lo && (!origins->count || origins->items[origins->count - 1].lo != at.lo))
		PUSH(builder->arena, origins, at);
}

void add_citations(struct builder *builder, struct spans *origins, const struct spans *more)
{
	FOR_EACH(at, more)
		add_citation(builder, origins, *at);
}

const char *format_literal_template(struct builder *builder, const struct container *container,
				    const char *text)
{
	const char *marked = format_literal(builder->arena, text), *rest = marked;
	if (!container)
		return marked;
	struct buffer template = { .arena = builder->arena };
	size_t length = strlen(container->name);
	for (const char *found; (found = strstr(rest, container->name)); rest = found + length) {
		bool is_word = !isalnum((unsigned char)found[-1]) && found[-1] != '\\' &&
			       !isalnum((unsigned char)found[length]);
		buffer_add(&template, rest, (size_t)(found - rest) + (is_word ? 0 : length));
		buffer_add(&template, PLACEHOLDER, is_word);
	}
	if (rest == marked)
		return marked;
	buffer_add(&template, rest, strlen(rest));
	return template.bytes;
}

const char *expand_name_template(struct builder *builder, const char *text, const char *name)
{
	struct buffer expanded = { .arena = builder->arena };
	for (const char *placeholder; (placeholder = strchr(text, *PLACEHOLDER));
	     text = placeholder + 1)
		buffer_format(&expanded, "%.*s%s", (int)(placeholder - text), text, name);
	return expanded.size ? TEXT(builder, "%s%s", expanded.bytes, text) : text;
}

static struct buffer serialize_content(struct arena *arena, const struct section *section,
				       const char *identity)
{
	struct buffer content = { .arena = arena };
	buffer_format(&content, "%s\n%s\n", identity, section->text ? section->text : "");
	buffer_add(&content, &section->base, sizeof(void *));
	FOR_EACH(row, &section->rows) {
		for (size_t i = 0; i < section->columns->count; i++)
			buffer_add(&content, row->cells[i], strlen(row->cells[i]) + 1);
		buffer_add(&content, &row->see, sizeof(void *));
	}
	return content;
}

struct section *merge_section(struct builder *builder, struct section *parent,
			      struct section candidate, const char *identity, const char *member)
{
	struct arena scratch = { 0 };
	struct buffer content = serialize_content(&scratch, &candidate, identity);
	void **slot = map_get_slot(builder->arena, &builder->merged_sections, content.bytes,
				   content.size);
	arena_free(&scratch);
	struct section *section = *slot;
	for (size_t i = 0; section && i < candidate.rows.count; i++)
		add_citations(builder, &section->rows.items[i].origins,
			      &candidate.rows.items[i].origins);
	if (!section)
		*slot = section = add_section(builder, parent, candidate);
	PUSH(builder->arena, &section->members, member);
	return section;
}

/*
 * Returns the name of the container to which all `members` belong, or nullptr if there are several.
 */
static const char *find_sole_owner(struct builder *builder, const struct strings *members)
{
	const char *first = members->items[0];
	size_t length = strcspn(first, ".");
	FOR_EACH(member, members)
		if (strcspn(*member, ".") != length || strncmp(*member, first, length) != 0)
			return nullptr;
	return arena_copy_substring(builder->arena, first, length);
}

static void expand_section_templates(struct builder *builder, struct section *section)
{
	const char *owner =
		section->is_base ? nullptr : find_sole_owner(builder, &section->members);
	bool has_placeholder = false;
	FOR_EACH(row, &section->rows) {
		has_placeholder |= strchr(row->cells[1], *PLACEHOLDER) != nullptr;
		row->cells[1] =
			expand_name_template(builder, row->cells[1], owner ? owner : ANY_NAME);
	}
	if (has_placeholder && !owner)
		section->text = TEXT(builder, "%s %s stands for each container's own name.",
				     section->text, format_literal(builder->arena, ANY_NAME));
}

void name_merged_sections(struct builder *builder, struct section *parent, const char *noun)
{
	FOR_EACH(item, &parent->sections) {
		struct section *section = *item;
		const struct strings *members = &section->members;
		const char *first = format_literal(builder->arena, members->items[0]);
		section->id = TEXT(builder, "%s-%zu", parent->id,
				   (size_t)(item - parent->sections.items) + 1);
		section->title = members->count == 1 ? TEXT(builder, "%s %s", noun, first)
				 : members->count == 2
					 ? TEXT(builder, "%s %s and %s", noun, first,
						format_literal(builder->arena, members->items[1]))
					 : TEXT(builder, "%s %s and %zu more", noun, first,
						members->count - 1);
		expand_section_templates(builder, section);
	}
}
