/* Serializes a confinement as the records of one profile. */
#include "compiler/bundle/writer/writer.h"

static uint16_t get_parameter_key(const struct profile *profile, const char *name)
{
	return name ? (uint16_t)(profile_find_parameter(profile, name) - profile->parameters.items +
				 1)
		    : 0;
}

static size_t add_path_record(struct bundle_writer *writer, const struct profile *profile,
			      struct avp_record record, struct path_expression location)
{
	record.key = get_parameter_key(profile, location.parameter);
	return record_add_string(&writer->bytes, record, location.path);
}

static void add_parameter(struct bundle_writer *writer, const struct profile *profile,
			  const struct parameter *parameter)
{
	struct buffer *bytes = &writer->bytes;
	size_t offset = record_open(
		bytes, (struct avp_record){ AVP_RECORD_PARAMETER, .key = parameter->type });
	record_add_string(bytes, (struct avp_record){ .kind = AVP_RECORD_NAME }, parameter->name);
	if (parameter->variable)
		record_add_string(bytes, (struct avp_record){ .kind = AVP_RECORD_DEFAULT_VARIABLE },
				  parameter->variable);
	if (parameter->default_value.path)
		add_path_record(writer, profile, (struct avp_record){ .kind = AVP_RECORD_DEFAULT },
				parameter->default_value);
	if (parameter->bound.path)
		add_path_record(writer, profile, (struct avp_record){ .kind = AVP_RECORD_BOUND },
				parameter->bound);
	record_close(bytes, offset);
	writer_add_origin(writer, offset, parameter->at);
}

static void add_handled_rights(struct bundle_writer *writer, const struct confinement *confinement)
{
	struct avp_landlock_rights handled = confinement->ruleset.handled;
	unsigned rights[AVP_CLASS_COUNT] = { handled.files, handled.network, handled.scopes };
	size_t offsets[AVP_CLASS_COUNT];
	for (enum avp_access_class class = 0; class < AVP_CLASS_COUNT; class++)
		offsets[class] = record_add(&writer->bytes,
					    (struct avp_record){ AVP_RECORD_HANDLED, .key = class,
								 .value = rights[class] },
					    nullptr, 0);
	FOR_EACH(rule, &confinement->profile->port_rules)
		if ((*rule)->deny || ((*rule)->rights & ~handled.network))
			writer_add_origin(writer, offsets[AVP_CLASS_NETWORK], (*rule)->at);
	FOR_EACH(rule, &confinement->profile->scope_rules)
		writer_add_origin(writer, offsets[AVP_CLASS_SCOPES], (*rule)->at);
}

static void add_paths(struct bundle_writer *writer, const struct profile *profile,
		      enum avp_record_kind kind, const struct path_entries *entries)
{
	FOR_EACH(entry, entries) {
		struct avp_record record = { kind, entry->optional ? AVP_OPTIONAL : 0,
					     .value = entry->rights };
		size_t offset = add_path_record(writer, profile, record, entry->location);
		FOR_EACH(rule, &entry->rules)
			writer_add_origin(writer, offset, (*rule)->at);
	}
}

static void add_grants_and_denials(struct bundle_writer *writer,
				   const struct confinement *confinement)
{
	add_paths(writer, confinement->profile, AVP_RECORD_GRANT, &confinement->ruleset.grants);
	add_paths(writer, confinement->profile, AVP_RECORD_DENIAL, &confinement->ruleset.denials);
}

static int compare_hosts(const void *left, const void *right)
{
	const struct host_rule *a = *(const struct host_rule *const *)left,
			       *b = *(const struct host_rule *const *)right;
	int order = strcmp(a->pattern, b->pattern);
	return order ? order : COMPARE(a->at.lo, b->at.lo);
}

static void add_hosts(struct bundle_writer *writer, const struct profile *profile)
{
	LIST(const struct host_rule *) rules = { 0 };
	PUSH_ALL(writer->bytes.arena, &rules, &profile->host_rules);
	SORT(&rules, compare_hosts);
	size_t offset = 0;
	FOR_EACH(rule, &rules) {
		if (rule == rules.items || strcmp(rule[-1]->pattern, (*rule)->pattern) != 0)
			offset = record_add_string(
				&writer->bytes,
				(struct avp_record){ .kind = AVP_RECORD_HTTPS_HOST },
				(*rule)->pattern);
		writer_add_origin(writer, offset, (*rule)->at);
	}
}

static void add_private_resources(struct bundle_writer *writer, const struct profile *profile)
{
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++) {
		struct avp_record record = { AVP_RECORD_PRIVATE, .key = kind };
		if (profile->privates[kind].lo)
			writer_add_origin(writer, record_add(&writer->bytes, record, nullptr, 0),
					  profile->privates[kind]);
	}
}

static void add_ports(struct bundle_writer *writer, const struct ruleset *ruleset)
{
	FOR_EACH(ports, &ruleset->ports) {
		struct avp_record record = { AVP_RECORD_PORTS, .key = ports->first,
					     .value = (uint64_t)ports->last << 32 | ports->rights };
		size_t offset = record_add(&writer->bytes, record, nullptr, 0);
		FOR_EACH(origin, &ports->origins)
			writer_add_origin(writer, offset, *origin);
	}
}

