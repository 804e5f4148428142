#include "compiler/bundle/reader/load.h"

#include <assert.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/bundle/reader/loader.h"
#include "compiler/emit/artifacts.h"
#include "compiler/lower/proof/proof.h"
#include "compiler/resolve/policy/policy.h"

/* The top-level bundle comes first. */
struct bundles {
	struct bundle *items;
	size_t count, capacity;
};

bool loader_fail(struct loader *loader, const char *format, ...)
{
	struct diagnostics *diagnostics = &loader->compilation->diagnostics;
	va_list arguments;
	va_start(arguments, format);
	if (!diagnostics->error_count)
		report_error(diagnostics, "bad-bundle", (struct span){ 0 }, "cannot load %s: %s",
			     loader->path, arena_vformat(loader->arena, format, arguments));
	va_end(arguments);
	return false;
}

bool loader_reserve_memory(struct loader *loader, size_t count, size_t size)
{
	if (count * size > loader->remaining_bytes)
		return loader_fail(loader, "it expands to more than %d MiB", LOAD_SIZE_LIMIT >> 20);
	loader->remaining_bytes -= count * size;
	return true;
}

void loader_drop_rules(struct loader *loader, const struct profile *profile)
{
	struct diagnostics *diagnostics = &loader->compilation->diagnostics;
	if (!diagnostics->count)
		report_warning(diagnostics, "source-map", (struct span){ 0 },
			       "in %s, the source map does not match what `%s` enforces, so some "
			       "answers cite no line",
			       loader->path, profile->name);
}

static bool add_bundle(struct loader *loader, struct bundles *bundles, const void *bytes,
		       size_t size)
{
	struct avp_bundle_error error;
	if (!avp_bundle_validate(bytes, size, &error))
		return loader_fail(loader, "%s%s (at byte %zu)",
				   bundles->count ? "in an enclosed bundle, " : "", error.cause,
				   error.offset);
	PUSH(loader->arena, bundles, { .header = bytes });
	return true;
}

static size_t get_expanded_size(const struct avp_record *enclosed)
{
	const struct avp_extent *extents = avp_get_payload(enclosed);
	size_t size = 0;
	for (size_t i = 0; i < enclosed->size / sizeof(*extents); i++)
		size += extents[i].size;
	return size;
}

static bool reserve_expanded_size(struct loader *loader, const struct avp_record *enclosed)
{
	size_t size = get_expanded_size(enclosed);
	return size <= AVP_BUNDLE_SIZE_LIMIT
		       ? loader_reserve_memory(loader, 1, size)
		       : loader_fail(loader, "an enclosed bundle is too large");
}

static bool expand_bundle(struct loader *loader, struct bundles *bundles,
			  const struct avp_record *pool, const struct avp_record *enclosed)
{
	const struct avp_extent *extents = avp_get_payload(enclosed);
	size_t size = get_expanded_size(enclosed);
	char *bytes = arena_allocate(loader->arena, 1, size), *next = bytes;
	for (size_t i = 0; i < enclosed->size / sizeof(*extents); i++) {
		if (!pool || (uint64_t)extents[i].offset + extents[i].size > pool->size)
			return loader_fail(loader, "an enclosed bundle lies outside its pool");
		next = mempcpy(next, avp_get_string(pool) + extents[i].offset, extents[i].size);
	}
	return add_bundle(loader, bundles, bytes, size);
}

static bool open_bundles(struct loader *loader, const struct buffer *file, struct bundles *bundles)
{
	if (!add_bundle(loader, bundles, buffer_get_string(file), file->size))
		return false;
	struct avp_records map = avp_get_source_map((const void *)file->bytes);
	const struct avp_record *pool = avp_find_record(map, AVP_RECORD_POOL);
	/* Check all sizes first, so that an oversized bundle allocates nothing. */
	AVP_FOR_EACH_RECORD(record, map)
		if (record->kind == AVP_RECORD_ENCLOSED && !reserve_expanded_size(loader, record))
			return false;
	AVP_FOR_EACH_RECORD(record, map)
		if (record->kind == AVP_RECORD_ENCLOSED &&
		    !expand_bundle(loader, bundles, pool, record))
			return false;
	return true;
}

static bool read_bundles(struct loader *loader, const struct bundles *bundles)
{
	struct compilation *compilation = loader->compilation;
	FOR_EACH(bundle, bundles)
		if (!collect_statements(loader, bundle))
			return false;
	add_excerpts(loader);
	/* Resolving an empty policy loads the implied profiles. */
	resolve_policy((struct policy_input){ "", .text = "avpol 1\n" }, &compilation->sources,
		       &compilation->diagnostics, &compilation->policy);

	FOR_EACH(bundle, bundles)
		if (!load_objects(loader, bundle) ||
		    !load_profiles(loader, bundle,
				   bundle == bundles->items ? &compilation->other_records
							    : nullptr))
			return false;
	assert(bundles->items);
	return load_deployment(loader, bundles->items, bundles->items + 1, bundles->count - 1);
}

