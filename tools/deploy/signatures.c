/*
 * Signs a deployment that has `signed by`, and verifies the signatures before anything is written:
 * running containers could not restart from unsigned bundles.
 */
#include <errno.h>

#include "base/files.h"
#include "tools/deploy/checks.h"
#include "tools/deploy/signing/sign.h"

static const char *get_container_directory(struct arena *arena, const struct container *container)
{
	return arena_format(arena, CONTAINERS_DIRECTORY "/%s/", container->name);
}

/* Output is reproducible, so signatures created on another host are valid. */
static int copy_signature(struct project *project, const struct container *container,
			  struct output_files *files, struct avp_error *error)
{
	struct arena *arena = project->arena;
	const char *path =
		arena_format(arena, "%s" SIGNATURE_NAME, get_container_directory(arena, container));
	struct buffer content = { .arena = arena };
	int result = file_read(path_join(arena, project->signed_directory, path),
			       SIGNED_FILE_SIZE_LIMIT, &content);
	PUSH(arena, files, { path, buffer_get_string(&content), .size = content.size });
	return result < 0 ? avp_fail(error, -result, "cannot read %s in %s: %m", path,
				     project->signed_directory)
			  : 0;
}

static int sign_containers(struct project *project, const char *public_path,
			   struct output_files *files, struct avp_error *error)
{
	EVP_PKEY *public_key = nullptr, *private_key = nullptr;
	int result = key_read(public_path, false, &public_key, error);
	if (result == 0 && project->private_key)
		result = key_read(project->private_key, true, &private_key, error);
	FOR_EACH(container, &project->deployment->containers) {
		const char *directory = get_container_directory(project->arena, *container);
		if (result == 0)
			result = private_key ? add_signature(project->arena, files, directory,
							     private_key, error)
					     : copy_signature(project, *container, files, error);
		if (result == 0)
			result = verify_files(project->arena, files, directory, public_key, error);
	}
	EVP_PKEY_free(public_key);
	EVP_PKEY_free(private_key);
	return result;
}

int add_signatures(struct project *project, struct output_files *files)
{
	const struct mount *key = deployment_find_key_mount(project->deployment);
	bool has_signature_source = project->private_key || project->signed_directory;
	if (!key)
		return has_signature_source
			       ? system_error_set(&project->error, -EINVAL,
						  "no container would check a signature: the "
						  "deployment has no `signed by`")
			       : 0;
	struct avp_error error;
	int result = has_signature_source
			     ? sign_containers(project,
					       path_join(project->arena, project->policy_directory,
							 key->source),
					       files, &error)
			     : avp_fail(&error, EBADMSG, "nothing signs the bundles");
	if (result != -EBADMSG)
		return result < 0 ? system_error_set(&project->error, result, "%s", error.message)
				  : 0;
	diagnostic_set_help(
		report_error(&project->compilation->diagnostics, "unsigned", key->at, "%s",
			     error.message),
		"give the private key with --key, or with --signed a directory that `avpc "
		"sign` signed for this exact policy");
	return 0;
}
