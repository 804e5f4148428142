/* An object's name begins with the deployment's, and has `-` where the policy has `_`. */
#include "base/strings.h"
#include "compiler/emit/kubernetes/emitter.h"
#include "runtime/servers/common/digest.h"

/* A StatefulSet puts its name and a hash into one label, of at most 63 characters. */
constexpr int NAME_LIMIT = 52;
constexpr int DIGEST_DIGITS = 16;

static const char *build_prefixed_name(struct arena *arena, const struct deployment *deployment,
				       char separator, const char *name)
{
	char *text = arena_format(arena, "%s%c%s", deployment->name, separator, name);
	for (char *letter = text; (letter = strchr(letter, '_'));)
		*letter = '-';
	return text;
}

const char *get_object_name(struct emitter *emitter, const char *name)
{
	return build_prefixed_name(&emitter->scratch, emitter->deployment, '-', name);
}

const char *get_ready_service_name(struct emitter *emitter, const struct container *container)
{
	return FORMAT_SCRATCH(emitter, "%s-ready", get_object_name(emitter, container->name));
}

const char *get_replica_name(struct emitter *emitter, const struct container *sandbox,
			     unsigned index)
{
	return FORMAT_SCRATCH(emitter, "%s-%u", get_object_name(emitter, sandbox->name), index);
}

const char *get_network_label(struct emitter *emitter, const struct network *network)
{
	return FORMAT_SCRATCH(emitter, "avpol.%s.%s", emitter->deployment->name, network->name);
}

const char *get_secret_object_name(struct arena *arena, const struct deployment *deployment,
				   const struct secret *secret)
{
	return build_prefixed_name(arena, deployment, '.', secret->name);
}

const char *get_files_object_name(struct arena *arena, const struct deployment *deployment,
				  const struct mount *mount)
{
	return build_prefixed_name(
		arena, deployment, '.',
		arena_format(arena, "files.%.*s", DIGEST_DIGITS,
			     compute_digest(mount->source, strlen(mount->source)).hex));
}

const char *get_signature_object_name(struct arena *arena, const struct deployment *deployment,
				      const struct container *container)
{
	return build_prefixed_name(arena, deployment, '.',
				   arena_format(arena, "%s.signature", container->name));
}

bool mount_is_packed(const struct deployment *deployment, const struct mount *mount)
{
	return mount->kind == MOUNT_HOST &&
	       !kubernetes_find_claim(deployment->kubernetes, mount->source, false);
}

static void reserve_name(struct emitter *emitter, const char *kind, const char *name,
			 const struct span *at)
{
	struct diagnostics *diagnostics = &emitter->compilation->diagnostics;
	void **other = map_get_string_slot(diagnostics->arena, &emitter->names,
					   FORMAT_SCRATCH(emitter, "%s %s", kind, name));
	if (*other)
		diagnostic_add_note(report_error(diagnostics, "duplicate-name", *at,
						 "on Kubernetes, two objects would be the %s `%s`",
						 kind, name),
				    *(struct span *)*other, "the other");
	*other = (void *)at;
}

static void check_last_character(struct emitter *emitter, const char *name, struct span at)
{
	if (strchr("-_", name[strlen(name) - 1]))
		report_error(&emitter->compilation->diagnostics, "bad-name", at,
			     "on Kubernetes, `%s` must end in a letter or a digit", name);
}

static void check_label(struct emitter *emitter, const char *name, struct span at)
{
	check_last_character(emitter, name, at);
	if (strlen(get_object_name(emitter, name)) > NAME_LIMIT)
		report_error(&emitter->compilation->diagnostics, "bad-name", at,
			     "on Kubernetes this is `%s`, which is longer than %d characters",
			     get_object_name(emitter, name), NAME_LIMIT);
}

static void check_container(struct emitter *emitter, const struct container *container)
{
	const struct span *at = &container->at;
	unsigned replicas = container_get_replica_count(emitter->deployment, container);
	check_label(emitter, container->name, *at);
	reserve_name(emitter, "Service", get_object_name(emitter, container->name), at);
	reserve_name(emitter, "Service", get_ready_service_name(emitter, container), at);
	for (unsigned i = 0; container->role == ROLE_SANDBOX && replicas > 1 && i < replicas; i++)
		reserve_name(emitter, "Service", get_replica_name(emitter, container, i), at);
}

void check_names(struct emitter *emitter)
{
	const struct deployment *deployment = emitter->deployment;
	check_last_character(emitter, deployment->name, deployment->at);
	FOR_EACH(container, &deployment->containers)
		check_container(emitter, *container);
	FOR_EACH(network, &deployment->networks)
		if ((*network)->kind == NETWORK_NAMED)
			check_label(emitter, (*network)->name, (*network)->at);
	FOR_EACH(claim, &deployment->kubernetes->claims)
		reserve_name(emitter, "claim", claim->name, &claim->at);
	FOR_EACH(volume, &deployment->volumes) {
		check_last_character(emitter, (*volume)->name, (*volume)->at);
		if (!kubernetes_find_claim(deployment->kubernetes, (*volume)->name, true))
			reserve_name(emitter, "claim", get_object_name(emitter, (*volume)->name),
				     &(*volume)->at);
	}
	FOR_EACH(secret, &deployment->secrets) {
		const char *name = get_secret_object_name(&emitter->scratch, deployment, *secret);
		/* A token's name contains its gate's name. */
		for (char *rest = FORMAT_SCRATCH(emitter, "%s", (*secret)->name), *part;
		     (part = strsep(&rest, "."));)
			check_last_character(emitter, part, (*secret)->at);
		reserve_name(emitter, "Secret", name, &(*secret)->at);
	}
	arena_free(&emitter->scratch);
}
