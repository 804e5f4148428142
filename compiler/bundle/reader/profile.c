/* Reads the records of one profile into a confinement: the inverse of writer/profile.c. */
#include "compiler/bundle/reader/loader.h"
#include "compiler/model/keywords.h"

struct profile_reader {
	struct loader *loader;
	const struct bundle *bundle;
	/* Each record's first origin, indexed by its offset / AVP_RECORD_ALIGNMENT. */
	const struct span **origins;
	struct buffer *other_records;
	struct profile *profile;
	struct ruleset *ruleset;
	struct filters filters;
};

static struct span get_origin(const struct profile_reader *reader, const struct avp_record *record)
{
	size_t offset = (size_t)((const char *)record - (const char *)reader->bundle->header);
	const struct span *origin = reader->origins[offset / AVP_RECORD_ALIGNMENT];
	return origin ? *origin : (struct span){ 0 };
}

static bool report_invalid_profile(const struct profile_reader *reader, const char *problem)
{
	return loader_fail(reader->loader, "`%s` %s", reader->profile->name, problem);
}

static void save_unmodeled_record(const struct profile_reader *reader, const char *owner,
				  const struct avp_record *record)
{
	if (!reader->other_records)
		return;
	buffer_add(reader->other_records, owner, strlen(owner) + 1);
	buffer_add(reader->other_records, record, sizeof(*record) + record->size);
}

static struct path_expression read_path_expression(const struct profile_reader *reader,
						   const struct avp_record *record)
{
	return (struct path_expression){
		record->key ? reader->profile->parameters.items[record->key - 1].name : nullptr,
		avp_get_string(record)
	};
}

static bool read_parameter(struct profile_reader *reader, const struct avp_record *record)
{
	struct parameter parameter = { avp_get_name(record), record->key,
				       .at = get_origin(reader, record) };
	if (profile_find_parameter(reader->profile, parameter.name))
		return report_invalid_profile(reader, "has two parameters of one name");
	AVP_FOR_EACH_RECORD(child, avp_get_children(record)) {
		if (child->kind == AVP_RECORD_DEFAULT_VARIABLE)
			parameter.variable = avp_get_string(child);
		else if (child->kind == AVP_RECORD_DEFAULT)
			parameter.default_value = read_path_expression(reader, child);
		else if (child->kind == AVP_RECORD_BOUND)
			parameter.bound = read_path_expression(reader, child);
		else if (child->kind != AVP_RECORD_NAME)
			save_unmodeled_record(reader, parameter.name, child);
	}
	PUSH(reader->loader->arena, &reader->profile->parameters, parameter);
	return true;
}

static bool read_handled_rights(struct profile_reader *reader, const struct avp_record *record)
{
	struct avp_landlock_rights *handled = &reader->ruleset->handled;
	unsigned *classes[AVP_CLASS_COUNT] = { &handled->files, &handled->network,
					       &handled->scopes };
	*classes[record->key] = (unsigned)record->value;
	return record->key != AVP_CLASS_FILES || handled->files == AVP_FS_ALL ||
	       report_invalid_profile(reader, "does not restrict every file right");
}

static bool read_path(struct profile_reader *reader, const struct avp_record *record,
		      struct path_entries *entries)
{
	struct path_expression location = read_path_expression(reader, record);
	if (record->value & (AVP_FS_MAKE_CHAR | AVP_FS_MAKE_BLOCK))
		return report_invalid_profile(reader, "has a right that no policy can give");
	if (entries->count &&
	    path_expression_compare(entries->items[entries->count - 1].location, location) >= 0)
		return report_invalid_profile(reader, "has paths out of order");
	PUSH(reader->loader->arena, entries,
	     { location, record->value, .optional = record->flags & AVP_OPTIONAL });
	return true;
}

static bool read_ports(struct profile_reader *reader, const struct avp_record *record)
{
	struct ruleset *ruleset = reader->ruleset;
	if (ruleset->ports.count &&
	    ruleset->ports.items[ruleset->ports.count - 1].last >= record->key)
		return report_invalid_profile(reader, "has ports out of order");
	PUSH(reader->loader->arena, &ruleset->ports,
	     { record->key, (uint16_t)(record->value >> 32), .rights = (unsigned)record->value });
	ruleset->network_rights |= (unsigned)record->value;
	return true;
}

