/* The diff's internal interface. Each compare_ function reports what `after` allows that
 * `before` does not. The first pass finds the widenings; a second, with the sides swapped, finds
 * the narrowings. `comparison->arena` is freed after each subject, and `state->arena` holds the
 * result. */
#pragma once

#include "base/strings.h"
#include "compiler/lower/lower.h"
#include "compiler/model/keywords.h"
#include "tools/audit/diff/diff.h"

/* Shared by both passes. */
struct diff_state {
	struct arena *arena;
	struct diff *diff;
	struct map changes; /* keyed by everything except their subjects */
	struct strings widenings; /* the input of the approval digest */
	struct map filter_pairs;
	struct map container_ceilings;
	struct lowering lowering; /* lowers `container_ceilings` */
	bool has_unknown_assertions; /* a compared profile has `lacks_assertions` */
};

struct comparison {
	struct diff_state *state;
	struct arena *arena; /* for one subject */
	const struct compilation *before, *after;
	bool is_swapped;
	bool is_ceiling;
	const struct map *before_profiles, *before_secrets; /* by name */
	const char *kind, *subject;
	bool is_new; /* the subject has no counterpart, so `before` allows nothing */
	struct span container_at; /* the span of rules that the compiler adds to a container */
};

struct finding {
	const char *aspect, *text, *example;
	const char *replaced_text;
	struct span at, before_at;
	/* The two values are unordered, so the change is reported once, as a widening. */
	bool replaces;
	const char *detail; /* extra input for the approval digest */
};

#define TEXT(...) arena_format(comparison->arena, __VA_ARGS__)
#define QUOTED(text) string_quote(comparison->arena, text)
#define GAIN(...) add_gain(comparison, (struct finding){ .aspect = __VA_ARGS__ })

void add_gain(const struct comparison *comparison, struct finding finding);
/* Records a change that allows neither more nor less. */
void add_neutral(const struct comparison *comparison, struct finding finding);
/* Records an assertion of `before`, at `at`, that the assertions of `after` do not imply. `text`
 * is what follows `assert`. */
void add_assertion_change(const struct comparison *comparison, const char *text, struct span at);
/* The two steps of add_gain(), for a widening whose digest input differs from its display. */
void add_change(const struct comparison *comparison, enum change_direction direction,
		struct finding finding);
void add_widening(const struct comparison *comparison, const char *identity);

/* Sorts `strings` and joins them without duplicates. */
const char *join_sorted_unique(struct arena *arena, struct strings strings, const char *separator);
const char *compute_digest_string(struct arena *arena, const struct buffer *bytes);

/* A null `before` or `after` means unlimited. `after_at` sets or removes the limit. */
void compare_limit(const struct comparison *comparison, const struct keyword *keyword,
		   const struct amount *before, const struct amount *after, struct span after_at);

/* A profile, and the container that launches it, if any. */
struct side {
	const struct confinement *confinement;
	const struct container *container;
};

struct profile_pair {
	const struct comparison *comparison;
	struct side before, after;
};

/* `before` has no confinement when the profile is new. */
void compare_profiles(const struct comparison *comparison, struct side before, struct side after);
void compare_parameters(const struct profile_pair *pair);
void compare_paths(const struct profile_pair *pair);
void compare_environments(const struct profile_pair *pair);
void compare_private_resources(const struct profile_pair *pair);
void compare_host_rules(const struct profile_pair *pair);
void compare_syscalls(const struct profile_pair *pair);
void compare_profile_assertions(const struct profile_pair *pair);

/* These substitute the default for each parameter of `location` that no launch of `after` sets. */
struct path_expression resolve_path_before(const struct profile_pair *pair,
					   struct path_expression location);
struct path_expression resolve_path_after(const struct profile_pair *pair,
					  struct path_expression location);
/* Returns the bound of the parameter of a resolved `location`; `path` is nullptr if it has none. */
struct path_expression get_parameter_bound(const struct profile_pair *pair,
					   struct path_expression location);
/* Describes the parameter sources, defaults and bounds that a resolved `location` depends on. */
const char *describe_path_resolution(const struct profile_pair *pair,
				     struct path_expression location);

struct port_ranges {
	struct port_range *items;
	size_t count, capacity;
};

/* Returns the ports that only `after` has, in the fewest ranges. Sorts both lists. */
struct port_ranges subtract_port_ranges(struct arena *arena, struct port_ranges before,
					struct port_ranges after);

/* Returns the container of `before` that `container` is compared with, or nullptr. */
const struct container *find_container_counterpart(const struct comparison *comparison,
						   const struct container *container);
/* Returns the side that `after` is compared with. `before` is its container's counterpart. */
struct side find_profile_counterpart(const struct comparison *comparison, struct side after,
				     const struct container *before);
/* Returns the name that `secret` has in `before`. */
const char *find_secret_counterpart(const struct comparison *comparison,
				    const struct secret *secret);

/* When the container is new, `before` is an empty one. */
void compare_containers(const struct comparison *comparison, const struct container *before,
			const struct container *after);
void compare_mounts(const struct comparison *comparison, const struct container *before,
		    const struct container *after);
void compare_secret_bindings(const struct comparison *comparison, const struct container *before,
			     const struct container *after);
void compare_reach(const struct comparison *comparison, const struct container *before,
		   const struct container *after);
void compare_listeners(const struct comparison *comparison, const struct container *before,
		       const struct container *after);
void compare_command(const struct comparison *comparison, const char *noun,
		     const struct strings *before, const struct strings *after, struct span at);

void compare_pods(const struct comparison *comparison, const struct container *before,
		  const struct container *after);
/* In a ceiling, a name without a tag matches all its tags and all names beneath it. */
bool image_is_within(const char *image, const char *ceiling);

/* `before` may be nullptr. */
void compare_targets(const struct comparison *comparison, const struct deployment *before,
		     const struct deployment *after);
void compare_deployment_assertions(const struct comparison *comparison,
				   const struct deployment *before, const struct deployment *after);
void compare_secrets(const struct comparison *comparison);
void compare_netguards(const struct comparison *comparison, const struct netguard *before,
		       const struct netguard *after);
