/* Collects the files that `avpc evidence` archives, in the compilation's arena. */
#pragma once

#include <time.h>

#include "tools/deploy/project.h"

void add_evidence_file(struct output_files *files, const char *path, struct buffer content);

/* Adds sources/, output/, the report in three formats, and host.json. Requires WITH_EXPORTS. */
void add_policy_evidence(struct compilation *compilation, const char *name, time_t date,
			 struct output_files *files);
/*
 * Builds images.json: the image that each container runs, and the one that the policy names.
 * Returns 0, or a negative errno with its message in the project's `error`.
 */
int describe_images(struct project *project, struct buffer *ret_json);
