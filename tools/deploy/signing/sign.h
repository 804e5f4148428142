/*
 * Signs generated files; runtime/helpers/verify checks them. Keys are borrowed, and added files are
 * in `arena`. Functions return 0 or a negative errno.
 */
#pragma once

#include "compiler/emit/directory.h"
#include "runtime/helpers/verify/signature.h"

/*
 * Writes a new private key to `path` with mode 0600, and its public key to `path`.pub. Fails if
 * either exists.
 */
int key_create(struct arena *arena, const char *path, struct avp_error *error);

/* Adds a signature file for all the files under `prefix`, which is "" or ends in a slash. */
int add_signature(struct arena *arena, struct output_files *files, const char *prefix,
		  EVP_PKEY *key, struct avp_error *error);

/* Replaces the signatures of an output: one in each container's directory, which is all that the
 * container sees, and one over everything. */
int sign_output(struct arena *arena, struct output_files *files, EVP_PKEY *key,
		struct avp_error *error);

/* Verifies files in memory, as verify_directory() does on disk. An unsigned file is an error. */
int verify_files(struct arena *arena, const struct output_files *files, const char *prefix,
		 EVP_PKEY *key, struct avp_error *error);
