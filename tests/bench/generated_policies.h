/* The files of a fictional company, in which no two teams want quite the same. Each grows in step
 * with `scale`. A later `edition` gives every tenth team more. */
#pragma once

#include <stddef.h>

/* Twenty teams' profiles, `team0` onward, with comments, lists and assertions. */
const char *generate_profiles(size_t scale, unsigned revision);
/* The same, with a typo in each team's rules. */
const char *generate_profiles_with_typos(size_t scale);
/* Twenty services that call each other, ten sandboxes, `box0` onward, and an egress. */
const char *generate_deployment(size_t scale, unsigned revision);
/* The profile `monorepo`, with so many grants. A tenth as many files are made in `directory`, its
 * workspace, and denied. */
const char *generate_monorepo_profile(size_t grants, const char *directory);
/* Docker's JSON, with thirty entries. */
const char *generate_seccomp_json(size_t scale);
