/* Common programs that sandboxes are known to break. Each is a script for `bash -ec`. */
#pragma once

struct job {
	const char *name;
	const char *program; /* in /usr/bin */
	const char *script, *out;
	/* The error under sealed_call, and the opt-in that fixes it; both null if it works there.
	 */
	const char *expected_error, *opt_in;
};

extern const struct job jobs[16];

/* Returns the Landlock ABI that the opt-in of `job` needs in the host's network namespace. */
int get_required_abi(const struct job *job);
/* Returns `script`, preceded by commands that create in the working directory each file of
 * tests/scripts/jobs that it names. A confined shell cannot read the originals. */
const char *embed_job_files(const char *script);
