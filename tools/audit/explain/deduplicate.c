/* Reduces a section to the topics on which it differs from a base section. */
#include "base/strings.h"
#include "tools/audit/explain/builder.h"

/* The maximum number of complete sections that a later one is compared with. */
constexpr int BASE_LIMIT = 8;

/* The consecutive rows that have one subject. */
struct topic {
	const struct row *items;
	size_t count;
};

static struct topic find_topic(const struct section *section, const char *subject)
{
	struct topic topic = { 0 };
	FOR_EACH(row, &section->rows)
		if (strings_equal(row->cells[0], subject) && !topic.count++)
			topic.items = row;
	return topic;
}

static bool topics_equal(struct topic a, struct topic b)
{
	for (size_t i = 0; i < a.count && a.count == b.count; i++)
		if (!strings_equal(a.items[i].cells[1], b.items[i].cells[1]) ||
		    a.items[i].see != b.items[i].see)
			return false;
	return a.count == b.count;
}

/* Returns 0 if `base` has a topic that `section` lacks, since a reader would assume it applies. */
static size_t count_common_rows(const struct section *section, const struct section *base)
{
	size_t common = 0;
	for (size_t next = 0; next < base->rows.count;) {
		const char *subject = base->rows.items[next].cells[0];
		struct topic base_topic = find_topic(base, subject),
			     section_topic = find_topic(section, subject);
		if (!section_topic.count)
			return 0;
		common += topics_equal(section_topic, base_topic) ? section_topic.count : 0;
		next += base_topic.count;
	}
	return common;
}

void remove_shared_rows(struct section *section, const struct section *base)
{
	if (!count_common_rows(section, base))
		return;
	struct section rest = *section;
	section->rows.count = 0;
	section->base = base;
	while (rest.rows.count) {
		struct topic section_topic = find_topic(&rest, rest.rows.items[0].cells[0]);
		if (!topics_equal(section_topic, find_topic(base, rest.rows.items[0].cells[0]))) {
			memmove(section->rows.items + section->rows.count, rest.rows.items,
				section_topic.count * sizeof(struct row));
			section->rows.count += section_topic.count;
		}
		rest.rows.items += section_topic.count;
		rest.rows.count -= section_topic.count;
	}
}

void deduplicate_sections(struct section *parent)
{
	struct section *bases[BASE_LIMIT];
	size_t count = 0;
	FOR_EACH(item, &parent->sections) {
		struct section *section = *item, *best = nullptr;
		if (section->base)
			continue;
		size_t max_common = section->rows.count * 2 / 3;
		for (size_t i = 0; i < count; i++) {
			size_t common = count_common_rows(section, bases[i]);
			best = common > max_common ? bases[i] : best;
			max_common = common > max_common ? common : max_common;
		}
		if (best) {
			remove_shared_rows(section, best);
			best->is_base = true;
		} else if (count < BASE_LIMIT) {
			bases[count++] = section;
		}
	}
}
