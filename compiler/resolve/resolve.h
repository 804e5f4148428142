/* The resolver's limits and inputs, and its parser for queries about a profile. The resolver looks
 * up every name and checks every value, so later stages need not. policy/policy.h has the entry
 * point. All results are allocated in the diagnostics' arena. */
#pragma once

#include "base/diagnostics.h"
#include "compiler/model/policy.h"
#include "compiler/resolve/name_index.h"

constexpr int POLICY_SIZE_LIMIT = 8 << 20; /* bytes in all files together */
constexpr int POLICY_FILE_LIMIT = 1000;
constexpr int POLICY_DEPTH_LIMIT = 64; /* of `use`, `extends` and `let` */
/* The total weight of values and rules, after lists and parents are expanded. */
constexpr int POLICY_EXPANSION_LIMIT = 2500000;

/* A sandbox whose tools will run on this host, in no container. */
struct host_sandbox {
	const char *name; /* nullptr if there is none */
	const char *policy_directory; /* absolute */
};

struct policy_input {
	const char *path; /* a file, or a standard module such as "std/call" */
	const char *text; /* if set, replaces the file's content */
	const char *profile; /* if set, the only profile to return; it may be imported */
	struct name_index *names; /* if set, receives all definitions and uses */
	struct host_sandbox host_sandbox;
	enum target target; /* of a deployment */
	bool as_container; /* the profiles keep the launcher's streams, and have no supervisor */
	size_t text_size; /* of `text`, if it may contain zero bytes; 0 means its string length */
};

struct questions {
	struct question *items;
	size_t count, capacity;
};

/* Parses `text` as a query about `profile`, and appends one item to `questions` for each
 * combination of listed values. Returns false after reporting an error. */
bool resolve_profile_query(const char *text, const struct profile *profile, struct sources *sources,
			   struct diagnostics *diagnostics, struct questions *questions);

struct standard_module {
	const char *name; /* "std/call" */
	const char *text;
};

/* The embedded files of policies/. The last entry's `name` is nullptr. */
extern const struct standard_module standard_modules[];