static bool add_setting(struct profile_reader *reader, const struct avp_record *record,
			struct setting setting)
{
	struct arena *arena = reader->loader->arena;
	struct profile *profile = reader->profile;
	const struct setting *last = profile->settings.count
					     ? profile->settings.items[profile->settings.count - 1]
					     : nullptr;
	if (last && (COMPARE(last->kind, setting.kind) ?: strcmp(last->name, setting.name)) >= 0)
		return report_invalid_profile(reader, "has settings out of order");
	setting.at = get_origin(reader, record);
	PUSH(arena, &profile->settings, arena_copy(arena, &setting, sizeof(setting)));
	return true;
}

static bool read_variable(struct profile_reader *reader, const struct avp_record *record)
{
	const char *assignment = avp_get_string(record), *equals = strchrnul(assignment, '=');
	struct path_expression value = { read_path_expression(reader, record).parameter,
					 equals + (*equals != 0) };
	if (value.parameter && *value.path) {
		if (value.path[0] != '/' || !value.path[1])
			return report_invalid_profile(reader,
						      "has a variable that no policy can set");
		value.path++;
	}
	return add_setting(reader, record,
			   (struct setting){ SETTING_VARIABLE,
					     arena_copy_substring(reader->loader->arena, assignment,
								  (size_t)(equals - assignment)),
					     .inherit = record->flags & AVP_INHERIT,
					     .value = value });
}

static bool read_filter(struct profile_reader *reader, const struct avp_record *record)
{
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++) {
		bool is_fallback = record->kind == AVP_RECORD_FALLBACK_FILTER;
		struct filter *filter = is_fallback ? &reader->filters.fallback[arch]
						    : &reader->filters.enforced[arch];
		if (get_arch_info(arch)->audit_value != record->value || filter->count)
			continue;
		*filter = (struct filter){ avp_get_payload(record),
					   record->size / sizeof(*filter->items) };
		if (!is_fallback)
			reader->filters.notifies[arch] = record->flags & AVP_NOTIFIES;
		return true;
	}
	return report_invalid_profile(reader,
				      "has a duplicate filter, or one for an unknown architecture");
}

static void read_host(struct profile_reader *reader, const struct avp_record *record)
{
	struct arena *arena = reader->loader->arena;
	struct span at = get_origin(reader, record);
	PUSH(arena, &reader->profile->host_rules,
	     NEW(arena, struct host_rule, .pattern = avp_get_string(record),
		 .at = at.lo ? at : reader->loader->unknown_line));
}

static bool read_record(struct profile_reader *reader, const struct avp_record *record)
{
	switch (record->kind) {
	case AVP_RECORD_NAME:
	case AVP_RECORD_PARAMETER:
		return true;
	case AVP_RECORD_HANDLED:
		return read_handled_rights(reader, record);
	case AVP_RECORD_GRANT:
		return read_path(reader, record, &reader->ruleset->grants);
	case AVP_RECORD_DENIAL:
		return read_path(reader, record, &reader->ruleset->denials);
	case AVP_RECORD_PORTS:
		return read_ports(reader, record);
	case AVP_RECORD_VARIABLE:
		return read_variable(reader, record);
	case AVP_RECORD_LIMIT:
		return add_setting(reader, record,
				   (struct setting){ SETTING_LIMIT,
						     limit_keywords.items[record->key].name,
						     .limit = record->key, .amount = record->value,
						     .value.path = "" });
	case AVP_RECORD_WORKDIR:
		return add_setting(
			reader, record,
			(struct setting){ SETTING_WORKDIR, "",
					  .value = read_path_expression(reader, record) });
	case AVP_RECORD_PRIVATE:
		reader->profile->privates[record->key] = get_origin(reader, record).lo
								 ? get_origin(reader, record)
								 : reader->loader->unknown_line;
		return true;
	case AVP_RECORD_HTTPS_HOST:
		read_host(reader, record);
		return true;
	case AVP_RECORD_FILTER:
	case AVP_RECORD_FALLBACK_FILTER:
		return read_filter(reader, record);
	default:
		save_unmodeled_record(reader, reader->profile->name, record);
		return true;
	}
}

