/* Evaluates access queries against a confinement: the same rights and filter that the runtime
 * loads. The caller's arena owns each result. */
#pragma once

#include "compiler/lower/proof_budget.h"

/* The value that a parameter is assumed to have at launch. */
struct assumed_value {
	const char *parameter, *path;
};

/* A cache of rule paths with this host's symlinks resolved, shared by many queries. Initialize with
 * { arena }. */
struct rule_locations {
	struct arena *arena;
	struct map by_path;
};

struct query_options {
	enum arch arch;
	LIST(struct assumed_value) values;
	/* Resolve symlinks on this host. Otherwise paths are compared lexically. */
	bool follow_links;
	struct rule_locations *locations; /* or nullptr */
};

struct query_result {
	/* For a file: at that path. For ports: on all of them. For a syscall: with some arguments.
	 */
	bool is_allowed;
	bool is_undecided; /* a proof hit its limit, so a false `is_allowed` means nothing */
	/* A case within the question that is allowed; nullptr when there is none. */
	const char *example;
	LIST(struct note) reasons; /* the deciding rules; one with an empty span is a remark */
	LIST(const char *) assumptions;
};

struct query_result query_profile(struct arena *arena, const struct confinement *confinement,
				  const struct question *question,
				  const struct query_options *options);

/* Like query_profile(), but for a container or a tool the container's profile, mounts and networks
 * also apply, and only `options->arch` is used. */
struct query_result query_all_layers(struct arena *arena, const struct confinement_index *index,
				     const struct confinement *confinement,
				     const struct question *question,
				     const struct query_options *options);

/* Returns the verb phrase that follows "can", such as "connect to TCP port 443". */
const char *describe_question(struct arena *arena, const struct question *question);

/* Returns false and reports an error at `at` if `result` is undecided. */
bool require_decided(struct diagnostics *diagnostics, const struct query_result *result,
		     struct span at);

/* Reports each `assert` of the profile that does not hold. */
void check_assertions(struct diagnostics *diagnostics, const struct confinement_index *index,
		      const struct confinement *confinement, struct proof_budget *budget);

/* Internal to query_profile(). */
void query_file(struct arena *arena, const struct confinement *confinement,
		const struct question *question, const struct query_options *options,
		struct query_result *result);
void query_syscall(struct arena *arena, const struct confinement *confinement, enum arch arch,
		   const struct syscall *call, const struct condition *when,
		   struct query_result *result);
/* Makes `result` a denial, with reasons, unless the filter permits one of the syscalls in the
 * nullptr-terminated `names`. */
void require_any_syscall(struct arena *arena, const struct confinement *confinement, enum arch arch,
			 const char *const *names, const struct condition *when,
			 struct query_result *result);
