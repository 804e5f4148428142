/*
 * Loads, generates and stores the values of a deployment's secrets in GENERATED_DIRECTORY, for any
 * target. A store owns its lock descriptor; values are in the arena of its `error`.
 */
#pragma once

#include "base/buffer.h"
#include "base/diagnostics.h"
#include "base/system_error.h"
#include "compiler/model/deployment.h"

/* The caller initializes the first four members. */
struct secret_store {
	const struct deployment *deployment;
	const char *policy_directory;
	struct diagnostics *diagnostics;
	struct system_error *error;

	const char *directory; /* the deployment's subdirectory; set when opened */
	int lock;
	struct map values; /* a struct buffer for each secret's name */
	LIST(struct unsaved_value {
		const char *path;
		const struct buffer *value;
	})
	unsaved;
};

/* These return 0 or a negative errno. */
/* Creates the private directories, and blocks until it holds their exclusive lock. */
int secret_store_open(struct secret_store *store);
/*
 * Reads, generates or derives the value of each secret that a container holds, and reports each
 * that is missing or invalid. Writes nothing.
 */
int secret_store_load_values(struct secret_store *store);
/* Writes the values in `unsaved` to their files. */
int secret_store_save(struct secret_store *store);
void secret_store_close(struct secret_store *store);

/* Returns nullptr if `secret` has not been loaded. */
const struct buffer *secret_store_get_value(const struct secret_store *store,
					    const struct secret *secret);
/* Returns the hexadecimal value for the variable that secret_get_transport_variable() names. */
const char *secret_store_encode_value(struct arena *arena, const struct secret_store *store,
				      const struct secret *secret);
/* Returns `text` with each secret's value replaced by its name. */
const char *secret_store_redact(const struct secret_store *store, const char *text);
