/*
 * The platforms that a deployment is compiled for. Code that depends on the target reads one of its
 * properties, and does not compare `enum target` values.
 *
 * To add a target, append it to the enum. The build then fails at each incomplete table: the
 * properties (target_properties.def), the keyword (keywords.c), the output operations
 * (tools/deploy/target.c), and the platform and drift operations (probes/check).
 */
#pragma once

/* Bundles store these values. */
enum target {
	TARGET_COMPOSE,
	TARGET_KUBERNETES,
	TARGET_COUNT
};

/* Without --target, and for a policy that has no deployment. */
constexpr enum target DEFAULT_TARGET = TARGET_COMPOSE;

struct target_properties {
#define PROPERTY(type, name, ...) type name;
#include "compiler/model/target_properties.def"
#undef PROPERTY
};

/* The result is static. */
const struct target_properties *get_target_properties(enum target target);
