#include "compiler/model/target.h"

#include "base/arena.h"

/* Each PROPERTY has one parameter for each target, so a row that lacks a value does not compile. */
static const struct target_properties properties[] = {
	[TARGET_COMPOSE] = {
#define PROPERTY(type, name, compose, kubernetes) .name = (compose),
#include "compiler/model/target_properties.def"
#undef PROPERTY
	},
	[TARGET_KUBERNETES] = {
#define PROPERTY(type, name, compose, kubernetes) .name = (kubernetes),
#include "compiler/model/target_properties.def"
#undef PROPERTY
	},
};
static_assert(ARRAY_LEN(properties) == TARGET_COUNT, "a target has no properties");

const struct target_properties *get_target_properties(enum target target)
{
	return &properties[target];
}
