/* Internal interface of the Compose emitter. Returned strings are in `scratch` unless stated
 * otherwise, and each returned json_t is a new reference. */
#pragma once

#include "compiler/emit/compose/compose.h"
#include "compiler/emit/json.h"

struct emitter {
	struct compilation *compilation;
	const struct deployment *deployment;
	struct artifacts *artifacts;
	struct arena scratch; /* freed after each service */
	struct map known_files; /* by path */
	struct map seccomp_paths; /* by the filters that the file was generated for */
	struct map volume_owners; /* a container that writes to it, by the volume's name */
};

#define FORMAT_SCRATCH(emitter, ...) arena_format(&(emitter)->scratch, __VA_ARGS__)

/* compose.c */
/* Adds an output file, unless `path` has already been added. */
void add_shared_file(struct emitter *emitter, const char *path, const char *text);
/* Escapes `$` in `text`, so that Compose does not interpolate it. */
const char *escape_interpolation(struct emitter *emitter, const char *text);
const char *format_output_path(struct emitter *emitter, const char *path);
/* Returns `path` relative to POLICY_VARIABLE, unless it is absolute. */
const char *format_policy_path(struct emitter *emitter, const char *path);

/* services.c */
json_t *build_container_service(struct emitter *emitter, const struct container *container);
/* Builds the one-shot service that makes the user of `owner` own a new volume. */
json_t *build_volume_service(struct emitter *emitter, const char *volume,
			     const struct container *owner);
const char *get_volume_service_name(struct emitter *emitter, const char *volume);

/* mounts.c */
void add_mounts(struct emitter *emitter, const struct container *container, json_t *service);
json_t *build_bind_mount(const char *source, const char *target, bool writable);
json_t *build_programs_mount(struct emitter *emitter);

/* netguard.c. Call after add_mounts(). */
void add_netguard(struct emitter *emitter, const struct container *container, json_t *service);

/* networks.c */
json_t *build_network_definition(struct emitter *emitter, const struct network *network);
void add_networks(struct emitter *emitter, const struct container *container, json_t *service);

/* seccomp.c. Returns the path of the container's seccomp profile, in the compilation's arena. If
 * `container` is nullptr, the profile allows only starting avp-run. */
const char *get_seccomp_file(struct emitter *emitter, const struct container *container);
