/* Writes the manifests in the order that `kubectl apply` needs: each pod's NetworkPolicy and
 * Services come before the pod. */
#include "base/strings.h"
#include "compiler/emit/kubernetes/emitter.h"

static const char dockerfile[] = "# The image that the policy's `runtime` names.\n"
				 "FROM scratch\n"
				 "COPY avp-* " RUNTIME_DIRECTORY "/\n";

static void find_policy_files(struct emitter *emitter)
{
	struct arena *arena = &emitter->compilation->arena;
	FOR_EACH(file, &emitter->artifacts->files) {
		if (!string_starts_with(file->path, CONTAINERS_DIRECTORY "/"))
			continue;
		const char *name = file->path + strlen(CONTAINERS_DIRECTORY "/");
		void **files =
			map_get_string_slot(arena, &emitter->policy_files,
					    arena_copy_substring(arena, name, strcspn(name, "/")));
		*files = *files ?: NEW_ARRAY(arena, struct output_files, 1);
		PUSH(arena, (struct output_files *)*files, *file);
	}
}

static void write_policy_files(struct emitter *emitter, const struct container *container)
{
	const struct output_files *files = map_find_string(&emitter->policy_files, container->name);
	json_t *object = create_object("v1", "ConfigMap", get_object_name(emitter, container->name),
				       emitter->deployment, container),
	       *data = json_object();
	size_t size = 0;
	FOR_EACH(file, files) {
		size += file->size;
		json_object_set_new(data, basename(file->path),
				    encode_base64_json(file->bytes, file->size));
	}
	if (size > OBJECT_SIZE_LIMIT)
		report_error(&emitter->compilation->diagnostics, "too-large", container->at,
			     "the bundle and peers of `%s` take %zu KiB, and a ConfigMap holds %d",
			     container->name, size >> 10, OBJECT_SIZE_LIMIT >> 10);
	json_object_set_new(object, "binaryData", data);
	write_object(emitter->out, object);
}

static void write_for_each_container(struct emitter *emitter,
				     void (*write)(struct emitter *emitter,
						   const struct container *container))
{
	FOR_EACH(container, &emitter->deployment->containers) {
		write(emitter, *container);
		arena_free(&emitter->scratch);
	}
}

void kubernetes_add_files(struct compilation *compilation, struct artifacts *artifacts)
{
	struct arena *arena = &compilation->arena;
	struct buffer text = { .arena = arena }, claims = text;
	struct emitter emitter = { compilation, compilation->policy.deployment, artifacts,
				   .out = &text };
	FOR_EACH(container, &emitter.deployment->containers)
		FOR_EACH(dependency, &(*container)->after)
			*map_get_string_slot(arena, &emitter.start_dependencies,
					     (*dependency)->name) = &emitter;
	find_policy_files(&emitter);
	find_volume_uses(&emitter);
	check_names(&emitter);

	buffer_format(&text, KUBERNETES_HEADER);
	write_default_deny_policy(&emitter);
	write_for_each_container(&emitter, write_network_policy);
	write_for_each_container(&emitter, write_services);
	write_for_each_container(&emitter, write_policy_files);
	write_for_each_container(&emitter, write_workload);
	write_claims(&emitter, &claims);
	arena_free(&emitter.scratch);

	PUSH(arena, &artifacts->files, { KUBERNETES_FILE, text.bytes, .size = text.size });
	if (claims.size)
		PUSH(arena, &artifacts->files,
		     { KUBERNETES_VOLUMES_FILE, claims.bytes, .size = claims.size });
	PUSH(arena, &artifacts->files,
	     { PROGRAMS_DIRECTORY "/Dockerfile", dockerfile, .size = sizeof(dockerfile) - 1 });
}