static const struct confinement *read_profile(struct profile_reader reader,
					      const struct avp_record *record,
					      const struct written_rules *written)
{
	struct loader *loader = reader.loader;
	reader.profile =
		NEW(loader->arena, struct profile, avp_get_name(record),
		    get_origin(&reader, record), .is_container = record->flags & AVP_CONTAINER);
	struct confinement *confinement =
		NEW(loader->arena, struct confinement, &loader->compilation->policy, reader.profile,
		    .minimum_abi = (int)record->value);
	confinement->lacks_assertions = !written || !written->records_assertions;
	if (written)
		PUSH_ALL(loader->arena, &confinement->stored_assertions,
			 &written->profile.assertions);
	reader.ruleset = &confinement->ruleset;
	/* Any other record may refer to any parameter. */
	AVP_FOR_EACH_RECORD(child, avp_get_children(record))
		if (child->kind == AVP_RECORD_PARAMETER && !read_parameter(&reader, child))
			return nullptr;
	AVP_FOR_EACH_RECORD(child, avp_get_children(record))
		if (!read_record(&reader, child))
			return nullptr;
	reader.ruleset->network_rights |= AVP_NET_ALL & ~reader.ruleset->handled.network;
	return load_landlock_rules(loader, confinement, written) &&
			       load_filters(loader, confinement, reader.filters, written)
		       ? confinement
		       : nullptr;
}

static const struct span **index_origins(struct arena *arena, const struct bundle *bundle)
{
	const struct span **first = NEW_ARRAY(arena, const struct span *,
					      bundle->header->map_offset / AVP_RECORD_ALIGNMENT);
	AVP_FOR_EACH_RECORD(record, avp_get_source_map(bundle->header)) {
		const struct avp_origin *origins = avp_get_payload(record);
		size_t count =
			record->kind == AVP_RECORD_ORIGINS ? record->size / sizeof(*origins) : 0;
		while (count--)
			first[origins[count].offset / AVP_RECORD_ALIGNMENT] =
				bundle->statements.items[origins[count].statement];
	}
	return first;
}

/* The profiles and their written rules come in the same order. */
static const struct written_rules *find_next_written_rules(const struct bundle *bundle,
							   size_t *next)
{
	while (*next < bundle->objects.count) {
		const struct object *object = &bundle->objects.items[(*next)++];
		if (object->record->key == TYPE_WRITTEN_RULES)
			return object->value;
	}
	return nullptr;
}

static bool read_all_profiles(struct profile_reader reader, struct bundle *bundle,
			      struct arena *scratch)
{
	struct loader *loader = reader.loader;
	struct map names = { 0 };
	size_t next_object = 0;
	AVP_FOR_EACH_RECORD(record, avp_get_enforced_records(bundle->header)) {
		if (record->kind != AVP_RECORD_PROFILE) {
			save_unmodeled_record(&reader, "", record);
			continue;
		}
		void **seen = map_get_string_slot(scratch, &names, avp_get_name(record));
		if (*seen)
			return loader_fail(loader, "two profiles are named `%s`",
					   avp_get_name(record));
		*seen = &names;
		const struct confinement *confinement =
			read_profile(reader, record, find_next_written_rules(bundle, &next_object));
		if (!confinement)
			return false;
		PUSH(loader->arena, &bundle->confinements, confinement);
		confinement_index_add(loader->arena, &loader->compilation->index, confinement);
	}
	return true;
}

bool load_profiles(struct loader *loader, struct bundle *bundle, struct buffer *other_records)
{
	struct arena scratch = { 0 };
	bool is_loaded = read_all_profiles(
		(struct profile_reader){ loader, bundle, index_origins(&scratch, bundle),
					 .other_records = other_records },
		bundle, &scratch);
	arena_free(&scratch);
	return is_loaded;
}
