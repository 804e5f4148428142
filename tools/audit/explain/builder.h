/*
 * State and helpers shared by the files that build a report's sections. Everything is allocated in
 * the builder's arena.
 */
#pragma once

#include "compiler/query/outbound.h"
#include "tools/audit/explain/phrases.h"

/* Containers with the same role, connections and secrets, which are described together. */
struct container_group {
	struct containers members;
	const struct container *first;
	const char *label;
	size_t box;
	LIST(const struct container_group *) callees, callers;
};

struct builder {
	struct arena *arena;
	const struct report_subject *subject;
	const struct deployment *deployment;
	const struct container *focus; /* the only container to describe, or nullptr */
	struct report *report;

	LIST(struct container_group *) groups;
	struct map groups_by_name;
	LIST(const struct secret *) file_secrets; /* secrets that a mount may expose */
	struct map masters; /* the secrets that tokens are derived from, by name */

	struct section *containers, *profiles, *filters;
	struct map merged_sections; /* by content */
	struct map filter_summaries;
	LIST(const struct confinement *) described;
};

#define TEXT(builder, ...) arena_format((builder)->arena, __VA_ARGS__)

/* The enforcement mechanisms, which the glossary defines. */
#define BY_LANDLOCK "Landlock"
#define BY_SECCOMP "seccomp"
#define BY_SUPERVISOR "supervisor"
#define BY_NAMESPACES "namespaces"
#define BY_LAUNCHER "launcher"
#define BY_RLIMIT "resource limit"
#define BY_ENGINE "engine"
#define BY_NETWORKS "networks"
#define BY_SANDBOX "avp-sandbox"
#define BY_EGRESS "avp-egress"
#define BY_NETGUARD "avp-netguard"
#define BY_COMPILER "compiler"

/* sections.c */

/* Topic, claim and mechanism. */
extern const struct columns claim_columns;

struct section *add_section(struct builder *builder, struct section *parent,
			    struct section section);
/* The returned row is valid until another row is added to `section`. */
struct row *add_row(struct builder *builder, struct section *section, struct row row);
struct row *add_claim(struct builder *builder, struct section *section, const char *topic,
		      const char *claim, const char *mechanism, struct span at);
/* Does nothing if `at` is empty. */
void add_citation(struct builder *builder, struct spans *origins, struct span at);
void add_citations(struct builder *builder, struct spans *origins, const struct spans *more);

/* Formats `text` as a literal, with a placeholder for the name of `container`, if not nullptr. */
const char *format_literal_template(struct builder *builder, const struct container *container,
				    const char *text);
const char *expand_name_template(struct builder *builder, const char *text, const char *name);
/* Replaces the placeholder when a section describes several containers. */
#define ANY_NAME "NAME"

/*
 * Adds `candidate` to `parent` with one `member`. If a section with the same content and `identity`
 * exists, adds `member` and the candidate's origins to that section instead.
 */
struct section *merge_section(struct builder *builder, struct section *parent,
			      struct section candidate, const char *identity, const char *member);
/*
 * Assigns IDs and titles to the merged sections of `parent`. Call after the last merge_section().
 */
void name_merged_sections(struct builder *builder, struct section *parent, const char *noun);

/* deduplicate.c */

/* Removes each topic whose rows equal those in `base`, and refers to `base` for them. */
void remove_shared_rows(struct section *section, const struct section *base);
/* Calls remove_shared_rows() for each section of `parent` that resembles an earlier one. */
void deduplicate_sections(struct section *parent);

/* citations.c */

void resolve_citations(struct builder *builder);

/* profile.c and syscalls.c. `container` and `base` may be nullptr. */

const struct section *describe_profile(struct builder *builder,
				       const struct confinement *confinement,
				       const struct container *container,
				       const struct section *base);
void describe_syscalls(struct builder *builder, struct section *section,
		       const struct confinement *confinement);
/* True if `call` is permitted for some arguments on some architecture. */
bool permits_syscall(struct builder *builder, const struct confinement *confinement,
		     const char *call);

/* container.c */

void describe_container(struct builder *builder, const struct container *container);
/* "the host's ./data", "the volume cache" */
const char *describe_mount_source(struct builder *builder, const struct container *container,
				  const struct mount *mount);

/* container_groups.c */

void group_containers(struct builder *builder);
struct container_group *find_container_group(const struct builder *builder,
					     const struct container *container);
const char *format_group_labels(struct builder *builder,
				const struct container_group *const *groups, size_t count);
/* Lists the secrets that `container` receives or can read. Many callee tokens become one item. */
struct strings list_container_secrets(struct builder *builder, const struct container *container,
				      struct spans *origins);

/* reachability.c, topology.c, secrets.c, trust.c, compromise_impact.c, kubernetes.c and gaps.c */

void describe_reachability(struct builder *builder);
/* Lists the secrets that one member of `group` holds. Returns "" if there are none. */
const char *describe_group_secrets(struct builder *builder, const struct container_group *group,
				   struct spans *origins);
/*
 * Describes what the caller of `edge` reaches through the proxy: "any public address on port 443".
 */
const char *describe_proxy_destinations(struct builder *builder, const struct edge *edge,
					struct spans *origins);
struct outbound_reach get_outbound_reach(const struct builder *builder,
					 const struct container *container);
bool has_route_out(const struct builder *builder, const struct container *container);
/* Describes what `container` reaches through its own route, in the same form. */
const char *describe_direct_destinations(struct builder *builder, const struct container *container,
					 struct spans *origins);
void draw_topology(struct builder *builder);
void describe_secrets(struct builder *builder);
void describe_trust(struct builder *builder);
void describe_compromise_impact(struct builder *builder);
void describe_kubernetes(struct builder *builder);
/* Fills `section`, which is already in the report. Call after all profiles are described. */
void describe_gaps(struct builder *builder, struct section *section);
