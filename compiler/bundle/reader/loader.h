/* The bundle loader's internal interface. All memory belongs to the compilation's arena. A
 * function that returns false has reported an error. */
#pragma once

#include "compiler/bundle/schema.h"
#include "compiler/compile.h"
#include "runtime/launch/bundle/reader.h"

/* The most memory that one bundle may expand to, in bytes. */
constexpr int LOAD_SIZE_LIMIT = 1 << 30;

struct object {
	const struct avp_record *record;
	void *value;
};

/* One validated bundle: the top-level one, or one embedded in it. */
struct bundle {
	const struct avp_header *header;
	LIST(const struct span *) statements;
	LIST(struct object) objects;
	struct confinements confinements;
};

struct excerpt;

struct loader {
	struct compilation *compilation;
	struct arena *arena;
	const char *path;
	size_t remaining_bytes;
	LIST(struct excerpt *) excerpts;
	struct span unknown_line; /* a non-empty span for a record without a statement */
	struct map excerpts_by_content, files_by_name;
	struct map meanings, filters; /* caches, so that shared filters are proved once */
	struct buffer content; /* scratch buffer for map keys */
};

/* Reports that the bundle cannot be loaded. Always returns false. */
[[gnu::format(printf, 2, 3)]] bool loader_fail(struct loader *loader, const char *format, ...);
[[nodiscard]] bool loader_reserve_memory(struct loader *loader, size_t count, size_t size);
/* Warns that the rules of `profile` are ignored, because they do not reproduce its records. */
void loader_drop_rules(struct loader *loader, const struct profile *profile);

/* Collects the statements of `bundle`. Their spans are valid after add_excerpts(). */
bool collect_statements(struct loader *loader, struct bundle *bundle);
void add_excerpts(struct loader *loader);

bool load_objects(struct loader *loader, struct bundle *bundle);
/* Appends records that the model cannot represent to `other_records`, unless that is nullptr. */
bool load_profiles(struct loader *loader, struct bundle *bundle, struct buffer *other_records);

/* Completes `confinement` from the BPF programs in `filters`. Restores the rules in `written`,
 * which may be nullptr, if they reproduce the enforced records. */
bool load_filters(struct loader *loader, struct confinement *confinement, struct filters filters,
		  const struct written_rules *written);
bool load_landlock_rules(struct loader *loader, struct confinement *confinement,
			 const struct written_rules *written);

/* `enclosed` has a loaded bundle for each container, and then that of the address rules if any. */
bool load_deployment(struct loader *loader, const struct bundle *bundle,
		     const struct bundle *enclosed, size_t count);