static bool verify_embedded_copy(struct loader *loader, const char *name,
				 const struct avp_header *enclosed)
{
	struct arena scratch = { 0 };
	struct buffer file = { .arena = &scratch };
	int result = file_read(path_join_to_parent(&scratch, loader->path, name),
			       AVP_BUNDLE_SIZE_LIMIT, &file);
	bool is_equal = file.size == enclosed->size &&
			memcmp(buffer_get_string(&file), enclosed, file.size) == 0;
	arena_free(&scratch);
	if (result < 0)
		return loader_fail(loader, "%s: %s", name, strerror(-result));
	return is_equal ||
	       loader_fail(loader, "%s is not the bundle that was compiled with it", name);
}

static bool verify_directory(struct loader *loader, const struct bundles *bundles)
{
	const struct deployment *deployment = loader->compilation->policy.deployment;
	for (size_t i = 0; i + 1 < bundles->count; i++) {
		const char *name = i < deployment->containers.count
					   ? arena_format(loader->arena,
							  CONTAINERS_DIRECTORY "/%s/" MAIN_BUNDLE,
							  deployment->containers.items[i]->name)
					   : NETGUARD_BUNDLE;
		if (!verify_embedded_copy(loader, name, bundles->items[i + 1].header))
			return false;
	}
	return true;
}

static void expose_confinement(struct compilation *compilation,
			       const struct confinement *confinement)
{
	PUSH(&compilation->arena, &compilation->confinements, confinement);
	PUSH(&compilation->arena, &compilation->policy.profiles, confinement->profile);
}

static void expose_named_profile(struct loader *loader, const struct bundles *bundles,
				 const char *name)
{
	FOR_EACH(bundle, bundles) {
		FOR_EACH(confinement, &bundle->confinements) {
			if (strings_equal((*confinement)->profile->name, name)) {
				expose_confinement(loader->compilation, *confinement);
				return;
			}
		}
	}
	struct diagnostic *error = report_error(&loader->compilation->diagnostics,
						"unknown-profile", (struct span){ 0 },
						"%s has no profile named `%s`", loader->path, name);
	FOR_EACH(bundle, bundles)
		FOR_EACH(confinement, &bundle->confinements)
			diagnostic_suggest_name(error, name, (*confinement)->profile->name);
}

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(const struct confinement *const *)left)->profile->name,
		      (*(const struct confinement *const *)right)->profile->name);
}

static void expose_all_profiles(struct compilation *compilation, struct confinements *confinements)
{
	SORT(confinements, compare_names);
	FOR_EACH(confinement, confinements)
		expose_confinement(compilation, *confinement);
}

static void load_bundle(struct loader *loader, const struct buffer *file, bool is_in_directory,
			const char *profile)
{
	struct bundles bundles = { 0 };
	bool is_loaded = open_bundles(loader, file, &bundles) && read_bundles(loader, &bundles) &&
			 (!is_in_directory || verify_directory(loader, &bundles));
	proof_release();
	if (is_loaded && profile)
		expose_named_profile(loader, &bundles, profile);
	else if (is_loaded && bundles.count)
		expose_all_profiles(loader->compilation, &bundles.items->confinements);
}

static bool is_bundle(const char *path, const struct buffer *file)
{
	return string_starts_with(buffer_get_string(file), AVP_BUNDLE_MAGIC) ||
	       strings_equal(strrchr(path, '.'), ".avpb");
}

bool is_bundle_path(const char *path)
{
	struct stat status;
	return strings_equal(strrchr(path, '.'), ".avpb") ||
	       (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

struct compilation *load_policy(struct policy_input input)
{
	struct stat status;
	if (input.text || stat(input.path, &status) != 0)
		return compile_policy(input, WITHOUT_EXPORTS);

	struct compilation *compilation = compilation_new();
	struct arena *arena = &compilation->arena;
	bool is_directory = S_ISDIR(status.st_mode);
	struct loader loader = { compilation, arena,
				 is_directory ? arena_format(arena, "%s/" MAIN_BUNDLE, input.path)
					      : input.path,
				 LOAD_SIZE_LIMIT, .content.arena = arena };
	struct buffer file = { .arena = arena };
	int result = file_read(loader.path, AVP_BUNDLE_SIZE_LIMIT, &file);
	if (result == -EFBIG) {
		loader_fail(&loader, "it is larger than %d MiB", AVP_BUNDLE_SIZE_LIMIT >> 20);
	} else if (result < 0 && is_directory) {
		loader_fail(&loader, "%s", strerror(-result));
	} else if (result < 0) {
		compilation->read_error = result;
	} else if (is_bundle(loader.path, &file) ||
		   (!S_ISREG(status.st_mode) && strlen(buffer_get_string(&file)) < file.size)) {
		load_bundle(&loader, &file, is_directory, input.profile);
	} else {
		/* A pipe can be read only once. */
		input.text = S_ISREG(status.st_mode) ? nullptr : buffer_get_string(&file);
		struct compilation *compiled = compile_policy(input, WITHOUT_EXPORTS);
		compilation_free(compilation);
		return compiled;
	}
	return compilation;
}
