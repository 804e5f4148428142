/*
 * Prepares, starts and stops a deployment on this host's Docker engine; see cluster.h for
 * Kubernetes. A project borrows its compilation and allocates in that arena.
 */
#pragma once

#include "compiler/emit/compose/compose.h"
#include "tools/deploy/process.h"
#include "tools/deploy/secrets.h"

/*
 * In the policy's directory. Holds the output that `avpc up` runs, one subdirectory per deployment.
 */
#define COMPILED_DIRECTORY ".compiled"

struct project {
	struct compilation *compilation;
	const struct deployment *deployment;
	struct arena *arena; /* the compilation's */
	struct system_error error;
	const char *policy_directory, *output_directory; /* absolute */
	struct strings merged_files; /* the user's Compose files */
	/* Sources of signatures for `signed by`. `private_key` takes precedence. */
	const char *private_key, *signed_directory;
	struct strings kubectl_options;
	struct secret_store secret_store;
	bool uses_systemd_cgroups; /* known once netguard is attached */
};

/*
 * Functions here return 0 or a negative errno, with its message in `error`. Problems that the user
 * must fix are added to the compilation's diagnostics.
 */

/* `compilation` must have a deployment. Has no side effects. */
int project_begin(struct project *ret_project, struct compilation *compilation,
		  const char *policy_path);

/*
 * Loads the secrets that are stored on this host or readable now. Takes no lock and writes nothing;
 * an unavailable secret is not an error.
 */
const struct secret_store *project_load_stored_secrets(struct project *project);

/*
 * Returns a `docker compose` command without files, which suffices for exec, logs, ps and down.
 * Append the subcommand, then call process_run().
 */
struct process project_build_compose_command(struct project *project);
/*
 * Like project_build_compose_command(), with the project's files. `generated` is the path of
 * COMPOSE_FILE, or "-" for stdin.
 */
struct process project_build_compose_file_command(struct project *project, const char *generated,
						  bool with_merged);
/* The engine's name for a container, for `docker exec`, which starts sooner than Compose. */
const char *project_get_container_name(struct project *project, const struct container *container);
/* Runs `process` and captures its stdout. A nonzero exit status is an error. */
int project_query(struct project *project, struct process process, struct buffer *ret_output);
/* Runs `docker KIND ls` for the project, and stores one line in `format` for each object. */
int project_list(struct project *project, const char *kind, const char *format,
		 struct strings *ret_lines);

/*
 * Checks the secrets, the mounts and the merged files, then writes the output. Requires a
 * compilation WITH_EXPORTS. Call project_end() afterwards.
 */
int project_prepare(struct project *project);
/* Starts or updates the prepared containers, and waits until each is ready or one has failed. */
int project_start(struct project *project);
/* Removes the containers, the networks and netguard's cgroups. */
int project_stop(struct project *project);
void project_end(struct project *project);
