/* The Compose target: generates compose.yml and the files that it refers to, in the compilation's
 * arena. */
#pragma once

#include "base/system_error.h"
#include "compiler/emit/artifacts.h"

#define COMPOSE_FILE "compose.yml"
#define COMPOSE_HEADER \
	"# Made by avpc. Change the policy, or merge a file of your own with this one.\n"
/* In GENERATED_DIRECTORY/DEPLOYMENT. Its CONTAINER.env has the variables that transport the
 * container's secrets. */
#define SECRET_ENV_DIRECTORY "carriers"

/* compose.yml names these two directories by variables, so its bytes do not depend on them. */
#define POLICY_VARIABLE "AVPOL_POLICY_FOLDER"
#define OUTPUT_VARIABLE "AVPOL_OUTPUT_FOLDER"

/* The prefix of the slice name in `cgroup_parent`; it defaults to get_netguard_cgroup_path(). The
 * engine's systemd cgroup driver needs an empty prefix. */
#define CGROUP_VARIABLE "AVPOL_CGROUP_PATH"
const char *get_netguard_cgroup_path(struct arena *arena, const struct deployment *deployment);

/* Appends to the result of build_artifacts(), and returns the content of COMPOSE_FILE. */
struct buffer compose_add_files(struct compilation *compilation, struct artifacts *artifacts);

struct install_options {
	struct system_error *error;
	const char *policy_directory; /* absolute */
	const char *output_directory;
	/* Output: the file that received the two variables if the directory's .env belongs to the
	 * user; otherwise nullptr. */
	const char *alternate_env_path;
};

/* Writes `files`, the runtime programs, and an env file with POLICY_VARIABLE and OUTPUT_VARIABLE.
 * Returns 0 or a negative errno. */
[[nodiscard]] int compose_install(struct install_options *options,
				  const struct deployment *deployment, struct output_files files);
