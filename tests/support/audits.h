/* Helpers that compile policies and round-trip them through a bundle, for the audit tests. */
#pragma once

#include "tests/support/policies.h"
#include "tools/audit/diff/diff.h"

/* compile_text() of expand_policy_fragment(), which fails the test on an error. */
struct compilation *compile_fragment(const char *fragment);
/* Returns the bytes that `avpc compile` would write to policy.avpb. */
struct buffer build_main_bundle_bytes(struct compilation *compilation);
/* Writes `bundle` to a file and returns its path. Each call overwrites the same file. */
const char *write_bundle_file(struct buffer bundle);
/* Returns `compilation` as loaded from its bundle. The caller frees it. */
struct compilation *round_trip_bundle(struct compilation *compilation);

/* Returns a policy with `count` sandboxes and the profile `alone`. Each sandbox's tool has
 * `tool_rules`. With `are_distinct`, each also has a tool with a unique syscall rule. */
const char *generate_fleet_policy(size_t count, const char *tool_rules, bool are_distinct);