static size_t add_variable(struct bundle_writer *writer, const struct profile *profile,
			   const struct setting *variable)
{
	struct avp_record record = { AVP_RECORD_VARIABLE,
				     .flags = variable->inherit ? AVP_INHERIT : 0 };
	struct path_expression value = variable->value;
	const char *separator = value.parameter && *value.path ? "/" : "";
	value.path = variable->inherit ? variable->name
				       : arena_format(writer->bytes.arena, "%s=%s%s",
						      variable->name, separator, value.path);
	return add_path_record(writer, profile, record, value);
}

static void add_setting(struct bundle_writer *writer, const struct profile *profile,
			const struct setting *setting)
{
	size_t offset = 0;
	switch (setting->kind) {
	case SETTING_VARIABLE:
		offset = add_variable(writer, profile, setting);
		break;
	case SETTING_LIMIT:
		offset = record_add(&writer->bytes,
				    (struct avp_record){ AVP_RECORD_LIMIT, .key = setting->limit,
							 .value = setting->amount },
				    nullptr, 0);
		break;
	case SETTING_WORKDIR:
		offset = add_path_record(writer, profile,
					 (struct avp_record){ .kind = AVP_RECORD_WORKDIR },
					 setting->value);
		break;
	case SETTING_DEFAULT:
		return;
	}
	writer_add_origin(writer, offset, setting->at);
}

static void add_filter(struct bundle_writer *writer, const struct confinement *confinement,
		       enum arch arch)
{
	const struct filter *filter = &confinement->filters->enforced[arch];
	struct avp_record record = { AVP_RECORD_FILTER,
				     confinement->filters->notifies[arch] ? AVP_NOTIFIES : 0,
				     .value = get_arch_info(arch)->audit_value };
	size_t offset = record_add(&writer->bytes, record, filter->items,
				   filter->count * sizeof(*filter->items));
	FOR_EACH(statement, &confinement->profile->syscall_statements)
		if ((*statement)->rules[arch].count)
			writer_add_origin(writer, offset, (*statement)->at);
	const struct setting *default_setting =
		profile_find_setting(confinement->profile, SETTING_DEFAULT, "");
	if (default_setting)
		writer_add_origin(writer, offset, default_setting->at);
}

static void add_written_rules(struct bundle_writer *writer, const struct confinement *confinement)
{
	const struct profile *profile = confinement->profile;
	const struct setting *default_setting = profile_find_setting(profile, SETTING_DEFAULT, "");
	writer_add_object(writer, TYPE_WRITTEN_RULES,
			  NEW(writer->bytes.arena, struct written_rules, *profile,
			      profile_get_default_action(profile),
			      default_setting ? default_setting->at : (struct span){ 0 },
			      confinement->filters->implied, .records_assertions = true));
}

static void add_fallback_filter(struct bundle_writer *writer, const struct filter *filter,
				enum arch arch)
{
	struct avp_record record = { AVP_RECORD_FALLBACK_FILTER, AVP_NOTIFIES,
				     .value = get_arch_info(arch)->audit_value };
	if (filter->count)
		record_add(&writer->bytes, record, filter->items,
			   filter->count * sizeof(*filter->items));
}

static void add_filters(struct bundle_writer *writer, const struct confinement *confinement)
{
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		add_filter(writer, confinement, arch);
	for (enum arch arch = 0; arch < ARCH_COUNT; arch++)
		add_fallback_filter(writer, &confinement->filters->fallback[arch], arch);
}

void writer_add_profile(struct bundle_writer *writer, const struct confinement *confinement)
{
	const struct profile *profile = confinement->profile;
	size_t offset = record_open(
		&writer->bytes,
		(struct avp_record){ AVP_RECORD_PROFILE, profile->is_container ? AVP_CONTAINER : 0,
				     .value = (uint64_t)confinement->minimum_abi });
	writer_add_origin(writer, offset, profile->at);
	for (enum claim claim = 0; claim < CLAIM_COUNT; claim++)
		writer_add_origin(writer, offset, profile->waivers[claim]);
	record_add_string(&writer->bytes, (struct avp_record){ .kind = AVP_RECORD_NAME },
			  profile->name);

	FOR_EACH(parameter, &profile->parameters)
		add_parameter(writer, profile, parameter);
	RULE_STEP(RULE_KIND_SCOPE, add_handled_rights(writer, confinement));
	add_private_resources(writer, profile);
	RULE_STEP(RULE_KIND_HOST, add_hosts(writer, profile));
	RULE_STEP(RULE_KIND_FILE, add_grants_and_denials(writer, confinement));
	RULE_STEP(RULE_KIND_PORT, add_ports(writer, &confinement->ruleset));
	FOR_EACH(setting, &profile->settings)
		if (!(*setting)->none && writer->bytes.size <= AVP_BUNDLE_SIZE_LIMIT)
			add_setting(writer, profile, *setting);
	RULE_STEP(RULE_KIND_SYSCALL, add_filters(writer, confinement));
	REQUIRE_ALL_RULE_STEPS();
	add_written_rules(writer, confinement);
	record_close(&writer->bytes, offset);
}
