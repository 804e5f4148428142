/*
 * Generates the Secrets that carry host data, which the compiler may not read, to a cluster: secret
 * values, the content of mounted files, and signatures.
 */
#include <errno.h>

#include "base/files.h"
#include "base/strings.h"
#include "compiler/emit/kubernetes/kubernetes.h"
#include "compiler/emit/kubernetes/packing.h"
#include "runtime/helpers/verify/signature.h"
#include "tools/deploy/checks.h"
#include "tools/deploy/cluster.h"
#include "tools/deploy/target.h"

struct secret_writer {
	struct project *project;
	struct buffer yaml;
	struct map written; /* by name */
};

static bool is_first_use(struct secret_writer *writer, const char *name)
{
	return map_add_string(writer->project->arena, &writer->written, name);
}

/* The labels differ from the manifests', so that deleting by those labels preserves the Secret. */
static json_t *create_secret_object(struct secret_writer *writer, const char *name, const char *key,
				    const void *bytes, size_t size)
{
	return json_pack("{ss ss s{ss s{ss}} ss s{so}}", "apiVersion", "v1", "kind", "Secret",
			 "metadata", "name", name, "labels", "avpol.secrets",
			 writer->project->deployment->name, "type", "Opaque", "data", key,
			 encode_base64_json(bytes, size));
}

static void write_secret(struct secret_writer *writer, const char *name, const char *key,
			 const void *bytes, size_t size)
{
	write_object(&writer->yaml, create_secret_object(writer, name, key, bytes, size));
}

/* Generated values are immutable: a checkout without GENERATED_DIRECTORY would replace them. */
static void write_secret_value(struct secret_writer *writer, const struct secret *secret)
{
	struct project *project = writer->project;
	const char *name = get_secret_object_name(project->arena, project->deployment, secret),
		   *encoded_value = secret_store_encode_value(project->arena,
							      &project->secret_store, secret);
	if (!*encoded_value || !is_first_use(writer, name))
		return;
	json_t *object = create_secret_object(writer, name, SECRET_VALUE_KEY, encoded_value,
					      strlen(encoded_value));
	if ((secret->master ?: secret)->source == SECRET_GENERATED)
		json_object_set_new(object, "immutable", json_true());
	write_object(&writer->yaml, object);
}

/* Presets an empty value, which the store does not reload and write_secret_value() skips. */
static int exclude_secret(struct project *project, const char *name)
{
	bool is_known = false;
	FOR_EACH(secret, &project->deployment->secrets) {
		if (!strings_equal((*secret)->name, name) &&
		    !((*secret)->master && strings_equal((*secret)->master->name, name)))
			continue;
		is_known = true;
		*map_get_string_slot(project->arena, &project->secret_store.values,
				     (*secret)->name) =
			NEW(project->arena, struct buffer, .arena = project->arena);
	}
	return is_known ? 0
			: system_error_set(&project->error, -ENOENT, "no secret is named `%s`",
					   name);
}

static void write_mounted_files(struct secret_writer *writer, const struct container *container,
				const struct mount *mount)
{
	struct project *project = writer->project;
	struct arena *arena = project->arena;
	const char *name = get_files_object_name(arena, project->deployment, mount),
		   *path = path_join(arena, project->policy_directory, mount->source);
	if (!is_first_use(writer, name))
		return;
	struct buffer archive = { .arena = arena };
	struct system_error error = { .arena = arena };
	int result = pack_path(&error, path, &archive);
	if (result == 0) {
		write_secret(writer, name, ARCHIVE_KEY, archive.bytes, archive.size);
		return;
	}
	diagnostic_set_help(
		report_error(&project->compilation->diagnostics, "bad-mount",
			     mount->at.lo ? mount->at : container->at, "`%s` cannot mount %s: %s",
			     container->name, path,
			     result == -EFBIG ? "it does not fit a Secret" : error.message),
		"a Secret carries files that compress to 1 MiB; for anything else, add "
		"`claim \"NAME\" for %s` to `kubernetes`",
		string_quote(arena, mount->source));
}

static void write_signatures(struct secret_writer *writer, const struct output_files *files)
{
	struct project *project = writer->project;
	FOR_EACH(file, files) {
		if (!strings_equal(basename(file->path), SIGNATURE_NAME))
			continue;
		const char *name = file->path + strlen(CONTAINERS_DIRECTORY "/");
		const struct container *container = deployment_find_container(
			project->deployment,
			arena_copy_substring(project->arena, name, strcspn(name, "/")));
		write_secret(
			writer,
			get_signature_object_name(project->arena, project->deployment, container),
			SIGNATURE_NAME, file->bytes, file->size);
	}
}

int cluster_write_secrets(struct project *project, const struct strings *excluded_names,
			  struct buffer *out)
{
	struct compilation *compilation = project->compilation;
	struct secret_writer writer = { project, .yaml.arena = project->arena };
	struct artifacts artifacts = build_target_output(compilation);
	check_host_mounts(project);
	int result = add_signatures(project, &artifacts.files);
	FOR_EACH(name, excluded_names)
		result = result < 0 ? result : exclude_secret(project, *name);
	if (result == 0 && (result = secret_store_open(&project->secret_store)) == 0)
		result = secret_store_load_values(&project->secret_store);
	if (result < 0 || !compilation_succeeded(compilation))
		return result;

	FOR_EACH(container, &project->deployment->containers) {
		FOR_EACH(binding, &(*container)->secret_bindings)
			write_secret_value(&writer, binding->secret);
		FOR_EACH(mount, &(*container)->mounts)
			if (mount_is_packed(project->deployment, mount))
				write_mounted_files(&writer, *container, mount);
	}
	write_signatures(&writer, &artifacts.files);
	/* `kubectl apply` fails on empty input. */
	if (!writer.yaml.size)
		write_secret(&writer,
			     get_secret_object_name(project->arena, project->deployment,
						    &(struct secret){ .name = "no.secrets" }),
			     SECRET_VALUE_KEY, "", 0);
	/* Generated secrets are saved before they are output. */
	if (compilation_succeeded(compilation) &&
	    (result = secret_store_save(&project->secret_store)) == 0)
		*out = writer.yaml;
	return result;
}
