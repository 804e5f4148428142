#include "compiler/query/deployment_query.h"

#include "base/strings.h"

void fact_add_reason(struct arena *arena, struct fact *fact, struct span at, const char *text)
{
	if (!fact->holds)
		fact->reasons.count = 0;
	fact->holds = true;
	const struct note *last =
		fact->reasons.count ? &fact->reasons.items[fact->reasons.count - 1] : nullptr;
	if (!last || last->at.lo != at.lo || !strings_equal(last->text, text))
		PUSH(arena, &fact->reasons, { at, text });
}

void fact_add_remark(struct arena *arena, struct fact *fact, struct span at, const char *text)
{
	if (!fact->holds)
		PUSH(arena, &fact->reasons, { at, text });
}

bool host_path_is_exposed_by(const char *inner, const char *outer)
{
	bool is_beneath_policy = inner[0] != '/' && !path_is_within(inner, "..");
	return path_is_within(inner, outer) ||
	       (is_beneath_policy && (strings_equal(outer, ".") || !outer[strspn(outer, "./")]));
}

const struct mount *find_mount_exposing_all_secrets(const struct container *container)
{
	FOR_EACH(mount, &container->mounts)
		if (mount->kind == MOUNT_HOST &&
		    (host_path_is_exposed_by(GENERATED_DIRECTORY, mount->source) ||
		     path_is_within(mount->source, GENERATED_DIRECTORY)))
			return mount;
	return nullptr;
}

const struct mount *find_mount_exposing_secret(const struct container *container,
					       const struct secret *secret)
{
	FOR_EACH(mount, &container->mounts)
		if (mount->kind == MOUNT_HOST && secret->source == SECRET_FROM_FILE &&
		    host_path_is_exposed_by(secret->origin, mount->source))
			return mount;
	return find_mount_exposing_all_secrets(container);
}

bool mount_exposes_engine(const struct mount *mount)
{
	static const char *const sockets[] = { "/run/docker.sock", "/var/run/docker.sock",
					       "/run/containerd/containerd.sock",
					       "/run/podman/podman.sock" };
	for (size_t i = 0; i < ARRAY_LEN(sockets) && mount->kind == MOUNT_HOST; i++)
		if (host_path_is_exposed_by(sockets[i], mount->source) ||
		    strings_equal(basename(mount->source), basename(sockets[i])))
			return true;
	return false;
}

/* Access to the engine allows starting a container with any network, secret or volume. */
static void check_engine_access(struct arena *arena, const struct container *container,
				struct fact *fact)
{
	FOR_EACH(mount, &container->mounts) {
		if (!mount_exposes_engine(mount))
			continue;
		if (!fact->holds)
			fact->example = "by taking over the host";
		fact_add_reason(arena, fact, mount->at, "the engine's socket is mounted");
	}
}

static void check_secret_access(struct arena *arena, const struct container *container,
				const struct secret *secret, const char *noun, struct fact *fact)
{
	const struct secret_binding *binding = container_find_secret_binding(container, secret);
	const struct mount *mount = find_mount_exposing_secret(container, secret);
	if (binding)
		fact_add_reason(arena, fact, binding->at,
				arena_format(arena, "it is given %s", noun));
	if (mount)
		fact_add_reason(arena, fact, mount->at,
				arena_format(arena, "the file of %s is mounted", noun));
}

static void check_secret(struct arena *arena, const struct container *container,
			 const struct secret *secret, struct fact *fact)
{
	check_secret_access(arena, container, secret, "the secret", fact);
	if (secret->master)
		check_secret_access(arena, container, secret->master,
				    arena_format(arena, "its source `%s`", secret->master->name),
				    fact);
	fact_add_remark(arena, fact, (struct span){ 0 },
			secret->master ? "it is given neither the secret nor its master"
				       : "it is not given the secret");
}

static void check_storage(struct arena *arena, const struct container *container, struct fact *fact)
{
	FOR_EACH(mount, &container->mounts)
		if (mount->writable && mount->kind != MOUNT_SCRATCH)
			fact_add_reason(arena, fact, mount->at,
					arena_format(arena, "%s is mounted writable",
						     string_quote(arena, mount->target)));
	fact_add_remark(arena, fact, (struct span){ 0 }, "all that it can write is scratch");
}

static void check_file(struct arena *arena, const struct container *container, const char *path,
		       struct fact *fact)
{
	FOR_EACH(mount, &container->mounts)
		if (path_is_within(mount->target, path))
			fact_add_reason(arena, fact, mount->at, "something is mounted there");
	FOR_EACH(binding, &container->secret_bindings)
		if (binding->path && path_is_within(binding->path, path))
			fact_add_reason(arena, fact, binding->at, "a secret is put there");
	fact_add_remark(
		arena, fact, (struct span){ 0 },
		"the policy puts nothing there; only a probe sees into an image or a mount");
}

