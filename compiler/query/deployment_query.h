/* Evaluates predicates and assertions about the containers of a deployment. The caller's arena owns
 * each returned fact. */
#pragma once

#include "base/diagnostics.h"
#include "compiler/model/confinement.h"

struct fact {
	bool holds;
	const char *text; /* "`search` reaches the internet" */
	const char *example; /* "through the proxy of `gate` on port 443"; or nullptr */
	/* The deciding statements, each worded to precede "by LINE" or "here". A note with an empty
	 * span is a plain remark. */
	LIST(struct note) reasons;
};

struct fact query_deployment(struct arena *arena, const struct deployment *deployment,
			     const struct confinement_index *index,
			     const struct container *container, const struct predicate *predicate);

/* Calls `visit` with each fact that `claim` depends on, and whether it is expected to hold. For
 * `only`, visits just the other containers that violate it. A fact is valid only during the
 * visit. */
void visit_facts(const struct deployment *deployment, const struct confinement_index *index,
		 const struct deployment_assertion *claim,
		 void (*visit)(void *context, const struct fact *fact, bool expected),
		 void *context);

/* Reports each `assert` of the deployment that does not hold. */
void check_deployment_assertions(struct diagnostics *diagnostics,
				 const struct deployment *deployment,
				 const struct confinement_index *index);

/* Returns the mount that overlaps GENERATED_DIRECTORY, which holds every secret, or nullptr. */
const struct mount *find_mount_exposing_all_secrets(const struct container *container);
/* Returns the host mount that contains the secret's file, or nullptr. */
const struct mount *find_mount_exposing_secret(const struct container *container,
					       const struct secret *secret);
/* Returns true if the source is a container engine's socket, or a directory that usually has
 * one. */
bool mount_exposes_engine(const struct mount *mount);
/* Returns true if mounting host path `outer` may expose `inner`. Each is absolute or relative to
 * the policy's directory, so "/" and ".." expose every path beneath that directory. Symlinks are
 * not resolved. */
bool host_path_is_exposed_by(const char *inner, const char *outer);

/* Internal to query_deployment(). A reason makes the fact hold, and discards the remarks, which
 * explain why it does not. */
void fact_add_reason(struct arena *arena, struct fact *fact, struct span at, const char *text);
void fact_add_remark(struct arena *arena, struct fact *fact, struct span at, const char *text);
void query_reachability(struct arena *arena, const struct deployment *deployment,
			const struct confinement_index *index, const struct container *container,
			const struct predicate *predicate, struct fact *fact);
