/* Finds the paths beneath a directory that match a pattern, in the order of their names. */
#pragma once

#include "runtime/servers/sandbox/files/files.h"

#define LINK_NOT_FOLLOWED "a symbolic link is not followed; give it as `path` to search it"

struct search_match {
	int directory;
	const char *name; /* in that directory */
	const char *path; /* prefixed with the search's `start` */
	unsigned char type; /* a DT_ value; a link is followed for it only by a trailing slash */
};

struct search {
	const char *start; /* "" is the working directory */
	/* Relative. "**" stands for any number of directories, and follows no link. A trailing
	 * slash matches only directories. */
	const char *pattern;
	bool wildcards_match_dot;
	bool matches_basename; /* a pattern with no slash matches at any depth */
	struct page *page;
	void (*report)(void *context, const struct search_match *found);
	void *context;
};

/* Exits if `start` cannot be read. An unreadable subdirectory is skipped with a warning. */
void search_run(const struct search *search);
/* The DT_ value of what `found` refers to after following links, or DT_UNKNOWN. */
unsigned char get_target_type(const struct search_match *found);
