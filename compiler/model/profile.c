#include "compiler/model/profile.h"

#include <errno.h>

#include "base/strings.h"
#include "compiler/model/keywords.h"

const struct parameter *profile_find_parameter(const struct profile *profile, const char *name)
{
	FOR_EACH(parameter, &profile->parameters)
		if (strings_equal(parameter->name, name))
			return parameter;
	return nullptr;
}

const struct setting *profile_find_setting(const struct profile *profile, enum setting_kind kind,
					   const char *name)
{
	FOR_EACH(setting, &profile->settings)
		if ((*setting)->kind == kind && strings_equal((*setting)->name, name))
			return *setting;
	return nullptr;
}

const struct setting *profile_find_limit(const struct profile *profile, enum avp_limit limit)
{
	const struct setting *setting =
		profile_find_setting(profile, SETTING_LIMIT, limit_keywords.items[limit].name);
	return setting && !setting->none ? setting : nullptr;
}

const struct port_rule *profile_find_port_rule(const struct profile *profile, bool deny,
					       unsigned rights, unsigned port)
{
	FOR_EACH(rule, &profile->port_rules)
		if ((*rule)->deny == deny && ((*rule)->rights & rights) && (*rule)->first <= port &&
		    port <= (*rule)->last)
			return *rule;
	return nullptr;
}

uint32_t profile_get_default_action(const struct profile *profile)
{
	const struct setting *setting = profile_find_setting(profile, SETTING_DEFAULT, "");
	return setting ? (uint32_t)setting->amount : SECCOMP_RET_ERRNO | EPERM;
}

unsigned profile_get_private_mask(const struct profile *profile)
{
	unsigned mask = 0;
	for (enum avp_private kind = 0; kind < AVP_PRIVATE_COUNT; kind++)
		mask |= profile->privates[kind].lo ? AVP_PRIVATE_BIT(kind) : 0;
	return mask;
}

enum avp_private profile_find_private_mount(const struct profile *profile,
					    struct path_expression location)
{
	return location.parameter
		       ? AVP_PRIVATE_COUNT
		       : avp_find_private_mount(profile_get_private_mask(profile), location.path);
}

size_t profile_count_rules(const struct profile *profile, enum rule_kind kind)
{
#define COUNT_RULES(constant, question, type, list) \
	case constant: \
		return profile->list.count;
	switch (kind) {
		RULE_KINDS(COUNT_RULES)
	}
	unreachable();
}

const struct rule_header *profile_get_rule(const struct profile *profile, enum rule_kind kind,
					   size_t index)
{
#define GET_RULE(constant, question, type, list) \
	case constant: \
		return &profile->list.items[index]->header;
	switch (kind) {
		RULE_KINDS(GET_RULE)
	}
	unreachable();
}

void profile_add_rule(struct arena *arena, struct profile *profile, enum rule_kind kind,
		      const struct rule_header *rule)
{
#define ADD_RULE(constant, question, type, list) \
	case constant: \
		static_assert(offsetof(type, header) == 0); \
		PUSH(arena, &profile->list, (const type *)rule); \
		break;
	switch (kind) {
		RULE_KINDS(ADD_RULE)
	}
}

bool profile_advance_rule_iterator(const struct profile *profile, struct rule_iterator *iterator)
{
	for (; iterator->kind < RULE_KIND_COUNT; iterator->kind++, iterator->next_index = 0) {
		if (iterator->next_index < profile_count_rules(profile, iterator->kind)) {
			iterator->rule =
				profile_get_rule(profile, iterator->kind, iterator->next_index++);
			return true;
		}
	}
	return false;
}
