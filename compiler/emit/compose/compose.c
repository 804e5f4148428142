/* Writes compose.yml: services, networks and volumes. */
#include "base/strings.h"
#include "compiler/emit/compose/emitter.h"
#include "compiler/emit/yaml.h"

void add_shared_file(struct emitter *emitter, const char *path, const char *text)
{
	struct arena *arena = &emitter->compilation->arena;
	void **slot = map_get_string_slot(arena, &emitter->known_files, path);
	if (*slot)
		return;
	*slot = arena_copy_string(arena, path);
	PUSH(arena, &emitter->artifacts->files,
	     { *slot, arena_copy(arena, text, strlen(text)), .size = strlen(text) });
}

const char *escape_interpolation(struct emitter *emitter, const char *text)
{
	return string_double_character(&emitter->scratch, text, '$');
}

/* Compose prints this message if it has not read the output directory's .env. */
#define UNSET_VARIABLE_ERROR ":?pass --env-file with the .env that avpc wrote"

const char *format_output_path(struct emitter *emitter, const char *path)
{
	return FORMAT_SCRATCH(emitter, "${" OUTPUT_VARIABLE UNSET_VARIABLE_ERROR "}/%s", path);
}

const char *format_policy_path(struct emitter *emitter, const char *path)
{
	return FORMAT_SCRATCH(emitter, "%s%s",
			      *path == '/' ? "" : "${" POLICY_VARIABLE UNSET_VARIABLE_ERROR "}/",
			      escape_interpolation(emitter, path));
}

/* Returns the volumes that any container mounts, and fills `volume_owners`. */
static json_t *find_volumes(struct emitter *emitter)
{
	json_t *volumes = json_object();
	FOR_EACH(container, &emitter->deployment->containers) {
		FOR_EACH(mount, &(*container)->mounts) {
			if (mount->kind != MOUNT_VOLUME)
				continue;
			json_object_set_new(volumes, mount->source, json_object());
			void **owner = map_get_string_slot(&emitter->compilation->arena,
							   &emitter->volume_owners, mount->source);
			if (mount->writable && !*owner)
				*owner = (void *)*container;
		}
	}
	return volumes;
}

static void write_services(struct emitter *emitter, struct yaml_writer *yaml)
{
	yaml_open(yaml, "services");
	FOR_EACH(container, &emitter->deployment->containers) {
		yaml_add(yaml, (*container)->name, build_container_service(emitter, *container));
		arena_free(&emitter->scratch);
	}
	FOR_EACH(volume, &emitter->deployment->volumes) {
		const char *name = (*volume)->name;
		const struct container *owner = map_find_string(&emitter->volume_owners, name);
		if (owner)
			yaml_add(yaml, get_volume_service_name(emitter, name),
				 build_volume_service(emitter, name, owner));
	}
	yaml_close(yaml);
}

struct buffer compose_add_files(struct compilation *compilation, struct artifacts *artifacts)
{
	const struct deployment *deployment = compilation->policy.deployment;
	struct emitter emitter = { compilation, deployment, .artifacts = artifacts };
	json_t *volumes = find_volumes(&emitter);
	struct buffer text = { .arena = &compilation->arena };
	struct yaml_writer yaml;
	buffer_format(&text, COMPOSE_HEADER);
	yaml_begin(&yaml, &text);
	yaml_add(&yaml, "name", json_string(deployment->name));
	write_services(&emitter, &yaml);
	yaml_open(&yaml, "networks");
	FOR_EACH(network, &deployment->networks)
		yaml_add(&yaml, (*network)->name, build_network_definition(&emitter, *network));
	yaml_close(&yaml);
	yaml_add(&yaml, "volumes", volumes);
	yaml_end(&yaml);
	arena_free(&emitter.scratch);
	PUSH(&compilation->arena, &artifacts->files,
	     { COMPOSE_FILE, text.bytes, .size = text.size });
	return text;
}