static const char *format_destination(struct arena *arena, const struct predicate *predicate)
{
	if (predicate->endpoint)
		return arena_format(arena, "`%s.%s`", predicate->target->name,
				    predicate->endpoint->name);
	if (predicate->target)
		return arena_format(arena, "`%s`", predicate->target->name);
	return arena_format(arena, "%s%s%s",
			    predicate->host ? string_quote(arena, predicate->host) : "the internet",
			    predicate->port ? arena_format(arena, " on port %u", predicate->port)
					    : "",
			    predicate->directly ? " directly" : "");
}

/* Sets every member except `text`. */
static struct fact evaluate_predicate(struct arena *arena, const struct deployment *deployment,
				      const struct confinement_index *index,
				      const struct container *container,
				      const struct predicate *predicate)
{
	struct fact fact = { 0 };
	if (predicate->kind != PREDICATE_FILE)
		check_engine_access(arena, container, &fact);
	switch (predicate->kind) {
	case PREDICATE_REACH:
		query_reachability(arena, deployment, index, container, predicate, &fact);
		break;
	case PREDICATE_SECRET:
		check_secret(arena, container, predicate->secret, &fact);
		break;
	case PREDICATE_FILE:
		check_file(arena, container, predicate->path, &fact);
		break;
	case PREDICATE_STORAGE:
		check_storage(arena, container, &fact);
		break;
	}
	return fact;
}

static const char *format_fact(struct arena *arena, const char *name,
			       const struct predicate *predicate, bool holds)
{
	switch (predicate->kind) {
	case PREDICATE_REACH:
		return arena_format(arena, "`%s` %s %s", name, holds ? "reaches" : "cannot reach",
				    format_destination(arena, predicate));
	case PREDICATE_SECRET:
		return arena_format(arena, "`%s` %s `%s`", name, holds ? "holds" : "does not hold",
				    predicate->secret->name);
	case PREDICATE_FILE:
		return arena_format(arena, "`%s` holds %s file at %s", name, holds ? "a" : "no",
				    string_quote(arena, predicate->path));
	case PREDICATE_STORAGE:
		break;
	}
	return arena_format(arena, "`%s` keeps %swhat it writes", name, holds ? "" : "nothing of ");
}

struct fact query_deployment(struct arena *arena, const struct deployment *deployment,
			     const struct confinement_index *index,
			     const struct container *container, const struct predicate *predicate)
{
	struct fact fact = evaluate_predicate(arena, deployment, index, container, predicate);
	fact.text = format_fact(arena, container->name, predicate, fact.holds);
	return fact;
}

void visit_facts(const struct deployment *deployment, const struct confinement_index *index,
		 const struct deployment_assertion *claim,
		 void (*visit)(void *context, const struct fact *fact, bool expected),
		 void *context)
{
	bool is_about_others = claim->quantifier == FOR_ONLY;
	struct arena scratch = { 0 };
	struct map exempt = { 0 };
	FOR_EACH(subject, &claim->subjects)
		if (is_about_others)
			map_add_string(&scratch, &exempt, (*subject)->name);
	FOR_EACH(container, is_about_others ? &deployment->containers : &claim->subjects) {
		if (map_find_string(&exempt, (*container)->name))
			continue;
		struct fact fact = evaluate_predicate(&scratch, deployment, index, *container,
						      &claim->predicate);
		if (is_about_others && !fact.holds)
			continue;
		fact.text =
			format_fact(&scratch, (*container)->name, &claim->predicate, fact.holds);
		visit(context, &fact, claim->quantifier == FOR_ALL_OF);
	}
	arena_free(&scratch);
}

struct assertion_context {
	struct diagnostics *diagnostics;
	struct span at;
};

static void report_unexpected_fact(void *context, const struct fact *fact, bool expected)
{
	const struct assertion_context *claim = context;
	if (fact->holds == expected)
		return;
	struct diagnostic *error = report_error(
		claim->diagnostics, "assertion-failed", claim->at, "%s%s%s", fact->text,
		fact->example ? "; for example, " : "", fact->example ? fact->example : "");
	FOR_EACH(reason, &fact->reasons) {
		diagnostic_add_note(error, reason->at, "%s here", reason->text);
		if (!reason->at.lo)
			diagnostic_set_help(error, "%s", reason->text);
	}
}

void check_deployment_assertions(struct diagnostics *diagnostics,
				 const struct deployment *deployment,
				 const struct confinement_index *index)
{
	FOR_EACH(assertion, &deployment->assertions)
		if (!diagnostics_are_full(diagnostics))
			visit_facts(deployment, index, assertion, report_unexpected_fact,
				    &(struct assertion_context){ diagnostics, assertion->at });
}
